"""VCF. Its first table has the variants, a column for each INFO key, and the genotypes.

The samples' other fields, such as their depths, are a matrix each.
"""

from __future__ import annotations

import gzip
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from mergen_sandbox.late import np, pl
from mergen_sandbox.rcode import quote
from mergen_sandbox.tables.calls import vector, with_steps
from mergen_sandbox.tables.files import DataFile, NewFile, NewTable, Reading, ReadPlan, RunR
from mergen_sandbox.tables.formats.text_files import examine_bytes, explained, lines_of, open_text, whole_lines
from mergen_sandbox.tables.parts import KeptParts, read_ahead
from mergen_sandbox.tables.sampling import table_from
from mergen_sandbox.tables.sheet import MOST_LINES
from mergen_sandbox.tables.table import Line, Stored, Table, UnreadableError, refusing
from mergen_sandbox.tables.typed import texts_of
from mergen_sandbox.words.code_system import CodeSystem

_FIXED = ["CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER"]
_INFO, _FORMAT, _FIRST_SAMPLE = 7, 8, 9
_MOST_INFO_KEYS = 100
# By sheet: the key, which of its values, and what that is.
_FIELDS = {
    "DP": ("DP", 0, "read depths"),
    "GQ": ("GQ", 0, "genotype qualities"),
    "AD ref": ("AD", 0, "reads of the reference allele"),
    "AD alt": ("AD", 1, "reads of the first alternative allele"),
    "AF": ("AF", 0, "fractions of the first alternative allele"),
    "DS": ("DS", 0, "dosages of the first alternative allele"),
}
_BLANK_LINE = re.compile(r"\n *(?=\n)")
_NO_CALL = r"^[./|]*$"


class _Source:
    def __init__(self, path: Path, alike: int) -> None:
        self._path, self.dialect = path, examine_bytes(path)
        with open_text(path, self.dialect) as file:
            self.lines, self._header = _head(file)
        self.samples = self._header[_FIRST_SAMPLE:]
        counts, self.with_values, self.fields = Counter[str](), set[str](), set[str]()
        self._kept = KeptParts(alike)
        for part in read_ahead(self._kept.keeping(self._records())):
            keys = part[str(_INFO)].str.replace_all("=[^;]*", "=").value_counts(sort=True)
            for text, count in keys.iter_rows():
                counts.update(dict.fromkeys(text.replace("=", "").split(";"), count))
                self.with_values.update(re.findall("([^;]+)=", text))
            for text in part[str(_FORMAT)].unique() if self.samples else ():
                self.fields.update(text.split(":"))
        others = {"", ".", *_FIXED, *self.samples}
        commonest = sorted((key for key in counts if key not in others), key=lambda key: (-counts[key], key))
        self.keys = sorted(commonest[:_MOST_INFO_KEYS])

    def _records(self) -> Iterator[pl.DataFrame]:
        schema = {str(index): pl.String for index in range(len(self._header))}
        problem = "its lines do not all have the columns of its header"
        with explained(), refusing(problem, pl.exceptions.PolarsError), open_text(self._path, self.dialect) as file:
            _head(file)
            for text in filter(None, (_BLANK_LINE.sub("", f"\n{text}\n").strip("\n") for text in whole_lines(file))):
                part = pl.read_csv(text.encode(), has_header=False, separator="\t", quote_char=None, schema=schema)
                if text.count("\t") != part.height * (part.width - 1):
                    raise UnreadableError(problem)
                yield part.fill_null(".")

    def _field(self, part: pl.DataFrame, key: str) -> pl.DataFrame:
        formats, samples = part[str(_FORMAT)], part[:, _FIRST_SAMPLE:]
        places = {text: text.split(":").index(key) for text in formats.unique() if key in text.split(":")}
        if (formats == key).all():
            return samples
        if len(places) == 1 and (formats == next(iter(places))).all():
            return samples.select(_piece(pl.all(), ":", *places.values()))
        place = formats.replace_strict(places, default=10**6, return_dtype=pl.Int64)
        return samples.select(pl.all().str.split(":").list.get(pl.lit(place), null_on_oob=True).fill_null("."))

    def variants(self) -> Iterator[pl.DataFrame]:
        for part in self._kept.parts or self._records():
            # A list such as 4,2 would pass for a decimal number. No value can have a semicolon of its own.
            info = ";" + part[str(_INFO)] + ";"
            values = [
                info.str.extract(f";{pl.escape_regex(key)}=([^;]*)").str.replace_all(",", ";").fill_null(".")
                if key in self.with_values
                else info.str.contains(f";{key};", literal=True).cast(pl.String).str.to_uppercase()
                for key in self.keys
            ]
            calls = self._field(part, "GT").select(pl.all().str.replace(_NO_CALL, ".")) if self.samples else ()
            yield pl.DataFrame({str(n): each for n, each in enumerate(chain(part[:, :_INFO], values, calls))})

    def numbers(self, key: str, position: int) -> Iterator[pl.DataFrame]:
        for part in self._kept.parts or self._records():
            yield self._field(part, key).select(_piece(pl.all(), ",", position))


