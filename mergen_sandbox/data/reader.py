"""Reads any supported file into tables."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mergen_sandbox.data.delimited import Dialect, read_delimited
from mergen_sandbox.data.table import Table, UnreadableError
from mergen_sandbox.data.workbook import read_workbook

Format = Literal["text", "bed", "xlsx", "xls"]

_EXTENSION = re.compile(
    r"\.(?:(csv|tsv|txt|tab|dat|psv|counts|bed)(?:\.gz)?|(xlsx|xlsm|xls))$", re.IGNORECASE
)
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@dataclass
class DataFile:
    format: Format
    dialect: Dialect | None
    tables: dict[str, Table | None]  # by sheet; other files have one table, under ""


def known_extension(name: str) -> str | None:
    match = _EXTENSION.search(name)
    return match[0] if match else None


def read_file(name: str, path: Path, stop_after_cells: int | None = None) -> DataFile:
    """`name` is what the user calls it; `path` may be the target of a link."""
    extension = (known_extension(name) or "").lower()
    if not extension:
        raise UnreadableError("its format is not supported")
    with path.open("rb") as file:
        start = file.read(4)
    # Many programs write tab-separated text and call it .xls.
    if extension.startswith(".xls") and (extension != ".xls" or start in (_OLD_EXCEL, b"PK\3\4")):
        return DataFile("xls" if start == _OLD_EXCEL else "xlsx", None, read_workbook(path, stop_after_cells))
    is_bed = extension.startswith(".bed")
    dialect, table = read_delimited(path, stop_after_cells=stop_after_cells)
    if table is None:
        raise UnreadableError("it is empty")
    return DataFile("bed" if is_bed else "text", dialect, {"": table})
