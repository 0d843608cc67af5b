"""Cells in arrays. Each different text is kept and examined once."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property
from itertools import chain, count
from typing import TypeAlias

from mergen_sandbox.late import NDArray, np, pl
from mergen_sandbox.words.vocabulary import MISSING_MARKERS

# Spreadsheets know a cell's type. Their reader says so with these prefixes, which text files cannot hold.
TEXT_MARK = "\0t"
DATE_MARK = "\0d"
# Among the formats of dates: a time or a duration as a spreadsheet stores it.
STORED_TIME = "%T"
PADDING = " \t\r\n"
SCIENTIFIC = 255
# A result beyond a detection limit, such as <0.8 or ">= 500 mg".
CENSORED = re.compile(r"(?P<sign> *[<>]=? *)\d+(?:(?P<mark>[.,])(?P<fraction>\d+))?(?P<unit>[^\d]*)")

_SIGNS_OR_BASES = re.compile(r"[-+/()]+|[ACGTN]+")
_MOST_NUMBERED = 50
_IONS = frozenset(["k", "cl", "ca"])
_ONLY_AMONG_NUMBERS = frozenset("Na nA Nan Null inf Inf INF".split())

Mask: TypeAlias = "NDArray[np.bool_]"
Indexes: TypeAlias = "NDArray[np.intp]"


class Kind(IntEnum):
    INTEGER = 0
    DECIMAL = 1
    TEXT = 2
    DATE = 3  # as a spreadsheet stores it
    MISSING = 4  # empty, or a marker such as NA


def number_pattern(decimal_mark: str) -> str:
    """Leading zeros and digits past a float's precision make a code, not a number."""
    mark = re.escape(decimal_mark)
    return rf"^[+-]?((0|[1-9][0-9]{{0,14}})({mark}[0-9]*)?|{mark}[0-9]+)([eE][+-]?[0-9]{{1,3}})?$"


@dataclass(frozen=True)
class Spellings:
    """By id. Texts have no spaces around them, so cells that differ only in those have the same text."""

    texts: list[str]
    numbers: NDArray[np.float64]
    decimals: NDArray[np.uint8]


@dataclass(frozen=True)
class Cells:
    ids: NDArray[np.int32]
    kinds: NDArray[np.uint8]
    is_padded: Mask
    spellings: Spellings

    def __getitem__(self, index: tuple[slice | Indexes | Mask | int, ...] | slice | Indexes | Mask) -> Cells:
        return Cells(self.ids[index], self.kinds[index], self.is_padded[index], self.spellings)

    def __len__(self) -> int:
        return len(self.ids)

    def as_column(self) -> Cells:
        return Cells(self.ids[:, None], self.kinds[:, None], self.is_padded[:, None], self.spellings)

    def transposed(self) -> Cells:
        return Cells(self.ids.T, self.kinds.T, self.is_padded.T, self.spellings)

    @cached_property
    def is_number(self) -> Mask:
        return self.kinds <= Kind.DECIMAL.value

    @cached_property
    def is_filled(self) -> Mask:
        return self.kinds < Kind.MISSING.value

    @property
    def is_blank(self) -> Mask:
        return np.asarray(self.ids == 0)

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """NaN where there is no number."""
        return self.spellings.numbers[self.ids]

    @property
    def decimals(self) -> NDArray[np.uint8]:
        return self.spellings.decimals[self.ids]

    def texts(self) -> list[str]:
        """Row by row."""
        return list(map(self.spellings.texts.__getitem__, self.ids.ravel().tolist()))

    def count(self, where: Mask) -> dict[str, int]:
        ids, counts = np.unique(self.ids[where], return_counts=True)
        return dict(zip(map(self.spellings.texts.__getitem__, ids.tolist()), counts.tolist(), strict=True))

    def count_words(self, kind: Kind) -> dict[str, int]:
        return self.count(self.kinds == kind.value)

    def holding(self, texts: Sequence[str]) -> Mask:
        if not (wanted := set(texts)):
            return np.zeros(self.ids.shape, bool)
        return np.isin(
            self.ids, [each for each in np.unique(self.ids).tolist() if self.spellings.texts[each] in wanted]
        )


