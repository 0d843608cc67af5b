"""What the formats with typed columns share: their way to text and back, and the call's steps after reading."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from mergen_sandbox.late import np, pl
from mergen_sandbox.tables.calls import vector, with_steps
from mergen_sandbox.tables.cells import PADDING, Kind
from mergen_sandbox.tables.dialect import RClass
from mergen_sandbox.tables.files import Block, NewTable, ReadPlan
from mergen_sandbox.tables.sampling import table_from
from mergen_sandbox.tables.table import Stored, Table, UnreadableError
from mergen_sandbox.words.vocabulary import MISSING_MARKERS

# A true missing value. An empty text and the text NA are others, which the call has to turn into one.
NULL = "<NA>"
MOST_CELLS = 200_000_000
CELLS_IN_A_PART = 2_000_000
FACTORS = ("factor", "ordered", "labelled")

_FORMATS = {"Date": "%Y-%m-%d", "Datetime": "%Y-%m-%d %H:%M:%S", "Time": "%H:%M:%S"}
# Labels that name only a few values, such as 99 among ages, leave a column its numbers.
_UNLABEL = (
    'd[] <- lapply(d, \\(x) if (haven::is.labelled(x) && isTRUE(mean(unique(x[!is.na(x)]) %in% attr(x, "labels")) '
    "> 0.5)) haven::as_factor(haven::zap_missing(x)) else haven::zap_labels(x))"
)


def refuse_too_many(cells: int) -> None:
    if cells > MOST_CELLS:
        raise UnreadableError(f"it has more than {MOST_CELLS:,} cells")


def rows_in_a_part(width: int) -> int:
    return max(CELLS_IN_A_PART // max(width, 1), 200)


def spelt(column: pl.Series) -> pl.Series:
    """As R would print it."""
    if form := _FORMATS.get(column.dtype.base_type().__name__):
        return column.dt.strftime(form)
    text = column.cast(pl.String)
    if column.dtype.is_float():
        return text.str.strip_suffix(".0").str.replace("inf", "Inf", literal=True)
    return text.str.to_uppercase() if column.dtype == pl.Boolean else text


def _text_of(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([c if c.dtype == pl.String and not c.has_nulls() else spelt(c).fill_null(NULL) for c in frame])


def typed_table(
    parts: Callable[[], Iterable[pl.DataFrame]],
    names: list[str] | None,
    stored: Sequence[Stored],
    alike: int,
    matrix: range | None = None,
) -> Table:
    table = table_from(parts, names, alike, matrix, _text_of)
    for index, about in enumerate(stored[: table.width]):
        if about.levels:
            used = table.cells[:, index].count_words(Kind.TEXT)
            trimmed = [level.strip(PADDING) for level in about.levels]
            kept = [n for n, level in enumerate(trimmed) if level in used or not _is_marker(level)]
            codes = [about.codes[n] for n in kept if about.codes]
            about = replace(about, levels=[trimmed[n] for n in kept], codes=codes)
        table.stored[index] = about
        column = table.cells[:, index]
        if about.r_class == "character" and column.is_number.any() and not (column.kinds == Kind.TEXT).any():
            table.stored_as_text[index] = "."
    return table


def _is_marker(text: str) -> bool:
    return not text or text.lower() in MISSING_MARKERS


def texts_of(block: Block) -> pl.Series:
    """A twin's cells, column after column."""
    others = block.others.T.ravel()
    is_number = np.equal(others, np.array(None))
    texts = spelt(pl.Series(block.numbers.T.ravel().round(block.decimals) + 0.0))
    return texts.scatter(np.flatnonzero(~is_number), pl.Series(map(str, others[~is_number]), dtype=pl.String))


def columns_of(table: NewTable) -> Iterator[tuple[pl.Series, Stored]]:
    """A twin's columns, in the types that they are stored in. Factors are text, and have all their levels."""
    for block in table.blocks:
        texts, (rows, count) = texts_of(block).replace(NULL, None), block.numbers.shape
        stored = replace(block.stored, r_class=block.stored.r_class or "character")
        cells = parsed(texts, stored.r_class)
        if not all(map(_is_marker, texts.filter(cells.is_null()).drop_nulls().unique())):
            # Such as the placeholders of long numeric codes.
            cells, stored.r_class = texts, "character"
        if stored.r_class in FACTORS:
            stored.levels = list(dict.fromkeys([*stored.levels, *texts.drop_nulls().unique().sort()]))
            first_free = int(max(stored.codes, default=0)) + 1
            stored.codes = [*stored.codes, *range(first_free, first_free + len(stored.levels))][: len(stored.levels)]
        yield from ((cells.slice(index * rows, rows), stored) for index in range(count))


def parsed(texts: pl.Series, r_class: RClass | None) -> pl.Series:
    kind = _types().get(r_class, pl.String())
    if kind.is_numeric():
        numbers = texts.cast(pl.Float64, strict=False)
        return numbers if kind.is_float() or (numbers % 1 != 0).any() else numbers.cast(kind, strict=False)
    if kind == pl.Boolean:
        return texts.replace_strict({"TRUE": True, "FALSE": False}, default=None, return_dtype=kind)
    if kind == pl.Time:
        return texts.str.to_time(_FORMATS["Time"], strict=False)
    if kind.is_temporal():
        whole = (texts + " 00:00:00").str.head(19)
        return whole.str.to_datetime(_FORMATS["Datetime"], strict=False).cast(kind)
    return texts


def typed_call(plan: ReadPlan, read: str, *, is_frame: bool = True) -> str:
    """`read` gives the object as it is stored. Its texts are then made what the profile says that they are."""
    has_row_names = plan.columns[0].r_class == "row.names"
    texts = [column for column in plan.columns if column.r_class in ("character", *FACTORS)]
    is_untidy = any(column.is_padded or set(column.markers) - {NULL} for column in texts)

    def tidy(na: str) -> str:
        trim = f"trim <- \\(x) replace(trimws(x), trimws(x) %in% {na}, NA)"
        each = "if (is.factor(x)) `levels<-`(x, trim(levels(x))) else if (is.character(x)) trim(x) else x"
        return f"{trim}; d[] <- lapply(d, \\(x) {each})" if is_frame else f"{trim}; d <- (\\(x) {each})(d)"

    def steps(na: str) -> list[str]:
        is_labelled = is_frame and any(column.r_class == "labelled" for column in texts)
        found = [*[_UNLABEL] * is_labelled, *[tidy(na)] * is_untidy]
        return [f"d <- {read}", *found, "d"] if found else [read]

    if is_frame:
        columns = [
            replace(column, is_padded=False, markers=[each for each in column.markers if each != NULL])
            for column in plan.columns
        ]
        return with_steps(replace(plan, columns=columns), steps, has_row_names=has_row_names)
    markers = {"", *(marker for column in texts for marker in column.markers)} - {NULL}
    statements = [f"d <- {read}", *[tidy(vector(sorted(markers)))] * is_untidy]
    for column in (column for column in plan.columns if column.missing_codes):
        cells = f"d[, {vector([column.name])}]" if plan.width > 1 + has_row_names else "d"
        statements.append(f"{cells}[{cells} %in% {vector(column.missing_codes)}] <- NA")
    return read if len(statements) == 1 else f"local({{{'; '.join(statements)}; d}})"


def _types() -> dict[RClass | None, pl.DataType]:
    return {
        "numeric": pl.Float64(),
        "integer": pl.Int32(),
        "logical": pl.Boolean(),
        "Date": pl.Date(),
        "POSIXct": pl.Datetime("us"),
        "hms": pl.Time(),
    }
