"""SPSS, Stata, SAS and its transport files: tables whose columns and values have labels."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace
from typing import IO

from mergen_sandbox.late import pl
from mergen_sandbox.rcode import quote
from mergen_sandbox.tables import typed
from mergen_sandbox.tables.dialect import RClass
from mergen_sandbox.tables.files import DataFile, NewFile, Reading, ReadPlan, RunR
from mergen_sandbox.tables.formats.r_objects import write_with_r
from mergen_sandbox.tables.table import Stored, UnreadableError, refusing
from mergen_sandbox.tables.typed import (
    columns_of,
    refuse_too_many,
    rows_in_a_part,
    spelt,
    typed_call,
    typed_table,
)

_DAY = 86_400
_MOST_READERS = 4
_SAS_FORMATS: dict[RClass, tuple[str, ...]] = {
    "POSIXct": ("DATETIME20", "DATETIME", "IS8601DT", "E8601DT", "B8601DT"),
    "Date": ("DATE9", "DATE", "IS8601DA", "E8601DA", "B8601DA", "WEEKDATE", "MMDDYY", "DDMMYY", "YYMMDD"),
    "hms": ("TIME8", "TIME", "HHMM", "IS8601TM", "E8601TM", "B8601TM"),
}


@dataclass(frozen=True)
class Program:
    name: str
    title: str
    suffix: str  # of pyreadstat's functions
    r_function: str
    # The starts of the display formats that haven takes for dates and times. Twins are written in the first.
    formats: Mapping[RClass, tuple[str, ...]]
    epoch: datetime
    seconds: Mapping[RClass, float]  # in the unit that is stored, where that is not one

    def read(self, path: Path, reading: Reading) -> DataFile:
        if self.name == "xpt":
            _refuse_several_members(path)
        frame, about = self._load(path)
        columns = [self._column(column, about) for column in frame]
        whole = pl.DataFrame([column for column, _ in columns])

        def parts() -> Iterator[pl.DataFrame]:
            return whole.iter_slices(rows_in_a_part(whole.width))

        return DataFile(
            self.name, [typed_table(parts, whole.columns, [stored for _, stored in columns], reading.alike)]
        )

    def _load(self, path: Path) -> tuple[pl.DataFrame, SimpleNamespace]:
        count = min(os.cpu_count() or 1, _MOST_READERS, 1 + path.stat().st_size // (4 * typed.CELLS_IN_A_PART))
        program = Path(__file__).with_name("labelled_process.py")
        command = [sys.executable, "-P", str(program), self.suffix, str(path.absolute()), str(typed.CELLS_IN_A_PART)]
        problem = f"it is damaged, has text in an unknown encoding, or is not {self.title}"
        with ExitStack() as held:
            readers = [held.enter_context(_output_of([*command, str(turn), str(count)])) for turn in range(count)]
            with refusing(problem, EOFError, pickle.UnpicklingError, pl.exceptions.PolarsError):
                about = [SimpleNamespace(**pickle.load(reader)) for reader in readers].pop()
                refuse_too_many(about.number_rows * about.number_columns)
                parts: list[pl.DataFrame] = []
                for part, is_last in map(pickle.load, cycle(readers)):
                    parts += [part] if part.height or not parts else []
                    if is_last:
                        break
                return pl.concat(parts, how="vertical_relaxed", rechunk=False), about

    def _column(self, column: pl.Series, about: SimpleNamespace) -> tuple[pl.Series, Stored]:
        """As the call will have it."""
        is_text = about.readstat_variable_types[column.name] == "string"
        column = column.cast(pl.String) if is_text else column.cast(pl.Float64).fill_nan(None)
        stored = Stored("character" if is_text else "numeric")
        stored.description = (about.column_names_to_labels.get(column.name) or "").strip()
        shown_as = about.original_variable_types.get(column.name) or ""
        for r_class, starts in self.formats.items() if not is_text else ():
            if shown_as.startswith(starts):
                stored.r_class = r_class
                return self._moments(column, r_class), stored

        # Stata's labels of missing values have letters for keys.
        listed = about.variable_value_labels.get(column.name, {})
        labels = {
            code if is_text else float(code): text for code, text in listed.items() if is_text == (code == str(code))
        }
        present = column.drop_nulls().unique() if labels else column.clear()
        if present.is_in(list(labels)).sum() * 2 <= len(present):
            return column, stored
        labels = dict(sorted((dict(zip(present, spelt(present), strict=True)) | labels).items()))
        stored.r_class, stored.levels = "labelled", list(labels.values())
        stored.codes = [] if is_text else list(labels)
        return column.replace_strict(labels, default=None, return_dtype=pl.String), stored

    def _moments(self, numbers: pl.Series, r_class: RClass) -> pl.Series:
        seconds = numbers * self.seconds.get(r_class, 1)
        if r_class == "hms":
            return (seconds.cast(pl.Int64, strict=False) % _DAY * 10**9).cast(pl.Time)
        seconds += (self.epoch - datetime(1970, 1, 1)).total_seconds()
        moments = (seconds.clip(-6e10, 2e11) * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        return moments.cast(pl.Date) if r_class == "Date" else moments

    def _numbers(self, moments: pl.Series, r_class: RClass) -> pl.Series:
        if r_class == "hms":
            return moments.cast(pl.Int64) / 1e9
        return (moments.cast(pl.Datetime("ms")) - self.epoch).dt.total_seconds() / self.seconds.get(r_class, 1)

    def write(self, file: NewFile, path: Path, run_r: RunR | None) -> None:
        if self.name == "sas":
            # SAS itself would not open what haven writes, but haven does, and so every script runs as it is.
            write_with_r(file, path, run_r, "sas7bdat")
            return
        import pyreadstat  # slow to load

        table, columns, formats, value_labels, descriptions = file.tables[0], {}, {}, {}, []
        for name, (column, stored) in zip(table.names, columns_of(table), strict=True):
            if stored.r_class and stored.r_class in self.formats:
                formats[name] = self.formats[stored.r_class][0]
                column = self._numbers(column, stored.r_class)
            elif stored.r_class == "labelled":
                # Stata labels only whole numbers.
                codes = list(map(int if self.name == "stata" else float, stored.codes))
                value_labels[name] = dict(zip(codes, stored.levels, strict=True))
                column = column.replace_strict(stored.levels, codes, default=None)
            columns[name] = column.fill_null("") if column.dtype == pl.String else column.cast(pl.Float64)
            descriptions.append(stored.description.encode()[:80].decode(errors="ignore"))
        options = {"variable_value_labels": value_labels} if value_labels else {}
        write = getattr(pyreadstat, f"write_{self.suffix}")
        write(pl.DataFrame(columns), str(path), column_labels=descriptions, variable_format=formats, **options)

    def call(self, plan: ReadPlan) -> tuple[str, str]:
        read = f"haven::{self.r_function}({quote(plan.path)})"
        is_labelled = any(column.r_class == "labelled" for column in plan.columns)
        return self.title, typed_call(plan, read if is_labelled else f"haven::zap_labels({read})")


@contextmanager
def _output_of(command: list[str]) -> Iterator[IO[bytes]]:
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        try:
            assert child.stdout
            yield child.stdout
        finally:
            child.kill()


def _refuse_several_members(path: Path) -> None:
    """Both pyreadstat and haven would read the later ones as rows of the first."""
    members = 0
    with path.open("rb") as file:
        # Records have 80 bytes.
        while chunk := file.read(80 << 16):
            members += chunk.count(b"HEADER RECORD*******MEMB")
    if members > 1:
        raise UnreadableError("it holds several data sets; export each to a file of its own")


SPSS = Program(
    "spss",
    "an SPSS file",
    "sav",
    "read_sav",
    {
        "POSIXct": ("DATETIME20", "DATETIME"),
        "Date": ("DATE11", "DATE", "ADATE", "EDATE", "JDATE", "SDATE"),
        "hms": ("TIME8", "TIME", "DTIME"),
    },
    datetime(1582, 10, 14),
    {},
)
STATA = Program(
    "stata",
    "a Stata file",
    "dta",
    "read_dta",
    {"POSIXct": ("%tc", "%tC"), "Date": ("%td", "%d")},
    datetime(1960, 1, 1),
    {"POSIXct": 0.001, "Date": _DAY},
)
SAS = Program("sas", "a SAS file", "sas7bdat", "read_sas", _SAS_FORMATS, datetime(1960, 1, 1), {"Date": _DAY})
XPT = Program("xpt", "a SAS transport file", "xport", "read_xpt", _SAS_FORMATS, datetime(1960, 1, 1), {"Date": _DAY})
