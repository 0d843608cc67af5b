"""Matrix Market: a sparse matrix, as a line for each cell that is not zero. Its names lie in files beside it."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mergen_sandbox.late import np, pl
from mergen_sandbox.rcode import quote
from mergen_sandbox.tables.cells import parse_cells
from mergen_sandbox.tables.dialect import Dialect
from mergen_sandbox.tables.files import DataFile, NewFile, Reading, ReadPlan, RunR
from mergen_sandbox.tables.footer import Unseen
from mergen_sandbox.tables.formats.text import read_delimited
from mergen_sandbox.tables.formats.text_files import (
    examine_bytes,
    explained,
    lines_of,
    open_text,
    single_spaced,
    whole_lines,
)
from mergen_sandbox.tables.sampling import Rows, sample_size
from mergen_sandbox.tables.sheet import MOST_LINES
from mergen_sandbox.tables.table import Line, Stored, Table, UnreadableError, refusing
from mergen_sandbox.tables.typed import spelt

# Readers such as Seurat's Read10X look for these names in a folder.
FILE_NAMES = re.compile(r"(matrix\.mtx|(barcodes|features|genes)\.tsv)(\.gz)?")

_BANNER = re.compile(r"%%MatrixMarket matrix coordinate (integer|real|pattern) (general|symmetric)")
_MOST_COLUMNS = 500_000
_MOST_ROWS = 10**9
_MOST_TWIN_ENTRIES = 1_000_000
_DAMAGED = "its entries do not agree with the size that it states"


def read_matrix_market(path: Path, reading: Reading) -> DataFile:
    with explained(), refusing(_DAMAGED, pl.exceptions.PolarsError):
        with open_text(path, examine_bytes(path, whole=False)) as file:
            lines, (rows, columns, _count) = _head(file)
        if columns > _MOST_COLUMNS or rows > _MOST_ROWS:
            raise UnreadableError(f"it has more than {_MOST_COLUMNS:,} columns or {_MOST_ROWS:,} rows")
        dialect = examine_bytes(path)
        with open_text(path, dialect) as file:
            sample = _sample(file, reading.alike, is_pattern="pattern" in lines[0])
    values, positions = np.unique(sample, return_inverse=True)
    cells = parse_cells([[text] for text in spelt(pl.Series(values))], 1)[:, 0][positions.reshape(sample.shape)]
    table = Table(cells, header="none", top=len(lines), unsampled_rows=rows - len(sample), matrix=range(columns))
    table.lines = [Line(row, [text]) for row, text in enumerate(lines)]
    return DataFile("mtx", [table], dialect)


def has_fixed_name(name: str, path: Path) -> bool:
    """Any table may be called features.tsv, but not one that lies beside a matrix."""
    return bool(FILE_NAMES.fullmatch(Path(name).name)) and any(path.parent.glob("matrix.mtx*"))


def read_names(path: Path, reading: Reading) -> DataFile:
    """Of a matrix's rows or columns. Each line is one, so the first is no header."""

    def find(rows: Rows, _dialect: Dialect, _unseen: Unseen) -> list[Table]:
        width = max(map(len, rows))
        names = ["barcode"] if width == 1 else ["gene_id", "gene_name", "feature_type"][:width]
        names += [f"V{index + 1}" for index in range(len(names), width)]
        cells = parse_cells([row for row in rows if row], width)
        return [Table(cells, names, header="none", stored={2: Stored(fixed=["Gene Expression"])})]

    return read_delimited(path, find, reading.alike)


def _head(file: IO[str]) -> tuple[list[str], list[int]]:
    lines = [" ".join(next(lines_of(file), "").split())]
    if not _BANNER.fullmatch(lines[0]):
        raise UnreadableError("its first line does not announce a Matrix Market file of real coordinates")
    for line in lines_of(file):
        if line.strip() and not line.startswith("%"):
            if not re.fullmatch(r"\s*[1-9]\d{0,14}\s+[1-9]\d{0,14}\s+\d{1,15}\s*", line):
                break
            return lines, list(map(int, line.split()))
        if len(lines) < MOST_LINES:
            lines.append(line.strip())
    raise UnreadableError("it does not state its numbers of rows, columns and entries")


def _sample(file: IO[str], alike: int, *, is_pattern: bool) -> np.ndarray:
    """Evenly spaced rows, in full. The first also gets the extremes, which decide the kind of numbers."""
    rows, columns, stated = _head(file)[1]
    step = -(-rows // min(sample_size(columns, alike), max(5_000_000 // columns, 2)))
    sample, count, extremes = np.zeros((-(-rows // step), columns)), 0, [0.0, 0.0]
    for row, column, value in _entries(file, is_pattern=is_pattern):
        if not (((row >= 0) & (row < rows) & (column >= 0) & (column < columns)).all() and np.isfinite(value).all()):
            raise UnreadableError(_DAMAGED)
        count, is_taken = count + len(row), row % step == 0
        sample[row[is_taken] // step, column[is_taken]] = value[is_taken]
        extremes = [value.min(initial=extremes[0]), value.max(initial=extremes[1])]
    if count != stated:
        raise UnreadableError(_DAMAGED)
    if step > 1:
        sample[:2, 0] = extremes
    return sample


def _entries(file: IO[str], *, is_pattern: bool) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    schema = pl.Schema({"row": pl.Int64, "column": pl.Int64} | ({} if is_pattern else {"value": pl.Float64}))
    for text in whole_lines(file):
        if text := single_spaced(text).strip():
            part = pl.read_csv(text.encode(), has_header=False, separator=" ", schema=schema).drop_nulls()
            values = np.ones(part.height) if is_pattern else part["value"].to_numpy()
            yield part["row"].to_numpy() - 1, part["column"].to_numpy() - 1, values


def write_matrix_market(file: NewFile, path: Path, _: RunR | None) -> None:
    table = file.tables[0]
    lines = [line.cells[0] for line in table.layout.lines]
    numbers = np.hstack(
        [np.where(np.equal(b.others, np.array(None)), b.numbers.round(b.decimals), 0) for b in table.blocks]
    )
    columns, rows = np.nonzero((np.tril(numbers) if "symmetric" in lines[0] else numbers).T)
    # Where the share of zeros is withheld, the matrix must still be sparse.
    is_kept = np.random.default_rng(0).random(len(rows)) * len(rows) < _MOST_TWIN_ENTRIES
    rows, columns = rows[is_kept], columns[is_kept]
    entries = pl.DataFrame({"row": rows + 1, "column": columns + 1, "value": spelt(pl.Series(numbers[rows, columns]))})
    head = "\n".join([*filter(None, lines), f"{numbers.shape[0]} {numbers.shape[1]} {len(rows)}", ""])
    body = (entries.drop("value") if "pattern" in lines[0] else entries).write_csv(include_header=False, separator=" ")
    content = (head + body).encode()
    path.write_bytes(gzip.compress(content, 1, mtime=0) if file.dialect and file.dialect.gzip else content)


def matrix_market_call(plan: ReadPlan) -> tuple[str, str]:
    what = "a sparse matrix, whose rows and columns are in the order of any files of features and of barcodes"
    return what, f'as(Matrix::readMM({quote(plan.path)}), "CsparseMatrix")'
