"""Reads and writes delimited text."""

from __future__ import annotations

import gzip
import math
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from mergen_sandbox.late import np, pl
from mergen_sandbox.tables.dialect import Dialect
from mergen_sandbox.tables.files import PLAIN_NUMBER, Block, DataFile, NewFile, Objects, Reading, RunR
from mergen_sandbox.tables.footer import Unseen
from mergen_sandbox.tables.formats.geo import with_sample_table
from mergen_sandbox.tables.formats.text_body import TAIL_LINES, Body, physical_lines
from mergen_sandbox.tables.formats.text_files import (
    examine,
    examine_bytes,
    explained,
    lines_of,
    note_stray_quotes,
    open_text,
    split_rows,
)
from mergen_sandbox.tables.grid import rows_of
from mergen_sandbox.tables.sampling import LEAST_ROWS, Rows, sampled, take_sample, whole_cells
from mergen_sandbox.tables.sheet import MOST_LINES, find_tables, is_note
from mergen_sandbox.tables.table import Table, UnreadableError

Finder = Callable[[Rows, Dialect, Unseen], list[Table]]

# Several tables can be told apart only with all their rows in memory, and this many cells take under 2 GiB.
_MOST_CELLS_OF_SEVERAL_TABLES = 8_000_000


def read_text(path: Path, reading: Reading) -> DataFile:
    def find(rows: Rows, dialect: Dialect, unseen: Unseen) -> list[Table]:
        return with_sample_table(find_tables(rows, dialect.decimal_mark, reading.known_names, unseen))

    return read_delimited(path, find, reading.alike)


def read_delimited(path: Path, find: Finder, alike: int) -> DataFile:
    """Of a large file, `find` is given the first rows, and then a sample of them all."""
    with explained():
        dialect = examine(path)

        def found_in_head(most_cells: float) -> tuple[list[Table], Rows | None]:
            with open_text(path, dialect) as file:
                head, text, is_cut = _head(file, dialect, most_cells)
            tables = find(head, dialect, Unseen(is_cut))
            if tables and '"' in "".join(text):
                below = text[physical_lines(head[: tables[0].top]) :]
                note_stray_quotes("".join(line for line in below if not is_note([line])), dialect)
            return tables, head if is_cut and tables else None

        tables, head = found_in_head(whole_cells(alike))
        if head:
            body = Body(path, dialect, head, tables[-1], alike)
            tables = _from_sample(tables, head, body, dialect, find, alike) or [
                sampled(table, alike, dialect.decimal_mark) for table in found_in_head(math.inf)[0]
            ]
    return DataFile("text", tables, dialect)


def _from_sample(
    expected: list[Table], head: Rows, body: Body, dialect: Dialect, find: Finder, alike: int
) -> list[Table] | None:
    """None if the body is not all the last table of the head: another stands below it or beside it."""
    sample = take_sample(body.kept.keeping(body.parts()), dialect.decimal_mark, alike=alike)
    unseen = Unseen(first=body.first, totals=cache(partial(body.totals_besides, sample.rows)))
    tables = find([*head[: body.first], *sample.rows, *body.tail], dialect, unseen)
    last, with_gaps = tables[-1], find([*head, *rest], dialect, Unseen()) if (rest := body.around_gaps()) else tables
    has_others = max(len(tables), len(with_gaps)) > len(expected) or last.left != expected[-1].left
    if sample.count * expected[-1].width <= _MOST_CELLS_OF_SEVERAL_TABLES:
        if has_others or last.width != expected[-1].width:
            return None
    elif has_others:
        raise UnreadableError(
            f"it has more than {_MOST_CELLS_OF_SEVERAL_TABLES:,} cells, and a second table below or beside the first; "
            "save each in a file of its own"
        )
    last.unsampled_rows = sample.count - len(sample.rows)
    last.unsampled_texts = {index - last.left for index in sample.lacks_texts_of}
    last.stray_texts += sorted(body.stray_texts)
    last.flaws |= body.flaws
    last.spare_rows = max(last.spare_rows, len(body.flaws & {"blank", "only_separators", "comment", "repeated_header"}))
    body.footer = sum(line.row < 0 for line in tables[0].lines)
    last.whole = body.scan
    return tables


def _head(file: IO[str], dialect: Dialect, most_cells: float) -> tuple[Rows, list[str], bool]:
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
            rest = list(islice(rows, 2 * TAIL_LINES))
            is_cut = len(rest) == 2 * TAIL_LINES
            # The start is enough to find the header, and the sample will be drawn from all rows.
            return (
                head[: len(head) - content + max(2 * LEAST_ROWS, content // 10)] if is_cut else head + rest,
                text,
                is_cut,
            )
    return head, text, False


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
