"""A number in an output with what it is, and a table or a run of sentences with its numbers."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property

from mergen_sandbox.checks.meanings import PER_SO_MANY, Meaning, plain
from mergen_sandbox.checks.printed import NUMBER, Block


@dataclass(eq=False)
class Figure:
    text: str
    value: float  # NaN if it is suppressed
    margin: float  # how far the true value may lie from it
    meaning: Meaning | None = None
    label: str = ""  # the words that say what it is
    row: int = 0  # -1 in the header
    column: int = 0
    is_percent: bool = False
    of: "Figure | None" = None  # for the 12 of "12 of 20" it is the 20, and for the 60% of "12 (60%)" the 12
    place: str = ""

    @cached_property
    def is_whole(self) -> bool:
        return self.text.replace(",", "").isdecimal()

    @property
    def may_be_count(self) -> bool:
        return self.meaning in ("suppressed", "count") or (self.is_whole and self.meaning in ("total", None))

    @property
    def digits(self) -> int:
        return len(re.sub(r"e.*|\D", "", self.text).lstrip("0"))

    @property
    def per(self) -> int:
        """The 1,000 of "deaths per 1,000", or 0."""
        found = PER_SO_MANY.search(plain(self.label))
        return int(found[1].replace(" ", "").replace("k", "000")) if found and not self.is_percent else 0

    @property
    def as_share(self) -> tuple[float, float] | None:
        """Between 0 and 1, with its margin."""
        says_percent = self.is_percent or re.search(r"(?i)%|pct|perc", self.label)
        scale = self.per or (100 if says_percent or self.value > 1 else 1)
        return (self.value / scale, self.margin / scale) if 0 < self.value < scale else None

    def __str__(self) -> str:
        return f"{self.text} ({self.place})" if self.place else self.text


def number_in(cell: str) -> tuple[float, float] | None:
    """With its margin, if the cell is nothing but a number."""
    if len(cell) > 40 or not NUMBER.fullmatch(cell) or not math.isfinite(value := float(cell)):
        return None
    digits, _, power = cell.lower().partition("e")
    places = len(digits.partition(".")[2]) - max(-200, min(int(power or 0), 200))
    return value, 0.5 * 10.0**-places + abs(value) * 1e-10


@dataclass(eq=False)
class Sheet:
    """A block, understood. Its first `keys` columns say what each row is about."""

    block: Block
    keys: int = 0
    has_named_rows: bool = True  # row numbers are no names
    figures: list[Figure] = field(default_factory=list)

    @property
    def is_prose(self) -> bool:
        return self.block.kind == "prose"

    @cached_property
    def by_row(self) -> dict[int, list[Figure]]:
        return self._grouped("row")

    @cached_property
    def by_column(self) -> dict[int, list[Figure]]:
        return self._grouped("column")

    @cached_property
    def meanings(self) -> set[Meaning | None]:
        return {figure.meaning for figure in self.figures}

    @cached_property
    def counts(self) -> set[float]:
        return {figure.value for figure in self.figures if figure.meaning == "count"}

    @cached_property
    def sum(self) -> float:
        return math.fsum(figure.value for figure in self.figures if figure.is_whole)

    @cached_property
    def column_sums(self) -> dict[int, float]:
        return {at: sum(each.value for each in own if each.meaning == "count") for at, own in self.by_column.items()}

    def name_of(self, row: int) -> str:
        cells = self.block.rows[row][: self.keys] if row >= 0 else []
        is_numbered = len(cells) > 1 and not self.block.header[0] and cells[0].rstrip(":").isdecimal()
        return " ".join(cells[1:] if is_numbered else cells)

    def beside(self, figure: Figure) -> list[Figure]:
        """Those that may say how many it is about: in its row, or above it as the size of its column."""
        above = self.by_column[figure.column][: 20 if self.block.kind == "named vector" else 2]
        sizes = [each for each in above if each.row < 0 or self.name_of(each.row).lower() in ("n", "patients")]
        return [each for each in (*self.by_row[figure.row][:40], *sizes) if each is not figure]

    def _grouped(self, side: str) -> dict[int, list[Figure]]:
        found: dict[int, list[Figure]] = {}
        for figure in self.figures:
            found.setdefault(getattr(figure, side), []).append(figure)
        return found
