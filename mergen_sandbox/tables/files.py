"""What a format's reader returns, and what its writer and its R call are given."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

from mergen_sandbox.late import NDArray, np
from mergen_sandbox.tables.dialect import Dialect, Flaw, RClass, RContainer
from mergen_sandbox.tables.table import Line, Stored, Table

Objects: TypeAlias = "NDArray[np.object_]"
ColumnType = Literal["number", "text", "date", "logical", "empty"]
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


class RunR(Protocol):
    def __call__(self, script: str, files: dict[str, Path]) -> Path:
        """Returns the folder of what the script wrote. Raises UnreadableError if it fails."""


@dataclass(frozen=True)
class Reading:
    """What a reader may use besides the file."""

    run_r: RunR | None = None
    known_names: frozenset[str] = frozenset()  # squashed, from a codebook
    alike: int = 1  # how many files of about this size are read together


@dataclass
class DataFile:
    format: str
    tables: list[Table]  # an empty sheet is a table without columns
    dialect: Dialect | None = None
    r_container: RContainer | None = None


@dataclass
class Block:
    """Rows by columns. A cell is `others`' text or datetime, or the number where that is None."""

    numbers: NDArray[np.float64]
    others: Objects
    decimals: int = 0
    is_numeric: bool = False
    is_matrix: bool = False
    type: ColumnType = "text"  # as R should read it
    stored_as_text: Literal[".", ","] | None = None
    number_codes: Mapping[str, int] = field(default_factory=dict)  # texts in `others` that are really numbers
    stored: Stored = field(default_factory=Stored)

    @classmethod
    def of_numbers(cls, numbers: NDArray[np.float64], decimals: int) -> Block:
        return cls(numbers, np.full(numbers.shape, None, object), decimals, is_numeric=True)

    @classmethod
    def of_objects(cls, cells: list[object], columns: int = 1) -> Block:
        others = np.array(cells, object).reshape(-1, columns)
        return cls(np.zeros(others.shape), others)


@dataclass
class Layout:
    """Where a table lies in its file. See Table."""

    sheet: str = ""
    header: Literal["full", "one cell short", "none"] = "full"
    top: int = 0
    left: int = 0
    extra_header: int = 0
    spare_rows: int = 0
    is_transposed: bool = False
    gap: int = 0
    lines: list[Line] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)


@dataclass
class NewTable:
    layout: Layout
    names: list[str]
    blocks: list[Block]


@dataclass
class NewFile:
    tables: list[NewTable]
    dialect: Dialect | None = None
    r_container: RContainer | None = None


@dataclass
class ReadColumn:
    """One column, or a matrix's."""

    name: str
    count: int
    type: ColumnType
    r_class: RClass | None = None
    markers: list[str] = field(default_factory=list)  # texts that mean missing in it
    values: list[str] = field(default_factory=list)  # its labels that look like markers
    missing_codes: list[str] = field(default_factory=list)  # that a codebook declares
    is_padded: bool = False
    is_unique: bool = False
    is_matrix: bool = False


@dataclass
class ReadPlan:
    """All that an R call may depend on. It is the same for a file and its twin, but for `rows` of a last table."""

    path: str
    layout: Layout
    columns: list[ReadColumn]
    rows: int
    sheet_lines: list[Line] = field(default_factory=list)
    first_top: int = 0  # of the first table on its sheet
    is_last: bool = True  # no table on its sheet lies lower
    is_alone: bool = True  # on its sheet
    sheet_width: int = 0
    dialect: Dialect | None = None
    r_container: RContainer | None = None
    is_large: bool = False

    @property
    def width(self) -> int:
        return sum(column.count for column in self.columns)

    @property
    def first_row(self) -> int:
        """Counted from 0, like the next."""
        return self.layout.top + (self.layout.header != "none") + self.layout.extra_header

    @property
    def end_row(self) -> int:
        return self.first_row + self.rows + self.layout.spare_rows

    @property
    def footer(self) -> int:
        """The lines below it, if any of them holds something."""
        below = [line for line in self.sheet_lines if line.row < 0]
        return len(below) if self.is_last and any(any(line.cells) for line in below) else 0
