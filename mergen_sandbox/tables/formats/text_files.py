"""Opens delimited text, gzipped or not, and finds out how it is saved."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import IO, get_args

from mergen_sandbox.late import pl
from mergen_sandbox.tables.dialect import Delimiter, Dialect, Encoding
from mergen_sandbox.tables.odd_numbers import are_lists
from mergen_sandbox.tables.sheet import is_note
from mergen_sandbox.tables.table import UnreadableError

MAX_EXPANSION = 300
MAX_SIZE = 16 * 1024**3
_ALWAYS_ALLOWED_SIZE = 32 * 1024**2
_LONGEST_LINE = 32 * 1024**2
_CHUNK = 1 << 20
_ENCODINGS = {codecs.lookup(name).name: name for name in get_args(Encoding)} | {"utf-8-sig": "utf-8"}
_LINE_BEYOND_ASCII = re.compile(rb"[^\r\n\x80-\xff]{0,30}[\x80-\xff][^\r\n]*\n?")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise UnreadableError("its gzip data is damaged or incomplete") from None
    except UnicodeError:
        raise UnreadableError("it mixes text encodings; save it as UTF-8") from None


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_gzip else path.open("rb")  # type: ignore[return-value]


def open_text(path: Path, dialect: Dialect, newline: str | None = None) -> IO[str]:
    encoding = "utf-8-sig" if dialect.encoding == "utf-8" else dialect.encoding
    return io.TextIOWrapper(open_bytes(path), encoding=encoding, newline=newline)


def examine_bytes(path: Path, *, whole: bool = True) -> Dialect:
    """One quick pass that stops a decompression bomb, and finds the first text that is not ASCII."""
    if path.stat().st_size > MAX_SIZE:
        raise UnreadableError("it is larger than 16 GiB")
    allowed = min(max(_ALWAYS_ALLOWED_SIZE, MAX_EXPANSION * path.stat().st_size), MAX_SIZE)
    sample = last = b""
    with open_bytes(path) as file:
        is_gzip = isinstance(file, gzip.GzipFile)
        while chunk := file.read(_CHUNK):
            if not last and chunk.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                sample = chunk[:1000]
            elif not last and b"\0" in chunk:
                raise UnreadableError("it is not text")
            elif not sample and not chunk.isascii():
                # A few names among thousands of numbers would be outvoted.
                sample = b"".join(_LINE_BEYOND_ASCII.findall(chunk + file.readline(_CHUNK))[:500])
            last = chunk
            if file.tell() > allowed:
                raise UnreadableError(
                    f"it unpacks to over {MAX_EXPANSION} times its size, like a decompression bomb; "
                    "if it is real, unpack it first"
                    if allowed < MAX_SIZE
                    else "it is larger than 16 GiB"
                )
            if not whole:
                break
    return Dialect.model_validate(
        {
            "encoding": _encoding_of(sample) if sample else "ascii",
            "byte_order_mark": sample.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
            "final_line_end": last.rstrip(b"\0").endswith((b"\n", b"\r")),
            "gzip": is_gzip,
        }
    )


def _encoding_of(sample: bytes) -> str:
    import chardet  # slow to load, and most files are ASCII

    if name := chardet.detect(sample, include_encodings=list(_ENCODINGS), compat_names=False)["encoding"]:
        return _ENCODINGS[codecs.lookup(name).name]
    raise UnreadableError("it is not text")


def lines_of(file: IO[str]) -> Iterator[str]:
    while line := file.readline(_LONGEST_LINE):
        if "\0" in line:
            raise UnreadableError("it holds NUL bytes, so it is not text")
        if len(line) == _LONGEST_LINE:
            raise UnreadableError("it has a line longer than 32 MiB")
        yield line


def whole_lines(file: IO[str]) -> Iterator[str]:
    """The rest of the file, in large parts."""
    while text := file.read(16 * _CHUNK):
        yield text + next(lines_of(file), "")


def single_spaced(text: str) -> str:
    series = pl.Series([text])
    if series.str.contains(r"\t|  |\n | \n|\A | \z")[0]:
        text = series.str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "").str.replace_all(r"[ \t]+", " ")[0]
    return text


def first_lines(path: Path, count: int, length: int) -> list[str]:
    with explained(), open_text(path, examine_bytes(path, whole=False)) as file:
        lines = [line.rstrip("\n") for _, line in zip(range(count), lines_of(file), strict=False)]
    return [line if len(line) <= length else line[:length] + "..." for line in lines]


def split_rows(
    lines: Iterable[str], dialect: Dialect, *, strict: bool = True, pedantic: bool = False
) -> Iterator[list[str]]:
    """`pedantic` also refuses text after a closing quote, which is how one stray quote joins rows."""
    delimiter = dialect.delimiter
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    # A quote in a comment opens no field.
    lines = (line.replace('"', "'") if line[:1] == "#" and line.count('"') % 2 else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter == " ", strict=pedantic)
    start = 1
    try:
        for row in reader:
            if strict and reader.line_num > start and _swallowed_rows(row, delimiter):
                raise csv.Error
            start = reader.line_num + 1
            yield row
    except csv.Error:
        if strict:
            raise UnreadableError(
                f"line {start} opens a quote that is not closed properly, or has a huge cell"
            ) from None


def _swallowed_rows(row: list[str], delimiter: str) -> bool:
    """A note may span lines, but not end the file's last line, nor hold many lines of fields."""
    return any(
        (cell.endswith(("\n", "\r")) and delimiter in cell and cell is row[-1])
        or sum(delimiter in line for line in cell.splitlines()) > 50
        for cell in row
    )


