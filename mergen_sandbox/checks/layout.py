"""Tells a table's names from its figures."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

from mergen_sandbox.checks.data import Data
from mergen_sandbox.checks.figures import Figure, Sheet, number_in
from mergen_sandbox.checks.meanings import Meaning, is_naming, meaning_of, plain
from mergen_sandbox.checks.printed import NUMBER, Block
from mergen_sandbox.checks.script import Script
from mergen_sandbox.checks.sentences import DATE, FIGURE, SUPPRESSED, Sentences

_MOST_KEYS = 20
_EMPTY = re.compile(r"|NA|<NA>|NaN|[-–—*.xX]+")
_ROW_NUMBER = re.compile(r"\d+(\.\d)?:?|\[\d+,\]")
_LIST_MARK = re.compile(r"^(\d+)[.)] +")
_OF_ROW_NUMBERS = ("rank", "position", "index", "row", "top")
_BAND = re.compile(r"[(\[][-\d.e+Inf]+, ?[-\d.e+Inf]+[)\]]|[\d.]+ ?(-<?|–|to) ?[\d.]+|[\d.]+\+|[<>≤≥]=? ?[\d.]+")
_PARTS_OF_A_MODEL = re.compile(r"(n |number of )?(parameters|params|predictors|covariates|iterations|knots)")
_SIZE_IN_HEADER = re.compile(r"(?i)[ ,(]{0,4}\bn ?= ?[\d,]+\)?")


def understand(block: Block, sentences: Sentences) -> Sheet:
    if block.kind == "prose":
        return Sheet(block, figures=list(_in_prose(block, sentences)))
    sheet = Sheet(block, 1) if block.kind == "named vector" else _with_keys(block, sentences.data, sentences.script)
    sheet.figures = list(_in_table(sheet, sentences))
    if sheet.keys and not sheet.figures and block.header[0]:
        # Names name figures. Where there are none, the numbers among them are the results.
        sheet = Sheet(block, 0, sheet.has_named_rows)
        sheet.figures = list(_in_table(sheet, sentences))
    _mark_round_estimates(sheet)
    return sheet


def _mark_round_estimates(sheet: Sheet) -> None:
    """A file has 1 for a limit of 1.00. It is an estimate if most of its column and some of its row are."""

    def is_estimate(figure: Figure) -> bool:
        return figure.meaning == "model" and not figure.is_whole

    for column in sheet.by_column.values():
        if 2 * sum(map(is_estimate, column)) >= len(column):
            for figure in (each for each in column if each.meaning is None and each.is_whole):
                if any(map(is_estimate, sheet.by_row[figure.row][:40])):
                    figure.meaning = "model"


def _with_keys(block: Block, data: Data, script: Script) -> Sheet:
    """The last column always holds results."""
    header, rows = block.header, block.rows
    is_cross = all(NUMBER.fullmatch(name) or name in data.labels or name in ("Sum", "<NA>") for name in header[1:])
    keys, first, is_named = 0, 0, False
    for index, name in enumerate(header[:-1][:_MOST_KEYS]):
        cells = [row[index] for row in rows if not _EMPTY.fullmatch(row[index])]
        if index == 0 and plain(name) in _OF_ROW_NUMBERS and all(map(_ROW_NUMBER.fullmatch, cells)):
            first = 1
        elif index == 0 and (is_cross or (name in ("", "X") and any(header))):
            first = not is_cross and all(map(_ROW_NUMBER.fullmatch, cells))
            if is_cross and name and meaning_of(name, is_whole=True) == "count":
                break
        elif not _are_texts(cells, data, script, is_named) and (
            is_named or not _are_codes(name, cells, header, data, script)
        ):
            break
        keys = index + 1
        is_named = keys > first and len({tuple(row[first:keys]) for row in rows}) == len(rows)
    # ftable() and Table 1 leave a name out where it repeats, or repeat "Yes" under each variable.
    has_texts = any(re.search(r"[^\W\d]", cell) for row in rows for cell in row[first:keys])
    is_grouped = has_texts and not any(map(data.named, header))
    last = [row[-1] for row in rows]
    # Its last column may name the groups, if it has each of an input's labels once.
    is_named = is_named or any(
        sorted(last) == column.values.to_list() for column in data.named(header[-1]) if len(column.values) == len(last)
    )
    return Sheet(block, keys, is_named or is_grouped or len(rows) == 1)


def _are_texts(cells: list[str], data: Data, script: Script, is_named: bool) -> bool:
    """Once each row has a name, a text with a number in it is a result, such as "12 to 15 days"."""

    def is_text(cell: str) -> bool:
        if cell in data.labels or DATE.match(cell):
            return True
        if NUMBER.fullmatch(cell) or SUPPRESSED.fullmatch(cell):
            return False
        if cell in script.strings:
            return True
        if is_named and FIGURE.search(cell):
            return False
        return bool(_BAND.fullmatch(cell) or re.search(r"[^\W\d_]", NUMBER.sub("", cell)))

    return sum(map(is_text, cells)) * 2 > len(cells)


def _are_codes(name: str, cells: list[str], header: list[str], data: Data, script: Script) -> bool:
    """One cell may be a word, such as Total."""
    values = [number[0] for cell in cells if (number := number_in(cell))]
    different = sorted(set(values))
    if not (name and values) or len(values) < len(cells) - 1:
        return False
    own = [column for column in data.named(name) if all(column.find(value) for value in different)]
    if " \\ " in name or any(not column.is_measurement for column in own):
        return True
    if not own and (meaning_of(name, is_whole=True) or name in data.labels or NUMBER.fullmatch(name)):
        return False
    steps = {round(higher - lower, 6) for lower, higher in pairwise(different)}
    if steps == {1} and different[0] in (0, 1):
        return True
    # Times or doses name rows if the script chose them, or if each row is counted. Otherwise they may be somebody's.
    are_chosen = set(different) <= script.numbers or (len(steps) == 1 and len(different) > 2)
    is_counted = any(meaning_of(other, is_whole=True) == "count" for other in header)
    return bool(own or is_naming(name)) and (are_chosen or is_counted)


def _in_prose(block: Block, sentences: Sentences) -> Iterator[Figure]:
    heading, marks = "", [found[1] for (line,) in block.rows if (found := _LIST_MARK.match(line))]
    is_numbered = len(marks) > 1 and marks == [str(number + 1) for number in range(len(marks))]
    for row, (line,) in enumerate(block.rows):
        figures = sentences.figures_in(_LIST_MARK.sub("", line) if is_numbered else line, title=heading)
        heading = heading if figures else line
        yield from _placed(figures, row, 0)


def _in_table(sheet: Sheet, sentences: Sentences) -> Iterator[Figure]:
    block, data = sheet.block, sentences.data
    names = [_SIZE_IN_HEADER.sub("", name) for name in block.header]
    title = "estimate" if "(Intercept)" in (*names, *(row[0] for row in block.rows)) else block.title
    has_t = any(re.fullmatch(r"t( value| ratio)?", plain(name)) for name in names)

    def in_name(text: str) -> list[Figure]:
        """Only what says that it is a figure, as "Placebo (N = 86)" does."""
        figures = [] if text in data.labels else sentences.figures_in(text)
        return [each for each in figures if each.of or each.meaning in ("count", "extreme")]

    def says_what(label: str) -> bool:
        """An input's name or label says what a figure is about, and not what kind it is."""
        return not data.named(label) and label not in data.labels

    for column, name in enumerate(block.header):
        yield from _placed(in_name(name), -1, column)
    for row, cells in enumerate(block.rows):
        if sentences.room < 0:
            return
        about = sheet.name_of(row)
        for column, (name, cell) in enumerate(zip(names, cells, strict=True)):
            if column < sheet.keys or cell in data.labels:
                yield from _placed(in_name(cell), row, column)
                continue
            figures = (
                [Figure(cell, math.nan, 0, "suppressed")]
                if _EMPTY.fullmatch(cell)
                else sentences.figures_in(cell, list(filter(says_what, (name, about))), title)
            )
            for figure in _placed(figures, row, column):
                figure.label = figure.label.strip("([ ") or name or about
                figure.place = ", ".join(filter(None, [about, name])) or block.title[:60]
                if figure.meaning != "suppressed":
                    figure.meaning = _degrees_of_freedom(name, about, has_t) or figure.meaning
                if figure.is_whole and any(_PARTS_OF_A_MODEL.fullmatch(plain(each)) for each in (name, about)):
                    figure.meaning = "name"
                yield figure


def _placed(figures: list[Figure], row: int, column: int) -> list[Figure]:
    for figure in figures:
        figure.row, figure.column = row, column
    return figures


def _degrees_of_freedom(name: str, about: str, has_t: bool) -> Meaning | None:
    """Only the residual ones tell how many people there were."""
    if not re.search(r"(?i)(\b|_|num|den)df\b|^(npar|parameter|iter)$", name):
        return None
    return "freedom" if has_t or re.search(r"(?i)res|den", name) or "Residual" in about else "name"
