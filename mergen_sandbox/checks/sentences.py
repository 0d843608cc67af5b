"""Finds the figures in a sentence or a cell, and what the words around each say that it is."""

import math
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from mergen_sandbox.checks.data import Data
from mergen_sandbox.checks.figures import Figure, number_in
from mergen_sandbox.checks.meanings import PEOPLE, THINGS, Meaning, is_naming, meaning_of, plain
from mergen_sandbox.checks.script import Script

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    rf"\b(\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[/.-]\d\d?[/.-]\d{{4}}|\d\d?[ -]?{_MONTH}[ -]?\d{{4}}|{_MONTH} \d\d?, \d{{4}})"
    r"(?!\d)([ T]\d\d:\d\d(:\d\d)?Z?)?"
)
SUPPRESSED = re.compile(
    r"(?i:\[?(redacted|suppressed|masked|hidden|withheld)\]?|(<=?|≤|fewer than |less than ) ?(1?\d|20)(?![\d%e]|\.\d))"
)
FIGURE = re.compile(
    rf"(?P<hidden>{SUPPRESSED.pattern})|(?<![\w.])(?P<sign>(?<![\d)%])[-−])?"
    r"(?P<digits>\d{1,3}(,\d{3})+(?!\d)(\.\d+)?|\d+(\.\d+)?|\.\d+)(?P<power>[eE][-+]?\d+)?"
    # Not a part of a word, as in 5FU, 1_yes or 1st.
    r"(?!\d|\.\d|[_A-Z]|(st|nd|rd|th)\b)(?P<percent> ?%| percent\b)?"
)
_BEFORE_RESIDUAL_FREEDOM = re.compile(
    r"(?i)(residual (standard error|deviance):.* on|on \d+ and|\bt = \S+,? df =|denom df =|\bt\(|\bF\(\d+,"
    r"|residual (df|degrees of freedom)[ :=]*) *$"
)
_BEFORE_A_BOUND = re.compile(r"(?<![-=])[<>≤≥]=? ?$|\bper $|[Xx]\^$")
_AFTER_A_SETTING = re.compile(
    r"(?i)-(year|month|week|day|hour|fold|sample|sided|tailed|way)s?\b(?!.old)| ?(%|percent) ?(ci|conf|cr|family)"
)
_IN_CODE = re.compile(r"^ *[dD]ata: .*[$~\[]| ~ |[\w.][(\[](?! *[nN] ?=)([^()]|\([^()]*\))*$")
_JOINING = re.compile(r"(?i)[\s,;:()\[\]–±+/=-]*(to|and|vs\.?|versus)?[\s(\[]*")
_COMMA, _COMMA_IN_PERCENTAGE = re.compile(r"(?<=\d),(?=\d)"), re.compile(r"(?<=\d),(?=\d\d? ?%)")
_SMALLEST_MEASUREMENT = 1e-9  # below it, a number is a p-value
_MOST_STAGES = 10  # "score 23" may be somebody's
_REACH = 120  # of the words around a number, in characters


@dataclass
class Sentences:
    data: Data
    script: Script
    extremes: Set[float]  # that the script took, and that few people have
    room: int  # for more numbers. Below 0, some were passed over

    def figures_in(self, text: str, labels: Sequence[str] = (), title: str = "") -> list[Figure]:
        """`labels` apply where the text has no words of its own, and the `title` where they say nothing either."""
        if self.room < 0:
            return []
        text = (_COMMA if self._has_decimal_commas else _COMMA_IN_PERCENTAGE).sub(".", text)
        if number := number_in(text):
            self.room -= 1
            alone = Figure(text, *number)
            alone.meaning = _meaning(alone, None, "", "", labels, title)
            return [alone]
        text = DATE.sub(lambda found: "_" * len(found[0]), text)
        matches, figures, end = list(islice(FIGURE.finditer(text), self.room + 1)), list[Figure](), 0
        self.room -= len(matches)
        for found, following in zip(matches, [*(each.start() for each in matches[1:]), len(text)], strict=False):
            before = text[max(end, found.start() - _REACH) : found.start()]
            whole_before = text[max(0, found.start() - _REACH) : found.start()]
            after = text[found.end() : min(following, found.end() + _REACH)]
            if found["hidden"]:
                figure = Figure(found[0], math.nan, 0, "suppressed", before.strip())
            else:
                number = number_in(
                    "-" * bool(found["sign"]) + found["digits"].replace(",", "") + (found["power"] or "")
                )
                rest = text[found.end("digits") : found.end() + _REACH]
                if not number or self._is_no_result(found["digits"], number[0], whole_before, rest):
                    continue
                figure = Figure(found[0], *number, label=before.strip(), is_percent=bool(found["percent"]))
                previous = figures[-1] if figures else None
                figure.meaning = _of_a_model(whole_before, rest) or _of_a_pair(figure, previous, before, after)
                figure.meaning = figure.meaning or _meaning(figure, previous, before, after, labels, title)
            end = found.end()
            figure.place = f'in "{text if len(text) <= 70 else text[max(found.start() - 35, 0) : end + 20].strip()}"'
            figures.append(figure)
        return figures

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return self.script.uses("decimal.mark", "OutDec")

    def _is_no_result(self, digits: str, value: float, before: str, after: str) -> bool:
        """It is a bound, a setting, a constant of the script's, or the number of a stage or a code."""
        if re.match(r"0\d", digits) or _BEFORE_A_BOUND.search(before) or _AFTER_A_SETTING.match(after):
            return True
        if self.script.spells(before, digits, after):
            return True
        if re.match(r" ?(%|\(\d|of\b)", after) or PEOPLE.match(after.strip().lower()):
            return False
        if abs(value) in self.script.numbers and (_IN_CODE.search(before) or " ~ " in after):
            return True
        word = re.search(r"([^\W\d][\w.]*)\)?( ?==? ?| )$", before)
        if not word or after.startswith("/"):
            return False
        heads_line = after.startswith(":")
        for column in self.data.named(word[1]):
            if column.role != "who" and column.find(value) and (heads_line or not column.is_measurement):
                return True
        if value in self.extremes and value not in self.script.numbers:
            return False
        may_be_name = digits.isdecimal() and (value <= _MOST_STAGES or heads_line or value in self.script.numbers)
        return word[2] == " " and is_naming(word[1]) and word[1][-1] != "s" and may_be_name


