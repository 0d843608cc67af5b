"""Cuts a column's name, a label or a question into words, and looks each of them up."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from mergen_sandbox.words.allow_list import Kind, is_standard, kind_of
from mergen_sandbox.words.bundled import fold
from mergen_sandbox.words.vocabulary import TITLES

TERMS = (Kind.TERM, Kind.TERM_AND_NAME)
NAMES = (Kind.NAME, Kind.WORD_AND_NAME)
ORDINARY = (Kind.TERM, Kind.WORD, Kind.FRAGMENT)

# Whatever is not plain punctuation belongs to a word, so that no script or symbol slips between two.
_LETTER = r"[^\s!-@\[-`{-~°±×–—‘’“”„«»…≤≥€£，。、：；？！（）]"
_RUN = re.compile(rf"[0-9]+|{_LETTER}+(?:['’](?![sS]\b){_LETTER}+)*")
_CAMEL = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class Word(NamedTuple):
    text: str
    start: int
    kind: Kind | None  # None for digits

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@lru_cache(maxsize=65_536)
def words_in(text: str) -> tuple[Word, ...]:
    words = []
    for run in _RUN.finditer(text):
        kind = None if run[0][0] in "0123456789" else kind_of(run[0])
        pieces = list(_CAMEL.finditer(run[0])) if run[0].isascii() and run[0].isalpha() else []
        # McDonald and HbA are words as they stand.
        if len(pieces) > 1 and kind in (Kind.UNKNOWN, Kind.FRAGMENT):
            words += [Word(piece[0], run.start() + piece.start(), kind_of(piece[0])) for piece in pieces]
        else:
            words.append(Word(run[0], run.start(), kind))
    return tuple(words)


def tokens(text: str) -> list[str]:
    """Its words in lower case, without accents or numbers."""
    return [fold(word.text) for word in words_in(text) if word.kind]


def has_any(text: str, wanted: Collection[str]) -> bool:
    return any(token in wanted for token in tokens(text))


def has_kind(text: str, *kinds: Kind) -> bool:
    return any(word.kind in kinds for word in words_in(text))


def is_ordinary(text: str) -> bool:
    """No word of it is a name or unlisted."""
    return not has_kind(text, *NAMES, Kind.UNKNOWN)


@lru_cache(maxsize=65_536)
def is_field_name(text: str) -> bool:
    """As headers and forms have them: "Weight (kg)" and "date of birth", but not "liver cancer"."""
    if is_standard(text):
        return True
    kinds = [word.kind for word in words_in(text) if word.kind and (len(word.text) > 2 or word.kind in TERMS)]
    return 0 < len(kinds) <= 2 * sum(kind in TERMS for kind in kinds) and not has_kind(text, Kind.NAME)


def mentions_somebody(text: str) -> bool:
    """It has an e-mail address, a name after a title, or two names in a row, even names that are words too."""

    def is_somebody(first: Word, second: Word) -> bool:
        kinds, borne = {first.kind, second.kind}, {*NAMES, Kind.TERM_AND_NAME}
        if first.text.lower() in TITLES:
            # MRS and mrs_day_90 are the Rankin scale.
            return second.kind in (*NAMES, Kind.UNKNOWN) or (first.text.istitle() and second.kind in borne)
        is_spelt_so = first.text.istitle() and second.text.istitle() and text[first.end : second.start] in (" ", ", ")
        return is_spelt_so and kinds <= borne and kinds != {Kind.TERM_AND_NAME}

    return "@" in text or any(is_somebody(*pair) for pair in pairwise(words_in(text)))


def looks_like_a_name(text: str) -> bool:
    """Of a person. It only ever withholds more: a name that it misses is not public for that."""
    words = [word for word in words_in(text) if word.kind and len(word.text) > 2]
    names = sum(word.kind in NAMES for word in words)
    return "@" in text or (0 < len(words) <= 2 * names and not has_kind(text, Kind.TERM) and len(words) <= 5)
