"""Finds the tables among a sheet's or a text file's rows, and the lines that belong to none of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import groupby

from mergen_sandbox.late import np
from mergen_sandbox.tables.cells import Cells, Indexes, Kind, Mask, parse_cells, with_markers_settled
from mergen_sandbox.tables.footer import Unseen, end_of_table
from mergen_sandbox.tables.header import (
    Verdict,
    coarse_shape,
    is_banner,
    is_extra_header,
    judge_first_row,
    likeness_to_header,
)
from mergen_sandbox.tables.table import Line, Table, UnreadableError
from mergen_sandbox.words.allow_list import is_standard

MOST_LINES = 20_000
_MOST_GRID_CELLS = 60_000_000
_MOST_TABLES = 50
_MOST_HEADER_ROWS = 4
_NOTE = re.compile(r"\s*[#!]|(track|browser) |sep=.?$|\[\w+\]$")
_RULE = re.compile(r"[-+=| ]*(--|==)[-+=| ]*")


def is_note(row: list[str]) -> bool:
    return bool(row and _NOTE.match(row[0]))


_NOTHING_UNSEEN = Unseen()


@dataclass
class _Area:
    """Where a table lies. `first` is its first row of data, and `end` and `right` lie beyond it."""

    top: int
    first: int
    end: int
    left: int
    right: int
    verdict: Verdict
    is_short: bool = False


def find_tables(
    rows: list[list[str]],
    decimal_mark: str = ".",
    known: frozenset[str] = frozenset(),
    unseen: Unseen = _NOTHING_UNSEEN,
) -> list[Table]:
    """`known` are squashed names of columns."""
    width = max(map(len, rows), default=0)
    if width * len(rows) > _MOST_GRID_CELLS:
        raise UnreadableError("a few of its lines have far more cells than the others")
    sheet = _Sheet(rows, parse_cells(rows, max(width, 1), decimal_mark), known, unseen)
    areas = sheet.areas()
    tables = [sheet.table(area) for area in areas]
    if tables:
        tables[0].lines = sheet.lines(areas)
    return tables


class _Sheet:
    def __init__(self, rows: list[list[str]], cells: Cells, known: frozenset[str], unseen: Unseen) -> None:
        self._rows, self._cells, self._known, self._unseen = rows, cells, known, unseen
        self._is_used = ~cells.is_blank
        self._filled = self._is_used.sum(axis=1)
        self._is_note = np.fromiter(map(is_note, rows), bool, len(rows))

    def areas(self) -> list[_Area]:
        is_cut = self._unseen.is_cut
        edges = np.flatnonzero(np.diff(self._filled > 0, prepend=False, append=False))
        runs = [(int(start), int(end)) for start, end in edges.reshape(-1, 2)]
        if not runs:
            return []
        # What follows a blank row is more of the same table, unless it has a header of its own.
        parts: list[tuple[int, int]] = []
        has_header = False
        for start, end in runs:
            may_open = len(runs) > 1 and len(parts) < _MOST_TABLES and end - start > 1
            if may_open and self._opens_table(start, end, is_first=not has_header):
                parts.append((start, end))
                has_header = True
            elif parts:
                parts[-1] = (parts[-1][0], end)
            else:
                parts.append((start, end))
        sizes = [int(self._filled[start:end][~self._is_note[start:end]].sum()) for start, end in parts]
        main = len(parts) - 1 if is_cut else int(np.argmax(sizes))
        found = [self._area(*part, has_end=not (is_cut and index == main)) for index, part in enumerate(parts)]
        kept = [
            area
            for index, area in enumerate(found)
            if area
            and (index == main or (area.end - area.first > 1 and area.verdict != "data" and self._has_columns(area)))
        ]
        # A GEO file may have no rows below its header, and its lines above are the larger part.
        kept = kept or [area for area in found if area][-1:]
        return [each for area in kept for each in ([area] if is_cut else self._side_by_side(area))]

    def _has_columns(self, area: _Area) -> bool:
        """Two columns of text beside a larger table are more likely its settings, with their values."""
        return area.verdict == "header" or area.right - area.left > 2

    def _opens_table(self, start: int, end: int, *, is_first: bool) -> bool:
        area = self._area(start, min(end, start + 500), has_end=False)
        if area is None or area.right - area.left < 2:
            return False
        if is_first:
            return area.verdict != "data" or area.end - area.first > 2 * start
        return area.verdict == "header" and area.end > area.first

    def _area(self, start: int, end: int, *, has_end: bool) -> _Area | None:
        content = start + np.flatnonzero((self._filled[start:end] > 0) & ~self._is_note[start:end])
        if not len(content):
            return None
        typical = float(np.median(self._filled[content[len(content) // 2 :]]))
        typical = max(typical, float(np.median(self._filled[content[:-1][-20:]]) if len(content) > 2 else 0))
        top = self._top(content, typical)
        body = content[content >= top]
        end = end_of_table(self._cells, body, self._unseen) if has_end else end
        used = np.flatnonzero(self._is_used[body[body < end]].any(axis=0))
        lengths = np.array([len(self._rows[index]) for index in body[1:200]] or [0])
        usual = int(np.median(lengths))
        head = len(self._rows[top])
        is_short = head == usual - 1 and bool(self._is_used[body[1:200], usual - 1].any())
        left, right = int(used[0]), min(int(used[-1]) + 1, max(usual, head))
        if is_short and (self._cells.is_number[top].any() and not self._cells.is_number[top].all()):
            is_short = False
        area = _Area(top, top + 1, end, 0 if is_short else left, max(right, left + 1), "header", is_short)
        if not is_short:
            area.verdict = judge_first_row(self._judged(area, body), self._known)
        if area.verdict == "data":
            area.first = top
        else:
            area.first = self._first_below_header(area, body)
        return area

    def _judged(self, area: _Area, body: Indexes) -> Cells:
        below = body[(body > area.top) & (body < area.end)][:400]
        return self._cells[np.r_[area.top, below[~self._are_repeated_headers(area, below)]]][:, area.left : area.right]

    def _are_repeated_headers(self, area: _Area, rows: Indexes) -> Mask:
        """As where files were joined. Only numbers in the other rows show that equal rows of words are not data."""
        columns = slice(area.left, min(area.right, area.left + 200))
        header, below = self._cells[area.top, columns], self._cells[:, columns][rows]
        is_same: Mask = (below.ids == header.ids).all(axis=1)
        has_numbers = below.is_number[~is_same].any(axis=1)
        return is_same & bool(
            (header.kinds == Kind.TEXT).sum() > 1
            and not header.is_number.any()
            and has_numbers.sum() > 2 * is_same.sum()
        )

    def _top(self, content: Indexes, typical: float) -> int:
        """The header if there is one, and otherwise the first row of data."""
        position = 0
        while position < len(content) - 1 and self._is_title(
            int(content[position]), int(content[position + 1]), typical
        ):
            position += 1
        first = int(content[position])
        # Of several rows of words above the numbers, the one most like a header is it, and of equals the last.
        leading = [first]
        for index in content[position + 1 : position + 2 * _MOST_HEADER_ROWS].tolist():
            if self._has_numbers(index) or self._filled[index] < 2:
                break
            leading.append(index)
        is_commented = first > 0 and self._is_note[first - 1] and self._filled[first - 1] >= max(typical, 2)
        if is_commented and self._rows[first - 1][0].startswith("#") and self._is_headed_by(first - 1, first):
            return first - 1
        scores = [likeness_to_header(self._cells[index, :].texts()) for index in leading]
        if not self._rows[first][0] and self._filled[first] + 1 == typical and scores[0] > 0:
            return first
        is_all_text = not any(map(self._has_numbers, content[position + 1 : position + 12].tolist()))
        best = max(range(len(leading)), key=lambda n: (scores[n] - 0.3 * is_all_text * (n > 0), n))
        while best and self._repeats_above(leading[best], leading[best - 1]):
            best -= 1
        return leading[best] if best and scores[best] >= 0.3 else first

    def _is_title(self, index: int, following: int, typical: float) -> bool:
        row, filled = self._cells[index, :].texts(), self._filled[index]
        if filled >= typical and filled * 2 > self._filled[following]:
            return following > index + 1 and likeness_to_header(row) < 0 and not self._has_numbers(following)
        if filled > 1 and filled + 1 == self._filled[following] == typical and (not row[0] or not row[filled]):
            # It lacks only the name above the rows' own names.
            return is_banner(row) or (
                bool(row[0]) and len(self._rows[index]) > filled and self._outranks(following, row)
            )
        if typical == 2 and not row[0] and following == index + 1 and likeness_to_header(row) > 0:
            return False
        if not self._has_numbers(following) and self._filled[following] > filled:
            return likeness_to_header(self._cells[following, :].texts()) >= max(likeness_to_header(row), 0.01) or (
                filled * 2 <= typical
            )
        # One name above two columns is a header that leaves out the row names, or the corner.
        is_header = typical == 2 and (not row[0] or (len(self._rows[index]) == 1 and " " not in row[0]))
        is_like_next = filled > 1 and coarse_shape(row[0]) == coarse_shape(self._cells[following, :1].texts()[0])
        is_sparse = filled < typical / 2 or filled == 1 < typical
        return bool(is_sparse and not is_header and not (is_like_next and self._has_numbers(following)))

    def _outranks(self, index: int, row: list[str]) -> bool:
        return not self._has_numbers(index) and likeness_to_header(self._cells[index, :].texts()) > likeness_to_header(
            row
        )

    def _has_numbers(self, index: int) -> bool:
        kinds = self._cells.kinds[index]
        return bool(((kinds <= Kind.DECIMAL.value) | (kinds == Kind.DATE.value)).any())

    def _is_headed_by(self, comment: int, first: int) -> bool:
        """As by "#chrom start end", but not where a header of its own follows the comments."""
        if is_standard(self._rows[comment][0]) and self._has_numbers(first):
            return True
        below = self._cells[first : first + 300]
        return judge_first_row(below) == "data" and judge_first_row(self._cells[comment : first + 300]) != "data"

    def _repeats_above(self, index: int, above: int) -> bool:
        pairs = zip(self._cells[index, :60].texts(), self._cells[above, :60].texts(), strict=True)
        return sum(a.replace(" ", "").lower() == b.replace(" ", "").lower() != "" for a, b in pairs) >= 2

    def _first_below_header(self, area: _Area, body: Indexes) -> int:
        below = body[(body > area.top) & (body < area.end)]
        columns = slice(area.left, min(area.right, area.left + 200))
        header = self._cells[area.top, columns].texts()
        count = int(len(below) > 1 and bool(_RULE.fullmatch("".join(self._cells[below[0], columns].texts()))))
        for last in range(min(_MOST_HEADER_ROWS, len(below) - 1), 0, -1):
            rest = self._cells[below[last : last + 300]][:, columns]
            if all(is_extra_header(self._cells[row, columns], header, rest) for row in below[:last].tolist()):
                count = last
                break
        return int(below[count - 1]) + 1 if count else area.top + 1

    def _side_by_side(self, area: _Area) -> list[_Area]:
        """An empty column parts two tables, or a table from a panel, if the two do not end on the same row."""
        is_used = self._is_used[area.top : area.end, area.left : area.right].sum(axis=0).tolist()
        groups = groupby(range(area.left, area.right), key=lambda column: is_used[column - area.left] > 0)
        spans = [(columns[0], columns[-1] + 1) for columns in (list(group) for used, group in groups if used)]
        rows = [area.top + np.flatnonzero(self._is_used[area.top : area.end, a:b].any(axis=1)) for a, b in spans]
        headers = [tuple(self._cells[area.top, a:b].texts()) for a, b in spans]
        is_one = len({int(each[-1]) for each in rows}) == 1 and len(set(headers)) == len(headers)
        if area.is_short or is_one or len(spans) > _MOST_TABLES:
            return [area]
        parts = []
        for (left, right), own in zip(spans, rows, strict=True):
            part = replace(area, top=int(own[0]), end=int(own[-1]) + 1, left=left, right=right)
            part.verdict = judge_first_row(self._judged(part, own), self._known)
            part.first = part.top if part.verdict == "data" else self._first_below_header(part, own)
            parts.append(part)
        largest = max(parts, key=lambda part: (part.end - part.top) * (part.right - part.left))
        return [part for part in parts if part is largest or (part.verdict == "header" and part.end - part.first > 1)]

    def table(self, area: _Area) -> Table:
        rows, width = slice(area.first, area.end), area.right - area.left
        filled = self._is_used[rows, area.left : area.right].sum(axis=1)
        lengths = np.fromiter(map(len, self._rows[rows]), int)
        is_comment = self._is_note[rows] & (filled * 2 < width) & (width > 2)
        for index in np.flatnonzero(is_comment).tolist():
            is_comment[index] = self._rows[area.first + index][0].startswith("#")
        is_comment &= ~self._cells.is_number[rows].any(axis=1) & self._cells.is_filled[rows, 0]
        is_header = self._are_repeated_headers(area, np.arange(area.first, area.end)) & (area.verdict != "data")
        is_row = (filled > 0) & ~is_comment & ~is_header
        table = Table(
            with_markers_settled(self._cells[area.first + np.flatnonzero(is_row)][:, area.left : area.right]),
            header="none" if area.verdict == "data" else "one cell short" if area.is_short else "full",
            is_true_header=area.verdict == "header",
            top=area.top,
            left=area.left,
            extra_header=max(area.first - area.top - 1, 0),
            spare_rows=int((~is_row).sum()),
        )
        if area.verdict != "data":
            names = [*[""] * area.is_short, *self._rows[area.top], *[""] * area.right][area.left : area.right]
            table.names = [name[2:] if name.startswith("\0") else name for name in names]
        is_long = (lengths > area.right) & (lengths > len(self._rows[area.top]) + area.is_short)
        has_more = self._is_used[rows, area.right :].any(axis=1)
        for index in np.flatnonzero(is_comment | (is_long & has_more)).tolist():
            start = 0 if is_comment[index] else max(area.right, len(self._rows[area.top]))
            table.stray_texts += self._rows[area.first + index][start:]
        for flaw, rows_with in (
            ("blank", (filled == 0) & (lengths < 2)),
            ("only_separators", (filled == 0) & (lengths > 1)),
            ("comment", is_comment),
            ("short", is_row & (lengths < area.right)),
            ("long", is_row & is_long & has_more),
            ("trailing_separator", is_row & is_long & ~has_more),
            ("repeated_header", is_header),
        ):
            table.flaws |= {flaw} if rows_with.any() else set()  # type: ignore[arg-type]
        return table

    def lines(self, areas: list[_Area]) -> list[Line]:
        """Blank lines are among them only at the end, where R counts them."""
        is_loose = self._is_used.copy()
        is_in_table = np.zeros(len(self._rows), bool)
        for area in areas:
            right = None if len(self._rows[area.top]) <= area.right else area.right
            is_loose[area.top, area.left : right] = is_loose[area.first : area.end, area.left : right] = False
            is_in_table[area.top] = is_in_table[area.first : area.end] = True
        end = max(area.end for area in areas)
        is_line = is_loose.any(axis=1) | (np.arange(len(self._rows)) >= end)
        if is_line.sum() > MOST_LINES and is_loose.any(axis=1).sum() > MOST_LINES:
            raise UnreadableError(f"more than {MOST_LINES:,} of its lines belong to no table")
        if not is_loose[end:].any():
            is_line[end + 1 :] = False
        last = len(self._rows) if is_loose[end:].any() else min(end + 1, len(self._rows))
        lines = []
        for index in np.flatnonzero(is_line).tolist():
            cells = [cell if is_loose[index, column] else "" for column, cell in enumerate(self._rows[index])]
            lines.append(Line(index if index < end else index - last, cells))
        return lines
