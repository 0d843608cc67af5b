"""Works out what each real column holds. Fields hold real values, and never leave this package."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from mergen_sandbox.disclosure.profile import Spelling
from mergen_sandbox.late import NDArray, np, pl
from mergen_sandbox.private.codebook import Entry
from mergen_sandbox.private.profiling.dates import is_date, numeric_date_format
from mergen_sandbox.private.profiling.marked_numbers import are_pairs, find_spelling
from mergen_sandbox.private.profiling.shapes import GENE_AS_DATE
from mergen_sandbox.tables.cells import Cells, Indexes, Kind, Mask, parse_cells
from mergen_sandbox.tables.missing_codes import split_codes
from mergen_sandbox.tables.odd_numbers import are_lists, odd_marks_in
from mergen_sandbox.tables.sampling import MOST_LABELS
from mergen_sandbox.tables.table import Stored
from mergen_sandbox.words import code_systems
from mergen_sandbox.words.allow_list import Kind as WordKind
from mergen_sandbox.words.allow_list import is_standard, is_standard_value
from mergen_sandbox.words.code_system import CodeSystem
from mergen_sandbox.words.genes import are_features, are_genes
from mergen_sandbox.words.people import is_person_id, is_person_name, is_sample_id, says_who
from mergen_sandbox.words.phrases import has_any, has_kind, is_field_name, is_ordinary, looks_like_a_name
from mergen_sandbox.words.vocabulary import CATEGORY_WORDS, STAFF_WORDS, is_public_label

Role = Literal["numbers", "pairs", "labels", "identifiers", "genes", "dates", "text", "empty"]

_FEW_LABELS = 30
_DECLARED_ROLES: dict[str | None, Role] = {"label": "labels", "identifier": "identifiers", "text": "text"}
_ID_TERMS = frozenset(
    """accession account address barcode email fax id identifier ids key mobile phone plz postal postcode tel telephone
    zip zipcode""".split()
)
_NUMBERING_TERMS = frozenset("case code encounter no nr num number nummer record".split())
_POSITION_TERMS = frozenset("bp end pos position start stop".split())
_CODE = re.compile(r"[A-Za-z]{1,4}[-_ ]?\d+")


@dataclass(frozen=True)
class People:
    """Whom each cell is about: -1 where that is not known, and None where nothing says."""

    of_cell: Indexes | None = None
    is_exact: bool = True  # false where people who may be the same count as one

    def count(self, where: Mask | None = None) -> int:
        if self.of_cell is None:
            return 0
        found = self.of_cell if where is None else self.of_cell[where]
        return int(np.count_nonzero(np.bincount(found[found >= 0])))

    def by_text(self, cells: Cells) -> Counter[str]:
        if self.of_cell is None:
            return Counter()
        known = cells.is_filled & (self.of_cell >= 0)
        pairs = np.unique(cells.ids[known].astype(np.int64) << 32 | self.of_cell[known])
        return Counter(map(cells.spellings.texts.__getitem__, (pairs >> 32).tolist()))


@dataclass(eq=False)
class Field:
    """A column, the cells of a matrix, or the names of a matrix's columns or of a series of files."""

    place: str
    role: Role
    cells: Cells
    name: str = ""
    people: People = field(default_factory=People)
    values: Counter[str] = field(default_factory=Counter)  # of labels and identifiers, in order of first appearance
    whole: pl.Series | None = None  # all different identifiers, where `cells` is a sample
    repeated: int = 0  # cells whose identifier an earlier one has
    stored: Stored = field(default_factory=Stored)
    entry: Entry = field(default_factory=Entry)
    prefix: str = ""  # that all its cells had
    spelling: Spelling | None = None
    marks: str = ""  # the characters in its numbers that R does not read
    system: CodeSystem | None = None
    is_matrix: bool = False
    is_shared: bool = False
    has_few_copies: bool = False  # its table had duplicate rows, too few to be counted

    def take_values(self) -> None:
        is_value = self.cells.is_filled & ((self.cells.kinds != Kind.DATE) | (self.role == "labels"))
        self.values = Counter(self.cells[is_value].texts())
        for text in [text for text in self.values if self.role == "genes" and GENE_AS_DATE.fullmatch(text)]:
            del self.values[text]
        self.repeated = self.values.total() - len(self.values)
        self.values.update(dict.fromkeys(self.stored.levels if self.role == "labels" else (), 0))

    def become(self, role: Role) -> None:
        self.role = role
        self.take_values()


