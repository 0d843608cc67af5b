"""Text formats that have no header, since each column's meaning is fixed by its place."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mergen_sandbox.tables.cells import parse_cells, with_markers_settled
from mergen_sandbox.tables.dialect import Dialect
from mergen_sandbox.tables.files import DataFile, Reading
from mergen_sandbox.tables.footer import Unseen
from mergen_sandbox.tables.formats.text import read_delimited
from mergen_sandbox.tables.sampling import Rows
from mergen_sandbox.tables.sheet import find_tables
from mergen_sandbox.tables.table import Table

_BED = "chrom start end name score strand thickStart thickEnd itemRgb blockCount blockSizes blockStarts".split()
_FAM = "FID IID PAT MAT SEX PHENOTYPE".split()
_BIM = "CHR SNP CM BP A1 A2".split()


def read_bed(path: Path, reading: Reading) -> DataFile:
    return replace(
        _read(path, reading, lambda table: _BED if table.cells[:, 1:3].is_number.all() else []), format="bed"
    )


def read_plink(path: Path, reading: Reading) -> DataFile:
    def names(table: Table) -> list[str]:
        is_variants = table.width == 4 or (table.width == 6 and not table.cells[:, 4].is_number.all())
        is_variants |= ".bim" in path.name.lower()
        return _BIM if is_variants and table.width in (4, 6) else _FAM if table.width >= 6 else []

    return replace(_read(path, reading, names), format="plink")


def _read(path: Path, reading: Reading, names_for: Callable[[Table], list[str]]) -> DataFile:
    def find(rows: Rows, dialect: Dialect, unseen: Unseen) -> list[Table]:
        tables = find_tables(rows, dialect.decimal_mark, unseen=unseen)
        for table in tables:
            if table.header == "full" and parse_cells([table.names or []], table.width).is_number.any():
                body = rows[table.top : table.top + 1 + table.rows + table.spare_rows]
                table.cells = with_markers_settled(parse_cells([row for row in body if any(row)], table.width))
                table.header, table.names = "none", None
            if table.header == "none" and (names := names_for(table)):
                table.names = [*names, *(f"V{n + 1}" for n in range(len(names), table.width))][: table.width]
                table.is_true_header = True
        return tables

    return read_delimited(path, find, reading.alike)
