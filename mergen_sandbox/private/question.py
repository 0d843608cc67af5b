"""What the user's own words change. Withheld values in them are swapped, and what they declare enters the twin.

All of it happens on a copy, so the profile itself never depends on the question.
"""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import PurePosixPath

from mergen_sandbox.disclosure.placeholders import Placeholders, placeholders_for
from mergen_sandbox.disclosure.profile import (
    LONGEST_TEXT,
    Codes,
    Dates,
    FreeText,
    Identifiers,
    Labels,
    Numbers,
    Profile,
)
from mergen_sandbox.disclosure.twin.cells import spell_date
from mergen_sandbox.disclosure.twin.identifiers import typed_placeholder
from mergen_sandbox.private.mentions import QUOTES, Mention, find_mentions, without_overlaps
from mergen_sandbox.private.real_texts import RealTexts
from mergen_sandbox.private.release import may_send_as_typed
from mergen_sandbox.private.typed_texts import Span, follows_subject_word
from mergen_sandbox.words.allow_list import Kind, kind_of
from mergen_sandbox.words.code_systems import codes_named
from mergen_sandbox.words.genes import ENSEMBL_GENE, gene_symbol
from mergen_sandbox.words.phrases import is_ordinary, words_in
from mergen_sandbox.words.vocabulary import r_sort_key

_FIRST_TYPED_DAY = date(2011, 7, 17)
_MOST_TYPED_CODES = 60


@dataclass
class RedactedQuestion:
    question: str  # as it is sent
    profile: Profile  # with what the user typed filled in
    words: list[str]  # the real texts of the profile's words, some of which the question adds
    swapped: dict[str, str] = field(default_factory=dict)  # real identifiers and dates, by placeholder
    respelt: dict[str, str] = field(default_factory=dict)  # those dates, as their columns spell them
    hidden: list[str] = field(default_factory=list)  # all that was swapped, as it was typed
    revealed: list[str] = field(default_factory=list)
    code: str = ""  # with identifiers swapped


def redact_question(
    question: str, profile: Profile, real: RealTexts, *, reveal_labels: bool = True, code: str = ""
) -> RedactedQuestion:
    """Without `reveal_labels`, typed labels are swapped for their placeholders too.

    `code` has its identifiers swapped along with the question's, but reveals nothing: real names were put into it.
    """
    return _Redactor(question, profile, real, reveal_labels).redact(code)


