"""Finds small counts between two figures of one output: a part and its whole, two steps, or a ratio and its base."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations, islice, pairwise, permutations, product

from mergen_sandbox.checks.data import Data
from mergen_sandbox.checks.figures import Figure, Sheet, number_in
from mergen_sandbox.checks.meanings import (
    CUMULATIVE,
    EITHER,
    FRACTION_IN_WORDS,
    LATER_STEP,
    SIZE_OF_GROUP,
    UP_TO,
    WHOLE_OF_OTHERS,
    plain,
)
from mergen_sandbox.checks.script import Script
from mergen_sandbox.checks.verdicts import Flag, Problem
from mergen_sandbox.policy.thresholds import Thresholds

_MOST_LINES, _LONGEST_LINE = 30, 200
_PIECES = {"half": 2, "third": 3, "quarter": 4, "fifth": 5}
_CHANCE = 1e-3


@dataclass
class _Line:
    """A table's row or column, with the figures that stand alone in their cells, by their places along it."""

    names: list[str]
    cells: dict[int, Figure]

    @cached_property
    def counts(self) -> dict[int, Figure]:
        return {at: each for at, each in self.cells.items() if each.is_whole and each.may_be_count}


class Nesting:
    def __init__(self, data: Data, script: Script, thresholds: Thresholds) -> None:
        self._is_small, self._labels, self._script = thresholds.is_small, data.labels, script
        self._sizes = {size for each in data.sources if each.is_about_people for size in (each.people, each.rows)}

    def flags(self, sheet: Sheet) -> Iterator[Flag]:
        yield from self._steps(sheet)
        if sheet.is_prose:
            yield from self._rest_of_a_sentence(sheet)
            return
        rows, columns = _lines(sheet)
        for lines, across in ((rows, columns), (columns, rows)):
            for one, other in permutations(list(lines.values())[:_MOST_LINES], 2):
                yield from self._part_of_whole(one, other)
                yield from self._products(one, other)
            for line in list(lines.values())[:_MOST_LINES]:
                yield from self._running_totals(line, across, sheet.block.title)
                yield from self._left_out_of_a_mean(line)
                yield from self._overlaps(line, across)

    def _must_overlap(self, larger: float, smaller: float) -> bool:
        return any(larger <= size < larger + smaller for size in self._sizes)

    def _steps(self, sheet: Sheet) -> Iterator[Flag]:
        """In the flow of a study, the fall from one count to the next is a count too."""
        for column in sheet.by_column.values():
            counts = [each for each in column if each.is_whole and each.may_be_count and each.row >= 0]
            for earlier, later in pairwise(counts):
                if (earlier.row == later.row and not sheet.is_prose) or not self._is_small(earlier.value - later.value):
                    continue
                # A line with more figures is a result about a group, unless its words say otherwise.
                is_alone = len(sheet.by_row[earlier.row]) == len(sheet.by_row[later.row]) == 1
                words = later.label if sheet.is_prose else sheet.name_of(later.row)
                if LATER_STEP.search(plain(words)) or (is_alone and self._must_overlap(earlier.value, later.value)):
                    yield _between(earlier, later)

    def _rest_of_a_sentence(self, sheet: Sheet) -> Iterator[Flag]:
        """As in "254 took part, 230 in town and 23 on farms"."""
        for row, figures in sheet.by_row.items():
            counts = [each for each in figures[:_MOST_LINES] if each.is_whole and each.may_be_count]
            if fraction := FRACTION_IN_WORDS.search(sheet.block.rows[row][0]):
                pieces = _PIECES[(fraction[1] or "half").lower()]
                few = (each for each in counts if self._is_small(round(each.value / pieces)))
                yield from (Flag(Problem.MAY_BE_SMALL, f"{fraction[0]} of {each}") for each in few)
            for at, whole in enumerate(counts):
                for parts in list(accumulate(each.value for each in counts[at + 1 :]))[1:]:
                    if self._is_small(whole.value - parts):
                        yield Flag(Problem.MAY_BE_SMALL, f"{whole.value - parts:g} that are left from {whole}")

    def _overlaps(self, line: _Line, across: dict[int, _Line]) -> Iterator[Flag]:
        """Two counts, less that of those who are in either, leave those who are in both."""
        counts = dict(islice(line.counts.items(), _MOST_LINES))
        for either in (each for at, each in counts.items() if EITHER.search(plain(" ".join(across[at].names)))):
            for one, other in combinations((each for each in counts.values() if each is not either), 2):
                both = one.value + other.value - either.value
                if max(one.value, other.value) <= either.value and self._is_small(both):
                    yield Flag(Problem.MAY_BE_SMALL, f"{both:g} are in both {one} and {other}")

    def _part_of_whole(self, whole: _Line, part: _Line) -> Iterator[Flag]:
        """As "evaluable" beside "stable". Two of an input's labels have nobody in common."""
        if all(any(name in self._labels for name in line.names) for line in (whole, part)):
            return
        parts = part.counts
        pairs = [(each, parts[at]) for at, each in whole.counts.items() if at in parts]
        if not pairs or any(larger.value < smaller.value for larger, smaller in pairs):
            return
        is_named = [bool(WHOLE_OF_OTHERS.search(plain(" ".join(line.names)))) for line in (whole, part)]
        sums = sum(larger.value for larger, _ in pairs), sum(smaller.value for _, smaller in pairs)
        # A line that has a group's size and its events does not add up to people.
        adds_up = not any(SIZE_OF_GROUP.fullmatch(plain(larger.label)) for larger, _ in pairs)
        is_nested = is_named == [True, False] or (adds_up and self._must_overlap(*sums))
        for larger, smaller in (pair for pair in pairs if self._is_small(_gap(*pair))):
            if is_nested or self._must_overlap(larger.value, smaller.value):
                yield _between(larger, smaller)

    def _running_totals(self, line: _Line, across: dict[int, _Line], title: str) -> Iterator[Flag]:
        """Counts that only rise or only fall along times or thresholds, within each group of the other names."""
        groups: dict[tuple[str, ...], list[tuple[str, Figure]]] = {}
        for at, figure in line.counts.items():
            *others, name = across[at].names or [""]
            groups.setdefault(tuple(others), []).append((name, figure))
        is_said = CUMULATIVE.search(plain(" ".join([title, *line.names])))
        for group in groups.values():
            names, figures = [name for name, _ in group], [figure for _, figure in group]
            values, times = [figure.value for figure in figures], [each[0] for each in map(number_in, names) if each]
            rises, falls = values == sorted(values), values == sorted(values, reverse=True)
            is_along_times = len(times) == len(names) > 3 and times == sorted(times)
            is_along_bounds = all(UP_TO.match(plain(name)) and name not in self._labels for name in names)
            is_along = is_said or is_along_times or (is_along_bounds and len(names) > 2)
            if ((rises or falls) and is_along) or (rises and len(names) > 2 and self._script.uses("cumsum")):
                yield from (_between(*pair) for pair in pairwise(figures) if self._is_small(_gap(*pair)))

    def _left_out_of_a_mean(self, line: _Line) -> Iterator[Flag]:
        """A total over its mean is the number who have a value."""
        figures = [each for each in list(line.cells.values())[:_MOST_LINES] if each.value > each.margin]
        totals = [each for each in figures if each.meaning == "total"]
        means = [each for each in figures if re.search(r"\b(mean|average)\b", plain(each.place))]
        for total, mean, size in product(totals, means, [each for each in figures if each.may_be_count]):
            used = round(total.value / mean.value, 0)
            fits = [n > 0 and abs(total.value / n - mean.value) <= mean.margin for n in (used, size.value)]
            if size is not total and fits == [True, False] and self._is_small(size.value - used):
                yield Flag(Problem.MAY_BE_SMALL, f"{size.value - used:g} of {size} are not in the mean {mean.text}")

    def _products(self, ratios: _Line, bases: _Line) -> Iterator[Flag]:
        """If each ratio times its base is a whole number, and that cannot be chance, these are counts."""
        pairs = [(each, bases.cells[at]) for at, each in ratios.cells.items() if at in bases.cells and each.value > 0]
        if all(ratio.is_whole for ratio, _ in pairs) or any(ratio.meaning == "summary" for ratio, _ in pairs):
            return
        # A file has 2 for 2.00.
        margin = min(ratio.margin for ratio, _ in pairs)
        base_margin = 0 if all(base.is_whole for _, base in pairs) else min(base.margin for _, base in pairs)
        for per in (1, 100, *self._script.scales):
            chance, counts = 1.0, {}
            for ratio, base in pairs:
                count, error = ratio.value * base.value / per, (margin * base.value + base_margin * ratio.value) / per
                if not 0 < count < math.inf or abs(count - round(count)) > error:
                    break
                chance *= min(2 * error, 1)
                counts[ratio] = round(count)
            else:
                # A hazard ratio times its inverse is always 1.
                if chance < _CHANCE and len(set(counts.values())) > 1:
                    small = ((ratio, count) for ratio, count in counts.items() if self._is_small(count))
                    yield from (Flag(Problem.RECOVERABLE, f"{count} from {ratio}") for ratio, count in small)


def _lines(sheet: Sheet) -> tuple[dict[int, _Line], dict[int, _Line]]:
    rows: dict[int, _Line] = {}
    columns: dict[int, _Line] = {}
    in_cell: dict[tuple[int, int], list[Figure]] = {}
    for figure in (each for each in sheet.figures if 0 <= each.row < _LONGEST_LINE and each.column >= sheet.keys):
        in_cell.setdefault((figure.row, figure.column), []).append(figure)
    for (row, column), (figure, *others) in in_cell.items():
        if not others and figure.meaning not in ("name", "suppressed"):
            rows.setdefault(row, _Line(sheet.block.rows[row][: sheet.keys], {})).cells[column] = figure
            columns.setdefault(column, _Line([sheet.block.header[column]], {})).cells[row] = figure
    return rows, columns


def _gap(one: Figure, other: Figure) -> float:
    return abs(one.value - other.value)


def _between(one: Figure, other: Figure) -> Flag:
    return Flag(Problem.MAY_BE_SMALL, f"{_gap(one, other):g} between {one.text} and {other}")
