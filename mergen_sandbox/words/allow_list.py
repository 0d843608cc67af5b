"""What the bundled lists know about a word. Whether it may be released is decided elsewhere."""

import re
import unicodedata
from bisect import bisect_left
from enum import Enum
from functools import cache, lru_cache
from math import inf

from mergen_sandbox.words.bundled import SortedLines, fold, plain_spellings, read_text
from mergen_sandbox.words.standards import is_standard_value, standard_prefix, standard_spellings
from mergen_sandbox.words.units import is_unit

__all__ = ["Kind", "is_standard", "is_standard_value", "is_unit", "kind_of", "standard_prefix"]


class Kind(Enum):
    TERM = "term"
    """Typically names a column, and no person: age, sbp."""
    TERM_AND_NAME = "term_and_name"
    """Headers need it, and people bear it: day, ward."""
    WORD = "word"
    """An ordinary or medical word, which may well be a person's value: lymphoma, smoker."""
    FRAGMENT = "fragment"
    """Listed words cut short or run together, and nobody's name: creatin, admdate."""
    WORD_AND_NAME = "word_and_name"
    """An ordinary word that people bear, or an eponym: baker, hodgkin."""
    NAME = "name"
    UNKNOWN = "unknown"


# A later list overrules an earlier one, and all of them overrule the derived lists.
_WRITTEN_LISTS = {
    "more-names.txt": Kind.NAME,
    "eponyms.txt": Kind.WORD_AND_NAME,
    "medical-words.txt": Kind.WORD,
    "terms.txt": Kind.TERM,
    "terms-and-names.txt": Kind.TERM_AND_NAME,
}
_AS_NAME = {Kind.TERM: Kind.TERM_AND_NAME, Kind.WORD: Kind.WORD_AND_NAME}
_LONGEST_RUN_TOGETHER = 30
_JOINING_WORDS = frozenset("at in is no of on to".split())
# A part weighs its length less this: the longer it is, and the more typical of headers, the less likely it is chance.
_DISCOUNTS = {Kind.TERM: 0, Kind.TERM_AND_NAME: 2, Kind.WORD: 3, Kind.FRAGMENT: 4}

_derived = cache(SortedLines)


@cache
def _written() -> dict[str, Kind]:
    kinds = {}
    for name, kind in _WRITTEN_LISTS.items():
        for word in read_text(name).split():
            kinds[word] = kind
            if not word.isascii():
                kinds |= dict.fromkeys(plain_spellings(word), kind)
    return kinds


@cache
def _abbreviated() -> list[str]:
    """The terms and the written words, with and without their vowels, and sorted."""
    words = " ".join(word for word, kind in _written().items() if kind in (Kind.TERM, Kind.TERM_AND_NAME, Kind.WORD))
    return sorted([*words.split(), *re.sub(r"(?<=\S)[aeiou]", "", words).split()])


def _is_beginning(start: str) -> bool:
    position = bisect_left(_abbreviated(), start)
    return len(start) > 2 and "".join(_abbreviated()[position : position + 1]).startswith(start)


def _is_name(word: str) -> bool:
    """However rare."""
    return word in _derived("names.txt.gz")


@lru_cache(maxsize=65_536)
def _listed_kind(word: str) -> Kind | None:
    written = _written().get(word)
    if written not in (None, Kind.NAME):
        return written
    if word in _derived("words-and-names.txt.gz"):
        return Kind.WORD_AND_NAME
    if word in _derived("plain-words.txt.gz"):
        return Kind.WORD_AND_NAME if written else Kind.WORD
    return Kind.NAME if written or _is_name(word) else None


def _is_cut_short(word: str) -> bool:
    # The start of a rare word is evidence only when it is long, as in formats that keep eight letters.
    return _is_beginning(word) or _derived("common-words.txt.gz" if len(word) < 7 else "plain-words.txt.gz").has_start(
        word
    )


def _weight(part: str) -> float:
    """How strongly this part shows that a run of letters is no name. A part that is a name rules it out."""
    if len(part) == 1 or part in _JOINING_WORDS:
        return 0
    kind = _listed_kind(part)
    if kind is None and len(part) == 2:
        return 0
    if kind is None and _is_beginning(part):
        kind = Kind.FRAGMENT
    return len(part) - _DISCOUNTS[kind] if kind is not None and kind in _DISCOUNTS else -inf


def _is_run_together(word: str) -> bool:
    if len(word) > _LONGEST_RUN_TOGETHER:
        return False
    # More is needed of what sounds like a name: no three consonants in a row, or a vowel at the end.
    is_smooth = not re.search("[^aeiouy]{3}", re.sub("(?<=[cdgkpstz])h", "", word))
    needed = 2 + 2 * is_smooth + (word[-1] in "aiouy")
    for first in range(1, len(word)):
        if (start := _weight(word[:first])) == -inf:
            continue
        if start + _weight(word[first:]) >= needed:
            return True
        # Three parts can spell almost anything.
        for second in range(first + 1, len(word)):
            if start + _weight(word[first:second]) + _weight(word[second:]) >= needed + 3:
                return True
    return False


@lru_cache(maxsize=65_536)
def kind_of(word: str) -> Kind:
    """For one run of letters, in any case and any script."""
    plain = fold(word)
    if not (plain.isascii() and plain.isalpha()):
        return Kind.UNKNOWN
    kind = _listed_kind(plain)
    # Accents that no list has are a sign of a name: Åge is not age, and Thế is not the.
    is_foreign = plain != word.lower() and unicodedata.normalize("NFKC", word).lower() not in _written()
    if kind:
        return _AS_NAME.get(kind, kind) if is_foreign and (len(plain) < 5 or _is_name(plain)) else kind
    if is_foreign and len(plain) < 8:
        return Kind.UNKNOWN
    return Kind.FRAGMENT if len(plain) < 3 or _is_cut_short(plain) or _is_run_together(plain) else Kind.UNKNOWN


def is_standard(name: str) -> bool:
    """Whether a standard fixes this whole column name, metadata key or section marker.

    Case and punctuation are ignored, except that a personal name must be spelt as the standard does: VCF's AN, not An.
    """
    spellings = standard_spellings(name)
    if spellings and kind_of(name.strip(" ._")) in (Kind.NAME, Kind.WORD_AND_NAME):
        return name.strip() in spellings
    return bool(spellings)
