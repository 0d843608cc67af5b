"""Saves twin tables in the real files' formats, with their titles and flaws."""

import gzip
import re
import shutil
import tempfile
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xlsxwriter
import xlwt

from mergen_sandbox.data.formats import Dialect, RClass
from mergen_sandbox.data.profile.schema import Column, FileProfile
from mergen_sandbox.data.rds import RObject, RunR, write_rds
from mergen_sandbox.data.twin.cells import Block, Objects
from mergen_sandbox.data.twin.tables import TwinTable

_LINES_ABOVE = {
    "blank": "",
    "title": "An invented title",
    "#": "# An invented comment",
    "!": "!An_invented_comment",
    "track": "track name=invented",
}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")

Row = list[Any]


def write_file(file: FileProfile, tables: list[TwinTable], path: Path, run_r: RunR | None) -> None:
    if file.format == "xlsx":
        _write_xlsx(tables, path)
    elif file.format == "xls":
        _write_xls(tables, path)
    elif file.format == "rds":
        assert run_r, "an RDS file is written by R"
        _write_rds(file, tables[0], path, run_r)
    else:
        _write_text(tables[0], file.dialect or Dialect(), path)


def _rows(table: TwinTable, header: Row, body: Objects, delimiter: str = "") -> Iterator[Row]:
    profile, width = table.profile, len(header)
    for line in profile.above:
        row = [f"sep={delimiter}"] if line.kind == "sep=" else [_LINES_ABOVE[line.kind]]
        yield from [row + [""] * (width - 1) * line.padded] * line.count
    if profile.header != "none":
        yield header[1:] if profile.header == "one cell short" else header
    is_numeric = [
        c.content.type == "numbers" for c, b in zip(profile.columns, table.blocks, strict=True) for _ in b.numbers.T
    ]
    if "units" in profile.flaws:
        yield ["unit" * each for each in is_numeric]
    # Beyond the rows from which R counts the columns, if the table is long enough.
    flawed = min(7, len(body) // 2)
    for index, row in enumerate(map(np.ndarray.tolist, body)):
        if index == flawed:
            extra = {"blank": [""], "only_separators": [""] * width, "comment": [_LINES_ABOVE["#"]]}
            yield from (extra[flaw] for flaw in profile.flaws if flaw in extra)
        if index == flawed and "short" in profile.flaws and width > 2:
            row = row[:-1]
        yield [*row, "extra"] if index == len(body) - 1 and "long" in profile.flaws else row
    if "total" in profile.flaws:
        yield ["Total", *("99999" * each for each in is_numeric[1:])]
    yield from [["An invented footer"]] * profile.footer_lines


def _write_text(table: TwinTable, dialect: Dialect, path: Path) -> None:
    header = [_quoted(name, dialect, dialect.quoting != "where needed") for name in table.names]
    body = np.hstack([_as_text(block, dialect) for block in table.blocks])
    lines = (dialect.delimiter.join(row) for row in _rows(table, header, body, dialect.delimiter))
    text = dialect.line_end.join(chain(lines, [""] * dialect.final_line_end))
    encoding = {"ascii": "utf-8", "utf-8": "utf-8-sig" if dialect.byte_order_mark else "utf-8"}
    content = text.encode(encoding.get(dialect.encoding, dialect.encoding), errors="replace")
    path.write_bytes(gzip.compress(content, compresslevel=1, mtime=0) if dialect.gzip else content)


def _as_text(block: Block, dialect: Dialect) -> Objects:
    numbers = pl.Series(block.numbers.ravel().round(block.decimals) + 0.0)
    texts = numbers.cast(pl.String).str.strip_suffix(".0").str.replace(".", dialect.decimal_mark, literal=True)
    if dialect.quoting == "all" or (block.decimals and dialect.decimal_mark == dialect.delimiter):
        texts = '"' + texts + '"'
    cells = np.array(texts.to_list(), object)
    others = block.others.ravel()
    for index in np.flatnonzero(np.not_equal(others, np.array(None))).tolist():
        text = f"{others[index]:%Y-%m-%d}" if isinstance(others[index], datetime) else others[index]
        is_text = text not in ("", "NA") and not _NUMBER.fullmatch(text)
        cells[index] = _quoted(text, dialect, dialect.quoting == "all" or (dialect.quoting == "text" and is_text))
    return cells.reshape(block.numbers.shape)


def _quoted(text: str, dialect: Dialect, always: bool) -> str:
    # Programs that write tabs seldom escape a quote, and R then loses rows; the twin should do that too.
    must = dialect.delimiter in text or "\n" in text or ('"' in text and dialect.delimiter != "\t")
    return '"' + text.replace('"', '""') + '"' if always or must else text


def _sheet_cells(table: TwinTable) -> Iterator[tuple[int, int, object]]:
    if not table.blocks:
        return
    body = np.hstack([_as_sheet_cells(*pair) for pair in zip(table.blocks, table.profile.columns, strict=True)])
    for row, cells in enumerate(_rows(table, list(table.names), body)):
        is_total = cells[0] == "Total" and "total" in table.profile.flaws
        for column, cell in enumerate(cells):
            if cell != "":
                yield row, column, float(cell) if is_total and column else cell


def _as_sheet_cells(block: Block, column: Column) -> Objects:
    is_number = np.equal(block.others, np.array(None))
    if column.stored_as_text:
        return np.where(
            is_number, _as_text(block, Dialect(delimiter="\t", decimal_mark=column.stored_as_text)), block.others
        )
    cells = np.where(is_number, block.numbers.astype(object), block.others)
    for marker, code in column.missing_codes.items():
        cells[block.others == marker] = float(code)
    # Among numbers, a text that looks like one is dirt. Labels and identifiers get the type that Excel gives them.
    for index, cell in enumerate(cells.flat) if column.content.type != "numbers" else ():
        if isinstance(cell, str) and (cell in ("TRUE", "FALSE") or _NUMBER.fullmatch(cell)):
            cells.flat[index] = cell == "TRUE" if cell.isalpha() else float(cell)
    return cells


def _write_xlsx(tables: list[TwinTable], path: Path) -> None:
    options = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(path, options | {"in_memory": True}) as workbook:
        workbook.set_properties({"created": datetime(2020, 1, 1)})
        for table in tables:
            sheet = workbook.add_worksheet(table.profile.sheet)
            for row, column, cell in _sheet_cells(table):
                (sheet.write_string if isinstance(cell, str) else sheet.write)(row, column, cell)


def _write_xls(tables: list[TwinTable], path: Path) -> None:
    workbook = xlwt.Workbook()
    styles = {True: xlwt.easyxf(num_format_str="YYYY-MM-DD"), False: xlwt.easyxf()}
    for table in tables:
        sheet = workbook.add_sheet(table.profile.sheet)
        for row, column, cell in _sheet_cells(table):
            sheet.write(row, column, cell, styles[isinstance(cell, datetime)])
    workbook.save(str(path))


def _write_rds(file: FileProfile, table: TwinTable, path: Path, run_r: RunR) -> None:
    classes: list[RClass] = []
    for column, block in zip(table.profile.columns, table.blocks, strict=True):
        classes += [column.r_class or "character"] * block.numbers.shape[1]
    about = RObject(
        container=file.r_container or "data.frame", has_header=table.profile.header != "none", classes=classes
    )
    with tempfile.TemporaryDirectory() as folder:
        _write_text(table, Dialect(quoting="text", encoding="utf-8"), Path(folder, "table.csv"))
        shutil.copyfile(write_rds(Path(folder, "table.csv"), about, run_r), path)
