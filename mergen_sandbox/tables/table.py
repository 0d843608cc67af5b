"""A table as a reader finds it, with what stands around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from mergen_sandbox.late import pl
from mergen_sandbox.tables.cells import PADDING, Cells
from mergen_sandbox.tables.dialect import Flaw, RClass
from mergen_sandbox.words.code_system import CodeSystem

# Every row of a table, as text, in parts. It is asked for the columns with these indexes, or for all.
Scan: TypeAlias = "Callable[[Sequence[int] | None], Iterator[pl.DataFrame]]"


class UnreadableError(Exception):
    """Says what is wrong with a file, and never quotes it."""


@contextmanager
def refusing(problem: str, *errors: type[Exception]) -> Iterator[None]:
    """Around a library's reader, whose own messages may quote the file."""
    try:
        yield
    except BaseException as error:
        # A panic in a reader's Rust code arrives as a class that cannot be imported.
        if isinstance(error, errors) or type(error).__name__ == "PanicException":
            raise UnreadableError(problem) from None
        raise


def steps_of(sheet: str) -> list[str]:
    """A table in nested objects has a path for its sheet. Excel's names cannot have a slash or a colon."""
    return sheet.split("/") if sheet else []


def is_named_by_user(step: str) -> bool:
    """A step that starts with a colon is a position, or a word of the format."""
    return not step.startswith(":")


@dataclass
class Line:
    """A row that belongs to no table: a title, a key with its value, an extra header row, a total."""

    row: int  # from the top of its sheet; below the last table, from the end, which is -1
    cells: list[str]


@dataclass
class Stored:
    """What a format that has types says about a column."""

    r_class: RClass | None = None
    levels: list[str] = field(default_factory=list)  # a factor's or labelled column's, in their order
    codes: list[float] = field(default_factory=list)  # the number that the file stores for each level
    description: str = ""
    fixed: list[str] = field(default_factory=list)  # labels that the format defines, such as VCF's PASS
    system: CodeSystem | None = None  # in which the format says that its values are


@dataclass
class Table:
    cells: Cells  # every row or, of a large table, a sample that has each kind of cell
    names: list[str] | None = None  # from its header, or those that its format gives to columns without one
    header: Literal["full", "one cell short", "none"] = "full"
    is_true_header: bool = True  # false where the row heads the columns but may hold someone's data
    sheet: str = ""  # or the name of an object or a part, in formats that have those
    top: int = 0
    left: int = 0
    extra_header: int = 0  # lines between the header and the first row
    spare_rows: int = 0  # blank rows and comments among the rows
    is_transposed: bool = False  # each column lies along a line, and starts with its name
    gap: int = 0  # empty cells between such a name and its values
    lines: list[Line] = field(default_factory=list)  # of its whole sheet, with the sheet's first table
    flaws: set[Flaw] = field(default_factory=set)
    stray_texts: list[str] = field(default_factory=list)  # comments among the rows, and cells beyond the last column
    unsampled_rows: int = 0
    unsampled_texts: set[int] = field(default_factory=set)  # the columns that may have texts which the sample lacks
    whole: Scan | None = None  # for a sample
    matrix: range | None = None  # the columns that its format says are samples, which may be none
    stored: dict[int, Stored] = field(default_factory=dict)
    # Columns of a sheet whose numbers are stored as text, with their decimal mark.
    stored_as_text: dict[int, Literal[".", ","]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.cells) + self.unsampled_rows

    @property
    def width(self) -> int:
        return int(self.cells.ids.shape[1])

    def scan(self, columns: Sequence[int] | None = None) -> Iterator[pl.DataFrame]:
        """Columns are named by their index. Texts are trimmed, and an empty cell is ""."""
        wanted = range(self.width) if columns is None else columns
        if self.whole:
            yield from (part.select(pl.all().str.strip_chars(PADDING)) for part in self.whole(columns))
        else:
            yield pl.DataFrame({str(i): pl.Series(self.cells[:, i].texts(), dtype=pl.String) for i in wanted})
