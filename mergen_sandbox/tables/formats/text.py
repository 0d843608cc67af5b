"""Reads and writes delimited text."""

from __future__ import annotations

import gzip
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO

from mergen_sandbox.late import np, pl
from mergen_sandbox.tables.dialect import Dialect, Flaw
from mergen_sandbox.tables.files import PLAIN_NUMBER, Block, DataFile, NewFile, Objects, Reading, RunR
from mergen_sandbox.tables.formats.geo import with_sample_table
from mergen_sandbox.tables.formats.text_files import (
    examine,
    examine_bytes,
    explained,
    lines_of,
    open_text,
    single_spaced,
    split_rows,
)
from mergen_sandbox.tables.grid import rows_of
from mergen_sandbox.tables.parts import KeptParts
from mergen_sandbox.tables.sampling import LEAST_ROWS, Rows, take_sample, whole_cells
from mergen_sandbox.tables.sheet import MOST_LINES, find_tables, is_note
from mergen_sandbox.tables.table import Table

Finder = Callable[[Rows, Dialect, bool], list[Table]]

_PART_SIZE = 16 * 1024**2
_TAIL_LINES = 50


def read_text(path: Path, reading: Reading) -> DataFile:
    def find(rows: Rows, dialect: Dialect, is_cut: bool) -> list[Table]:
        tables = find_tables(rows, dialect.decimal_mark, reading.known_names, is_cut=is_cut)
        return with_sample_table(tables)

    return read_delimited(path, find, reading.alike)


def read_delimited(path: Path, find: Finder, alike: int) -> DataFile:
    """`find` is given rows, and whether the file goes on after them. Of a large file it gets a sample of the rows."""
    with explained():
        dialect = examine(path)
        with open_text(path, dialect) as file:
            head, text, is_cut = _head(file, dialect, whole_cells(alike))
        tables = find(head, dialect, is_cut)
        body = _Body(path, dialect, tables[-1], alike) if is_cut and tables else None
        if tables and '"' in "".join(text):
            body_text = text[_physical_lines(head[: tables[0].top]) :]
            _note_stray_quotes("".join(line for line in body_text if not is_note([line])), dialect)
        if body is None:
            return DataFile("text", tables, dialect)

        first = tables[-1].top + (tables[-1].header != "none") + tables[-1].extra_header
        body.skipped = _physical_lines(head[:first])
        body.flaws |= tables[-1].flaws & {"trailing_separator", "repeated_header"}
        sample, count = take_sample(body.kept.keeping(body.parts()), dialect.decimal_mark, alike=alike)
        tables = find([*head[:first], *sample, *body.tail], dialect, False)
    last = tables[-1]
    last.unsampled_rows = count - len(sample)
    last.flaws |= body.flaws
    last.spare_rows = max(last.spare_rows, len(body.flaws & {"blank", "only_separators", "comment", "repeated_header"}))
    body.footer = sum(line.row < 0 for line in tables[0].lines)
    last.whole = body.scan
    return DataFile("text", tables, dialect)


def _head(file: IO[str], dialect: Dialect, most_cells: int) -> tuple[Rows, list[str], bool]:
    """Comments do not count, so that it reaches past a long preamble."""
    text: list[str] = []
    rows = split_rows((text.append(line) or line for line in lines_of(file)), dialect)  # type: ignore[func-returns-value]
    head: Rows = []
    cells = content = 0
    for row in rows:
        head.append(row)
        if not is_note(row) or len(head) > MOST_LINES:
            content, cells = content + 1, cells + len(row) + 1
        if cells > most_cells and content > 2 * LEAST_ROWS:
            rest = list(islice(rows, 2 * _TAIL_LINES))
            is_cut = len(rest) == 2 * _TAIL_LINES
            # The start is enough to find the header, and the sample will be drawn from all rows.
            return (
                head[: len(head) - content + max(2 * LEAST_ROWS, content // 10)] if is_cut else head + rest,
                text,
                is_cut,
            )
    return head, text, False


def _physical_lines(rows: Rows) -> int:
    return len(rows) + sum(cell.count("\n") for row in rows for cell in row)


def _note_stray_quotes(text: str, dialect: Dialect) -> None:
    """R takes a quote in the middle of a cell, as in 5" tube, to open a field, and loses rows."""
    if '"' in text and not _is_well_quoted(text, dialect):
        encloses = re.search(rf'(?m)(^|{re.escape(dialect.delimiter)})"', text)
        dialect.quoting = "stray" if encloses or dialect.quoting not in ("where needed", "never") else "never"


def _is_well_quoted(text: str, dialect: Dialect) -> bool:
    separator = r"\t" if dialect.delimiter == "\t" else f"\\x{ord(dialect.delimiter):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"\\n{separator}]*)'
    return bool(pl.Series([text]).str.contains(rf"\A{cell}(?:[\n{separator}]{cell})*\z")[0])


