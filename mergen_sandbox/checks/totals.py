"""Finds small counts that are not shown, but follow from those that are."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise

from mergen_sandbox.checks.data import Data
from mergen_sandbox.checks.figures import Figure, Sheet
from mergen_sandbox.checks.meanings import AT_RISK, SIZE_OF_GROUP, TOTAL_OF_OTHERS, plain
from mergen_sandbox.checks.script import Script
from mergen_sandbox.checks.verdicts import Flag, Problem
from mergen_sandbox.policy.thresholds import Thresholds

_LONGEST_GROUP = 12  # of the rows of one variable in a longer table
_MOST_TOTALS = 20

Named = list[tuple[str, Figure]]


class Totals:
    def __init__(self, sheets: Sequence[Sheet], data: Data, script: Script, thresholds: Thresholds) -> None:
        """`sheets` are those of all the run's outputs, since they are released together."""
        self._is_small = thresholds.is_small
        self._labels = data.labels
        can_round = script.uses("round", "ceiling", "floor", "round_any")
        self._may_round = can_round and bool({5, 10} & script.numbers)
        self._stated: dict[str, list[Figure]] = {}  # by the name of their row
        for sheet in sheets:
            for figure in (each for each in sheet.figures if each.meaning in ("count", "total") and each.is_whole):
                name = sheet.name_of(figure.row)
                if len(own := self._stated.setdefault("" if TOTAL_OF_OTHERS.search(plain(name)) else name, [])) < 100:
                    own.append(figure)
        self._alike: dict[tuple[object, ...], list[Sheet]] = {}
        for sheet in (each for each in sheets if each.keys and len(each.block.rows) > 1):
            # The strata of one survival curve have no people in common.
            if re.search(r"\w=\S+$", sheet.block.title):
                continue
            self._alike.setdefault(_shape(sheet), []).append(sheet)

    def is_rounded(self, sheet: Sheet) -> bool:
        counts = [figure.value for figure in sheet.figures if figure.may_be_count and figure.meaning != "suppressed"]
        return self._may_round and bool(counts) and not any(count % 5 for count in counts)

    def flags(self, sheet: Sheet) -> Iterator[Flag]:
        for part in (figure for figure in sheet.figures if figure.may_be_count):
            if part.of and self._is_small(left := part.of.value - part.value):
                yield Flag(Problem.RECOVERABLE, f"{left:g} are not among {part}")
        known: dict[Figure, float] = {}
        series = list(_series(sheet))
        # A large cell that was hidden to protect a small one can be the key to it.
        for _ in range(10):
            before = len(known)
            for each in series:
                yield from self._from_totals(sheet, each, known)
            if len(known) == before:
                break
        yield from self._at_risk(sheet)
        yield from self._differences(sheet)

    def _from_totals(self, sheet: Sheet, series: Named, known: dict[Figure, float]) -> Iterator[Flag]:
        def find(test: Callable[[str], object]) -> list[Figure]:
            return [figure for name, figure in series if test(name) and figure.meaning != "suppressed"]

        totals = find(TOTAL_OF_OTHERS.search) or find(SIZE_OF_GROUP.fullmatch)
        parts = [figure for _, figure in series if figure not in totals[:_MOST_TOTALS] and figure.row >= 0]
        values = [known.get(figure, figure.value) for figure in parts]
        hidden = [index for index, value in enumerate(values) if math.isnan(value)]
        shown = math.fsum(value for value in values if not math.isnan(value))
        # What a total may leave over: after all the parts, after any one, or after a hidden cell's neighbours.
        sums = [shown] * (len(hidden) < 2) + values + [each for at in hidden[:50] for each in _sums_around(values, at)]
        for total in totals[:_MOST_TOTALS]:
            if len(hidden) == 1 and total.value - shown > 0:
                known[parts[hidden[0]]] = total.value - shown
            if len(hidden) > 1 and total.value - shown == len(hidden):
                yield Flag(Problem.RECOVERABLE, f"each hidden cell is 1, by the total {total}")
            if left := next((total.value - each for each in sums if each and self._is_small(total.value - each)), 0):
                yield Flag(Problem.RECOVERABLE, f"{left:g} from the total {total}")
        # A blank cell is more often beside a heading than hidden.
        if not totals and any(parts[at].text for at in hidden):
            yield from self._from_unnamed_totals(sheet, parts)
        if not totals and len(hidden) < 2 and len(parts) > 1 and shown and not sheet.is_prose:
            yield from self._from_other_totals(sheet, parts, shown, is_one_hidden=bool(hidden))

    def _from_unnamed_totals(self, sheet: Sheet, parts: list[Figure]) -> Iterator[Flag]:
        """A count may be the sum of those after it or before it, unless it is named by one of an input's labels."""
        is_row = parts[0].row == parts[-1].row
        for at, whole in enumerate(parts[:200]):
            names = [sheet.block.header[whole.column]] if is_row else sheet.block.rows[whole.row][: sheet.keys][-1:]
            if any(name in self._labels for name in names):
                continue
            for side in (parts[at + 1 : at + 1 + _LONGEST_GROUP], parts[max(at - _LONGEST_GROUP, 0) : at][::-1]):
                for end in range(2, len(side) + 1):
                    shown = [each.value for each in side[:end] if each.meaning != "suppressed"]
                    if len(shown) == end - 1 and self._is_small(left := whole.value - sum(shown)):
                        yield Flag(Problem.MAY_BE_SMALL, f"{left:g}, if {whole} is a total")

    def _from_other_totals(
        self, sheet: Sheet, parts: list[Figure], shown: float, *, is_one_hidden: bool
    ) -> Iterator[Flag]:
        """Another table may have the total under the name of this row. A sentence may have that of a column."""
        is_row = parts[0].row == parts[-1].row
        totals = self._stated.get(sheet.name_of(parts[0].row) if is_row else "", [])
        if not is_one_hidden:
            # With nothing to say that a cell is missing, only the largest number is taken for the total.
            totals = [] if is_row else sorted(totals, key=lambda total: total.value)[-1:]
        for total in totals:
            if self._is_small(total.value - shown) and total not in parts:
                problem = Problem.RECOVERABLE if is_one_hidden else Problem.MAY_BE_SMALL
                yield Flag(problem, f"{total.value - shown:g} that are left from {total}")

    def _at_risk(self, sheet: Sheet) -> Iterator[Flag]:
        lines = () if sheet.is_prose else (*sheet.by_column.values(), *sheet.by_row.values())
        for line in lines:
            at_risk = [each for each in line if each.is_whole and AT_RISK.search(f"{each.place} {sheet.block.title}")]
            for earlier, later in pairwise(at_risk):
                if self._is_small(earlier.value - later.value) and (sheet.block.title or earlier.label == later.label):
                    yield Flag(Problem.AT_RISK, f"from {earlier.text} to {later}")

    def _differences(self, sheet: Sheet) -> Iterator[Flag]:
        """Between a table and the same one of a part of its people."""
        for one, other in combinations(self._alike.get(_shape(sheet), [])[:_MOST_TOTALS], 2):
            pairs = [
                (a, b) for a, b in zip(one.figures, other.figures, strict=False) if a.may_be_count and b.may_be_count
            ]
            gaps = [a.value - b.value for a, b in pairs if not math.isnan(a.value - b.value)]
            if sheet in (one, other) and len(gaps) > 1 and (min(gaps) >= 0 or max(gaps) <= 0):
                yield from (
                    Flag(Problem.DIFFERENCE, f"{a} and {b.text}")
                    for a, b in pairs
                    if self._is_small(abs(a.value - b.value))
                )