def field_of_names(place: str, names: list[str], role: Role) -> Field:
    cells = parse_cells([[name] for name in names], 1)[:, 0]
    found = Field(place, role, replace(cells, kinds=np.full(len(names), Kind.TEXT, np.uint8)))
    found.people = People(cells.ids.astype(np.intp))
    found.take_values()
    return found


def respelt(cells: Cells, change: Callable[[str], str], decimal_mark: str = ".") -> Cells:
    _, first, inverse = np.unique(cells.ids, return_index=True, return_inverse=True)
    return parse_cells([[change(text)] for text in cells[first].texts()], 1, decimal_mark)[:, 0][inverse]


def examine(column: Field, *, is_first: bool, decimal_mark: str) -> None:
    """Sets its role, and what goes with that. What a codebook or the format says comes before inference."""
    if missing := column.entry.missing:
        is_missing = column.cells.holding(missing) | np.isin(column.cells.values, numbers_among(missing))
        column.cells = replace(
            column.cells, kinds=np.where(is_missing, Kind.MISSING, column.cells.kinds).astype(np.uint8)
        )
    cells, declared = column.cells, column.entry.type
    words = cells.count_words(Kind.TEXT)
    if column.stored.system and cells.is_filled.any():
        column.system = column.stored.system
        column.become("labels")
        return
    if not declared and (words or decimal_mark == ",") and are_lists(cells.count(cells.is_filled)):
        column.become("labels")
        return
    if not cells.is_filled.any():
        role: Role = "empty"
    elif declared in _DECLARED_ROLES and not (declared == "label" and not words):
        role = _DECLARED_ROLES[declared]
    elif declared in ("number", "label") and cells.is_number.any():
        role = "numbers"
    else:
        role = _inferred_role(column, words, is_first)
        # Dates in a form that we cannot read are no measurements.
        role = "identifiers" if declared == "date" and role == "numbers" else role
    is_varied = len(words) > 12 or len(words) * 2 > cells.is_filled.sum() or role == "numbers" or declared == "number"
    if words and role in ("numbers", "labels", "identifiers", "text") and is_varied and declared in (None, "number"):
        is_key = says_who(column.name) or has_any(column.name, _ID_TERMS) or bool(column.stored.levels)
        if not is_key and are_pairs(words):
            role = "pairs"
        elif not is_key and (found := find_spelling(cells, words, decimal_mark)):
            role, (column.spelling, plain) = "numbers", found
            column.cells, column.marks = respelt(cells, plain), odd_marks_in(w for w in words if plain(w) != w)
    column.role = role
    if role in ("numbers", "labels", "identifiers") and not declared and not says_who(column.name):
        some = (
            cells.count(cells.is_filled) if words or has_any(column.name, ("chr", "chrom", "chromosome", "icd")) else ()
        )
        column.system = code_systems.detect(list(some)[:2000], column.name) if some and not column.is_matrix else None
        column.role = "labels" if column.system else role
    if column.role in ("labels", "identifiers", "genes"):
        column.take_values()
        column.role = column.role if column.values else "dates"


