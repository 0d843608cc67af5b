"""All withheld texts of a data set, for searching. Large tables are read again, a part at a time."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from mergen_sandbox.disclosure.profile import Column, Identifiers, Labels, Profile
from mergen_sandbox.late import np, pl
from mergen_sandbox.private.real_texts import RealColumn, RealTexts
from mergen_sandbox.tables.cells import Kind as CellKind
from mergen_sandbox.tables.cells import number_pattern
from mergen_sandbox.tables.parts import read_ahead
from mergen_sandbox.tables.table import Scan, Table, is_named_by_user, steps_of
from mergen_sandbox.words.allow_list import Kind
from mergen_sandbox.words.genes import are_features
from mergen_sandbox.words.people import says_who
from mergen_sandbox.words.phrases import has_any, is_ordinary, looks_like_a_name, words_in
from mergen_sandbox.words.vocabulary import CATEGORY_WORDS, STAFF_WORDS

SourceKind = Literal["identifiers", "labels", "dates", "text", "column name"]

# Each search has a fixed cost, so the texts of many files are gathered into parts of at least this many.
_TEXTS_IN_A_PART = 200_000
# What tells a remark from the dates, codes or pairs around it: no digit, or two words in a row.
_REMARK = r"^\D+$|[^\W\d]{2} [^\W\d]{2}"


@dataclass(frozen=True)
class Source:
    """Where texts come from."""

    place: str  # empty for lines outside the tables, and for the names of files and sheets
    kind: SourceKind
    is_personal: bool = False  # it names or numbers people or samples
    is_foreign: bool = False  # most of its words are in no list


@dataclass(frozen=True)
class Index:
    values: frozenset[str]  # whole cells, squashed
    numbers: frozenset[str]
    words: frozenset[str]
    text: str  # all of them, in lower case


@dataclass(frozen=True)
class _Unread:
    """The texts of a large table's column that belong to a source."""

    column: int
    source: int
    is_wanted: pl.Expr | bool = True


