"""Tells a table's last rows from the notes and totals below them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from mergen_sandbox.late import np
from mergen_sandbox.tables.cells import Cells, Indexes, Kind
from mergen_sandbox.tables.header import coarse_shape

SUMMED_COLUMNS = 200
_MOST_FOOTER_ROWS = 40
_LEAST_SUMMED = 5
# HTSeq ends its counts with rows such as __no_feature.
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|average|median|mittelwert|__\w+)( ?\(n ?=.*\))?:?")
# These may also be a name or a code, so they count only beside one of the above.
_STATISTIC = re.compile(r"(?i)(sd|std?\.? ?dev\w*|standard \w+|sem?|cv|iqr|range|min(imum)?|max(imum)?|n|count)[.:]?")


@dataclass(frozen=True)
class Unseen:
    """What a large file has besides the rows that are examined."""

    is_cut: bool = False  # its last table goes on beyond them
    first: int = -1  # from this row on they are a sample
    totals: Callable[[], np.ndarray] | None = None  # the sums and counts of what that leaves out, by column


def end_of_table(cells: Cells, body: Indexes, unseen: Unseen) -> int:
    """Below it are notes and totals. A last row with gaps is still data if its cells are like those above."""
    last = len(body) - 1
    known = cells[body[1 : max(2, len(body) - _MOST_FOOTER_ROWS, (len(body) + 1) // 2)][-300:]]
    has_total = any(_TOTAL.fullmatch(_first_text(cells, index)) for index in body[-10:].tolist())
    while last > 1 and len(body) - last <= _MOST_FOOTER_ROWS:
        is_footer = _is_footer(cells, int(body[last]), known, has_total=has_total, is_above_notes=last < len(body) - 1)
        if not (is_footer or _sums_up(cells, body[: last + 1], known, unseen)):
            break
        last -= 1
    return int(body[last]) + 1


def _first_text(cells: Cells, index: int) -> str:
    return next(filter(None, cells[index, :20].texts()), "")


def _sums_up(cells: Cells, rows: Indexes, known: Cells, unseen: Unseen) -> bool:
    """Whether the last row holds the sums of the others under a name of its own, or their means under none."""
    row, key = cells[rows[-1], :SUMMED_COLUMNS], int(known[:, :SUMMED_COLUMNS].is_blank.any(axis=0).argmin())
    name, names = row.texts()[key], known[:, key].texts()
    if len(rows) <= _LEAST_SUMMED or name in names or row.is_number[key] or not row.is_number.any():
        return False
    if (row.is_filled & ~row.is_number).sum() > bool(name):
        return False
    columns = np.flatnonzero(row.is_number)
    above = cells[:, :SUMMED_COLUMNS][rows[1:-1]][:, columns].values
    sums, counts = np.nansum(above, axis=0), np.isfinite(above).sum(axis=0)
    if unseen.totals and rows[0] <= unseen.first < rows[-1]:
        # Adding up all rows takes another pass, so it is left to a row that may well be their sum.
        if name and (np.abs(row.values[columns]) < np.nan_to_num(np.abs(above)).max(axis=0)).any():
            return False
        others = np.pad(unseen.totals(), ((0, 0), (0, SUMMED_COLUMNS)))[:, columns]
        sums, counts = sums + others[0], counts + others[1]
    found = np.array([sums, sums / np.maximum(counts, 1)])
    is_near = np.abs(found - row.values[columns]) <= 0.5001 * 0.1 ** np.minimum(row.decimals[columns], 6)
    is_near &= counts >= _LEAST_SUMMED
    if not name:
        return bool(is_near.any(axis=0).all())
    # One column may add up by chance, unless the name is unlike the others too.
    evidence = ((np.nan_to_num(above) != 0).sum(axis=0) >= _LEAST_SUMMED).sum()
    return bool(is_near[0].all() and evidence + (coarse_shape(name) not in map(coarse_shape, names)) > 1)


def _is_footer(cells: Cells, index: int, known: Cells, *, has_total: bool, is_above_notes: bool) -> bool:
    row = cells[index, :]
    texts, used = row.texts(), np.flatnonzero(~row.is_blank).tolist()
    words = np.flatnonzero(~row.is_blank & (row.kinds == Kind.TEXT.value)).tolist()
    label = texts[used[0]]
    if _TOTAL.fullmatch(label) or (has_total and _STATISTIC.fullmatch(label)):
        return label not in known[:, used[0]].texts() and not _lists_statistics(known[:, used[0]])
    typical = np.median((~known.is_blank).sum(axis=1))
    if typical < 2 or len(used) * 2 > typical or not words:
        return False
    if is_above_notes and len(used) == 1 < (~known.is_blank).sum(axis=1).min() and not re.search(r"\d", texts[used[0]]):
        return True
    shapes = ({coarse_shape(text) for text in known[:, column].count_words(Kind.TEXT)} for column in words)
    fits = [coarse_shape(texts[column]) in seen for column, seen in zip(words, shapes, strict=True)]
    starts_like_a_row = row.is_number[used[0]] or (used[0] == words[0] and fits[0])
    return not (starts_like_a_row and (~known.is_blank[:, used[0]]).all())


def _lists_statistics(column: Cells) -> bool:
    words = column.count_words(Kind.TEXT)
    return any(map(_TOTAL.fullmatch, words)) or sum(bool(_STATISTIC.fullmatch(word)) for word in words) > 1