class _Redactor:
    def __init__(self, question: str, profile: Profile, real: RealTexts, reveal: bool) -> None:
        self._question, self._real, self._reveal = question, real, reveal
        self._searchable = real.searchable
        self._profile = profile.model_copy(deep=True)
        self._columns = dict(self._profile.columns())
        self._result = RedactedQuestion(question, self._profile, list(real.words))
        self._lower, self._is_claimed = question.lower(), bytearray(len(question))

    def redact(self, code: str) -> RedactedQuestion:
        result, mentions = self._result, find_mentions(self._question, self._searchable)
        whole = [mention for mention in mentions if mention.kind == "value" and mention.source.kind == "identifiers"]
        files = self._name_files([mention.span for mention in whole if mention.source.is_personal])
        typed = [mention for mention in whole if mention.source.is_personal and self._claim(mention.span)]
        columns = self._find_columns()
        labels = self._find_labels()
        typed += [mention for mention in mentions if self._claim(mention.span)]
        in_code = find_mentions(code, self._searchable, is_code=True) if code.strip("\0") else []
        in_code = [each for each in without_overlaps(in_code) if each.source.kind not in ("labels", "column name")]

        self._add_words([*typed, *in_code])
        names = placeholders_for(self._profile)
        chosen = self._choose_placeholders([*typed, *in_code], names)
        swaps = [*files, *((span, names.columns[place]) for span, place in columns)]
        swaps += [
            (span, names.stems[rank] if owner is None else names.labels[owner][rank]) for span, owner, rank in labels
        ]
        swaps += [(mention.span, chosen[mention]) for mention in typed]
        result.hidden = [self._question[slice(*span)] for span, _ in sorted(swaps)]
        result.question = with_swaps(self._question, swaps)
        result.code = with_swaps(code, [(mention.span, chosen[mention]) for mention in in_code])
        self._add_typed_values()
        return result

    def _claim(self, span: Span) -> bool:
        """Each stretch of the question can be claimed once."""
        is_free = not any(self._is_claimed[span[0] : span[1]])
        if is_free:
            self._is_claimed[span[0] : span[1]] = b"\1" * (span[1] - span[0])
        return is_free

    def _find(self, phrase: str) -> list[Span]:
        """Letter case is ignored, except in a label as short as "A", which is a word of many questions."""
        phrase = phrase.strip()
        if not phrase or phrase.lower() not in self._lower:
            return []
        pattern = rf"(?<![A-Za-z0-9_])(?<!\w-){re.escape(phrase)}(?![A-Za-z0-9_+]|-\w)"
        pattern = (
            pattern
            if phrase.isascii() or phrase[0].lower() == phrase[0].upper()
            else rf"(?<!\w){re.escape(phrase)}(?!\w)"
        )
        spans = [match.span() for match in re.finditer(pattern, self._question, re.I if len(phrase) > 2 else 0)]
        if phrase in ("A", "I", "a") or (phrase.isdigit() and len(phrase) < 5):
            named = rf"(?:[{QUOTES}-]|\b(?:arm|group|stage|grade|type|class|cohort|batch|and|or|vs|versus) )$"
            spans = [span for span in spans if re.search(named, self._question[max(span[0] - 12, 0) : span[0]], re.I)]
        return spans

    def _name_files(self, identifiers: list[Span]) -> list[tuple[Span, str]]:
        """A file's name that holds an identifier or a name is swapped for its alias."""
        profile, real = self._profile, self._real
        swaps: list[tuple[Span, str]] = []

        def is_named(name: str, alias: str) -> bool:
            spans = [span for span in self._find(name) if self._claim(span)]
            is_personal = any(word.kind is Kind.NAME and len(word.text) > 3 for word in words_in(name))
            is_personal |= any(start <= inner < end for start, end in spans for inner, _ in identifiers)
            swaps.extend((span, alias) for span in spans if is_personal)
            return bool(spans) and not is_personal

        pairs = {
            alias: part
            for file, name in zip(profile.files, real.files, strict=True)
            for alias, part in zip(PurePosixPath(file.name).parts, PurePosixPath(name).parts, strict=True)
            if file.series is None or alias in str(profile.series[file.series].before).split("/")
        }
        named: dict[str, bool] = {}
        for alias, name in sorted(pairs.items(), key=lambda pair: -len(pair[1])):
            # "data" in a sentence is not the folder of that name.
            is_word = alias.startswith("folder_") and not re.search(
                rf"[{QUOTES}/]{re.escape(name)}|{re.escape(name)}/", self._question
            )
            named[name] = named.get(name, False) or (not is_word and is_named(name, alias))

        def renamed(path: str) -> str:
            return "/".join(pairs[part] if part in pairs and named[pairs[part]] else part for part in path.split("/"))

        for series in profile.series:
            series.before = renamed(series.before) if isinstance(series.before, str) else series.before
        for file, sheets in zip(profile.files, real.sheets, strict=True):
            file.name = renamed(file.name)
            for table, sheet in zip(file.tables, sheets, strict=False):
                spelt = re.escape(sheet)
                mention = rf"(?i)[{QUOTES}]{spelt}|(sheet|tab)s?\W+(\w+\W+){{0,3}}{spelt}|{spelt}\W+(sheet|tab)"
                if (
                    table.sheet
                    and table.sheet != sheet
                    and (re.search(mention, self._question) or not is_ordinary(sheet))
                ):
                    named[sheet] = named.get(sheet, False) or is_named(sheet, table.sheet)
                    table.sheet = sheet if named[sheet] else table.sheet
        return swaps

    def _find_columns(self) -> list[tuple[Span, str]]:
        """Returns the spans to swap, each with its column's place."""
        swaps, claimed = [], set()
        places = [place for place in self._columns if place in self._real.columns]
        for place in sorted(places, key=lambda place: -len(self._real.columns[place].name)):
            column, own = self._columns[place], self._real.columns[place]
            is_shown = isinstance(column.name, str)
            # A plain word of the question that is also a visible name may still be another column's label.
            spans = [] if is_shown and is_ordinary(own.name) and own.name.isalpha() else self._find(own.name)
            fresh = [span for span in spans if self._claim(span)]
            claimed.update(fresh)
            if is_shown or not claimed.intersection(spans):
                continue
            is_name = any(w.kind is Kind.NAME and len(w.text) > 3 and w.text[0].isupper() for w in words_in(own.name))
            is_doubted = own.doubt in ("may be a name", "matches an identifier", "a date") or is_name
            if (is_doubted or not own.people) and not may_send_as_typed(own.name, is_among_names=is_doubted):
                swaps += [(span, place) for span in fresh]
            elif own.doubt not in ("few have it", "may be a name", "matches an identifier", "a date"):
                column.name = own.name[:LONGEST_TEXT]
                self._result.revealed.append(own.name)
            elif own.doubt != "few have it" or not own.name.isalpha():
                swaps += [(span, place) for span in fresh]
        return swaps

    def _find_labels(self) -> list[tuple[Span, int | None, int]]:
        """Returns the spans to swap, each with its label set (None for a stem) and rank."""
        profile, real = self._profile, self._real
        people: dict[int | None, int] = {}
        among_names = {
            self._label_set_at(s.place) for s in self._searchable.sources if s.kind == "labels" and s.is_personal
        }
        for place, column in self._columns.items():
            if isinstance(column.content, Labels):
                count = real.columns[place].people if place in real.columns else column.count
                people[column.content.label_set] = max(people.get(column.content.label_set, 0), count)
        candidates: list[tuple[str, int | None, int, int]] = [
            (name, owner, rank, people.get(owner, 0))
            for owner, names in enumerate(real.labels)
            for rank, name in enumerate(names)
        ]
        # A stem that tells samples apart, such as WT or KO, is a label. One that all share says nothing.
        for key in profile.keys:
            stems = [set(re.findall(r"\{stem(\d+)\}", group.pattern)) for group in key.groups]
            count = sum(group.count if isinstance(group.count, int) else 3 for group in key.groups)
            candidates += [
                (real.stems[int(n)], None, int(n), count) for n in sorted(set.union(*stems) - set.intersection(*stems))
            ]

        swaps: list[tuple[Span, int | None, int]] = []
        claimed: set[Span] = set()
        for name, owner, rank, count in sorted(candidates, key=lambda candidate: -len(candidate[0])):
            spans = self._find(name)
            fresh = [span for span in spans if self._claim(span)]
            claimed.update(fresh)
            visible = profile.stems[rank] if owner is None else profile.label_sets[owner].labels[rank].text
            if visible is not None or not claimed.intersection(spans):
                continue
            is_subject = (
                len(name) <= 6 and not name.isalpha() and any(follows_subject_word(self._question, s) for s in fresh)
            )
            if (
                not self._reveal
                or is_subject
                or not may_send_as_typed(name, is_among_names=name.istitle() if owner is None else owner in among_names)
            ):
                swaps += [(span, owner, rank) for span in fresh]
            elif count >= profile.min_group:
                self._result.revealed.append(name)
                if owner is None:
                    profile.stems[rank] = name
                else:
                    profile.label_sets[owner].labels[rank].text = name[:LONGEST_TEXT]
        return swaps

    def _label_set_at(self, place: str) -> int:
        content = self._columns[place].content
        assert isinstance(content, Labels)
        return content.label_set

    def _add_words(self, mentions: list[Mention]) -> None:
        words = self._result.words
        words += [
            text
            for text in dict.fromkeys(m.real for m in sorted(mentions, key=lambda m: m.span) if m.kind == "part")
            if text not in words
        ]
        self._profile.words = len(words)

    def _choose_placeholders(self, mentions: list[Mention], names: Placeholders) -> dict[Mention, str]:
        """Each also gets a place in the twin, where a script will look for it."""
        result, chosen = self._result, {}
        known: dict[tuple[object, str], str] = {}
        for mention in sorted(
            mentions, key=lambda m: (int(m.real) if m.real.isdecimal() else 0, r_sort_key(m.real), m.source.place)
        ):
            place, text = mention.source.place, mention.real
            content = (
                self._columns[place].content
                if place in self._columns and mention.source.kind != "column name"
                else None
            )
            identifiers = content if isinstance(content, Identifiers) else self._sample_names(place)
            if mention.kind == "part":
                chosen[mention] = word = names.words[result.words.index(text)]
                if isinstance(content, FreeText) and word not in content.typed:
                    content.typed.append(word)
                elif identifiers and known.setdefault((identifiers.key, text), "") == "":
                    known[identifiers.key, text] = self._typed_identifier(
                        identifiers.key, place, names, len(known), word
                    )
            elif mention.source.kind == "column name":
                chosen[mention] = names.columns[place]
            elif isinstance(content, Labels):
                chosen[mention] = names.labels[content.label_set][self._real.labels[content.label_set].index(text)]
            elif isinstance(content, Dates):
                chosen[mention] = known[None, text] = known.get((None, text)) or self._typed_date(content, text)
            elif identifiers:
                if (identifiers.key, text) not in known:
                    known[identifiers.key, text] = self._typed_identifier(identifiers.key, place, names, len(known))
                    result.swapped[known[identifiers.key, text]] = text
                chosen[mention] = known[identifiers.key, text]
        return chosen

    def _sample_names(self, place: str) -> Identifiers | None:
        named = [
            *self._profile.series,
            *(column.matrix_names for column in self._columns.values() if column.matrix_names),
        ]
        return next((each.identifiers for each in named if each.place == place), None)

    def _typed_identifier(self, key: int, place: str, names: Placeholders, number: int, word: str = "") -> str:
        """It joins the commonest group of its place, whichever it is in, or the twin would tell about its owner."""
        groups = [group for group in self._profile.keys[key].groups if not group.values] or self._profile.keys[
            key
        ].groups
        group = max(
            groups, key=lambda g: (place in g.places, len(g.places), g.count if isinstance(g.count, int) else 0)
        )
        placeholder = typed_placeholder(group.pattern, names.stems, number)
        group.typed.append(f"{word} {placeholder}" if word else placeholder)
        return group.typed[-1]

    def _typed_date(self, content: Dates, real: str) -> str:
        """They are met in their order, and keep it."""
        count = sum(bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text)) for text in self._result.swapped)
        day = typed_day(count)
        content.typed.append(day)
        self._result.swapped[day] = real
        for form in content.formats:
            spelt = [spell_date(datetime.fromisoformat(each), re.split("[ T]?%[HI]", form)[0]) for each in (day, real)]
            self._result.respelt |= {str(spelt[0]): str(spelt[1])} if "%d" in form or form == "serial" else {}
        return day

    def _add_typed_values(self) -> None:
        question, profile = self._result.question, self._profile
        add_public_values(question, profile)
        numbers = {float(number) for number in re.findall(r"(?<![\w.])\d{1,12}(?:\.\d+)?(?!\d)", question)}
        for place, column in self._columns.items():
            content, own = column.content, self._real.columns.get(place)
            if isinstance(content, Numbers) and own and self._reveal and own.people >= profile.min_group:
                # The 50 of "dose 50" is a label that happens to be a number.
                levels = [value for value in own.levels if f"{value:g}" not in column.missing]
                is_asked = len(levels) == len(content.levels) and numbers & set(levels) and self._find(own.name)
                for level, value in zip(content.levels, levels if is_asked else (), strict=False):
                    if level.value is None and value in numbers:
                        level.value = value
                        self._result.revealed.append(f"{own.name} {value:g}")