def parse_cells(rows: Sequence[Sequence[str]], width: int, decimal_mark: str = ".") -> Cells:
    """Short rows are filled up, and long ones cut."""
    blank = [""] * width
    raw_ids: defaultdict[str, int] = defaultdict(count().__next__)
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    flat = chain.from_iterable(row if len(row) == width else [*row, *blank][:width] for row in rows)
    raw = np.fromiter(map(raw_ids.__getitem__, flat), np.int32, len(rows) * width).reshape(len(rows), width)
    trimmed = [text.strip(PADDING) for text in raw_ids]
    of_raw = np.fromiter(map(ids.__getitem__, ["", *trimmed]), np.int32)[1:]
    is_padded = np.fromiter(map(str.__ne__, trimmed, raw_ids), bool, len(trimmed))

    texts = list(ids)
    found = (
        pl.DataFrame({"text": texts}, {"text": pl.String})
        .lazy()
        .select(**_facts(decimal_mark))
        .collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
    )
    numbers, decimals = found["number"].to_numpy(writable=True), found["decimals"].to_numpy()
    kinds = np.where(np.isnan(numbers), Kind.TEXT.value, decimals > 0).astype(np.uint8)
    for index in np.flatnonzero(found["is_marked"].to_numpy()).tolist():
        kinds[index] = Kind.DATE if texts[index].startswith(DATE_MARK) else Kind.TEXT
        texts[index] = texts[index][2:].strip(PADDING)
    kinds[found["is_missing"].to_numpy()] = Kind.MISSING
    return Cells(of_raw[raw], kinds[of_raw][raw], is_padded[raw], Spellings(texts, numbers, decimals))


@cache
def _facts(decimal_mark: str) -> dict[str, pl.Expr]:
    """Of each text. They are one query, since for a small file each query costs more than its work."""
    text = pl.col("text")
    plain = text.str.replace(",", ".", literal=True) if decimal_mark == "," else text
    number = plain.cast(pl.Float64, strict=False)
    places = (plain.str.len_bytes() - plain.str.find(".", literal=True) - 1).clip(0, 15).fill_null(0)
    return {
        "number": pl.when(text.str.contains(number_pattern(decimal_mark)) & number.is_finite()).then(number),
        "decimals": pl.when(plain.str.contains("[eE]")).then(SCIENTIFIC).otherwise(places).cast(pl.UInt8),
        "is_marked": text.str.starts_with("\0"),
        "is_missing": text.str.strip_prefix(TEXT_MARK).str.to_lowercase().is_in(["", *MISSING_MARKERS]),
    }


def with_markers_settled(cells: Cells) -> Cells:
    """A marker is a value where its column shows that: - beside +, and Na beside K."""
    kinds = cells.kinds.copy()
    is_marker = ~cells.is_filled & ~cells.is_blank
    is_text = (kinds == Kind.TEXT.value).sum(axis=0) > cells.is_number.sum(axis=0)
    is_text |= ~cells.is_filled.any(axis=0)
    for index in np.flatnonzero(is_marker.any(axis=0) & is_text).tolist():
        column = cells[:, index]
        words = list(column.count_words(Kind.TEXT))
        values = [marker for marker in column.count(is_marker[:, index]) if _is_value(marker, words)]
        if values:
            kinds[column.holding(values), index] = Kind.TEXT
    ends_in_ten = np.zeros(len(texts := cells.spellings.texts), bool)
    ends_in_ten[[n for n in np.flatnonzero(cells.spellings.decimals == 2).tolist() if texts[n].endswith(".10")]] = True
    for index in np.flatnonzero(ends_in_ten[cells.ids].any(axis=0))[:_MOST_NUMBERED].tolist():
        column = cells[:, index]
        if _are_numbered_items(set(column.count(column.is_number))):
            kinds[column.is_number, index] = Kind.TEXT
    return replace(cells, kinds=kinds)


def _are_numbered_items(texts: set[str]) -> bool:
    """Such as 1.1 to 1.9, and then 1.10, which as a number would be 1.1 again."""
    parts = [text.partition(".") for text in texts]
    late = [(whole, item) for whole, _, item in parts if len(item) > 1]
    follow_on = all(item.isdecimal() and item[0] != "0" and f"{whole}.{int(item) - 1}" in texts for whole, item in late)
    return follow_on and any(item == "10" and f"{whole}.1" in texts for whole, item in late)


def _is_value(marker: str, words: list[str]) -> bool:
    if marker == "-":
        return (
            len(words) <= 1 or "+" in words or sum(bool(_SIGNS_OR_BASES.fullmatch(w)) for w in words) * 2 > len(words)
        )
    if marker in ("NA", "na"):
        ions = {word.lower() for word in words if word.isupper() == marker.isupper()} & _IONS
        # CA alone is more likely California. Beside its neighbours, NA is Namibia or North America.
        is_place = marker == "NA" and all(len(word) == 2 for word in words) and bool({"ZA", "BW", "EU"} & set(words))
        return len(words) > 1 and (bool(ions - {"ca"}) or is_place)
    return bool(words) and marker in _ONLY_AMONG_NUMBERS
