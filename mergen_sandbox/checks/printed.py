"""Finds the tables, vectors and sentences in text as R prints it."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_VALUE = re.compile(rf"{NUMBER.pattern}|NA|NaN|-?Inf")
_TOKEN = re.compile(r"\S+")
_THOUSANDS = re.compile(r" \d{1,3}(,\d{3})+(?![\d,])")
_INDEX = re.compile(r" *\[\d+\] +")
_RULE = re.compile(r"[-=+|:_ ─]{3,}| *(<[\w\[\],]+> *)+")
# What R and its packages say about the printing itself.
_ASIDE = re.compile(
    r"Signif\. codes:|# (A tibble|Groups|ℹ|i |…|\.\.\.)|\[\[\d+\]\]$|\$\S+$|, , |\(Dispersion parameter|Levels: |"
    r"alternative hypothesis:|(chr|dbl|lgl|int|date|dttm|time) +\(\d+\):|[\w.]+\$[\w.]+: \S+$|Setting levels:|"
    r"\[1\] (TRUE|FALSE)$|\[message\] (Setting levels:|`stat_bin\(\)`)"
)
# A column's first values, as str() and glimpse() show them.
_OF_STR = re.compile(r" ?\$ (\S+) *(?:: (?:int|num|chr|logi)(?: \[[\d:]+\])?|<\w+>) +(\S.*)")
_DEVICE = re.compile(r"null device|png|pdf|svg|jpeg|tiff|agg_\w+|cairo_pdf|devSVG")


@dataclass
class Block:
    """Prose has one line in each row. A vector has one value in each, after its name if it has one."""

    kind: Literal["table", "named vector", "prose"]
    header: list[str]
    rows: list[list[str]]
    title: str = ""


def prose(lines: Sequence[str], title: str = "") -> Block:
    return Block("prose", [""], [[line] for line in lines], title)


def table_of(rows: list[list[str]], title: str = "", *, has_header: bool | None = None) -> Block:
    """A first row with numbers is data, unless they count up, as the codes of a cross-table do."""
    first, width = rows[0], max(map(len, rows))
    if len(rows) > 1 and len(first) == width - 1:
        first = ["", *first]
    if has_header is None:
        numbers = [float(cell) for cell in first if NUMBER.fullmatch(cell)]
        are_codes = len(numbers) > 1 and numbers == [numbers[0] + n for n in range(len(numbers))] and numbers[0] < 2
        has_figures = bool(numbers) or any(re.match(r"\d+ ?\(\d", cell) for cell in first)
        has_header = len(rows) > 1 and (not has_figures or not first[0] or are_codes)
    header, *body = (
        [*map(str.strip, row), *[""] * (width - len(row))] for row in [first * has_header, *rows[has_header:]]
    )
    return Block("table", header, body, title)


def read_printed(text: str) -> list[Block]:
    # A tibble pads its exponents with spaces.
    text = re.sub(r"(?<=\de[-+]) +(?=\d)", lambda spaces: "0" * len(spaces[0]), text)
    lines = [line for line in text.split("\n") if not (line.strip() and _RULE.fullmatch(line))]
    blocks: list[Block] = []
    said: list[str] = []
    at = 0
    while at < len(lines):
        found = _vector(lines, at) or _named_vector(lines, at) or _delimited(lines, at) or _aligned(lines, at)
        if not found:
            line = re.sub(r'^ *\[\d+\] "(.*)"$', r"\1", lines[at]).strip()
            said += [line] if line and not _ASIDE.match(line) else []
            at += 1
            continue
        block, at = found
        block.title = " ".join(line for line in said[-2:] if line is said[-1] or ": " not in line)
        blocks += [prose(said)] if said else []
        if not (block.kind == "named vector" and _DEVICE.fullmatch(block.rows[0][0])):
            if said or not (blocks and _continues(blocks[-1], block)):
                blocks.append(block)
            else:
                _join(blocks[-1], block)
        said = []
    return blocks + [prose(said)] * bool(said)


def _continues(earlier: Block, block: Block) -> bool:
    """R wraps a wide table, and repeats its row names."""
    is_table = earlier.kind == block.kind == "table" and earlier.header[0] == block.header[0] == ""
    is_same = len(block.header) > 1 and [row[0] for row in earlier.rows] == [row[0] for row in block.rows]
    return is_table and is_same and not set(earlier.header[1:]) & set(block.header[1:])


def _join(earlier: Block, block: Block) -> None:
    for row, more in zip([earlier.header, *earlier.rows], [block.header, *block.rows], strict=True):
        row += more[1:]


def _vector(lines: list[str], start: int) -> tuple[Block, int] | None:
    if column := _OF_STR.match(lines[start]):
        return Block(
            "table", [column[1]], [[value.strip('"')] for value in re.findall(r'"[^"]*"|[^\s,.…][^\s,…]*', column[2])]
        ), start + 1
    values: list[str] = []
    at = start
    while at < len(lines) and (index := _INDEX.match(lines[at])) and (at == start or index[0].strip() != "[1]"):
        own = re.findall(r'"(?:[^"\\]|\\.)*"|\S+', lines[at][index.end() :])
        # One text alone is a sentence.
        if len(own) == 1 and not _VALUE.fullmatch(own[0].strip('"')) and not values and not _goes_on(lines, at):
            break
        values += [value.strip('"') for value in own]
        at += 1
    return (Block("table", [""], [[value] for value in values]), at) if values else None


def _goes_on(lines: list[str], at: int) -> bool:
    return lines[at + 1 : at + 2] != [] and lines[at + 1].lstrip().startswith("[2] ")


def _named_vector(lines: list[str], start: int) -> tuple[Block, int] | None:
    """Names and values stand in fields of one width, each with a space after it. A table leaves NA blank."""
    rows: list[list[str]] = []
    at, width = start, 0
    while at + 1 < len(lines) and len(lines[at]) == len(lines[at + 1]) and lines[at].endswith(" "):
        names, values = lines[at : at + 2]
        ends = [each.end() + 1 for each in _TOKEN.finditer(values)]
        width = width or math.gcd(len(names), *ends)
        pairs = [(names[left : left + width], values[left : left + width]) for left in range(0, len(names), width)]
        if not ends or not all(name[-2:-1].strip() and name[-1] == value[-1] == " " for name, value in pairs):
            break
        own = [[name.strip(), value.strip(' "')] for name, value in pairs]
        if not all(_VALUE.fullmatch(value) or value[:1] in "<[" for _, value in own):
            break
        rows += own
        at += 2
        # Only a full line goes on.
        if len(names) + width <= 80:
            break
    return (Block("named vector", ["", ""], rows), at) if rows else None


def _delimited(lines: list[str], start: int) -> tuple[Block, int] | None:
    first = lines[start]
    marks = [mark for mark in "|\t" if mark in first.replace("(>|", "").replace("|)", "")]
    if re.search(r",\S", _THOUSANDS.sub("", first)) and ", " not in re.sub('"[^"]*"', "", first):
        marks.append(",")
    if re.fullmatch(r'"[^"]*"( "[^"]*")+', first):
        marks.append(" ")
    for mark in marks:
        rows: list[list[str]] = []
        for at in range(start, len(lines)):
            line = lines[at].strip().removeprefix("|").removesuffix("|") if mark == "|" else lines[at]
            row = next(csv.reader([line[:100_000]], delimiter=mark), [])
            if len(row) < 2 or (rows and len(row) - len(rows[0]) not in (0, 1)):
                break
            rows.append([cell.strip() for cell in row])
        if len(rows) > 1:
            return table_of(rows), start + len(rows)
    return None


def _aligned(lines: list[str], start: int) -> tuple[Block, int] | None:
    """R pads every line of a table to the same length."""
    first, end = lines[start], start + 1
    has_gaps = first.startswith(" ") or any("  " in line.strip() for line in lines[start : start + 2])
    if not (has_gaps and first.strip()) or _ASIDE.match(first):
        return None
    while end < len(lines) and len(lines[end]) == len(first) and not _is_next_header(lines, start, end):
        end += 1
    own = [line for line in lines[start:end] if line.strip()]
    if len(own) < 2:
        return None
    rows = _split(own)
    # Statements can line up too, as the tests under a Cox model do.
    are_statements = any(set(column) == {"="} for column in zip(*own, strict=True))
    if are_statements or (len(rows[0]) < 2 and not first.startswith(" ")):
        return prose(own), end
    # A cross-table has the name of its columns' variable on a line of its own, indented.
    is_cross = start > 0 and bool(re.fullmatch(r" {2,}[^\W\d][^:]*", lines[start - 1]))
    return table_of(rows, has_header=True if is_cross else None), end


def _is_next_header(lines: list[str], start: int, at: int) -> bool:
    """Of a wrapped table whose parts happen to be equally wide."""
    words = lines[at].split()
    is_indented = lines[at].startswith("  ") and not lines[start + 1].startswith("  ")
    return at > start + 1 and is_indented and bool(words) and not any(re.search(r"\b\d", word) for word in words)


def _split(lines: list[str]) -> list[list[str]]:
    spans = list(_columns(lines))
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        name, *cells = (line[start:end].strip() for line in lines)
        if merged and _belongs_to_previous(
            name, cells, [line[slice(*merged[-1])].strip() for line in lines], len(merged)
        ):
            merged[-1] = merged[-1][0], end
        else:
            merged.append((start, end))
    return [[re.sub(r'^"(.*)"$', r"\1", line[start:end].strip()) for start, end in merged] for line in lines]


def _columns(lines: list[str]) -> Iterator[tuple[int, int]]:
    at = 0
    for is_gap, run in groupby(set(column) == {" "} for column in zip(*lines, strict=True)):
        width = len(list(run))
        if not is_gap:
            yield at, at + width
        at += width


def _belongs_to_previous(name: str, cells: list[str], previous: list[str], position: int) -> bool:
    """A space that all rows have in one place need not part two columns."""
    if not any(previous[1:]) or (all(cell[:1] in "([" for cell in cells if cell) and any(cells) and position > 1):
        return True
    return not name and not all(_VALUE.fullmatch(cell) for cell in cells if cell)
