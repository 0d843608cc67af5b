"""Finds the inputs' identifiers, dates, notes and withheld labels in an output."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from mergen_sandbox.checks.data import Column, Data
from mergen_sandbox.checks.figures import Sheet, number_in
from mergen_sandbox.checks.meanings import plain
from mergen_sandbox.checks.script import Script
from mergen_sandbox.checks.sentences import DATE, SUPPRESSED
from mergen_sandbox.checks.verdicts import Flag, Problem
from mergen_sandbox.late import pl
from mergen_sandbox.policy.thresholds import Thresholds
from mergen_sandbox.words.genes import gene_symbol
from mergen_sandbox.words.people import says_who
from mergen_sandbox.words.vocabulary import is_public_label

_WORDS_COMPARED = 6
_SHORTEST = 3
_LONG_NUMBER = 10_000  # a smaller one is an identifier only where it is called one
_NAMED_NUMBERS = re.compile(
    r"(?<![\w.])(?<!\bper )([^\W\d][\w.]*+)(?: (?:no|number)\.?)?(?:[ :=#]+| *%in% c\()"
    r"((?:\d++(?![.\d]*%|\.\d)(?:, | and |,| )?)+)"
)


class Texts:
    def __init__(self, data: Data, script: Script, thresholds: Thresholds) -> None:
        self._data, self._script, self._is_small = data, script, thresholds.is_small

    def in_text(self, text: str) -> Iterator[Flag]:
        """For a script or a file's name, in which a number is no result."""
        yield from self._own_texts(text, is_excused=False)
        yield from self._named_numbers(text)

    def in_sheets(self, sheets: Sequence[Sheet]) -> Iterator[Flag]:
        """A row whose figures are suppressed may keep its label, so that the reader knows what is missing."""
        lines: dict[bool, list[str]] = {True: [], False: []}
        for sheet in sheets:
            lines[False].append("\n".join(sheet.block.header))
            for index, row in enumerate(sheet.block.rows):
                figures = sheet.by_row.get(index, [])
                is_hidden = any(
                    SUPPRESSED.match(each.text) or (not sheet.is_prose and each.meaning == "suppressed")
                    for each in figures
                )
                lines[is_hidden and not any(each.value > 0 for each in figures)].append("\n".join(row))
            yield from self._numbered_people(sheet)
        for is_excused, own in lines.items():
            yield from self._own_texts("\n".join(own), is_excused=is_excused)
        yield from self._dates("\n".join([*lines[True], *lines[False]]))

    def _own_texts(self, text: str, *, is_excused: bool) -> Iterator[Flag]:
        found: dict[str, list[tuple[Column, int]]] = {}
        phrases = pl.Series(list(self._phrases_in(text)), dtype=pl.String).implode()
        for column, keys in self._keys if text.strip() else ():
            for code in keys.is_in(phrases).arg_true().head(5000):
                found.setdefault(column.values[code], []).append((column, code))
        longer = sorted(found, key=len, reverse=True)[:300]
        for value, places in found.items():
            is_word = value.isalpha() and all(column.role != "who" for column, _ in places)
            within = [each for each in longer if value in each and each != value]
            if (is_word and value not in text) or (within and 0 < text.count(value) <= sum(map(text.count, within))):
                continue
            if problem := self._problem_with(value, places, is_excused):
                yield Flag(problem, value)

    def _problem_with(self, value: str, places: list[tuple[Column, int]], is_excused: bool) -> Problem | None:
        roles = {column.role for column, _ in places}
        if is_public_label(value) or self._data.named(value):
            return None
        if "who" in roles:
            return Problem.IDENTIFIER
        if gene_symbol(value) == value or any(value in column.released for column, _ in places):
            return None
        is_rare = self._is_small(max(column.people[code] for column, code in places))
        if "staff" in roles:
            return Problem.IDENTIFIER if is_rare else Problem.RARE_LABEL
        if "text" in roles and is_rare:
            return Problem.RARE_LABEL if is_excused else Problem.OWN_TEXT
        return Problem.RARE_LABEL if is_rare and not is_excused else Problem.LABEL

    def _phrases_in(self, text: str) -> set[str]:
        """R respells a value that becomes a name, and joins a label to its column's name."""
        names = sorted((re.escape(own.name) for own, _ in self._keys if own.name), key=len, reverse=True)[:200]
        apart = re.sub(rf"\b({'|'.join([*names, 'X'])})(?=\w)", " ", text)
        found = set(re.findall(r"\d[\d./:-]*\d", text))
        for line in {*text.lower().split("\n"), *apart.lower().split("\n")}:
            words = re.findall(r"[^\W_]+", line)
            found.update(
                " ".join(words[at : at + n]) for at in range(len(words)) for n in range(1, _WORDS_COMPARED + 1)
            )
        return found

    @cached_property
    def _keys(self) -> list[tuple[Column, pl.Series]]:
        """Each text's first words. One without letters must be an identifier, and stand exactly as it is."""
        text = pl.first()
        words = text.str.to_lowercase().str.replace_all(r"[\W_]+", " ").str.strip_chars()
        start = words.str.extract(rf"^((?:\S+ ?){{1,{_WORDS_COMPARED}}})").str.strip_chars()
        found = []
        for column in (*self._data.columns, *self._data.loose):
            if column.numbers is None and column.role not in ("date", "public", "number"):
                bare = pl.when(pl.lit(column.role == "who") & ~text.str.contains(r"^\d{1,4}$")).then(text)
                key = pl.when(text.str.contains(r"\p{L}")).then(start).otherwise(bare)
                keys = column.values.to_frame().select(pl.when(text.str.len_chars() >= _SHORTEST).then(key))
                found.append((column, keys.to_series()))
        return found

    def _dates(self, text: str) -> Iterator[Flag]:
        dates = {
            found[1] for found in DATE.finditer(text) if not any(found[1] in each for each in self._script.strings)
        }
        if len(dates) > 1 and all(date.endswith("-01") for date in dates):
            return
        people = dict.fromkeys(sorted(dates), 0)
        for column in (each for each in self._data.columns if dates and each.role == "date" and each.numbers is None):
            days = column.values.str.extract(r"^([^ T]+)")
            for code in days.is_in(list(dates)).arg_true():
                people[days[code]] += int(column.people[code])
        for date, count in people.items():
            if not count or self._is_small(count):
                yield Flag(Problem.OWN_TEXT, date) if count else Flag(Problem.MAY_BE_ROWS, f"the date {date}")

    def _numbered_people(self, sheet: Sheet) -> Iterator[Flag]:
        for index, name in enumerate(sheet.block.header if not sheet.is_prose else ()):
            numbers = [number[0] for row in sheet.block.rows if (number := number_in(row[index]))]
            is_stated = any(
                each.meaning for each in sheet.by_column.get(index, [])[:50] if each.meaning != "suppressed"
            )
            is_long = (
                bool(numbers)
                and min(numbers) >= _LONG_NUMBER
                and not is_stated
                and (len(numbers) > 1 or index < sheet.keys)
            )
            if (
                numbers
                and (is_long or self._is_about_who(name) or (index == 0 and self._is_about_who(sheet.block.title)))
                and all(map(self._is_somebody, numbers[:200]))
            ):
                yield from (Flag(Problem.IDENTIFIER, f"{number:.0f}") for number in numbers)
        for row in sheet.block.rows:
            for cell in (each for each in row if not each[:1].isdigit() or " " in each):
                yield from self._named_numbers(cell)
        for figure in sheet.figures:
            if (
                figure.meaning is None
                and figure.is_whole
                and figure.value >= _LONG_NUMBER
                and self._is_somebody(figure.value)
            ):
                yield Flag(Problem.MAY_BE_ROWS, f"{figure} is also an identifier")

    def _named_numbers(self, text: str) -> Iterator[Flag]:
        for found in _NAMED_NUMBERS.finditer(text) if self._numeric_ids else ():
            for number in re.findall(r"\d+", found[2]) if self._is_about_who(found[1]) else ():
                if self._is_somebody(float(number)):
                    yield Flag(Problem.IDENTIFIER, number)

    def _is_about_who(self, name: str) -> bool:
        """ "Patient" and "IDs" are. "Patients" heads a count."""
        words = plain(name).removesuffix("s") if plain(name).endswith("ids") else plain(name)
        return any(column.role == "who" for column in self._data.named(name)) or (
            bool(words) and says_who(words) and not words.endswith("s")
        )

    def _is_somebody(self, number: float) -> bool:
        return any(column.find(number) for column in self._numeric_ids)

    @cached_property
    def _numeric_ids(self) -> list[Column]:
        return [column for column in self._data.columns if column.role == "who" and column.numbers is not None]
