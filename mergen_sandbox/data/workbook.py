"""Reads the sheets of an Excel workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Literal

from python_calamine import CalamineError, CalamineWorkbook

from mergen_sandbox.data.cells import DATE_MARK, TEXT_MARK
from mergen_sandbox.data.table import Table, UnreadableError, read_table

_MAX_EXPANSION = 100
_ALWAYS_ALLOWED_SIZE = 32 * 1024**2
_MAX_UNPACKED_SIZE = 2 * 1024**3
_MAX_SHEET_CELLS = 50_000_000
_CELL_PLACE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]+)(\d+)""")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_DAMAGED = "it is damaged, protected by a password, or not an Excel workbook"


def read_workbook(path: Path, stop_after_cells: int | None = None) -> dict[str, Table | None]:
    """Tables by sheet name, in the workbook's order. An empty sheet has None."""
    tables = {}
    for name, rows in _sheets(path):
        as_text = _numbers_stored_as_text(rows)
        tables[name] = table = read_table(_as_text(rows, as_text), stop_after_cells=stop_after_cells)
        if table:
            table.stored_as_text = as_text
    return tables


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Every cell as plain text."""
    return {name: [list(map(_plain_text, row)) for row in rows] for name, rows in _sheets(path)}


def _sheets(path: Path) -> Iterator[tuple[str, Sequence[Sequence[object]]]]:
    try:
        if zipfile.is_zipfile(path):
            _refuse_bombs(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for name in workbook.sheet_names:
                yield name, workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise UnreadableError(_DAMAGED) from None
    except BaseException as error:
        # A panic in the reader's Rust code arrives as a class that cannot be imported.
        if type(error).__name__ == "PanicException":
            raise UnreadableError(_DAMAGED) from None
        raise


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
        if len(numbers) > max(1, sum(isinstance(cell, int | float) for cell in column)):
            has_comma = any(re.search(r",(?!\d{3}$)", number) for number in numbers)
            found[index] = "," if has_comma else "."
    return found


def _as_text(rows: Iterable[Iterable[object]], as_text: Mapping[int, str]) -> Iterator[list[str]]:
    for row in rows:
        texts = [_cell_text(cell) for cell in row]
        for index, mark in as_text.items():
            if _NUMBER.fullmatch(number := texts[index].removeprefix(TEXT_MARK)):
                texts[index] = number.replace(mark, ".")
        yield texts


def _cell_text(cell: object) -> str:
    if isinstance(cell, str):
        cell = cell.replace("\0", "")
        return TEXT_MARK + cell if re.match(r" *[-+.\d]", cell) else cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, date):
        return DATE_MARK + cell.isoformat()
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _plain_text(cell: object) -> str:
    return cell if isinstance(cell, str) else _cell_text(cell).removeprefix(DATE_MARK)