def numbers_among(texts: list[str]) -> list[float]:
    return [float(text) for text in texts if re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", text)]


def _inferred_role(column: Field, words: dict[str, int], is_first: bool) -> Role:
    name, cells = column.name, column.cells
    filled, numbers = int(cells.is_filled.sum()), int(cells.is_number.sum())
    some = list(words)[:: max(1, len(words) // 200)]
    dated = sum(words.values()) * sum(words[w] for w in some if is_date(w)) / max(sum(words[w] for w in some), 1)
    if (dated + (cells.kinds == Kind.DATE).sum()) * 2 > filled:
        return "dates"
    distinct_numbers: NDArray[np.floating] = np.unique(cells.values[cells.is_number])
    distinct = len(words) + len(distinct_numbers)
    is_key = says_who(name) and not (words and all(map(is_public_label, words)))
    # What all rows share, such as a study's ID, tells nobody apart. But it may be all that says whose they are.
    if distinct == 1 < filled and not (
        (is_person_id(name) or is_person_name(name) or is_sample_id(name)) and (words or distinct_numbers[0])
    ):
        return "labels" if words else "numbers" if distinct_numbers[0] < 1e4 else "identifiers"
    if column.stored.levels and not is_key and distinct <= MOST_LABELS:
        return "labels"

    # A leading zero, or more digits than a number holds, shows that all of them are codes.
    are_codes = any(word.isascii() and word.isdecimal() for word in some) or (
        column.stored.r_class == "character" and bool(words)
    )
    if numbers * 5 >= filled and not (are_codes and all(word.isalnum() and not word.isalpha() for word in some)):
        # A code such as -99 must not make IDs or dates pass for measurements.
        distinct_numbers = split_codes(distinct_numbers).rest
        is_whole = bool((distinct_numbers == distinct_numbers.round()).all() and distinct_numbers[0] >= 0)
        if is_whole and not column.is_matrix and (is_key or not has_any(name, _POSITION_TERMS)):
            if not is_key and numeric_date_format(name, distinct_numbers):
                return "dates"
            if is_key or _are_numeric_ids(name, distinct_numbers, distinct == filled, is_first):
                return "identifiers"
        is_coded = distinct <= 12 and distinct * 2 <= filled and numbers * 5 <= filled * 4
        return "labels" if is_coded and not all(map(is_public_label, words)) else "numbers"

    if column.is_matrix:
        return "labels" if distinct <= _FEW_LABELS else "text"
    if not is_key and are_genes(words) and sum(map(is_standard_value, some)) * 2 <= len(some):
        return "genes"
    is_category = has_any(name, CATEGORY_WORDS)
    is_prose = sum(len(word.split()) for word in some) > 4 * len(some)
    are_names = not is_category and not is_prose and sum(map(looks_like_a_name, some)) * 2 > len(some)
    if are_names and distinct * 2 <= filled and not has_any(name, STAFF_WORDS):
        are_names = sum("@" in word or (" " in word and has_kind(word, WordKind.NAME)) for word in some) * 2 > len(some)
    is_varied_key = has_any(name, _ID_TERMS) and not is_category and (distinct > 8 or not has_any(name, ("id",)))
    if is_key or is_varied_key or (are_names and distinct > 1) or (distinct > 8 and are_features(words)):
        return "identifiers"
    is_numbered = distinct > 8 and not is_category and all(map(_CODE.fullmatch, some))
    # In a table of a few rows a word is a label, however often it occurs, or the role would tell which it is.
    is_tiny = filled <= 8 and not is_prose and not any(char.isdigit() for word in some for char in word)
    repeats = distinct < filled if distinct <= _FEW_LABELS else distinct <= MOST_LABELS and distinct * 2 <= filled
    if is_tiny or (repeats and not is_numbered):
        return "labels"
    return "text" if is_prose else "identifiers"


def _are_numeric_ids(name: str, numbers: np.ndarray, are_distinct: bool, is_first: bool) -> bool:
    is_named = re.search(r"(?i)(pat|subj|samp)\w*(id|nr|no)$|\w(nummer|leitzahl)$", name)
    if is_named or has_any(name, _ID_TERMS) or (name.endswith("ID") and is_standard(name)):
        return True
    if is_standard(name) and not has_any(name, _NUMBERING_TERMS):
        return False
    digits = {len(f"{number:.0f}") for number in (numbers[0], numbers[-1])}
    is_long = len(digits) == 1 and min(digits) >= 5
    is_measure = (
        len(name) > 1 and is_ordinary(name) and not has_any(name, _NUMBERING_TERMS) and not re.fullmatch(r"V\d+", name)
    )
    is_sequence = are_distinct and numbers[-1] - numbers[0] + 1 == len(numbers)
    # No measurement stays within a few percent of a five-digit number.
    if is_long and numbers[-1] < 1.05 * numbers[0]:
        return True
    if is_measure:
        too_long = 9 if is_field_name(name) else 7
        return bool((is_long and min(digits) >= too_long) or (is_sequence and min(digits) >= 4 and numbers[0] > 2100))
    return is_long or (are_distinct and len(numbers) > 2 and (is_first or has_any(name, _NUMBERING_TERMS)))
