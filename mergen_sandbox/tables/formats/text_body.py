"""The rows of a large text file's last table, read in parts."""

from __future__ import annotations

import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import median_high
from typing import IO

from mergen_sandbox.late import np, pl
from mergen_sandbox.tables.dialect import Dialect, Flaw
from mergen_sandbox.tables.footer import SUMMED_COLUMNS
from mergen_sandbox.tables.formats.text_files import (
    explained,
    is_well_quoted,
    lines_of,
    note_stray_quotes,
    open_text,
    single_spaced,
    split_rows,
)
from mergen_sandbox.tables.parts import KeptParts
from mergen_sandbox.tables.sampling import Rows, numbers_in, whole_cells
from mergen_sandbox.tables.table import Table

TAIL_LINES = 50

_PART_SIZE = 16 * 1024**2
_GAPS_IN_A_PART = 10
_MOST_GAPS = 40
_ROWS_AFTER_A_GAP = 30


def physical_lines(rows: Rows) -> int:
    return len(rows) + sum(cell.count("\n") for row in rows for cell in row)


class Body:
    """Its last lines are kept apart, since they may be a footer. `table` was found in `head`, the file's first rows."""

    def __init__(self, path: Path, dialect: Dialect, head: Rows, table: Table, alike: int) -> None:
        self._path, self._dialect = path, dialect
        self._left, self._right = table.left, table.left + table.width
        self.first = table.top + (table.header != "none") + table.extra_header
        self._skipped, self._header = physical_lines(head[: self.first]), head[table.top][: self._right]
        self._usual_cells = median_high([len(row) for row in head[self.first :] if row] or [self._right])
        self.kept = KeptParts(alike)
        self.footer = 0
        self.tail: Rows = []
        # What the parts leave out, as the first pass finds it.
        self.flaws: set[Flaw] = table.flaws & {"trailing_separator", "repeated_header"}
        self.stray_texts: set[str] = set()
        self._after_gaps: list[Rows] = []
        self._last_rows: Rows = []

    def scan(self, columns: Sequence[int] | None) -> Iterator[pl.DataFrame]:
        wanted = [self._left + index for index in (range(self._right - self._left) if columns is None else columns)]
        with explained():
            # Only its other cells tell a comment from a row that starts with #.
            are_enough = columns is not None and len(wanted) < 50 and "comment" not in self.flaws
            parts = self.kept.parts or self.parts(wanted if are_enough else None)
            for part in chain(parts, [None]):
                rows = self._frame(filter(any, self.tail[: len(self.tail) - self.footer])) if part is None else part
                yield rows.select(pl.col(str(index)).alias(str(index - self._left)) for index in wanted)

    def around_gaps(self) -> Rows:
        """The blank rows after which a table most likely begins, each with what follows it. Then the last rows."""
        after = [row for rows in self._after_gaps if rows[1:2] != [self._header] for row in rows]
        return [*after, *self._last_rows, *self.tail] if after else []

    def totals_besides(self, sample: Rows) -> np.ndarray:
        """The sums and the counts of the numbers in the other rows, by column."""
        names = list(map(str, range(min(self._right, SUMMED_COLUMNS))))

        def totals(part: pl.DataFrame) -> np.ndarray:
            numbers = numbers_in(part, names, self._dialect.decimal_mark)
            return np.array([np.nansum(numbers, axis=1), np.isfinite(numbers).sum(axis=1)])

        parts = (part for part in self.kept.parts or self.parts() if part.height)
        return sum(map(totals, parts), -totals(self._frame(sample)))

    def parts(self, columns: list[int] | None = None) -> Iterator[pl.DataFrame]:
        with open_text(self._path, self._dialect) as file:
            deque(islice(file, self._skipped), 0)
            text = ""
            while more := file.read(_PART_SIZE):
                text += more
                cut = _start_of_last_rows(text)
                if ('"' in text and not is_well_quoted(text[:cut], self._dialect)) or (
                    not cut and len(text) > 8 * _PART_SIZE
                ):
                    yield from self._parts_row_by_row(text + file.readline(), file)
                    return
                if cut:
                    yield self._parsed(text[:cut], columns)
                text = text[cut:]
            self.tail = list(split_rows(io.StringIO(text), self._dialect))

    def _parsed(self, text: str, columns: list[int] | None) -> pl.DataFrame:
        separator = self._dialect.delimiter
        if "\0" in text:
            list(lines_of(io.StringIO(text)))
        if separator == " ":
            text = single_spaced(text)
        # One column more shows rows that are too long.
        header = separator.join(map(str, range(self._right + 1)))
        frame = pl.read_csv(
            f"{header}\n{text}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
            columns=columns and sorted({0, *columns}),
            empty_string_is_null=False,
        )
        if columns:
            return frame
        # The fast reader fills a short row and cuts a long one, and tells of neither.
        rows = self._without_spare_rows(frame.drop(str(self._right)))
        in_cells = pl.concat(frame.get_columns()).str.count_matches(separator, literal=True).sum() if '"' in text else 0
        separators, each = text.count(separator) - in_cells, self._usual_cells - 1
        if separators not in (rows.height * each, frame.height * each) or (frame[str(self._right)] != "").any():
            self._note_lengths(split_rows(io.StringIO(text), self._dialect))
        return rows

    def _note_lengths(self, rows: Iterable[list[str]]) -> None:
        for row in (row for row in rows if len(row) != self._right and any(row)):
            if row[0].startswith("#") and not any(row[1:]):
                continue
            self.stray_texts.update(beyond := list(filter(None, row[self._right :])))
            if beyond or len(row) < self._right:
                self.flaws.add("long" if beyond else "short")
            elif len(row) > self._usual_cells:
                self.flaws.add("trailing_separator")

    def _without_spare_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        self._last_rows = []
        # Most rows are settled by their first cell.
        is_doubtful = (frame[str(self._left)] == "") | frame["0"].str.starts_with("#")
        if not is_doubtful.any():
            return frame
        doubtful = frame.with_row_index().filter(is_doubtful)
        others = doubtful.select(pl.sum_horizontal(pl.lit(0), pl.exclude("index", "0") != "")).to_series()
        is_empty = (others == 0) & (doubtful["0"] == "")
        is_note = (others == 0) & (doubtful["0"] != "") & (self._right > 2)
        self.flaws |= {"only_separators"} if is_empty.any() else set()
        self.flaws |= {"comment"} if is_note.any() else set()
        self.stray_texts.update(doubtful["0"].filter(is_note))
        self._note_gaps(frame, doubtful["index"].filter(is_empty).to_numpy())
        keep = np.ones(frame.height, bool)
        keep[doubtful["index"].filter(is_empty | is_note).to_numpy()] = False
        return frame.filter(keep)

    def _note_gaps(self, frame: pl.DataFrame, blanks: np.ndarray) -> None:
        """A header has fewer numbers than the rows of data."""
        self._last_rows = list(map(list, frame.tail(_ROWS_AFTER_A_GAP).iter_rows())) if len(blanks) else []
        if len(gaps := np.setdiff1d(blanks, blanks - 1)) and len(self._after_gaps) < _MOST_GAPS:
            following = frame[np.minimum(gaps + 1, frame.height - 1), :SUMMED_COLUMNS]
            numbers = following.select(pl.sum_horizontal(pl.all().str.contains(r"\d"))).to_series().to_numpy()
            for gap in gaps[np.argsort(numbers, kind="stable")[:_GAPS_IN_A_PART]].tolist():
                self._after_gaps.append(list(map(list, frame.slice(gap, _ROWS_AFTER_A_GAP).iter_rows())))

    def _parts_row_by_row(self, text: str, file: IO[str]) -> Iterator[pl.DataFrame]:
        """The fast reader takes every quote to enclose a cell."""
        note_stray_quotes(text[: _start_of_last_rows(text) or None], self._dialect)
        rows = split_rows(chain(io.StringIO(text), lines_of(file)), self._dialect)
        held: Rows = []
        while more := list(islice(rows, max(2 * TAIL_LINES, 10 * whole_cells() // self._right))):
            held += more
            self._note_lengths(held[:-TAIL_LINES])
            yield self._without_spare_rows(self._frame(held[:-TAIL_LINES]))
            held = held[-TAIL_LINES:]
        self.tail = held

    def _frame(self, rows: Iterable[list[str]]) -> pl.DataFrame:
        blank = [""] * self._right
        full = [[*row, *blank][: self._right] for row in rows]
        return pl.DataFrame(full, {str(index): pl.String for index in range(self._right)}, orient="row")


def _start_of_last_rows(text: str) -> int:
    cut = len(text)
    for _ in range(TAIL_LINES):
        cut = max(text.rfind("\n", 0, cut), 0)
    quotes = text.count('"', 0, cut) if '"' in text else 0
    for _ in range(1000):
        if quotes % 2 == 0 or not cut:
            break
        earlier = max(text.rfind("\n", 0, cut), 0)
        quotes, cut = quotes - text.count('"', earlier, cut), earlier
    return cut and cut + 1