def _piece(texts: pl.Expr, separator: str, position: int) -> pl.Expr:
    return texts.str.split_exact(separator, position).struct[position].fill_null(".").name.keep()


def _head(file: IO[str]) -> tuple[list[str], list[str]]:
    lines: list[str] = []
    for line in lines_of(file):
        if not line.startswith("##"):
            header = line.rstrip().split("\t")
            if header[: _INFO + 1] == ["#CHROM", *_FIXED[1:], "INFO"]:
                return lines, header
            break
        # A draft genome has a line for each of very many contigs.
        lines += [line.rstrip("\n")] * (len(lines) < MOST_LINES)
    raise UnreadableError("it has no line that starts with #CHROM and names the columns, as a VCF file must")


def read_vcf(path: Path, reading: Reading) -> DataFile:
    with explained():
        source = _Source(path, reading.alike)
    names = [*_FIXED, *source.keys, *source.samples]
    samples = range(len(names) - len(source.samples), len(names))
    variants = table_from(source.variants, names, reading.alike, samples)
    variants.top, variants.lines = len(source.lines), [Line(row, [text]) for row, text in enumerate(source.lines)]
    # Alleles and genotypes are invented, so that they are valid however few samples there are.
    is_phased = any("|" in text for text in variants.cells[:, samples.start :][:200].texts())
    genotypes = Stored("character", system=CodeSystem("genotype", "phased" if is_phased else "plain"))
    bases = Stored("character", system=CodeSystem("bases", "plain"))
    variants.stored = {0: Stored("character"), 3: bases, 4: bases, 6: Stored(fixed=["PASS"])} | dict.fromkeys(
        samples, genotypes
    )
    variants.stored |= {
        n: Stored("logical") for n, key in enumerate(source.keys, _INFO) if key not in source.with_values
    }
    tables: list[Table] = [variants]
    for sheet, (key, position, _what) in _FIELDS.items():
        if key in source.fields:
            numbers = partial(source.numbers, key, position)
            tables.append(table_from(numbers, source.samples, reading.alike, range(len(samples))))
            tables[-1].sheet = sheet
    return DataFile("vcf", tables, source.dialect)


