"""Looks figures up among the runner's notes."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection

from mergen_sandbox.checks.data import Data
from mergen_sandbox.checks.figures import Figure, Sheet
from mergen_sandbox.checks.meanings import meaning_of, plain
from mergen_sandbox.checks.script import Script
from mergen_sandbox.policy.thresholds import Thresholds
from mergen_sandbox.records.evidence import Evidence, Note

# What a figure of each meaning can be.
_KINDS = {
    "summary": ("summary", "extreme", "share"),
    "share": ("share", "summary"),
    "total": ("total", "count"),
    "model": ("summary", "share"),
    "count": ("count",),
    "extreme": ("extreme",),
    None: ("summary", "extreme", "share", "total", "count"),
}
_DAYS = (30.4, 30.44, 30.4375, 365, 365.24, 365.25)
_OTHER_UNITS = (7, 12, 24, 30, 60, 100, 1000, 3600)
_MOST_SUMS = 100
_STATISTICS = _KINDS["summary"]


class Notes:
    def __init__(self, evidence: Evidence, data: Data, script: Script, thresholds: Thresholds) -> None:
        self._divisors = [number for number in script.numbers if number in _DAYS]
        units = script.numbers & {*_DAYS, *_OTHER_UNITS}
        self._factors = [*units, *(1 / unit for unit in units)]
        self._scales = script.scales
        self._least, self._is_complete = thresholds.min_cell, evidence.is_complete
        self.by_kind: defaultdict[str, list[Note]] = defaultdict(list)
        # In a table with a row for each person, the largest count is somebody's own.
        people = {source.people for source in data.sources if source.people < source.rows}
        counts_each = any(
            each.kind == "rows" and each.value == each.size and each.size in people and data.is_person(each.subject)
            for each in evidence.notes
        )
        for note in sorted(evidence.notes, key=lambda note: note.value):
            is_count = _is_of_counts(note) and not (counts_each and note.kind == "extreme")
            own = note.model_copy(update={"kind": "count"}) if is_count else note
            self.by_kind[own.kind].append(own)
        self._values = {kind: [note.value for note in notes] for kind, notes in self.by_kind.items()}
        self.rare_extremes = {note.value for note in self.by_kind["extreme"] if note.size < self._least}
        # Then a summary in another unit, such as a median in days over 365, is of a large group too.
        self.has_only_large_summaries = (
            evidence.is_complete
            and bool(self.by_kind["summary"] or self.by_kind["count"])
            and all(
                each.size >= self._least and each.dominance <= thresholds.max_dominance
                for each in (*self.by_kind["summary"], *self.by_kind["total"])
            )
        )

    def of(self, figure: Figure, kinds: Collection[str] | None = None) -> list[Note]:
        """Those that would be printed as this figure. By default, of the kinds that fit its meaning."""
        kinds = _KINDS.get(figure.meaning, ()) if kinds is None else kinds
        found = []
        for kind in kinds:
            # A whole number is no count or share that was rounded.
            is_exact = kind == "count" or (kind == "share" and figure.is_whole)
            if not (kind == "share" and figure.is_percent):
                found += self.near(kind, figure.value, 0 if is_exact else figure.margin)
        if "share" in kinds and (figure.meaning == "share" or (not figure.is_whole and figure.value != 1)):
            found += self.near("share", figure.value / 100, figure.margin / 100)
        for per in self._scales if "share" in kinds and figure.meaning in ("share", None) else ():
            found += self.near("share", figure.value / per, figure.margin / per) if figure.per or not found else []
        # Days are often shown as months or years.
        for divisor in (
            self._divisors if not found and not figure.is_whole and figure.meaning in ("summary", None) else ()
        ):
            for kind in ("summary", "extreme"):
                found += self.near(kind, figure.value * divisor, figure.margin * divisor)
        # A quartile can be the extreme that many share. One that few have is no quartile.
        is_summary = figure.meaning == "summary"
        return [note for note in found if not (is_summary and note.kind == "extreme" and note.size < self._least)]

    def near(self, kind: str, value: float, margin: float = 0) -> list[Note]:
        values = self._values.get(kind, [])
        return self.by_kind[kind][bisect_left(values, value - margin) : bisect_right(values, value + margin)][:100]

    def parts_of(self, share: float, margin: float, sizes: Collection[int]) -> list[float]:
        """If it is one of the script's sums over another, the smaller part of each pair that it could be from."""
        sums = list({note.value for note in self.by_kind["count"] if note.subject == "sum" and note.value >= 1})[
            :_MOST_SUMS
        ]
        wholes = {*sums, *sizes, *(note.size for note in self.by_kind["count"][:_MOST_SUMS])} - {0}
        parts = [min(part, whole - part) for part in sums for whole in wholes if abs(part / whole - share) <= margin]
        # A small sum may have been divided by a number that the runner did not see.
        small = [part for part in sums if part < self._least and abs(part / round(part / share, 0) - share) <= margin]
        return parts + small if self._is_complete else []

    def is_rescaled_extreme(self, figure: Figure, sizes: Collection[int]) -> bool:
        """Whether it is somebody's minimum or maximum in another unit, or as a share of an input's rows."""
        factors = [size / 100 for size in sizes] if figure.is_percent else self._factors
        return figure.digits > 2 and any(
            note.size < self._least
            for factor in factors
            for note in self.near("extreme", figure.value * factor, figure.margin * factor)
        )

    def is_of_many(self, figure: Figure) -> bool:
        return any(note.size >= self._least for note in self.of(figure, _KINDS[None]))

    def has_series(self, sheet: Sheet, figure: Figure) -> bool:
        """Whether it stands among medians or the like. One alone could equal a count by chance."""
        in_cell = [each for each in sheet.by_row[figure.row][:200] if each.column == figure.column]
        around = in_cell if len(in_cell) > 1 or sheet.is_prose else sheet.by_column[figure.column]
        series = [each for each in around[:20] if each.meaning not in ("suppressed", "name") and each.row >= 0]
        are_statistics = len(series) > 1 and all(self.of(each, _STATISTICS) for each in (figure, *series))
        return are_statistics and not all(self.of(each, ["count"]) for each in series)

    def has_percentages(self, sheet: Sheet, figure: Figure) -> bool:
        """Whether its row or its column is of rounded shares, which add up to 100."""
        lines = (line for line in (sheet.by_row[figure.row], sheet.by_column[figure.column]) if 1 < len(line) < 30)
        return any(
            abs(sum(each.value for each in line) - 100) <= len(line) / 2
            and all(not each.value or self.near("share", each.value / 100, 0.005) for each in line)
            and not all(self.near("count", each.value) for each in line)
            for line in lines
        )


def _is_of_counts(note: Note) -> bool:
    """The sum or the smallest of a table's counts is a count, and nobody's own value."""
    name = note.subject.rpartition("$")[2]
    if note.kind == "total":
        return note.size < 100 and bool(re.match("tab|tbl|xtabs", name) or meaning_of(name, is_whole=True) == "count")
    return note.kind == "extreme" and plain(name) in ("n", "freq")
