"""Judges each figure. One passes only on a ground for holding that enough people are behind it."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from mergen_sandbox.checks.data import Column, Data
from mergen_sandbox.checks.figures import Figure, Sheet, number_in
from mergen_sandbox.checks.groups import Group, Groups
from mergen_sandbox.checks.inference import Inference
from mergen_sandbox.checks.meanings import (
    AT_RISK,
    COUNT_IN_WORDS,
    NUMBER_IN_WORDS,
    NUMBER_WORDS,
    SIZE_OF_GROUP,
    TOTAL_OF_OTHERS,
    plain,
)
from mergen_sandbox.checks.notes import Notes
from mergen_sandbox.checks.script import Script
from mergen_sandbox.checks.sentences import SUPPRESSED
from mergen_sandbox.checks.verdicts import Flag, Problem
from mergen_sandbox.policy.thresholds import Thresholds
from mergen_sandbox.records.evidence import Note

_COUNTING = "n count tally table xtabs ftable nrow length dim nobs n_distinct sum colSums rowSums".split()
_PICKING_PEOPLE = "which.min which.max slice_min slice_max top_n".split()
_PICKING_EXTREMES = ["min", "max", "range", *_PICKING_PEOPLE]
_TAKING_EACH_PERSON_ONCE = "distinct n_distinct unique duplicated uniqueN slice slice_head".split()
_CUT = re.compile(r"[(\[](-?\d+\.?\d*), ?(-?\d+\.?\d*)[)\]]")


class Grounds:
    def __init__(self, data: Data, script: Script, notes: Notes, thresholds: Thresholds) -> None:
        self._data, self._script, self._notes, self._thresholds = data, script, notes, thresholds
        self._groups, self._inference = Groups(data, script), Inference(notes, thresholds)
        self._is_small = thresholds.is_small
        named = [column for column in data.columns if column.key in script.names] or data.columns[:200]
        self._measurements = [column for column in named if column.is_measurement]
        self._sizes = {size for source in data.sources for size in (source.rows, source.people)}
        self._can_count = script.uses(*_COUNTING) or bool(notes.by_kind["model"])
        self._has_number_words = any(text.casefold() in NUMBER_WORDS for text in script.strings)
        self._picks_people = script.uses(*_PICKING_PEOPLE)
        self._takes_each_once = script.uses(*_TAKING_EACH_PERSON_ONCE)
        # Of those that the script made, with one row for each.
        each_once = (
            note.size for note in notes.by_kind["rows"] if note.size == note.value and data.is_person(note.subject)
        )
        self._most_people_in_a_table = max(each_once, default=0)

    def flags(self, sheet: Sheet, *, shows_a_size: bool) -> Iterator[Flag]:
        """`shows_a_size` if the sheet's output has a count or degrees of freedom anywhere."""
        for figure in sheet.figures:
            is_result = figure.meaning not in ("name", "suppressed")
            if is_result and (flag := self._judge(sheet, figure, shows_a_size) or self._as_outermost(figure)):
                yield flag
        yield from self._cut_points(sheet)
        yield from self._counts_in_words(sheet)

    def _judge(self, sheet: Sheet, figure: Figure, shows_a_size: bool) -> Flag | None:
        if figure.meaning == "freedom":
            return (
                Flag(Problem.FREEDOM, str(figure)) if figure.value < self._thresholds.min_degrees_of_freedom else None
            )
        if figure.meaning == "extreme":
            return None if self._is_common_extreme(figure) else Flag(Problem.EXTREME, str(figure))
        if figure.meaning == "share" and figure.of:
            return self._judge_share_of_count(figure, figure.of)
        if figure.meaning is None and figure.is_whole and self._notes.has_percentages(sheet, figure):
            figure = replace(figure, meaning="share", is_percent=True)
        groups = self._groups.of(sheet, figure)
        if flag := self._as_noted_extreme(figure, groups):
            return flag
        if figure.meaning == "count" or (figure.meaning in (None, "total") and self._is_count(sheet, figure, groups)):
            return self._judge_count(sheet, figure, groups)
        counts = [each for each in sheet.beside(figure) if each.value and self._is_known_count(each)]
        if flag := self._against_inputs(figure, groups, counts):
            return flag
        if figure.is_whole and self._is_small(figure.value) and not self._is_no_count(sheet, figure):
            return Flag(Problem.MAY_BE_SMALL, str(figure))
        if figure.meaning != "model":
            if figure.meaning in ("share", None) and (
                self._is_ratio_of(sheet, figure, counts) or self._is_rate_of(sheet, figure, counts)
            ):
                return None
            if notes := self._likeliest_notes(sheet, figure):
                is_by_chance = sheet.is_prose and not figure.meaning and all(each.kind == "share" for each in notes)
                flag = self._as_somebodys_value(figure) if is_by_chance else None
                return self._judge_notes(figure, notes, groups, has_count=bool(counts)) or flag
        is_coefficient = not figure.meaning and self._script.uses("coef", "coefficients", "fixef")
        if figure.meaning == "model" or (is_coefficient and self._inference.is_term(sheet.name_of(figure.row))):
            is_known = shows_a_size or any(group.columns for group in groups)
            flag = self._as_somebodys_value(figure) if sheet.is_prose and not self._notes.by_kind["model"] else None
            return self._inference.judge(sheet, figure, shows_a_size=is_known) or flag
        return self._judge_by_context(sheet, figure, counts, groups)

    # Counts

    def _is_count(self, sheet: Sheet, figure: Figure, groups: list[Group]) -> bool:
        """For a figure whose words do not say."""
        if not figure.value.is_integer() or self._notes.has_series(sheet, figure):
            return False
        if not figure.is_whole:
            return self._is_counted(figure) and not self._notes.of(figure, ["summary", "share"])
        if self._is_counted(figure) or any(figure.value in (each.rows, each.people) for each in groups):
            return True
        if len(sheet.figures) > 1 and sheet.sum in self._sizes:
            return True
        is_all_whole = all(each.is_whole or each.meaning for each in sheet.by_column[figure.column][:50])
        is_cell = sheet.has_named_rows and sheet.keys > 0 and not self._data.named(sheet.block.header[figure.column])
        is_statistic = self._notes.of(figure, ["summary", "extreme"])
        is_among_hidden = any(SUPPRESSED.fullmatch(each.text) for each in sheet.by_column[figure.column][:50])
        is_like_a_count = figure.value < self._thresholds.min_cell or is_among_hidden
        return is_cell and is_all_whole and is_like_a_count and not is_statistic

    def _counts_in_words(self, sheet: Sheet) -> Iterator[Flag]:
        cells = (cell for row in sheet.block.rows for cell in row[sheet.keys :] if cell not in self._data.labels)
        # A script that holds such a word by itself can put it anywhere.
        pattern = NUMBER_IN_WORDS if self._has_number_words else COUNT_IN_WORDS
        for found in (each for cell in cells for each in pattern.finditer(cell)):
            word, (start, end) = found["word"].casefold(), found.span("word")
            before, after = found.string[max(0, start - 40) : start], found.string[end : end + 40]
            if self._is_small(NUMBER_WORDS.index(word) + 1) and not self._script.spells(before, word, after):
                yield Flag(Problem.MAY_BE_SMALL, found[0].strip(":= "))

    def _is_counted(self, figure: Figure) -> bool:
        return bool(self._notes.near("count", figure.value) or self._notes.near("rows", figure.value))

    def _is_known_count(self, figure: Figure) -> bool:
        return figure.meaning == "count" or (figure.meaning is None and figure.is_whole and self._is_counted(figure))

    def _is_no_count(self, sheet: Sheet, figure: Figure) -> bool:
        """For a small whole number. Words are not enough, since SD and PR also head counts of tumours' responses."""
        if figure.meaning == "model":
            is_alone = not any(each.column == figure.column for each in sheet.beside(figure) if not sheet.is_prose)
            has_estimates = any(each.meaning == "model" and not each.is_whole for each in sheet.figures[:200])
            return figure.value == 1 and is_alone and has_estimates
        is_noted = figure.meaning in ("summary", "share") and self._notes.of(figure)
        is_plain = figure.is_percent or (figure.meaning == "summary" and plain(figure.label) not in ("sd", "med"))
        return bool(is_noted and (is_plain or not self._is_counted(figure))) or self._notes.has_series(sheet, figure)

    def _judge_count(self, sheet: Sheet, figure: Figure, groups: list[Group]) -> Flag | None:
        if self._is_small(figure.value):
            return Flag(Problem.AT_RISK if AT_RISK.search(figure.label) else Problem.SMALL_COUNT, str(figure))
        if not figure.value:
            return None if self._thresholds.allow_zero_cells or sheet.is_prose else Flag(Problem.ZERO, str(figure))
        # As in "one patient had 15 visits".
        is_extreme = figure.value in self._notes.rare_extremes
        if is_extreme and (sheet.is_prose or len(sheet.block.rows) == 1) and figure.value not in self._sizes:
            return Flag(Problem.MAY_BE_ROWS, f"{figure} is also a minimum or maximum")
        is_size = figure.value in self._sizes or any(figure.value in (each.rows, each.people) for each in groups)
        flag = None if is_size or self._is_counted(figure) else self._as_somebodys_value(figure)
        return flag or self._judge_rows(figure, figure.value, groups)

    def _judge_rows(self, figure: Figure, rows: float, groups: list[Group]) -> Flag | None:
        """Where people have several rows each, enough rows may be too few people."""
        fitting = [group for group in groups if rows <= group.rows]
        people = [group.people for group in fitting if group.columns and self._is_small(group.people)]
        if people and len(people) == len(fitting):
            return Flag(Problem.SMALL_GROUP, f"{figure} is of {people[0]} people")
        if not fitting or any(rows in (group.rows, group.people) for group in fitting):
            return None
        if noted := [note.size for note in self._notes.near("rows", rows) if self._data.is_person(note.subject)]:
            is_few = list(map(self._is_small, noted))
            problem = Problem.SMALL_GROUP if all(is_few) else Problem.MAY_BE_SMALL
            return Flag(problem, f"{figure} is of {min(noted)} people") if any(is_few) else None
        is_each_once = self._takes_each_once and figure.meaning not in ("summary", "share") and figure.is_whole
        if is_each_once or rows <= self._most_people_in_a_table:
            return None
        for group in fitting:
            can_single_out = group.source.keys and group.source.keys <= self._script.names
            if can_single_out or rows * group.people >= self._thresholds.min_cell * group.rows:
                return None
        return Flag(Problem.MAY_BE_SMALL, f"{figure}, since people have several rows each")

    # Shares

    def _judge_share_of_count(self, share: Figure, count: Figure) -> Flag | None:
        if count.meaning == "suppressed":
            return Flag(Problem.RECOVERABLE, f"from the share {share}")
        others = round(count.value * (100 - share.value) / share.value, 0) if 0 < share.value < 100 else 0
        return Flag(Problem.RECOVERABLE, f"{others:g} are not among {count}") if self._is_small(others) else None

    def _is_ratio_of(self, sheet: Sheet, figure: Figure, counts: list[Figure]) -> bool:
        """Of a count beside it, which is judged itself."""
        if not figure.as_share:
            return False
        share, margin = figure.as_share
        wholes = {*self._sizes, *(each.value for each in counts), *(sheet.column_sums[each.column] for each in counts)}
        wholes.add(sum(each.value for each in counts))
        return self._has_common_whole(sheet, figure) or any(
            abs(part.value / whole - share) <= margin and not self._is_small(whole - part.value)
            for part in counts
            for whole in wholes
            if whole > part.value
        )

    def _has_common_whole(self, sheet: Sheet, figure: Figure) -> bool:
        """Whether its column has the numbers of the one before it as shares of one total, which is not shown."""
        shares = {each.row: each.as_share for each in (*sheet.by_column[figure.column][:20], figure) if each.as_share}
        before = (each for each in sheet.by_column.get(figure.column - 1, []) if each.is_whole and each.row in shares)
        parts = {each.row: each.value for each in before}
        if len(parts) < max(len(shares), 2) or any(map(self._is_small, parts.values())):
            return False
        least = max(parts[row] / (share + margin) for row, (share, margin) in shares.items())
        most = min(parts[row] / (share - margin) for row, (share, margin) in shares.items())
        return parts[figure.row] + self._thresholds.min_cell <= math.ceil(least) <= most

    def _is_rate_of(self, sheet: Sheet, figure: Figure, counts: list[Figure]) -> bool:
        """Of a count beside it, over a total beside it such as person-years."""
        return figure.per > 0 and any(
            abs(figure.per * count.value / total.value - figure.value)
            <= figure.margin + figure.value * total.margin / total.value
            for count in counts
            for total in _totals_beside(sheet, figure)
        )

    def _implied_count(self, sheet: Sheet, figure: Figure, counts: list[Figure]) -> Flag | None:
        if figure.meaning not in ("share", None):
            return None
        # Its words need not say that it is per 1,000, if the script does.
        shares = [figure.as_share, *((figure.value / per, figure.margin / per) for per in self._script.scales)]
        for (share, margin), size in product(filter(None, shares), counts):
            part = round(share * size.value)
            if abs(part - share * size.value) <= margin * size.value and self._is_small(min(part, size.value - part)):
                name = plain(size.label)
                is_sure = figure.meaning and (SIZE_OF_GROUP.fullmatch(name) or TOTAL_OF_OTHERS.search(name))
                example = f"{min(part, size.value - part):g} from {figure}"
                return Flag(Problem.RECOVERABLE if is_sure else Problem.MAY_BE_SMALL, example)
        for total in _totals_beside(sheet, figure) if figure.per else ():
            if self._is_small(events := round(figure.value * total.value / figure.per)):
                return Flag(Problem.RECOVERABLE, f"{events} from {figure}")
        return None

    # Summaries

    def _against_inputs(self, figure: Figure, groups: list[Group], counts: list[Figure]) -> Flag | None:
        # A row of a survival table is named by a time, but is not about those who have just that time.
        fewest = min((each.value for each in counts), default=0)
        known = [
            group
            for group in groups
            if group.columns
            and group.source.is_about_people
            and fewest <= max(group.rows, self._thresholds.min_cell - 1)
            if figure.meaning != "model" or not any(column.is_measurement for column in group.columns)
        ]
        if known and figure.value and all(self._is_small(group.people) for group in known):
            return Flag(Problem.SMALL_GROUP, str(figure))
        shares = (
            self._groups.dominance(each, figure) for each in groups if figure.meaning in ("total", "summary", None)
        )
        return Flag(Problem.DOMINANCE, str(figure)) if max(shares, default=0) > self._thresholds.max_dominance else None

    def _likeliest_notes(self, sheet: Sheet, figure: Figure) -> list[Note]:
        """Several can round to one figure, and a whole number without words is near one of them by chance."""
        notes = self._notes.of(figure)
        exact = [note for note in notes if note.value == figure.value]
        if figure.meaning == "summary" or (exact and not figure.meaning and self._notes.has_series(sheet, figure)):
            notes = exact if exact and figure.is_whole else notes
            return [note for note in notes if note.kind != "share"] or notes
        return exact if figure.is_whole and not figure.meaning and not self._notes.has_series(sheet, figure) else notes

    def _judge_notes(self, figure: Figure, notes: list[Note], groups: list[Group], *, has_count: bool) -> Flag | None:
        small = [note for note in notes if self._is_small(note.size) and note.kind != "count"]
        if large := [note for note in notes if note not in small]:
            if any(note.dominance > self._thresholds.max_dominance for note in large if note.kind != "count"):
                return Flag(Problem.DOMINANCE, str(figure))
            if has_count and figure.meaning == "summary":
                return None
            rows = max((note.size for note in large if note.kind in ("summary", "total")), default=0)
            flag = self._judge_rows(figure, rows, groups) if rows and not has_count else None
            return Flag(Problem.MAY_BE_SMALL, str(figure)) if small else flag
        kinds = {note.kind for note in small}
        # A sum of few values may be one of counts.
        problem = Problem.MAY_BE_SMALL if kinds == {"total"} else Problem.SMALL_GROUP
        return Flag(Problem.EXTREME if kinds == {"extreme"} else problem, str(figure))

    def _judge_by_context(self, sheet: Sheet, figure: Figure, counts: list[Figure], groups: list[Group]) -> Flag | None:
        """The runner did not see this number. It may have seen the one that it was worked out from."""
        if flag := self._implied_count(sheet, figure, counts):
            return flag
        if (
            figure.meaning == "share"
            and figure.as_share
            and (parts := self._notes.parts_of(*figure.as_share, self._sizes))
        ):
            return Flag(Problem.MAY_BE_SMALL, str(figure)) if any(map(self._is_small, parts)) else None
        if not sheet.has_named_rows:
            return Flag(Problem.MAY_BE_ROWS, f"{figure}, in a list whose rows have no names")
        if sheet.is_prose and sum(each.label == "," for each in sheet.by_row[figure.row][:40]) > 3:
            return Flag(Problem.MAY_BE_ROWS, f"{figure}, in a list of bare numbers")
        if figure.meaning is None and (column := self._holding(sheet, figure)):
            return Flag(Problem.MAY_BE_ROWS, f"{figure} is a value of {column.name}")
        if flag := self._as_somebodys_value(figure):
            return flag
        # Without a word for it, it may be a maximum in another unit.
        is_sorted = sheet.is_prose and not figure.is_whole and self._script.uses("sort", "order", "arrange")
        if figure.meaning is not None or not (is_sorted or self._script.uses(*_PICKING_EXTREMES)):
            if counts or any(each.meaning == "model" for each in sheet.beside(figure)):
                return None
            if figure.meaning == "summary" and self._notes.has_only_large_summaries:
                return None
            if figure.is_whole and figure.meaning in (None, "total") and self._script.uses(*_COUNTING):
                return self._judge_count(sheet, figure, groups)
        return Flag(Problem.UNEXPLAINED, str(figure))

    # Single values

    def _is_common_extreme(self, figure: Figure) -> bool:
        """As the 0 and 10 of a score are."""
        notes = self._notes.of(figure, ["extreme"])
        return bool(notes) and not any(self._is_small(note.size) for note in notes)

    def _as_outermost(self, figure: Figure) -> Flag | None:
        """A quantile that lies between the two outermost values is made of nothing else."""
        tail = self._script.thinnest_tail
        if not tail or not any((note.size - 1) * tail < 1 for note in self._notes.of(figure, ["summary"])):
            return None
        if figure.meaning == "count" or re.search(r"\b(means?|medians?|sd|iqr)\b", plain(figure.label)):
            return None
        return Flag(Problem.MAY_BE_ROWS, f"{figure} may be a percentile that is next to a minimum or maximum")

    def _as_noted_extreme(self, figure: Figure, groups: list[Group]) -> Flag | None:
        """Whatever its words say, it is exactly a minimum or maximum, and nothing else that is known."""
        if self._notes.is_of_many(figure) or self._is_counted(figure):
            return None
        if figure.meaning != "model" and not figure.is_whole and self._notes.is_rescaled_extreme(figure, self._sizes):
            return Flag(Problem.MAY_BE_ROWS, f"{figure} may be made from a minimum or maximum")
        if figure.value not in self._notes.rare_extremes:
            return None
        if figure.meaning is None or any(figure.value in (each.rows, each.people) for each in groups):
            return None
        if figure.meaning == "count" and self._is_small(figure.value):
            return None
        is_sure = figure.digits > 2 and figure.meaning != "count"
        return Flag(Problem.EXTREME if is_sure else Problem.MAY_BE_ROWS, f"{figure} is a minimum or maximum")

    def _as_somebodys_value(self, figure: Figure) -> Flag | None:
        """Words can mislead: a platelet count is no count of people, nor a mean arterial pressure a mean of many."""
        has_no_source = figure.meaning == "count" and not self._can_count
        for column in (each for each in self._measurements if each.find(figure.value, figure.margin)):
            is_named = re.search(rf"(?<!\bno )(?<!without )(?<!missing )\b{plain(column.name)}\b", plain(figure.label))
            if has_no_source or self._picks_people or is_named:
                return Flag(Problem.MAY_BE_ROWS, f"{figure} is a value of {column.name}")
        return None

    def _holding(self, sheet: Sheet, figure: Figure) -> Column | None:
        """A column that has this value, and also those that stand under and above it, if they are alike."""
        around = [] if sheet.is_prose else sheet.by_column[figure.column][:20]
        series = [figure, *(each for each in around if each.meaning is None)]
        are_alike = len({each.is_whole for each in series}) == 1 and not any(map(self._notes.is_of_many, series))
        for column in self._measurements:
            if all(column.find(each.value, each.margin) for each in (series if are_alike else [figure])):
                return column
        return None

    def _cut_points(self, sheet: Sheet) -> Iterator[Flag]:
        """Bands that are cut at quantiles begin and end at somebody's value."""
        names = {*sheet.block.header, *(cell for row in sheet.block.rows for cell in row[: sheet.keys])}
        for band in filter(None, map(_CUT.fullmatch, sorted(names - self._script.strings))):
            for text in band.groups():
                end = Figure(text, *(number_in(text) or (0, 0)))
                codes = ((column.find(end.value, end.margin), len(column.values)) for column in self._measurements)
                is_at_an_end = any(0 in found or size - 1 in found for found, size in codes)
                if is_at_an_end and end.value not in self._script.numbers and not self._is_common_extreme(end):
                    yield Flag(Problem.EXTREME, f"{text} in the band {band[0]}")


def _totals_beside(sheet: Sheet, figure: Figure) -> list[Figure]:
    return [each for each in sheet.beside(figure) if each.meaning == "total" and each.value > 0]
