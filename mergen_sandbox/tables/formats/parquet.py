"""Parquet. Not every image has a reader for it, so in the sandbox a script is also given a copy as RDS."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mergen_sandbox.late import pl
from mergen_sandbox.rcode import quote
from mergen_sandbox.tables.dialect import RClass
from mergen_sandbox.tables.files import DataFile, NewFile, Reading, ReadPlan, RunR
from mergen_sandbox.tables.formats.r_objects import Described, made_by_r
from mergen_sandbox.tables.table import Stored, UnreadableError, refusing
from mergen_sandbox.tables.typed import (
    FACTORS,
    columns_of,
    refuse_too_many,
    rows_in_a_part,
    typed_call,
    typed_table,
)

COPY_SUFFIX = ".sandbox.rds"

_EXACT_IN_R = 2**53


@contextmanager
def _explained() -> Iterator[None]:
    with refusing("it is damaged, or not a Parquet file", pl.exceptions.PolarsError):
        yield


class _Source:
    """A file's columns as R will have them."""

    def __init__(self, path: Path) -> None:
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        self.names = frame.collect_schema().names()
        refuse_too_many(frame.select(pl.len()).collect().item() * len(self.names))
        # Polars would take a name such as ^a$ for a pattern.
        frame = frame.select(pl.nth(index).alias(str(index)) for index in range(len(self.names)))
        columns = [self._column(frame, name, kind) for name, kind in frame.collect_schema().items()]
        self._frame = frame.select(column for column, _ in columns)
        self.stored = [stored for _, stored in columns]

    @staticmethod
    def _column(frame: pl.LazyFrame, name: str, kind: pl.DataType) -> tuple[pl.Expr, Stored]:
        column, stored = pl.col(name), Stored(_r_classes().get(kind.base_type(), "numeric"))
        if kind.is_nested():
            raise UnreadableError("it has nested columns")
        if isinstance(kind, pl.Enum):
            stored.levels = kind.categories.to_list()
        elif kind == pl.Categorical:
            stored.levels = frame.select(column.drop_nulls().unique(maintain_order=True)).collect()[name].to_list()
        elif kind == pl.Datetime:
            column = column.dt.convert_time_zone("UTC")
        elif kind == pl.Duration:
            column = column.dt.total_seconds(fractional=True)
        elif kind == pl.Binary:
            column, stored.r_class = column.bin.encode("hex"), "character"
        elif kind in (pl.Int64, pl.UInt64):
            # As numbers, long codes would merge.
            is_long = frame.select((column.cast(pl.Float64).abs() >= _EXACT_IN_R).any()).collect().item()
            column, stored.r_class = (column.cast(pl.String), "character") if is_long else (column, "numeric")
        elif stored.r_class == "numeric":
            column = column.cast(pl.Float64)
        return column, stored

    def parts(self) -> Iterator[pl.DataFrame]:
        with _explained():
            yield from self._frame.collect_batches(chunk_size=rows_in_a_part(len(self.names)))


def read_parquet(path: Path, reading: Reading) -> DataFile:
    with _explained():
        source = _Source(path)
    return DataFile("parquet", [typed_table(source.parts, source.names, source.stored, reading.alike)])


def copy_for_r(path: Path, run_r: RunR) -> Path:
    with _explained():
        source = _Source(path)
    about = Described(steps=[], container="data.frame", names=source.names, columns=source.stored)
    return made_by_r([(about, source.parts())], run_r, "rds")


def write_parquet(file: NewFile, path: Path, _: RunR | None) -> None:
    table = file.tables[0]
    columns = (
        column.cast(pl.Enum(stored.levels)) if stored.r_class in FACTORS else column
        for column, stored in columns_of(table)
    )
    pl.DataFrame(dict(zip(table.names, columns, strict=True))).write_parquet(path, compression="snappy")


def parquet_call(plan: ReadPlan) -> tuple[str, str]:
    copy = f"paste0(f, {quote(COPY_SUFFIX)})"
    read = f"if (file.exists({copy})) readRDS({copy}) else as.data.frame(nanoparquet::read_parquet(f))"
    return "Parquet, which only this call can read here", typed_call(plan, f"(\\(f) {read})({quote(plan.path)})")


def _r_classes() -> dict[type[pl.DataType], RClass]:
    return {
        **dict.fromkeys([pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16], "integer"),
        **dict.fromkeys([pl.Categorical, pl.Enum], "factor"),
        pl.Boolean: "logical",
        pl.Null: "logical",
        pl.Date: "Date",
        pl.Datetime: "POSIXct",
        pl.Time: "hms",
        pl.String: "character",
    }
