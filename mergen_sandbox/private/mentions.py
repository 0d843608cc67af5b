"""Finds the withheld values that a question mentions, however loosely it spells them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mergen_sandbox.late import pl
from mergen_sandbox.private.searchable import Index, Searchable, Source
from mergen_sandbox.private.typed_texts import FOLDED_LETTERS, WORD, Span, TypedTexts, fold, follows_subject_word
from mergen_sandbox.words.allow_list import Kind, kind_of
from mergen_sandbox.words.phrases import NAMES, has_kind, words_in

QUOTES = "\"'`“”‘’"
_QUANTITY = re.compile(
    r"(?i)\.\d| ?[%+]| (years?|months?|weeks?|days?|(or|and) (older|younger|more|less|over|above|under))\b"
)
_FEW_TEXTS = 5
_MOST_INDEXED = 50_000


@dataclass(frozen=True)
class Mention:
    span: Span
    source: Source
    kind: Literal["value", "part", "date"]  # a whole cell, a part of several, or a day
    real: str


def find_mentions(question: str, searchable: Searchable, *, is_code: bool = False) -> list[Mention]:
    """Longest first, and then the surest."""
    typed = TypedTexts(question, is_code=is_code)
    if searchable.index and not _may_mention(typed, searchable.index):
        return []
    finder = _Finder(typed, searchable.sources)
    # Folding is slow, and most texts of a large table are numbered identifiers, which plain words cannot match.
    may_have_digits = typed.words or typed.literals or any(char.isnumeric() for char in fold(question))
    for frame in searchable.frames(with_text=typed.may_be_in_text, with_dates=bool(typed.dates)):
        finder.search(_with_folded(frame if may_have_digits else frame.filter(~pl.col("text").str.contains("[0-9]"))))
    return finder.mentions()


def index_of(searchable: Searchable) -> Index | None:
    """Every key by which the search can find a text. With it, most questions are cleared without loading Polars."""
    if searchable.size > _MOST_INDEXED:
        return None
    frame = _with_folded(pl.concat(searchable.frames(with_text=True, with_dates=False)))
    squashed = pl.concat(frame.select(key=each) for each in _squashed())["key"]
    keys = squashed, _numbers_in(frame)["digits"], _words_in(frame)["token"]
    values, numbers, words = (frozenset(each.drop_nulls().to_list()) for each in keys)
    return Index(values, numbers, words, "\0".join(frame["text"]).lower())


def _may_mention(typed: TypedTexts, index: Index) -> bool:
    pairs = (index.values, typed.phrases), (index.numbers, typed.numbers), (index.words, typed.words)
    is_listed = any(not keys.isdisjoint(own) for keys, own in pairs)
    return is_listed or bool(typed.dates) or any(literal in index.text for literal in typed.literals)


def _with_folded(frame: pl.DataFrame) -> pl.DataFrame:
    """As `fold` does it."""
    plain = pl.col("text").str.normalize("NFKD").str.replace_all(r"\p{M}", "")
    return frame.with_columns(folded=plain.str.to_lowercase().str.replace_many(FOLDED_LETTERS))


def _squashed() -> list[pl.Expr]:
    words = pl.col("folded").str.extract_all(r"[\p{L}\p{N}]+")
    return [words.list.join(""), words.list.reverse().list.join("")]


def _numbers_in(frame: pl.DataFrame) -> pl.DataFrame:
    groups = pl.col("text").str.extract_all(r"\d(?:[\d ()./-]*\d)?").list.concat(pl.col("text").str.extract_all(r"\d+"))
    digits = pl.col("part").str.replace_all(r"\D", "").str.slice(-9).str.strip_chars_start("0")
    return frame.with_columns(part=groups).explode("part").drop_nulls().with_columns(digits=digits)


def _words_in(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(token=pl.col("folded").str.extract_all(r"\p{L}+")).explode("token")


def _some_of_each(hits: pl.DataFrame) -> pl.DataFrame:
    """A few texts for each kind of hit. With one limit for all, a common hit would crowd out a rare one."""
    kind = [name for name in hits.columns if name != "text"]
    return hits.unique(maintain_order=True).filter(pl.int_range(pl.len()).over(kind) < _FEW_TEXTS)


class _Finder:
    def __init__(self, typed: TypedTexts, sources: Sequence[Source]) -> None:
        self._typed, self._question, self._sources = typed, typed.question, sources
        self._keys = [index for index, source in enumerate(sources) if source.kind == "identifiers"]
        self._found: list[tuple[int, Mention]] = []  # with how loose each match is
        # By span and source: how loose the match is, the real spelling of the part, and some cells that have it.
        self._parts: defaultdict[tuple[Span, int], dict[tuple[int, str], set[str]]] = defaultdict(dict)

    def search(self, frame: pl.DataFrame) -> None:
        self._whole_values(frame.filter(pl.col("source").is_in(self._keys)))
        self._dates(frame)
        frame = frame.filter(~pl.col("source").is_in([n for n, s in enumerate(self._sources) if s.kind == "dates"]))
        self._numbers(frame)
        self._words(frame)
        self._literals(frame)

    def mentions(self) -> list[Mention]:
        found = list(self._found)
        for (span, index), matches in self._parts.items():
            source, (looseness, part) = self._sources[index], min(matches)
            owners = set().union(*(cells for (loose, _), cells in matches.items() if loose == looseness))
            if self._is_telling(span, part, source, len(owners)):
                is_whole = len(owners) == 1 and source.kind != "text"
                mention = Mention(span, source, "value" if is_whole else "part", owners.pop() if is_whole else part)
                found.append((2 + looseness + 2 * (source.kind == "text"), mention))
        found.sort(key=lambda each: (each[1].span[0] - each[1].span[1], each[0], each[1].source.place, each[1].real))
        return [mention for _, mention in found]

    def _whole_values(self, frame: pl.DataFrame) -> None:
        """So that "pt 0412" finds PT-0412, and "Noether, Emmy" finds Emmy Noether."""
        if not any(re.search(r"\d", phrase) for phrase in self._typed.phrases):
            frame = frame.filter(~pl.col("folded").str.contains("[0-9]"))
        for spelling in _squashed():
            hits = frame.with_columns(spelling=spelling).filter(pl.col("spelling").is_in(list(self._typed.phrases)))
            for index, value, squashed in hits.select("source", "text", "spelling").iter_rows():
                for span in self._typed.phrases[squashed]:
                    if self._means_value(span, value, self._sources[index]):
                        is_loose = self._question[slice(*span)] != value
                        self._found.append((is_loose, Mention(span, self._sources[index], "value", value)))

    def _means_value(self, span: Span, value: str, source: Source) -> bool:
        """Identifiers such as 20 or "Mean" are also ordinary words."""
        typed, is_introduced = self._question[slice(*span)], self._typed.is_introduced(span)
        if not re.search(r"[^\W\d_]", value):
            return typed == value and (
                len(value) >= 5 or (is_introduced and source.is_personal and self._is_no_quantity(span))
            )
        if re.search(r"\d", value):
            is_prose = (
                " " in typed and " " not in value and kind_of(typed.split()[0]) is not Kind.UNKNOWN and typed.islower()
            )
            return (
                not is_prose
                or is_introduced
                or follows_subject_word(self._question, (span[0] + typed.index(" ") + 1, span[1]))
            )
        if (
            is_introduced
            and source.is_personal
            and (typed == value or len(value) > 3)
            and has_kind(value, *NAMES, Kind.UNKNOWN, Kind.FRAGMENT)
        ):
            return True
        if typed == value and self._question[span[0] - 1 : span[0]] in tuple(QUOTES):
            return source.is_personal
        words = [word for word in words_in(typed) if word.kind]
        is_full_name = (
            source.is_personal and len(words) > 1 and has_kind(value, *NAMES) and not has_kind(value, Kind.TERM)
        )
        return is_full_name or any(
            self._typed.may_be_name((span[0] + w.start, span[0] + w.end), source.is_personal) for w in words
        )

    def _is_no_quantity(self, span: Span) -> bool:
        return not _QUANTITY.match(self._question, span[1])

    def _numbers(self, frame: pl.DataFrame) -> None:
        """With other spacing, other leading zeros, or a country code."""
        if not self._typed.numbers:
            return
        parts = _numbers_in(frame)
        hits = parts.filter(pl.col("digits").is_in(list(self._typed.numbers)))
        text, part = (pl.col(name).str.replace_all(r"\D", "") for name in ("text", "part"))
        hits = hits.select("source", "text", "part", "digits", is_only=text == part)
        for index, cell, spelling, key, is_only in _some_of_each(hits).iter_rows():
            is_its_number = is_only and self._sources[index].kind == "identifiers"
            for span in self._typed.numbers[key]:
                is_long = len(re.sub(r"\D", "", self._question[slice(*span)]).lstrip("0")) >= 5
                if is_long or (is_its_number and self._is_no_quantity(span)):
                    self._parts[span, index].setdefault((0, spelling), set()).add(cell)

    def _words(self, frame: pl.DataFrame) -> None:
        """Also inflected."""
        forms = self._typed.words
        if not forms:
            return
        hits = frame.filter(pl.col("folded").str.contains_any(list({form[:4] for form in forms})))
        tokens = _words_in(hits)
        tokens = tokens.filter(pl.col("token").is_in(list(forms))).unique(
            ["source", "token", "text"], maintain_order=True
        )
        for index, token, texts in tokens.group_by("source", "token").agg(pl.col("text").head(_FEW_TEXTS)).iter_rows():
            part = next((word for word in WORD.findall(texts[0]) if fold(word) == token), token)
            for span, looseness in forms[token]:
                self._parts[span, index].setdefault((looseness, part), set()).update(texts)

    def _literals(self, frame: pl.DataFrame) -> None:
        """Codes, addresses, and names in scripts without spaces."""
        if not (literals := self._typed.literals):
            return
        text, part, edge = pl.col("text"), pl.col("part"), r"(?:^|$|[^\p{L}\p{N}])"
        found = text.str.extract_many(list(literals), ascii_case_insensitive=True, overlapping=True)
        hits = frame.select("source", "text", part=found).explode("part").drop_nulls()
        is_ascii = part.str.len_bytes() == part.str.len_chars()
        hits = hits.filter(
            text.str.contains(pl.when(is_ascii).then(edge + part.str.escape_regex() + edge).otherwise(pl.lit("")))
        )
        for index, cell, spelling in _some_of_each(hits).iter_rows():
            for span in literals[spelling.lower()]:
                self._parts[span, index].setdefault((0, spelling), set()).add(cell)

    def _dates(self, frame: pl.DataFrame) -> None:
        for span, day, spellings in self._typed.dates:
            pattern = rf"(?i)(?:^|\D)({'|'.join(map(re.escape, spellings))})(?:\D|$)".replace("\\ ", " ")
            hits = frame.select("source", part=pl.col("text").str.extract(pattern)).drop_nulls().unique("source")
            for index, part in hits.iter_rows():
                source = self._sources[index]
                if source.kind == "dates":
                    self._found.append((0, Mention(span, source, "date", day.isoformat())))
                elif not part.isdecimal():
                    self._found.append((1, Mention(span, source, "part", part)))

    def _is_telling(self, span: Span, part: str, source: Source, owners: int) -> bool:
        """Whether a word that the data has too says something about a person."""
        typed = self._question[slice(*span)]
        if not fold(typed).isalpha():
            return True
        if self._typed.is_unspaced(span):
            return source.is_personal or self._typed.starts_with_a_surname(span)
        if not self._typed.may_be_name(span, source.is_personal):
            return False
        if source.is_personal or kind_of(part) is Kind.NAME:
            return source.is_personal or not (part.islower() and typed.islower() and source.kind != "text")
        # A word of another language, or a drug, is unknown too. But many have it, or it has no capital.
        is_capital = part[0].isupper() and not part.isupper() and typed[0].isupper()
        return (owners < _FEW_TEXTS and (source.kind == "text" or is_capital)) or (is_capital and not source.is_foreign)


def without_overlaps(mentions: Sequence[Mention]) -> Iterator[Mention]:
    taken: list[Span] = []
    for mention in mentions:
        if all(mention.span[1] <= start or end <= mention.span[0] for start, end in taken):
            taken.append(mention.span)
            yield mention
