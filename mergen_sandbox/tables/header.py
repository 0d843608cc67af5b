"""Weighs whether a row is a header or already a person. Without positive evidence it is a person."""

from __future__ import annotations

import itertools
import math
import re
from functools import lru_cache
from typing import Literal

from mergen_sandbox.late import np
from mergen_sandbox.tables.cells import CENSORED, Cells, Kind
from mergen_sandbox.words.allow_list import Kind as WordKind
from mergen_sandbox.words.allow_list import is_standard, is_unit, kind_of
from mergen_sandbox.words.genes import are_features
from mergen_sandbox.words.people import is_person_id, is_person_name, says_who
from mergen_sandbox.words.phrases import NAMES, has_kind, is_field_name, looks_like_a_name, tokens
from mergen_sandbox.words.vocabulary import NON_ANSWERS, is_public_label, squash

# A "heading" row stands above the columns as a header does, but its cells may be someone's data.
Verdict = Literal["header", "heading", "data"]

_MOST_COLUMNS = 60
_MOST_ROWS = 300
_LONGEST_FORM = 200
_BY_CHANCE = 1e-3
_LETTER = re.compile(r"[^\W\d_]")
_KEY_WITH_VALUE = re.compile(r"([^\d:]+): +(\S.*)")
_HEADS_KEYS = frozenset(
    """analyt analyte assay category characteristic column feature field item key label marker measure measurement
    merkmal metabolite metric param parameter question statistic term test untersuchung var variable""".split()
)
_HEADS_VALUES = frozenset("answer count ergebnis mean n result total unit valeur valor value values wert".split())