class _Body:
    """The rows of a large file's last table. Its last lines are kept apart, since they may be a footer."""

    def __init__(self, path: Path, dialect: Dialect, table: Table, alike: int) -> None:
        self._path, self._dialect = path, dialect
        self._left, self._right = table.left, table.left + table.width
        self.skipped = self.footer = 0
        self.tail: Rows = []
        self.kept = KeptParts(alike)
        self.flaws: set[Flaw] = set()

    def scan(self, columns: Sequence[int] | None) -> Iterator[pl.DataFrame]:
        wanted = [self._left + index for index in (range(self._right - self._left) if columns is None else columns)]
        with explained():
            parts = self.kept.parts or self.parts(wanted if columns is not None and len(wanted) < 50 else None)
            for part in chain(parts, [None]):
                rows = self._frame(self.tail[: len(self.tail) - self.footer]) if part is None else part
                yield rows.select(pl.col(str(index)).alias(str(index - self._left)) for index in wanted)

    def parts(self, columns: list[int] | None = None) -> Iterator[pl.DataFrame]:
        with open_text(self._path, self._dialect) as file:
            deque(islice(file, self.skipped), 0)
            text = ""
            while more := file.read(_PART_SIZE):
                text += more
                cut = _start_of_last_rows(text)
                if ('"' in text and not _is_well_quoted(text[:cut], self._dialect)) or (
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
        is_comment = pl.col("0").str.starts_with("#") if "#" in text else pl.lit(False)
        if columns:
            return frame.filter(~is_comment) if "comment" in self.flaws else frame
        if (frame[str(self._right)] != "").any():
            self.flaws.add("long")
        # Most rows are settled by their first cell.
        doubtful = frame.with_row_index().filter((pl.col(str(self._left)) == "") | is_comment)
        others = doubtful.select(pl.sum_horizontal(pl.exclude("index", "0") != "")).to_series()
        is_empty, is_note = (others == 0) & (doubtful["0"] == ""), (others == 0) & (doubtful["0"] != "")
        is_note &= self._right > 2
        self.flaws |= {"only_separators"} if is_empty.any() else set()
        self.flaws |= {"comment"} if is_note.any() else set()
        keep = np.ones(frame.height, bool)
        keep[doubtful["index"].filter(is_empty | is_note).to_numpy()] = False
        return (frame if keep.all() else frame.filter(keep)).drop(str(self._right))

    def _parts_row_by_row(self, text: str, file: IO[str]) -> Iterator[pl.DataFrame]:
        """The fast reader takes every quote to enclose a cell."""
        _note_stray_quotes(text[: _start_of_last_rows(text) or None], self._dialect)
        rows = split_rows(chain(io.StringIO(text), lines_of(file)), self._dialect)
        held: Rows = []
        while more := list(islice(rows, max(2 * _TAIL_LINES, 10 * whole_cells() // self._right))):
            held += more
            self.flaws |= {"long"} if any(any(row[self._right :]) for row in held[:-_TAIL_LINES]) else set()
            self.flaws |= set() if all(map(any, held[:-_TAIL_LINES])) else {"only_separators"}
            yield self._frame(held[:-_TAIL_LINES])
            held = held[-_TAIL_LINES:]
        self.tail = held

    def _frame(self, rows: Rows) -> pl.DataFrame:
        blank = [""] * self._right
        full = [[*row, *blank][: self._right] for row in rows if any(row)]
        return pl.DataFrame(full, {str(index): pl.String for index in range(self._right)}, orient="row")


def _start_of_last_rows(text: str) -> int:
    cut = len(text)
    for _ in range(_TAIL_LINES):
        cut = max(text.rfind("\n", 0, cut), 0)
    quotes = text.count('"', 0, cut) if '"' in text else 0
    for _ in range(1000):
        if quotes % 2 == 0 or not cut:
            break
        earlier = max(text.rfind("\n", 0, cut), 0)
        quotes, cut = quotes - text.count('"', earlier, cut), earlier
    return cut and cut + 1


def read_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Rows:
    """For a small file whose header is known: the delimiter is the one that reveals it."""
    with explained():
        with open_text(path, examine_bytes(path), newline="") as file:
            lines = list(lines_of(file))
        for dialect in (Dialect(delimiter=each) for each in (",", "\t", ";", "|")):
            if any(map(is_header, split_rows(lines[:100], dialect, strict=False))):
                return list(split_rows(lines, dialect, pedantic=True))
    return []


def write_text(file: NewFile, path: Path, _: RunR | None = None) -> None:
    dialect = file.dialect or Dialect()
    quotes_names = dialect.quoting in ("header", "text", "all")
    rows = rows_of(
        file.tables,
        lambda block: as_text(block, dialect),
        lambda name: name if name[:1] in "#!" and name else _quoted(name, dialect, quotes_names),
        lambda cell: _quoted(cell, dialect, False) if cell[:1] not in ("#", "!") or "\n" in cell else cell,
    )
    lines = (dialect.delimiter.join(row) for row in rows)  # type: ignore[arg-type]
    text = dialect.line_end.join(chain(lines, [""] * dialect.final_line_end))
    encoding = {"ascii": "utf-8", "utf-8": "utf-8-sig" if dialect.byte_order_mark else "utf-8"}
    content = text.encode(encoding.get(dialect.encoding, dialect.encoding), errors="replace")
    path.write_bytes(gzip.compress(content, compresslevel=1, mtime=0) if dialect.gzip else content)


def as_text(block: Block, dialect: Dialect) -> Objects:
    others = block.others.ravel()
    is_number = np.equal(others, np.array(None))
    cells = others.copy()
    if is_number.any():
        numbers = pl.Series(block.numbers.ravel()[is_number].round(block.decimals) + 0.0)
        texts = numbers.cast(pl.String).str.strip_suffix(".0").str.replace(".", dialect.decimal_mark, literal=True)
        if dialect.quoting == "all" or (block.decimals and dialect.decimal_mark == dialect.delimiter):
            texts = '"' + texts + '"'
        cells[is_number] = texts.to_list()
    words = others[~is_number].tolist()
    if not _stand_as_they_are(distinct := set(words), dialect):
        spelt = {word: _spelt(word, dialect) for word in distinct}
        cells[~is_number] = list(map(spelt.__getitem__, words))
    return cells.reshape(block.numbers.shape)


def _stand_as_they_are(cells: set[str | datetime], dialect: Dialect) -> bool:
    """One look at them all, since most need no quotes."""
    is_plain = dialect.quoting not in ("text", "all") and "" not in cells and set(map(type, cells)) <= {str}
    return is_plain and _spelt(joined := "".join(map(str, cells)), dialect) == joined


def _spelt(cell: str | datetime, dialect: Dialect) -> str:
    text = cell if isinstance(cell, str) else cell.isoformat(" ").removesuffix(" 00:00:00")
    is_quoted = dialect.quoting == "text" and text not in ("", "NA") and not PLAIN_NUMBER.fullmatch(text)
    return _quoted(text, dialect, is_quoted or dialect.quoting == "all" or (dialect.delimiter == " " and not text))


def _quoted(text: str, dialect: Dialect, always: bool) -> str:
    if dialect.quoting == "never":
        return text.replace(dialect.delimiter, "_").replace("\n", " ")
    must = dialect.delimiter in text or "\n" in text or ('"' in text and dialect.quoting != "stray")
    return '"' + text.replace('"', '""') + '"' if always or must else text
