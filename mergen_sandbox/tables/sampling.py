"""Reduces a table of any size to a sample that has every kind of cell, in one pass and in bounded memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mergen_sandbox.late import np, pl
from mergen_sandbox.tables.cells import PADDING, number_pattern, parse_cells, with_markers_settled
from mergen_sandbox.tables.parts import read_ahead
from mergen_sandbox.tables.table import Table
from mergen_sandbox.words.vocabulary import MISSING_MARKERS

LEAST_ROWS = 60
MOST_LABELS = 500

_WHOLE_CELLS = 150_000
_WHOLE_CELLS_OF_MANY = 3_000_000
_LEAST_WHOLE_CELLS = 10_000
_ROWS_IN_A_BLOCK = 25
_ROWS_OF_A_KIND = 24
_MOST_ODD_KINDS = 50
_MOST_LEVELS = 12
_WIDE = 100
_CELLS_FOR_LEVELS = 1_500_000

Rows = list[list[str]]


def whole_cells(alike: int = 1) -> int:
    """A table up to this size is examined whole. Many files that are `alike` in size share the room."""
    return min(max(_WHOLE_CELLS_OF_MANY // alike, _LEAST_WHOLE_CELLS), _WHOLE_CELLS)


def sample_size(width: int, alike: int = 1) -> int:
    return max(whole_cells(alike) // max(width, 1), LEAST_ROWS)


@dataclass(frozen=True)
class Sample:
    rows: Rows  # in their order
    count: int  # of all rows
    lacks_texts_of: set[int]  # columns


def take_sample(
    parts: Iterable[pl.DataFrame], decimal_mark: str = ".", matrix: range | None = None, alike: int = 1
) -> Sample:
    """All cells must be text, and none null.

    Evenly spaced blocks give the shares, and keep a person's rows together. To those come a few rows for each label,
    marker and oddity, so that types, labels and ranges are those of the whole table.
    """
    sampler = None
    for part in read_ahead(iter(parts)):
        if part.height:
            sampler = sampler or _Sampler(part, decimal_mark, matrix, alike)
            sampler.add(part)
    if sampler is None:
        return Sample([], 0, set())
    return Sample(list(map(list, sampler.kept().drop("position").iter_rows())), sampler.rows, sampler.lacking)


def numbers_in(part: pl.DataFrame, names: list[str], decimal_mark: str) -> np.ndarray:
    """By column and row, with NaN for any other cell."""
    # As one long column, so that a matrix costs no more than a tall table.
    cells, text = pl.concat(list(map(part.get_column, names))).alias("text").to_frame(), pl.col("text")
    plain = text.str.replace(",", ".", literal=True) if decimal_mark == "," else text
    number = pl.when(text.str.contains(number_pattern(decimal_mark))).then(plain.cast(pl.Float64, strict=False))
    return cells.lazy().select(number).collect(engine="streaming").to_series().to_numpy().reshape(len(names), -1)


class _Sampler:
    def __init__(self, first: pl.DataFrame, decimal_mark: str, matrix: range | None, alike: int) -> None:
        self._number, self._mark = number_pattern(decimal_mark), decimal_mark
        self._room = sample_size(first.width, alike)
        self._block = min(_ROWS_IN_A_BLOCK, max(1, self._room // 200))
        self._stride, self.rows = 1, 0
        self.lacking: set[int] = set()  # the columns of which not every text is kept
        self._regular: list[pl.DataFrame] = []
        self._special: list[pl.DataFrame] = []
        self._seen: defaultdict[str, Counter[object]] = defaultdict(Counter)
        some = first.gather_every(max(1, first.height // min(self._room, 5000)))
        distinct = [column.n_unique() for column in some]
        numbers = (
            pl.concat(some.get_columns()).str.contains(self._number).to_numpy().reshape(some.width, -1).sum(axis=1)
        )
        self._numeric = {name for name, n in zip(first.columns, numbers, strict=True) if n * 5 >= some.height}
        self._few = {name for name, n in zip(first.columns, distinct, strict=True) if n <= self._most_labels(name)}
        # A matrix is summarised as a whole, so no column of it needs rows of its own.
        self._pooled = set(first.columns[matrix.start : matrix.stop]) if matrix else set()
        self._few -= self._pooled
        # The levels of very many columns are looked for all at once.
        self._coded = sorted(self._few & self._numeric) if len(self._few & self._numeric) > _WIDE else []
        self._few -= set(self._coded)
        self._has_level = np.zeros((len(self._coded), 2 * _MOST_LEVELS), bool)
        self._rows_for_levels = _CELLS_FOR_LEVELS // first.width

    def _most_labels(self, name: str) -> int:
        return 2 * _MOST_LEVELS if name in self._numeric else MOST_LABELS

    def add(self, part: pl.DataFrame) -> None:
        positions = np.arange(self.rows, self.rows + part.height)
        self.rows += part.height
        while self.rows > self._room * self._stride:
            self._stride *= 2
            self._regular = [each.filter(self._is_regular(each["position"].to_numpy())) for each in self._regular]
            self._regular = [_detached(pl.concat(self._regular))] if self._regular else []
        special = np.unique(np.array([*self._rows_with_labels(part), *self._rows_with_oddities(part)], int))
        for kept, rows in ((self._special, special), (self._regular, np.flatnonzero(self._is_regular(positions)))):
            if len(rows):
                # Copied, since a slice of text would keep its whole part in memory.
                kept.append(_detached(part[rows].hstack([pl.Series("position", positions[rows])])))

    def _is_regular(self, positions: np.ndarray) -> np.ndarray:
        return np.asarray(positions // self._block % self._stride == 0)

    def _rows_with_labels(self, part: pl.DataFrame) -> list[int]:
        rows: list[int] = []
        names = sorted(self._few)
        found = (
            part.select(pl.col(names).unique(maintain_order=True).head(MOST_LABELS + 1).implode()).row(0)
            if names
            else ()
        )
        for name, labels in zip(names, found, strict=True):
            if len(self._seen[name].keys() | set(labels)) > self._most_labels(name):
                self._few.remove(name)
                self._seen[name].clear()
            else:
                rows += self._rows_of(name, part[name], labels)
        return rows

    def _rows_with_oddities(self, part: pl.DataFrame) -> list[int]:
        rows: list[int] = []
        if numeric := sorted(self._numeric - self._few):
            known = numbers_in(part, numeric, self._mark)
            is_odd = np.isnan(known)
            for index in np.flatnonzero(is_odd.any(axis=1)).tolist():
                kinds = part[numeric[index]].filter(is_odd[index]).unique(maintain_order=True).head(_MOST_ODD_KINDS)
                rows += self._rows_of(numeric[index], part[numeric[index]], kinds.to_list(), is_wide=len(numeric) > 50)
                if len(kinds) == _MOST_ODD_KINDS:
                    self.lacking.add(int(numeric[index]))
            if self._coded and self._rows_for_levels > 0:
                rows += self._rows_with_new_levels(known[np.searchsorted(numeric, self._coded)])
            lowest, highest = np.fmin.reduce(known, keepdims=True), np.fmax.reduce(known, keepdims=True)
            rows += np.flatnonzero(lowest == highest)[: 2 * (len(numeric) > 1)].tolist()
            has_fraction = np.floor(known) < known
            if len(numeric) > 50:
                extremes = -lowest, highest, has_fraction.any(axis=0, keepdims=True)
            else:
                extremes = -known, known, has_fraction
            rows += [row for scores in extremes for row in np.fmax(scores, -np.inf).argmax(axis=1).tolist()]
        if texts := sorted(set(part.columns) - self._numeric - self._few - self._pooled):
            self.lacking.update(map(int, texts))
            for kinds in part.select(_kind_of_text(pl.col(name)).alias(name) for name in texts):
                rows += self._rows_of(kinds.name, kinds, kinds.unique().sort().to_list())
        return rows

    def _rows_with_new_levels(self, values: np.ndarray) -> list[int]:
        found: set[int] = set()
        for level in np.flatnonzero(~self._has_level.all(axis=0)).tolist():
            is_new = (values == level) & ~self._has_level[:, [level]]
            self._has_level[:, level] |= is_new.any(axis=1)
            found.update(is_new.argmax(axis=1)[is_new.any(axis=1)].tolist())
        rows = sorted(found)[: self._rows_for_levels]
        self._rows_for_levels -= len(rows)
        return rows

    def _rows_of(self, name: str, column: pl.Series, kinds: list[object], *, is_wide: bool = False) -> list[int]:
        """A few for each of `kinds` that the sample still lacks, spread out so that they are several people's."""
        seen = self._seen[name]
        most = _MOST_ODD_KINDS * 2 if name not in self._few else MOST_LABELS
        # In a wide table one column's rows are thousands of other cells.
        shared = self._seen[""] if is_wide else seen
        wanted = [kind for kind in kinds if shared[kind] < _ROWS_OF_A_KIND and len(shared) <= most]
        if len(shared) > most:
            self.lacking.add(int(name))
        seen.update(dict.fromkeys(kinds if name in self._few else (), 0))
        rows: list[int] = []
        if wanted:
            frame = column.rename("kind").to_frame().with_row_index().filter(pl.col("kind").is_in(wanted))
            spread = pl.col("index").gather(pl.int_range(_ROWS_OF_A_KIND) * pl.len() // _ROWS_OF_A_KIND).unique()
            # Many columns that each chose other rows would between them keep them all.
            spread = pl.col("index").head(_ROWS_OF_A_KIND) if len(self._few) > _WIDE else spread
            for kind, indexes in frame.group_by("kind").agg(spread).iter_rows():
                shared[kind] += len(indexes)
                rows += indexes
        return rows

    def kept(self) -> pl.DataFrame:
        return pl.concat([*self._regular, *self._special]).unique("position").sort("position")


_MARKERS = sorted({"", *(spell(marker) for marker in MISSING_MARKERS for spell in (str, str.upper, str.title)), "NaN"})


def _kind_of_text(text: pl.Expr) -> pl.Expr:
    """A number for its marker or its length, and for whether it is beyond ASCII, and padded."""
    length = text.str.len_bytes()
    return (
        pl.when(length <= 7)
        .then(pl.when(text.is_in(_MARKERS)).then(text.hash() | 1024).otherwise(length))
        .otherwise(length.clip(0, 25))
        + 32 * (length != text.str.len_chars()).cast(pl.UInt64)
        + 64 * (length != text.str.strip_chars(PADDING).str.len_bytes()).cast(pl.UInt64)
    )


def _detached(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame.deserialize(frame.serialize())


def table_from(
    parts: Callable[[], Iterable[pl.DataFrame]],
    names: list[str] | None,
    alike: int,
    matrix: range | None = None,
    as_text: Callable[[pl.DataFrame], pl.DataFrame] = lambda part: part,
) -> Table:
    """For a format that has a header and types of its own. `parts` gives all rows."""

    def scan(columns: Sequence[int] | None) -> Iterator[pl.DataFrame]:
        for part in parts():
            numbered = part.clone()
            numbered.columns = list(map(str, range(part.width)))
            yield as_text(numbered if columns is None else numbered.select(map(str, columns)))

    sample = take_sample(scan(None), matrix=matrix, alike=alike)
    rows = sample.rows
    cells = with_markers_settled(parse_cells(rows, len(names or (rows[0] if rows else []))))
    table = Table(cells, names, "full" if names else "none", matrix=matrix)
    table.unsampled_rows, table.unsampled_texts = sample.count - len(rows), sample.lacks_texts_of
    table.whole = scan if table.unsampled_rows else None
    return table


def sampled(table: Table, alike: int, decimal_mark: str = ".") -> Table:
    """For a table that had to be read whole."""
    if len(table.cells) <= 2 * sample_size(table.width, alike):
        return table
    texts = pl.Series(table.cells.spellings.texts, dtype=pl.String)
    whole = pl.DataFrame({str(index): texts.gather(ids) for index, ids in enumerate(table.cells.ids.T)})
    sampler = _Sampler(whole, decimal_mark, None, alike)
    sampler.add(whole)
    cells = table.cells[sampler.kept()["position"].to_numpy()]

    def scan(columns: Sequence[int] | None) -> Iterator[pl.DataFrame]:
        yield whole if columns is None else whole.select(map(str, columns))

    return replace(
        table, cells=cells, unsampled_rows=table.rows - len(cells), unsampled_texts=sampler.lacking, whole=scan
    )