def _shape(sheet: Sheet) -> tuple[object, ...]:
    return (*sheet.block.header[sheet.keys :], *map(sheet.name_of, range(len(sheet.block.rows))))


def _series(sheet: Sheet) -> Iterator[Named]:
    """Counts that may add up, each with its name in that direction."""
    if sheet.is_prose:
        wholes = {figure.of for figure in sheet.figures if figure.meaning != "share"}
        named = [
            ("total" if plain(each.label) == "of" else plain(each.label), each)
            for each in sheet.figures
            if each.may_be_count and each not in wholes
        ]
        yield [
            ("" if SIZE_OF_GROUP.fullmatch(name) and len(sheet.by_row[each.row]) > 1 else name, each)
            for name, each in named
        ]
        for row in sheet.by_row.values():
            yield [
                (plain(each.label) or "n" * (each.meaning == "count" and each is row[0]), each)
                for each in row
                if each.may_be_count and each not in wholes
            ]
        return
    for column in sheet.by_column.values():
        yield [("total" if each.row < 0 else plain(sheet.name_of(each.row)), each) for each in _first_of_cells(column)]
    for number, row in sheet.by_row.items():
        if number >= 0:
            yield [(plain(sheet.block.header[each.column]), each) for each in _first_of_cells(row)]


def _first_of_cells(figures: list[Figure]) -> list[Figure]:
    return list({(each.row, each.column): each for each in reversed(figures) if each.may_be_count}.values())[::-1]


def _sums_around(values: list[float], at: int) -> Iterator[float]:
    """Of each run of neighbours that has this hidden cell and no other."""
    sides = []
    for side in (values[:at][::-1], values[at + 1 :]):
        sums = [0.0]
        for value in side[:_LONGEST_GROUP]:
            sums.append(sums[-1] + value)
        sides.append(sums)
    return (left + right for left in sides[0] for right in sides[1] if not math.isnan(left + right))
