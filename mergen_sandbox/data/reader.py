"""Reads any supported file into tables."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mergen_sandbox.data.delimited import read_delimited
from mergen_sandbox.data.formats import Dialect
from mergen_sandbox.data.rds import RObject, RunR, read_rds
from mergen_sandbox.data.table import Table, UnreadableError
from mergen_sandbox.data.workbook import read_workbook

_EXTENSION = re.compile(r"\.(?:(csv|tsv|txt|tab|dat|psv|counts|bed)(?:\.gz)?|(xlsx|xlsm|xls|rds))$", re.IGNORECASE)
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@dataclass
class DataFile:
    format: Literal["text", "bed", "xlsx", "xls", "rds"]
    tables: dict[str, Table | None]  # by sheet; other files have one table, under ""
    dialect: Dialect | None = None
    r_object: RObject | None = None


def known_extension(name: str) -> str | None:
    match = _EXTENSION.search(name)
    return match[0] if match else None


def read_file(name: str, path: Path, run_r: RunR | None = None, stop_after_cells: int | None = None) -> DataFile:
    """`name` is what the user calls it; `path` may be the target of a link."""
    extension = (known_extension(name) or "").lower()
    if not extension or (extension == ".rds" and not run_r):
        raise UnreadableError("its format is not supported")
    with path.open("rb") as file:
        start = file.read(4)
    # Many programs write tab-separated text and call it .xls.
    if extension.startswith(".xls") and (extension != ".xls" or start in (_OLD_EXCEL, b"PK\3\4")):
        return DataFile("xls" if start == _OLD_EXCEL else "xlsx", read_workbook(path, stop_after_cells))
    if extension == ".rds" and run_r:
        r_object, table = read_rds(path, run_r, stop_after_cells)
        data = DataFile("rds", {"": table}, r_object=r_object)
    else:
        dialect, table = read_delimited(path, stop_after_cells)
        data = DataFile("bed" if extension.startswith(".bed") else "text", {"": table}, dialect)
    if table is None:
        raise UnreadableError("it is empty")
    return data