class Searchable:
    def __init__(self, profile: Profile, real: RealTexts) -> None:
        self.sources: list[Source] = []
        self.index: Index | None = None
        self._texts: list[list[str]] = []
        # Of each large table: how to read it again, and what for.
        self._unread: dict[tuple[int, int], tuple[Scan, list[_Unread]]] = {}
        self._stored: list[tuple[SourceKind, Path]] = []  # in the place of that
        for place, column in profile.columns():
            if own := real.columns.get(place):
                self._add_column(profile, real, place, column, own)
        for position, table in real.tables.items():
            if any(each.is_matrix and each.dirt for each in profile.files[position[0]].tables[position[1]].columns):
                others = {own.index for own in real.columns.values() if own.table == position}
                matrix = sorted(set(range(table.width)) - others)
                self._add(Source("", "text"), table.cells[:, np.array(matrix)].count_words(CellKind.TEXT))
                self._add_unsampled("", position, table, matrix)
        named = [*profile.series, *(column.matrix_names for _, column in profile.columns() if column.matrix_names)]
        for place, key in {each.place: profile.keys[each.identifiers.key] for each in named}.items():
            if not key.is_genes and not are_features(names := real.sample_names.get(place, [])):
                self._add(Source(place, "identifiers", is_personal=True), names)
        lines = (cell.lstrip("\0") for table in real.tables.values() for line in table.lines for cell in line.cells)
        texts = [*(cell[1:] if cell[:1] in "td" and cell[1:2].isdigit() else cell for cell in lines), *real.words]
        strays = (text for table in real.tables.values() for text in table.stray_texts)
        steps = (step for sheets in real.sheets for sheet in sheets for step in steps_of(sheet))
        self._add(Source("", "text"), [*texts, *strays, *filter(is_named_by_user, steps)])

    @property
    def size(self) -> float:
        return math.inf if self._unread or self._stored else sum(map(len, self._texts))

    def _add(self, source: Source, texts: Iterable[str]) -> None:
        self.sources.append(source)
        self._texts.append(list(dict.fromkeys(filter(None, texts))))

    def _add_unsampled(
        self, place: str, position: tuple[int, int], table: Table, columns: Iterable[int], pattern: str = ""
    ) -> None:
        """Texts that stand among numbers, labels or codes, in rows that the sample lacks."""
        if table.whole and (lacking := sorted(table.unsampled_texts.intersection(columns))):
            text, cells = pl.col("text"), table.cells[:, np.array(lacking)]
            is_number = text.str.replace(",", ".", literal=True).str.contains(number_pattern("."))
            is_new = ~text.is_in(["", *cells.count(~cells.is_number)]) & ~is_number & text.str.contains(pattern)
            unread = self._unread.setdefault(position, (table.scan, []))[1]
            unread += [_Unread(column, len(self.sources), is_new) for column in lacking]
            self._add(Source(place, "text"), ())

    def _add_column(self, profile: Profile, real: RealTexts, place: str, column: Column, own: RealColumn) -> None:
        content, table = column.content, real.tables[own.table]
        if own.doubt and not isinstance(column.name, str):
            self._add(
                Source(place, "column name", is_personal=own.doubt in ("may be a name", "matches an identifier")),
                [own.name],
            )
        if content.type not in ("identifiers", "text"):
            pattern = _REMARK if content.type in ("dates", "codes", "pairs") else ""
            self._add_unsampled(place, own.table, table, [own.index], pattern)
        if isinstance(content, Labels):
            labels = zip(
                profile.label_sets[content.label_set].labels,
                real.labels[content.label_set],
                content.shares,
                strict=False,
            )
            texts = [text for label, text, share in labels if share and label.text is None]
            self._add(Source(place, "labels", _are_names(own.name, texts), _is_foreign(texts)), texts)
            return
        cells = table.cells[:, own.index]
        if content.type in ("numbers", "pairs", "empty", "codes"):
            if column.dirt:
                self._add(Source(place, "text"), cells.count_words(CellKind.TEXT))
            return
        if content.type == "dates" and column.dirt:
            self._add(Source(place, "text"), filter(re.compile(_REMARK).search, cells.count_words(CellKind.TEXT)))
        key = profile.keys[content.key] if isinstance(content, Identifiers) else None
        shown = {value for group in key.groups for value in group.values or ()} if key else set()
        texts = [text.removeprefix(own.prefix) for text in cells.count(cells.is_filled) if text not in shown]
        if key and (key.is_genes or are_features(texts) or not texts):
            return
        kind: SourceKind = "identifiers" if key else "dates" if content.type == "dates" else "text"
        is_personal = bool(key) and ((says_who(own.name) and not _are_things(texts)) or _are_names(own.name, texts))
        if table.whole:
            self._unread.setdefault(own.table, (table.scan, []))[1].append(_Unread(own.index, len(self.sources)))
        self._add(
            Source(place, kind, is_personal, kind != "dates" and _is_foreign(texts)), () if table.whole else texts
        )

    def frames(self, *, with_text: bool, with_dates: bool) -> Iterator[pl.DataFrame]:
        """Of different texts, each with the index of its source."""
        wanted = {"identifiers", "labels", "column name", *["text"] * with_text, *["dates"] * with_dates}
        chosen = [index for index, source in enumerate(self.sources) if source.kind in wanted]
        yield pl.DataFrame(
            {
                "source": [index for index in chosen for _ in self._texts[index]],
                "text": [text for index in chosen for text in self._texts[index]],
            },
            {"source": pl.Int32, "text": pl.String},
        )
        yield from (pl.read_ipc(path) for kind, path in self._stored if kind in wanted)
        yield from (part for _, part in self._read_again(wanted))

    def identifiers_like(self, value: str) -> list[str]:
        """Those that have `value` as a part, and are not much longer."""
        text = pl.col("text")
        is_like = text.str.starts_with(value[:1]) & text.str.to_lowercase().str.contains(value.lower(), literal=True)
        frames = self.frames(with_text=False, with_dates=False)
        found = (frame.filter(is_like, text.str.len_chars() < len(value) + 8)["text"] for frame in frames)
        return sorted({each for texts in found for each in texts.unique(maintain_order=True).head(1000)})

    def store(self, folder: Path) -> None:
        """From then on it needs no table, and can be pickled."""
        for number, (kind, part) in enumerate(read_ahead(self._read_again(get_args(SourceKind)))):
            self._stored.append((kind, path := folder / f"{number}.arrow"))
            part.write_ipc(path, compression="lz4")
        self._unread = {}

    def _read_again(self, wanted: Collection[str]) -> Iterator[tuple[SourceKind, pl.DataFrame]]:
        gathered: dict[SourceKind, pl.DataFrame] = {}
        for scan, unread in self._unread.values():
            own = [each for each in unread if self.sources[each.source].kind in wanted]
            for part in scan(sorted({each.column for each in own})) if own else ():
                distinct = part.select(pl.all().unique().implode())
                for each in own:
                    kind, texts = self.sources[each.source].kind, pl.DataFrame({"text": distinct[str(each.column)][0]})
                    new = texts.filter(each.is_wanted).select(source=pl.lit(each.source, pl.Int32), text="text")
                    gathered[kind] = gathered[kind].vstack(new) if kind in gathered else new
                    if gathered[kind].height >= _TEXTS_IN_A_PART:
                        yield kind, gathered.pop(kind)
        yield from gathered.items()


def _are_names(name: str, texts: list[str]) -> bool:
    some = texts[:100]
    if has_any(name, STAFF_WORDS) or not some:
        return bool(some) and any(map(looks_like_a_name, some))
    has_sure_name = any(word.kind is Kind.NAME for text in some for word in words_in(text))
    return not has_any(name, CATEGORY_WORDS) and has_sure_name and sum(map(looks_like_a_name, some)) * 2 > len(some)


def _are_things(texts: list[str]) -> bool:
    """As a column called "name" may list."""
    return sum(
        is_ordinary(text) and not any(map(str.isdigit, text)) and len(text) > 3 for text in texts[:100]
    ) * 2 > len(texts[:100])


def _is_foreign(texts: list[str]) -> bool:
    kinds = [word.kind for text in texts[:30] for word in words_in(text[:200]) if word.kind and len(word.text) > 3]
    return sum(kind is Kind.UNKNOWN for kind in kinds) * 3 > len(kinds) > 20
