"""RDS and RData files. R reads and writes them in the sandbox, since loading one can run code.

A table's sheet is the way to it, such as "study/visits/:tibble" or ":assay/:counts/:matrix", and ends with its kind.
A file that is one table has no sheet, and its kind is the file's `r_container`.
"""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from mergen_sandbox.late import pl
from mergen_sandbox.rcode import quote
from mergen_sandbox.tables.dialect import RContainer
from mergen_sandbox.tables.files import DataFile, NewFile, Reading, ReadPlan, RunR
from mergen_sandbox.tables.table import Stored, Table, UnreadableError, steps_of
from mergen_sandbox.tables.typed import MOST_CELLS, NULL, columns_of, spelt, typed_call, typed_table

_NOT_FRAMES = ("matrix", "sparse matrix", "vector")
_OF_AN_EXPERIMENT = (":assay", ":colData", ":rowData")


class Described(BaseModel):
    """What passes to and from R beside a table's cells."""

    steps: list[str]
    container: RContainer
    names: list[str] | None
    columns: list[Stored]


_ABOUT = TypeAdapter(list[Described])


def _script(name: str, kind: str) -> str:
    settings = f"file_kind <- {quote(kind)}; most_cells <- {MOST_CELLS}\n"
    return settings + Path(__file__).with_name(name).read_text(encoding="utf-8")


def read_rds(path: Path, reading: Reading) -> DataFile:
    return _read(path, reading, "rds")


def read_rdata(path: Path, reading: Reading) -> DataFile:
    return _read(path, reading, "rdata")


def _read(path: Path, reading: Reading, kind: str) -> DataFile:
    if not reading.run_r:
        raise UnreadableError("its format is not supported")
    folder = reading.run_r(_script("r_objects_read.R", kind), {"input": path})
    try:
        found = _ABOUT.validate_json((folder / "about.json").read_bytes())
        tables = [_table(about, sorted(folder.glob(f"{n}-*")), reading.alike) for n, about in enumerate(found, start=1)]
    except (ValidationError, FileNotFoundError, pl.exceptions.PolarsError):
        raise UnreadableError("it could not be converted to a table") from None
    return DataFile(kind, tables, r_container=found[0].container if found and not found[0].steps else None)


def _table(about: Described, files: list[Path], alike: int) -> Table:
    # The table is searched again after the folder has gone.
    contents = [file.read_bytes() for file in files]
    schema = {str(index): pl.String for index in range(len(about.columns))}

    def parts() -> Iterator[pl.DataFrame]:
        for content in contents:
            yield pl.read_csv(content, has_header=False, schema=schema, encoding="utf8-lossy").fill_null("")

    first = int(about.columns[0].r_class == "row.names")
    is_of_samples = ":assay" in about.steps or about.container == "sparse matrix"
    matrix = range(first, len(schema)) if is_of_samples else None
    table = typed_table(parts, about.names, about.columns, alike, matrix)
    table.sheet = "/".join([*about.steps, f":{about.container}"]) if about.steps else ""
    return table


def rds_call(plan: ReadPlan) -> tuple[str, str]:
    return _call(plan, f"readRDS({quote(plan.path)})")


def rdata_call(plan: ReadPlan) -> tuple[str, str]:
    return _call(plan, f"local({{load({quote(plan.path)}); environment()}})")


def _call(plan: ReadPlan, read: str) -> tuple[str, str]:
    steps, container = _place(plan.layout.sheet, plan.r_container)
    what, own = f"an R {container}", next((n for n, step in enumerate(steps) if step in _OF_AN_EXPERIMENT), len(steps))
    read += "".join(f"[[{_index(step)}]]" for step in steps[:own])
    if part := steps[own:]:
        what += f" from the SummarizedExperiment {read}"
        function = f"SummarizedExperiment::{part[0][1:]}"
        if part[0] == ":assay":
            read = f"{function}({read}, {_index(part[1])})"
            read = f"as.matrix({read})" if container == "matrix" else read
        else:
            read = f"Filter(is.atomic, S4Vectors::as.data.frame({function}({read}), optional = TRUE))"
    what += " (called V1 below)" * (container == "vector")
    what += ", with row names in the first column" * (plan.columns[0].r_class == "row.names")
    return what, typed_call(plan, read, is_frame=container not in _NOT_FRAMES)


def _place(sheet: str, of_file: RContainer | None) -> tuple[list[str], str]:
    *steps, container = steps_of(sheet) or [f":{of_file or 'data.frame'}"]
    return steps, container[1:]


def _index(step: str) -> str:
    return step[1:] if step[0] == ":" and step[1:].isdecimal() else quote(step.removeprefix(":"))


def write_rds(file: NewFile, path: Path, run_r: RunR | None) -> None:
    write_with_r(file, path, run_r, "rds")


def write_rdata(file: NewFile, path: Path, run_r: RunR | None) -> None:
    write_with_r(file, path, run_r, "rdata")


def write_with_r(file: NewFile, path: Path, run_r: RunR | None, kind: str) -> None:
    assert run_r, "R writes this format"
    tables = []
    for table in file.tables:
        columns = list(columns_of(table))
        steps, container = _place(table.layout.sheet, file.r_container)
        names = table.names if table.layout.header != "none" else None
        about = {"steps": steps, "container": container, "names": names, "columns": [each for _, each in columns]}
        frame = pl.DataFrame({str(index): column for index, (column, _) in enumerate(columns)})
        tables.append((Described.model_validate(about), [frame]))
    shutil.copyfile(made_by_r(tables, run_r, kind), path)


def made_by_r(tables: Iterable[tuple[Described, Iterable[pl.DataFrame]]], run_r: RunR, kind: str) -> Path:
    """Each table comes in parts."""
    with tempfile.TemporaryDirectory() as folder:
        inputs, described = {"about.json": Path(folder, "about.json")}, []
        for number, (about, parts) in enumerate(tables, start=1):
            described.append(about)
            with inputs.setdefault(f"{number}.csv", Path(folder, f"{number}.csv")).open("wb") as text:
                for part in parts:
                    cells = pl.DataFrame([each if each.dtype.is_numeric() else _exactly(each) for each in part])
                    cells.write_csv(text, include_header=False, null_value=NULL, quote_style="non_numeric")
        inputs["about.json"].write_bytes(_ABOUT.dump_json(described))
        return run_r(_script("r_objects_write.R", kind), inputs) / "output"


def _exactly(column: pl.Series) -> pl.Series:
    """Dates and times as the numbers that R keeps."""
    if column.dtype == pl.Date:
        return column.cast(pl.Int32)
    if column.dtype == pl.Time:
        return column.cast(pl.Int64) / 1e9
    return column.dt.epoch("us") / 1e6 if column.dtype == pl.Datetime else spelt(column)