def add_public_values(question: str, profile: Profile) -> None:
    """Genes and public codes are added whether or not the data has them, so the twin does not tell."""
    for _, column in profile.columns():
        if isinstance(column.content, Codes):
            column.content.typed = codes_named(question, column.content.system)[:_MOST_TYPED_CODES]
    if any(key.is_genes for key in profile.keys):
        parts = (part for word in re.findall(r"[A-Za-z][\w.\-]*\w", question) for part in (word, *word.split("-")))
        profile.typed_genes = list(dict.fromkeys(gene_symbol(part) or part for part in parts if _may_be_gene(part)))


def typed_day(number: int) -> str:
    return (_FIRST_TYPED_DAY + timedelta(days=31 * number)).replace(day=17).isoformat()


def _may_be_gene(word: str) -> bool:
    if ENSEMBL_GENE.fullmatch(word) or re.fullmatch(r"(LOC|LINC)\d+|[A-Z]{2}\d{6}\.\d+", word):
        return True
    is_spelt_so = word.isupper() or not word.isalpha() or kind_of(word) in (Kind.UNKNOWN, Kind.FRAGMENT, Kind.NAME)
    return is_spelt_so and bool(gene_symbol(word))


def with_swaps(text: str, swaps: list[tuple[Span, str]]) -> str:
    for (start, end), placeholder in sorted(swaps, reverse=True):
        text = text[:start] + placeholder + text[end:]
    return text
