"""GCT: a matrix whose second line gives its size. From version 1.3, rows below the header describe the samples."""

from dataclasses import replace
from pathlib import Path

from mergen_sandbox.tables.cells import parse_cells, with_markers_settled
from mergen_sandbox.tables.dialect import Dialect
from mergen_sandbox.tables.files import DataFile, NewFile, Reading, RunR
from mergen_sandbox.tables.footer import Unseen
from mergen_sandbox.tables.formats.geo import lying_table
from mergen_sandbox.tables.formats.text import read_delimited, write_text
from mergen_sandbox.tables.sampling import Rows
from mergen_sandbox.tables.table import Line, Table, UnreadableError


def read_gct(path: Path, reading: Reading) -> DataFile:
    return replace(read_delimited(path, _find, reading.alike), format="gct")


def _find(rows: Rows, dialect: Dialect, _: Unseen) -> list[Table]:
    sizes = [cell for cell in rows[1] if cell] if len(rows) > 2 else []
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)) or not 0 < int(sizes[1]) < len(rows[2]):
        raise UnreadableError("its second line does not give the numbers of rows and columns, as a GCT file's must")
    names, described = rows[2], int(sizes[3]) if len(sizes) == 4 else 0
    body = [row for row in rows[3 + described :] if any(row)]
    cells = with_markers_settled(parse_cells(body, len(names), dialect.decimal_mark))
    matrix = Table(cells, names, top=2, extra_header=described)
    lines = [Line(0, rows[0]), Line(1, rows[1])]
    if not described:
        return [replace(matrix, lines=lines)]
    leading = len(names) - int(sizes[1])
    samples = lying_table([[row[0], *row[leading:]] for row in rows[3 : 3 + described] if row], 3)
    return [replace(samples, lines=lines, gap=leading - 1), matrix]


def write_gct(file: NewFile, path: Path, _: RunR | None) -> None:
    matrix = file.tables[-1]
    leading = file.tables[0].layout.gap + 1 if len(file.tables) > 1 else 2
    version, stated = file.tables[0].layout.lines[:2]
    is_newer = len(file.tables) > 1 or "1.3" in version.cells[0]
    leading = leading if len(file.tables) > 1 or not is_newer else sum(len(b.numbers.T) for b in matrix.blocks[:-1])
    sizes = [len(matrix.blocks[0].numbers), len(matrix.names) - leading]
    stated.cells = list(map(str, [*sizes, leading - 1, matrix.layout.extra_header] if is_newer else sizes))
    write_text(file, path)