def examine(path: Path) -> Dialect:
    dialect = examine_bytes(path)
    sample: list[str] = []
    with open_text(path, dialect, newline="") as file:
        size = 0
        for line in lines_of(file):
            if line.strip() and not is_note([line.strip()]):
                sample.append(line)
                size += len(line)
            if len(sample) >= 400 or (size > _CHUNK // 8 and len(sample) > 12):
                break
    if not sample:
        raise UnreadableError("it is empty")

    candidates: list[Delimiter] = ["\t", ";", "|", ","]
    fits = {delimiter: _fit(sample, delimiter) for delimiter in candidates}
    dialect.delimiter = max(candidates, key=fits.__getitem__)
    if fits[dialect.delimiter][0] < 0.5:
        # Spaces also stand inside names, so they separate columns only where numbers or quotes show it.
        is_spaced = _fit(sample, " ")[2] >= 0.6 and re.search(r'(^|\s)("|-?[\d.,]+(\s|$))', sample[-1])
        dialect.delimiter = " " if is_spaced else "," if re.search(r"(?i)\.csv\b", path.name) else "\t"

    rows = [[cell.strip() for cell in row[:100]] for row in split_rows(sample, dialect, strict=False)]
    columns = (
        [cell for cell in column if cell[:1].isdigit() or cell[1:2].isdigit()]
        for column in zip_longest(*rows, fillvalue="")
    )
    cells = "\n".join(cell for column in columns if not are_lists(column) for cell in column)
    commas = re.findall(r"(?m)^[+-]?\d+,\d+(?:[eE][+-]?\d+)?$", cells)
    points = re.findall(r"(?m)^[+-]?\d*\.\d+(?:[eE][+-]?\d+)?$", cells)
    # 1,234 may be a thousand and more. Outside semicolon files it then stays text, and is reported as such.
    may_be_thousands = all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
    has_decimal_commas = len(commas) > len(points) and (dialect.delimiter == ";" or not may_be_thousands)
    if has_decimal_commas or (len(points) >= 5 and _are_thousands(points, rows)):
        dialect.decimal_mark = ","
    dialect.line_end = "\r\n" if sample[0].endswith("\r\n") else "\r" if sample[0].endswith("\r") else "\n"
    _examine_quoting(sample, dialect)
    return dialect


def _are_thousands(points: list[str], rows: list[list[str]]) -> bool:
    """As 2.990 is in a column that also has 856, if no number in the file has other than three digits after a point."""
    dotted = set(points)
    if not all(re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", point) for point in dotted):
        return False
    columns = ("\n".join(column) for column in zip_longest(*rows, fillvalue="") if dotted.intersection(column))
    return all(re.search(r"(?m)^[1-9]\d\d$", each) and not re.search(r"(?m)^\d{4,}$", each) for each in columns)


def _fit(sample: list[str], delimiter: Delimiter) -> tuple[float, list[bool], float]:
    """The share of rows that it splits, how far up it splits them, and the share that it splits alike.

    Titles count for little, but the header tells the delimiter from a list inside cells, such as GO:1;GO:2.
    """
    if not any(delimiter in line for line in sample):
        return 0, [], 0
    widths = [len(row) for row in split_rows(sample, Dialect(delimiter=delimiter), strict=False)]
    body = widths[min(len(widths) // 2, 10) :] or [1]
    usual = Counter(width for width in body if width > 1).most_common(1)
    split = sum(width > 1 for width in body) / len(body)
    return round(split, 1), [width > 1 for width in widths[:12]][::-1], usual[0][1] / len(body) if usual else 0


def _examine_quoting(sample: list[str], dialect: Dialect) -> None:
    if not any('"' in line for line in sample):
        return
    separator = re.escape(dialect.delimiter)
    field = re.compile(rf'"(?:[^"]|"")*"|[^{separator}\r\n]+')
    head, *body = [field.findall(line[:20_000])[:100] for line in sample[:100]]
    # Fields that any writer must quote say nothing about its habits.
    plain = [cell for row in body for cell in row if not re.search(rf'{separator}|.""', cell) and cell != "NA"]
    quoted = [cell for cell in plain if cell.startswith('"')]
    words = [cell for cell in plain if re.search("[A-DF-Za-df-z]", cell)]
    if plain and len(quoted) > 0.95 * len(plain) and len(words) < len(plain):
        dialect.quoting = "all"
    elif words and sum(cell.startswith('"') for cell in words) > len(words) / 2:
        dialect.quoting = "text"
    elif len(head) > 1 and all(cell.startswith('"') for cell in head):
        dialect.quoting = "header"


def note_stray_quotes(text: str, dialect: Dialect) -> None:
    """R takes a quote in the middle of a cell, as in 5" tube, to open a field, and loses rows."""
    if '"' in text and not is_well_quoted(text, dialect):
        encloses = re.search(rf'(?m)(^|{re.escape(dialect.delimiter)})"', text)
        dialect.quoting = "stray" if encloses or dialect.quoting not in ("where needed", "never") else "never"


def is_well_quoted(text: str, dialect: Dialect) -> bool:
    separator = r"\t" if dialect.delimiter == "\t" else f"\\x{ord(dialect.delimiter):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"\\n{separator}]*)'
    return bool(pl.Series([text]).str.contains(rf"\A{cell}(?:[\n{separator}]{cell})*\z")[0])