@lru_cache(maxsize=65_536)
def coarse_shape(text: str) -> str:
    """Runs of capitals become A, of other letters a, and of digits 9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_A-Z]+", "a", re.sub(r"[A-Z]+", "A", text)))


def judge_first_row(cells: Cells, known: frozenset[str] = frozenset()) -> Verdict:
    """`known` are squashed names that a codebook gives for columns."""
    first, body = cells[0, :_MOST_COLUMNS], cells[1 : 1 + _MOST_ROWS, :_MOST_COLUMNS]
    texts = first.texts()
    named = [text for text in texts if text]
    if not named:
        return "data"
    if sum(squash(text) in known for text in named) * 2 > len(named):
        return "header"
    if _is_form(texts, cells):
        return "data" if len(named) == 2 else "heading"

    stands_out = like_data = numbers = 0
    chance = 1.0
    for index, text in enumerate(texts):
        below = body[:, index]
        if text and first.kinds[index] != Kind.TEXT and not (first.kinds[index] == Kind.MISSING and text.isalpha()):
            numbers += 1
        elif text and below.is_filled.any():
            words = below.count_words(Kind.TEXT)
            if _is_like(text, words):
                like_data += 1
            elif _stands_out(text, words, int(below.is_filled.sum())):
                stands_out += 1
            else:
                # The chance that a row has a value of its own, by how many others do.
                chance *= (sum(n == 1 for n in words.values()) + 1) / (sum(words.values()) + 1)

    fields = sum(is_field_name(text) and not is_public_label(text) for text in named)
    has_corner = texts[0] in ("", "<>") and len(body) > 0 and bool(body.is_filled[:, 0].all())
    if numbers:
        # Samples can be numbered, and columns be years or dates, but then something heads the rows' own names.
        opens = has_corner or (is_field_name(texts[0]) and not _is_like(texts[0], body[:, 0].count_words(Kind.TEXT)))
        is_header = (opens and len(set(named)) == len(named) and not like_data) or stands_out > numbers + like_data
    elif like_data:
        is_header = stands_out + fields > 2 * like_data
    else:
        is_header = bool(stands_out or has_corner or fields * 2 >= len(named) or chance < _BY_CHANCE)
    if not is_header:
        return "data"
    fields -= _may_be_first_of_names(texts[0], body[:30, 0].texts())
    is_sure = bool(has_corner or stands_out > 1 or fields * 2 >= len(named) or (stands_out and fields))
    # Beside a list of different things, a second cell may be one more answer, as in "Diagnosis, lymphoma".
    may_be_form = len(named) == 2 or (len(named) == 3 and stands_out < 2 and not says_who(named[0]))
    if may_be_form and not has_corner and len(cells) <= _LONGEST_FORM and not is_field_name(named[1]):
        keys = body[:, texts.index(named[0])].count_words(Kind.TEXT)
        is_sure &= sum(not re.search(r"\d", key) for key in keys) * 2 <= len(body) or are_features(keys)
    return "header" if is_sure and not is_banner(texts) else "heading"


def _may_be_first_of_names(text: str, below: list[str]) -> bool:
    """Above a list of surnames, Day and Ward are two more."""
    is_both = text.istitle() and kind_of(text) is WordKind.TERM_AND_NAME and not says_who(text)
    return is_both and sum(has_kind(each, *NAMES) for each in below) * 2 > len(below)


def _is_like(text: str, words: dict[str, int]) -> bool:
    if text in words or text.lower() in NON_ANSWERS or CENSORED.fullmatch(text):
        return not (is_standard(text) and words.get(text, 0) == 1)
    shape, some = coarse_shape(text), list(words)[:30]
    if "9" in shape:
        return any(coarse_shape(word) == shape for word in some) and not is_standard(text)
    if is_public_label(text):
        return not is_field_name(text) and len(text) > 1 and any(map(is_public_label, some))
    return looks_like_a_name(text) and not is_field_name(text) and sum(map(looks_like_a_name, some)) * 2 > len(some)


def _stands_out(text: str, words: dict[str, int], filled: int) -> bool:
    """A word above numbers, dates or codes."""
    if sum(words.values()) * 2 < filled:
        return True
    if _LETTER.search(text) and not any(map(_LETTER.search, words)):
        return True
    return not re.search(r"\d", text) and all(re.search(r"\d", word) for word in words)


def _is_form(texts: list[str], cells: Cells) -> bool:
    """Fields run down the first column, and the first row is one more of them, as in "Diagnosis, stroke"."""
    if not 1 < len(cells) <= _LONGEST_FORM or len(texts) < 2 or not texts[0]:
        return False
    keys = cells[1:, 0].texts()
    if len(set(keys)) < len(keys) or sum(
        is_field_name(key) and not re.search(r"\d\d|\d$", key) for key in keys
    ) * 2 <= len(keys):
        return False
    heads_values = any(words and set(words) <= _HEADS_VALUES for words in map(tokens, texts[1:]))
    return not (heads_values or _HEADS_KEYS & set(tokens(texts[0])))


def is_banner(texts: list[str]) -> bool:
    """Fields with their answers beside them, as in "Patient, Baker, Ward, Oncology", or in the same cell."""
    pairs = list(itertools.pairwise(texts))
    if any(key.endswith(":") and value and not value.endswith(":") for key, value in pairs):
        return True
    filled = [text for text in texts[:20] if text]
    answers = {found[1]: found[2] for text in filled if (found := _KEY_WITH_VALUE.match(text))}
    if len(answers) == len(filled) > 0 or any(says_who(key) and looks_like_a_name(v) for key, v in answers.items()):
        return True
    keys, values = filled[::2], filled[1::2]
    if sum(map(is_field_name, values)) * 2 >= len(values):
        return False
    is_about_one = any(is_person_id(key) or is_person_name(key) for key in keys)
    if (
        is_about_one
        and len(values) > 1
        and all(map(is_field_name, keys))
        and all(not v.islower() or " " in v for v in values)
    ):
        return not any(map(is_field_name, values))
    return any(
        (is_person_id(key) or is_person_name(key)) and looks_like_a_name(value) and not is_field_name(value)
        for key, value in pairs
        if " " in value or value.istitle() or len(texts) <= 2
    )


def likeness_to_header(texts: list[str]) -> float:
    """For choosing among rows of words that follow one another."""
    named = [text for text in texts[:_MOST_COLUMNS] if text]
    if not named or is_banner(texts) or describes_columns(texts):
        return -1
    return sum(is_field_name(text) and len(text.split()) <= 4 for text in named) / min(len(texts), _MOST_COLUMNS)


def describes_columns(texts: list[str]) -> bool:
    """Units, remarks in brackets, or a program's own notes."""
    named = [text for text in texts[:_MOST_COLUMNS] if text]
    return sum(is_unit(text) or text[0] + text[-1] in ("()", "[]", "{}") for text in named) * 3 >= 2 * len(named) > 0


def is_extra_header(row: Cells, header: list[str], body: Cells) -> bool:
    """Words above columns that are otherwise all numbers or dates, or the names once more in another spelling."""
    texts = row.texts()
    if row.is_number.any() or (row.kinds == Kind.DATE).any() or not len(body):
        return False
    # Dashes for columns that have no unit, where the rows have their names.
    if set(texts) == {"", "-"} and not texts[0] and body.is_filled[:, 0].all():
        return True
    repeats = sum(squash(text) == squash(name) != "" for text, name in zip(texts, header, strict=True))
    is_numeric = (body.is_number | (body.kinds == Kind.DATE)).sum(axis=0) * 2 > body.is_filled.sum(axis=0)
    above = [texts[index] for index in np.flatnonzero(is_numeric & (row.kinds == Kind.TEXT))]
    odd = [text for text in above if text.lower() not in NON_ANSWERS and not CENSORED.fullmatch(text)]
    # A patient whose every result is "haemolysed" still has an ID like the others'.
    has_id = _is_like(texts[0], body[:, 0].count_words(Kind.TEXT)) if texts[0] else False
    is_all_odd = len(odd) >= max(2, math.ceil(is_numeric.sum() / 2)) and len(set(odd)) > 1
    return not has_id and (repeats >= 2 or (bool(odd) and describes_columns(texts)) or is_all_odd)