def _of_a_model(before: str, after: str) -> Meaning | None:
    """Its degrees of freedom, or a number of things that are not people."""
    if _BEFORE_RESIDUAL_FREEDOM.search(before):
        return "freedom"
    counted = re.search(
        r"(^|\bnum |\bnumber of ([a-z]+ ){0,2}?|\b(?=df$))([a-z]+)$", plain(re.split(r"[,\d]", before)[-1])
    )
    is_of_things = THINGS.match(after.strip().lower()) or (counted and THINGS.fullmatch(counted[3]))
    return "name" if is_of_things or re.match(r"(?i) and \d+ df", after) or re.search(r"\bF\($", before) else None


def _of_a_pair(figure: Figure, previous: Figure | None, before: str, after: str) -> Meaning | None:
    """As the second in "12 of 20" or "12 (60%)", which makes the first a count."""
    if not previous or not (previous.is_whole or previous.meaning == "suppressed"):
        return None
    meaning: Meaning
    if figure.is_whole and re.fullmatch(r" ?/ ?| (out )?of (the |all )?", before) and not previous.value > figure.value:
        previous.of, meaning = figure, "count"
    elif re.fullmatch(r"( \w+){0,2} *[(\[] *", before) and after[:1] in (")", "]"):
        may_be_count = previous.meaning in ("count", "suppressed") or (
            previous.meaning in ("share", "total", None) and not figure.is_whole
        )
        if not (figure.is_percent or (may_be_count and 0 <= figure.value <= 100)):
            return None
        figure.of, meaning = previous, "share"
    else:
        return None
    previous.meaning = "suppressed" if previous.meaning == "suppressed" else "count"
    return meaning


def _meaning(
    figure: Figure, previous: Figure | None, before: str, after: str, labels: Sequence[str], title: str
) -> Meaning | None:
    is_whole, statistic = figure.is_whole, meaning_of(before, is_whole=False)
    if is_whole and (PEOPLE.match(plain(after)) or (re.search(r"(?i)\b(n ?[=:]|of) *$", before) and not statistic)):
        # "A median of 3 visits" is no count.
        is_of_people = re.match(r" ?(patient|people|subject|partic|wom[ae]n|m[ae]n)", after)
        return "summary" if statistic == "summary" and not is_of_people else "count"
    if previous and previous.meaning == "freedom" and re.fullmatch(r"\) ?= ?", before):
        return "model"
    if is_whole and re.search(r"(?i)\bn ?[=:] *$", before):
        return "count"
    said = [meaning_of(words, is_whole=is_whole) for words in (re.split(r"[;,(]|\. |: (?=[a-z])", before)[-1], before)]
    # In "a woman in her 70s", the word for people is too far from the number to make it a count.
    if "count" in said and not re.search(r"(?i)[:=]\s*$|\bnumber\b", before):
        near = meaning_of(" ".join(plain(before).split()[-2:]), is_whole=True)
        said = [each if each != "count" or near == "count" else None for each in said]
    labelled = [meaning_of(words, is_whole=is_whole) for words in labels]
    # In a matrix of statistics, R prints a count with decimals.
    if figure.value.is_integer() and not any(labelled) and not figure.is_percent:
        labelled = [each for words in labels if (each := meaning_of(words, is_whole=True)) == "count"]
    if "extreme" in labelled:
        return "extreme"
    inherited = previous.meaning if previous and previous.meaning in ("summary", "extreme", "model") else None
    if (
        inherited
        and not any(said)
        and _JOINING.fullmatch(before)
        and not (figure.is_percent and inherited == "summary")
    ):
        return inherited
    # "Total" may head a column of anything.
    meaning = min(filter(None, [*said, *labelled]), key=lambda each: each == "total", default=None)
    if figure.is_percent and meaning != "model":
        return "share"
    if not meaning and not is_whole and inherited != "extreme":
        meaning = inherited
    if not meaning and 0 < figure.value < _SMALLEST_MEASUREMENT:
        return "model"
    # A title is too far away to vouch for what may be a small count.
    far = meaning_of(title, is_whole=is_whole)
    return meaning or (far if not is_whole or far == "extreme" else None)
