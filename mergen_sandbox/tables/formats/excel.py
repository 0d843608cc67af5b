"""Excel workbooks."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal

from mergen_sandbox.late import np
from mergen_sandbox.rcode import quote
from mergen_sandbox.tables.calls import WITHOUT_REPEATED_HEADERS, names_in_r, with_steps
from mergen_sandbox.tables.cells import DATE_MARK, TEXT_MARK, parse_cells
from mergen_sandbox.tables.dialect import Dialect
from mergen_sandbox.tables.files import PLAIN_NUMBER, Block, DataFile, NewFile, Objects, Reading, ReadPlan, RunR
from mergen_sandbox.tables.formats.text import as_text, read_text
from mergen_sandbox.tables.grid import rows_of
from mergen_sandbox.tables.sampling import sampled
from mergen_sandbox.tables.sheet import find_tables
from mergen_sandbox.tables.table import Table, UnreadableError, refusing

_MAX_EXPANSION = 100
_ALWAYS_ALLOWED_SIZE = 32 * 1024**2
_MAX_UNPACKED_SIZE = 2 * 1024**3
_MAX_SHEET_CELLS = 50_000_000
_CELL_PLACE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]+)(\d+)""")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_COLUMN_TYPES = {"number": "numeric", "text": "text", "date": "date", "logical": "logical", "empty": "text"}
_MOST_STATED_TYPES = 40
_DAMAGED = "it is damaged, protected by a password, or not an Excel workbook"