def vcf_call(plan: ReadPlan) -> tuple[str, str]:
    start = (
        f'v <- data.table::fread({quote(plan.path)}, skip = "#CHROM\\tPOS", sep = "\\t", quote = "", header = TRUE, '
        'colClasses = "character", na.strings = NULL, fill = TRUE, data.table = FALSE); v <- v[nzchar(v$POS), ]'
    )
    if plan.layout.sheet in _FIELDS:
        key, position, what = _FIELDS[plan.layout.sheet]
        value = f'as.numeric(sub("^[.]$", "", stringr::str_split_i(x, ",", {position + 1})))'
        steps = [start, *_field_in_r(key, value)]
        return f"the {what} ({key}) of the same variants", f"local({{{'; '.join(steps)}; as.matrix(s)}})"

    has_samples = plan.columns[-1].is_matrix
    keys = plan.columns[_INFO : len(plan.columns) - has_samples]
    flags = [column.name for column in keys if column.r_class == "logical"]
    numbers = [column.name for column in plan.columns[1 : _INFO + len(keys)] if column.type == "number"]

    def read(na: str) -> list[str]:
        steps = [start, 'd <- v[1:7]; names(d)[1] <- "CHROM"']
        if keys:
            steps += [
                'p <- strsplit(v$INFO, ";"); r <- rep(seq_along(p), lengths(p))',
                'p <- unlist(p); k <- sub("=.*", "", p)',
                f"for (key in {vector(column.name for column in keys)}) "
                'd[[key]] <- chartr(",", ";", sub("^[^=]*=", "", p[k == key]))[match(seq_len(nrow(d)), r[k == key])]',
            ]
        steps += [f"d[{vector(flags)}] <- !is.na(d[{vector(flags)}])"] if flags else []
        steps.append(f"d[] <- lapply(d, \\(x) replace(x, x %in% {na}, NA))")
        steps += [f"d[{vector(numbers)}] <- lapply(d[{vector(numbers)}], as.numeric)"] if numbers else []
        calls = _field_in_r("GT", f"replace(x, grepl({quote(_NO_CALL)}, x), NA)")
        return [*steps, *calls, "cbind(d, s)"] if has_samples else [*steps, "d"]

    what = (
        "VCF, with a column for each INFO key (in which ; parts several values)"
        + ", and then each sample's genotype, such as 0/1 or 1|0" * has_samples
    )
    return what + "; REF and ALT may have several bases, and ALT several alleles between commas", with_steps(plan, read)


def _field_in_r(key: str, value: str) -> list[str]:
    """Leaves each sample's `value` in s, where x is the field's text."""
    return [
        "f <- unique(v$FORMAT)",
        f'at <- sapply(strsplit(f, ":"), \\(keys) match({quote(key)}, keys))[match(v$FORMAT, f)]',
        "s <- v[-(1:9)]",
        's[] <- lapply(s, \\(x) {x <- stringr::str_split_fixed(x, ":", max(1, at, na.rm = TRUE) + 1)'
        f"[cbind(seq_along(x), at)]; {value}}})",
    ]


def write_vcf(file: NewFile, path: Path, _: RunR | None) -> None:
    variants, *others = file.tables
    cells = _cells(variants)
    count = variants.blocks[-1].numbers.shape[1] if variants.blocks[-1].is_matrix else 0
    first = len(variants.names) - count
    keys, samples = variants.names[_INFO:first], variants.names[first:]
    is_flag = [block.stored.r_class == "logical" for block in variants.blocks[_INFO : _INFO + len(keys)]]
    fields = {"GT": np.where(cells[:, first:] == ".", "./.", cells[:, first:])}
    for table in others:
        key, numbers = _FIELDS[table.layout.sheet][0], np.resize(_cells(table), (len(cells), count))
        fields[key] = fields[key] + "," + numbers if key in fields else numbers
    calls = fields["GT"]
    for numbers in list(fields.values())[1:]:
        calls = calls + ":" + numbers

    rows = []
    for row, own in zip(cells[:, :first].tolist(), calls.tolist(), strict=True):
        pairs = zip(keys, row[_INFO:], is_flag, strict=True)
        info = [
            k if flag else f"{k}={value.replace(';', ',')}"
            for k, value, flag in pairs
            if value != ("FALSE" if flag else ".")
        ]
        row[4] = row[4] if row[4] != row[3] else "G" if row[3] == "A" else "A"
        rows.append([*row[:_INFO], ";".join(info) or ".", *[":".join(fields)] * bool(count), *own])
    rows.sort(key=lambda row: (len(row[0]), row[0], len(row[1]), row[1]))
    header = ["#CHROM", *_FIXED[1:], "INFO", *["FORMAT"] * bool(count), *samples]
    lines = [*(line.cells[0] for line in variants.layout.lines), *map("\t".join, [header, *rows])]
    content = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(content, 1, mtime=0) if file.dialect and file.dialect.gzip else content)


def _cells(table: NewTable) -> np.ndarray:
    blocks = (texts_of(block).replace("", ".").to_numpy().reshape(block.numbers.T.shape).T for block in table.blocks)
    return np.hstack(list(blocks))
