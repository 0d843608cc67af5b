"""What a column's name says about whom its rows concern."""

import re
from collections.abc import Collection
from functools import lru_cache

from mergen_sandbox.words.allow_list import Kind
from mergen_sandbox.words.phrases import NAMES, has_any, has_kind, tokens
from mergen_sandbox.words.vocabulary import (
    AGE_WORDS,
    ID_WORDS,
    NAME_WORDS,
    PERSON_IDS,
    PERSON_WORDS,
    SAMPLE_WORDS,
    SEX_WORDS,
    squash,
)

_OF_IDS = ID_WORDS | frozenset("anon anonymous bcr de del du hospital of s study unique".split())
_OF_NAMES = frozenset("family first full given last middle s".split())
_BY_STANDARD = frozenset("medicalrecordnumber nhsnumber responseid hospitalno hospitalnumber".split())
_GENERIC_IDS = frozenset("case caseid id idno idnr idnum record recordid studyid studyno studynumber uid".split())
_BIRTH = re.compile(r"(?i)birth(?!.?(weight|length|wt))|brthd|geburts(?!gewicht)|geboren|jahrgang|naissance|nacimiento")
_AFTER_AGE = frozenset("at baseline diagnosis entry in jahre y year years yr yrs".split())


def is_person_id(name: str) -> bool:
    """True for "patient_id", "Subject" and "MRN", but not for "pat.karno" or "patient_7"."""
    words = set(tokens(name))
    is_plain = words <= PERSON_WORDS | PERSON_IDS | _OF_IDS and not re.search(r"\d", name)
    return (is_plain and bool(words & (PERSON_WORDS | PERSON_IDS))) or squash(name) in _BY_STANDARD | PERSON_IDS


def is_generic_id(name: str) -> bool:
    """It numbers something, which may be people, visits or just rows."""
    return squash(name) in _GENERIC_IDS


@lru_cache(maxsize=65_536)
def says_who(name: str) -> bool:
    return is_person_id(name) or is_person_name(name) or is_sample_id(name) or is_generic_id(name)


def is_person_name(name: str) -> bool:
    """True for "Name" and "patient_last_name", but not for "drug_name"."""
    words = set(tokens(name))
    return bool(words & NAME_WORDS) and words <= NAME_WORDS | PERSON_WORDS | _OF_NAMES


def holds_names(name: str, values: Collection[str]) -> bool:
    """For a person's name, by `is_person_name`. A column that is called just "name" may as well list tests or drugs."""
    if squash(name) not in ("name", "naam", "nom", "nombre", "nome"):
        return True
    some = list(values)[:200]
    return sum(has_kind(text, *NAMES) and not has_kind(text, Kind.TERM, Kind.WORD) for text in some) * 2 > len(some)


def is_sample_id(name: str) -> bool:
    words = set(tokens(name))
    is_plain = words <= SAMPLE_WORDS | _OF_IDS | {"name", "tumor"} and not re.search(r"\d", name)
    return is_plain and bool(words & SAMPLE_WORDS) and "probe" not in words


def is_sex(name: str) -> bool:
    return has_any(name, SEX_WORDS) and len(tokens(name)) <= 2


def is_age(name: str) -> bool:
    words = set(tokens(name))
    return bool(words & AGE_WORDS) and words <= AGE_WORDS | PERSON_WORDS | _AFTER_AGE and not re.search(r"\d", name)


def is_about_birth(name: str) -> bool:
    return bool(_BIRTH.search(name)) or has_any(name, ("born", "dob", "geb", "yob"))