def read_xls(path: Path, reading: Reading) -> DataFile:
    """Many programs write tab-separated text and call it .xls."""
    return (read_workbook if _start_of(path) in (_OLD_EXCEL, b"PK\3\4") else read_text)(path, reading)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def read_workbook(path: Path, reading: Reading) -> DataFile:
    found = []
    for name, rows in _sheets(path):
        if re.search("[/:]", name):
            raise UnreadableError("a sheet's name has a slash or a colon, which Excel does not allow; rename it")
        as_text = _numbers_stored_as_text(rows)
        tables = find_tables(list(_rows_as_text(rows, as_text)), ".", reading.known_names)
        for table in tables or [Table(parse_cells([], 0), header="none")]:
            table.sheet = name
            table.flaws = {"blank" if flaw == "only_separators" else flaw for flaw in table.flaws}
            first = table.top + (table.header != "none") + table.extra_header
            own = _numbers_stored_as_text(rows[first : first + table.rows + table.spare_rows]) if as_text else {}
            table.stored_as_text = {n - table.left: as_text[n] for n in own.keys() & as_text if n >= table.left}
            found.append(sampled(table, reading.alike))
    return DataFile("xls" if _start_of(path) == _OLD_EXCEL else "xlsx", found)


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Every cell as plain text."""
    return {name: [list(map(_plain_text, row)) for row in rows] for name, rows in _sheets(path)}


def _sheets(path: Path) -> Iterator[tuple[str, Sequence[Sequence[object]]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    with refusing(_DAMAGED, CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        if zipfile.is_zipfile(path):
            _refuse_bombs(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for name in workbook.sheet_names:
                yield name, workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)


def _refuse_bombs(path: Path) -> None:
    """The reader holds a sheet as a full grid, so one cell in a far corner would exhaust memory."""
    allowed = min(max(_ALWAYS_ALLOWED_SIZE, _MAX_EXPANSION * path.stat().st_size), _MAX_UNPACKED_SIZE)
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > allowed:
            raise UnreadableError("it unpacks to too much, like a decompression bomb; save it as CSV")
        for member in archive.infolist():
            last_column, last_row, overlap = b"A", 1, b""
            with archive.open(member) as content:
                while chunk := content.read(1 << 22):
                    if places := _CELL_PLACE.findall(overlap + chunk):
                        columns, rows = map(set, zip(*places, strict=True))
                        last_column = max(last_column, *columns, key=lambda letters: (len(letters), letters))
                        last_row = max(last_row, *(int(row[:12]) for row in rows))
                    overlap = chunk[-32:]
            width = sum((letter - 64) * 26**power for power, letter in enumerate(last_column.upper()[:9][::-1]))
            if width * last_row > _MAX_SHEET_CELLS:
                raise UnreadableError(f"a sheet spans more than {_MAX_SHEET_CELLS:,} cells; save it as CSV")


def _numbers_stored_as_text(rows: Sequence[Sequence[object]]) -> dict[int, Literal[".", ","]]:
    found: dict[int, Literal[".", ","]] = {}
    for index, column in enumerate(zip(*rows, strict=False)):
        numbers = [cell for cell in column if isinstance(cell, str) and _NUMBER.fullmatch(cell)]
        are_codes = any(each.isdecimal() and not PLAIN_NUMBER.fullmatch(each) for each in numbers)
        if not are_codes and len(numbers) > max(1, sum(isinstance(cell, int | float) for cell in column)):
            has_comma = any(re.search(r",(?!\d{3}$)", number) for number in numbers)
            found[index] = "," if has_comma else "."
    return found


def _rows_as_text(rows: Iterable[Iterable[object]], as_text: Mapping[int, str]) -> Iterator[list[str]]:
    for row in rows:
        texts = [_cell_text(cell) for cell in row]
        for index, mark in as_text.items():
            if _NUMBER.fullmatch(number := texts[index].removeprefix(TEXT_MARK)):
                texts[index] = number.replace(mark, ".")
        yield texts


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, str):
        cell = cell.replace("\0", "")
        return TEXT_MARK + cell if re.match(r" *[-+.\d]", cell) else cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, date | time):
        return DATE_MARK + cell.isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{DATE_MARK}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


def _plain_text(cell: object) -> str:
    return cell if isinstance(cell, str) else _cell_text(cell).removeprefix(DATE_MARK)


def sheet_call(plan: ReadPlan) -> tuple[str, str]:
    return f"sheet {quote(plan.layout.sheet)}", with_steps(
        plan, partial(_read_excel, plan), has_blank_rows=plan.layout.spare_rows > 0
    )


def _read_excel(plan: ReadPlan, na: str) -> list[str]:
    layout = plan.layout
    start = f"readxl::read_excel({quote(plan.path)}, sheet = {quote(layout.sheet)}"
    has_own_header = layout.header == "full" and not layout.extra_header
    top, columns = layout.top if has_own_header else plan.first_row, (layout.left + 1, layout.left + plan.width)
    arguments = [start]
    is_whole = plan.is_alone and not (plan.footer or layout.left or plan.sheet_width > plan.width)
    if is_whole:
        arguments += [f"skip = {top}"] if top else []
    else:
        last = "NA" if plan.is_last and not plan.footer else max(plan.end_row, top + 1)
        arguments.append(f"range = readxl::cell_limits(c({top + 1}, {columns[0]}), c({last}, {columns[1]}))")
    if not has_own_header:
        arguments.append("col_names = FALSE")
    # Left to itself, readxl takes a column's type from its first 1,000 rows.
    runs = [(kind, sum(c.count for c in run)) for kind, run in groupby(plan.columns, lambda c: _COLUMN_TYPES[c.type])]
    if len(runs) > _MOST_STATED_TYPES or any(column.count > 1 for column in plan.columns):
        arguments.append("guess_max = 1048576")
    else:
        types = (", ".join([quote(kind)] * n) if n < 6 else f"rep({quote(kind)}, {n})" for kind, n in runs)
        arguments.append(f"col_types = c({', '.join(types)})")
    names = [column.name for column in plan.columns]
    arguments += [f"na = {na}", *['.name_repair = "minimal"'] * (not has_own_header or names != names_in_r(names))]
    steps = [", ".join(arguments) + ")"]
    if layout.header == "none":
        steps = [f"d <- {steps[0]}", 'names(d) <- paste0("V", seq_along(d))', "d"]
    elif not has_own_header:
        row = f"readxl::cell_limits(c({layout.top + 1}, {columns[0]}), c({layout.top + 1}, {columns[1]}))"
        steps = [f"d <- {steps[0]}", f'names(d) <- names({start}, range = {row}, .name_repair = "minimal"))', "d"]
    for flaw, rest in (("comment", 'd[!grepl("^#", d[[1]]), ]'), ("repeated_header", WITHOUT_REPEATED_HEADERS)):
        if flaw in layout.flaws:
            steps = [*steps[:-1], *[f"d <- {steps[-1]}"] * (steps[-1] != "d"), rest]
    return steps


def _sheets_to_write(file: NewFile) -> Iterator[tuple[str, Iterator[tuple[int, int, object]]]]:
    for name, tables in groupby(file.tables, lambda table: table.layout.sheet):
        rows = rows_of(list(tables), _as_sheet_cells, loose_of=lambda text: float(text) if text.isdecimal() else text)
        yield name, ((r, c, cell) for r, cells in enumerate(rows) for c, cell in enumerate(cells) if cell != "")


def _as_sheet_cells(block: Block) -> Objects:
    is_number = np.equal(block.others, np.array(None))
    if block.stored_as_text:
        return np.where(
            is_number, as_text(block, Dialect(delimiter="\t", decimal_mark=block.stored_as_text)), block.others
        )
    cells = np.where(is_number, block.numbers.astype(object), block.others)
    for marker, code in block.number_codes.items():
        cells[block.others == marker] = float(code)
    # Among numbers, a text that looks like one is dirt. Labels and identifiers get the type that Excel gives them.
    for index, cell in enumerate(cells.flat) if not block.is_numeric else ():
        if isinstance(cell, str) and (cell in ("TRUE", "FALSE") or PLAIN_NUMBER.fullmatch(cell)):
            cells.flat[index] = cell == "TRUE" if cell.isalpha() else float(cell)
    return cells


def write_xlsx(file: NewFile, path: Path, _: RunR | None) -> None:
    options = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd"}
    import xlsxwriter

    with xlsxwriter.Workbook(path, options | {"in_memory": True}) as workbook:
        workbook.set_properties({"created": datetime(2020, 1, 1)})
        for name, cells in _sheets_to_write(file):
            sheet = workbook.add_worksheet(name)
            for row, column, cell in cells:
                (sheet.write_string if isinstance(cell, str) else sheet.write)(row, column, cell)


def write_xls(file: NewFile, path: Path, _: RunR | None) -> None:
    import xlwt

    workbook = xlwt.Workbook()
    styles = {True: xlwt.easyxf(num_format_str="YYYY-MM-DD"), False: xlwt.easyxf()}
    for name, cells in _sheets_to_write(file):
        sheet = workbook.add_sheet(name)
        for row, column, cell in cells:
            sheet.write(row, column, cell, styles[isinstance(cell, datetime | time)])
    workbook.save(str(path))
