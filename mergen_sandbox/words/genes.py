"""Genes, probes and other features that are measured on everyone alike."""

import re
from collections.abc import Collection
from functools import cache

from mergen_sandbox.words.allow_list import Kind, kind_of
from mergen_sandbox.words.bundled import read_packed

FEATURE_PREFIXES = frozenset("cg ensg ensmusg ensmust ensp enst hgnc ilmn nm nr rs".split())
ENSEMBL_GENE = re.compile(r"ENSG\d{11}(\.\d+)?")
_FEATURE = re.compile(
    rf"(?i:({'|'.join(FEATURE_PREFIXES)})[_:]?\d+(\.\d+)?|\d+(_[a-z])?_at|(hsa|mmu)-(mir|let)-.*)"
    r"|[A-Z]\d[A-Z][A-Z\d]{2}\d([A-Z\d]{4})?([-;].*)?"
)
_MOST_EXAMINED = 300


@cache
def _symbols_and_ids() -> list[str]:
    """In turn."""
    return read_packed("genes.tsv.gz").decode().split()


@cache
def ensembl_ids() -> dict[str, str]:
    """By symbol, with protein-coding genes first."""
    return dict(zip(_symbols_and_ids()[::2], _symbols_and_ids()[1::2], strict=True))


@cache
def _symbols_by_capitals() -> dict[str, str]:
    return dict(zip(map(str.upper, symbols := _symbols_and_ids()[::2]), symbols, strict=True))


def gene_symbol(text: str) -> str | None:
    """The human symbol, for a human or a mouse spelling."""
    return _symbols_by_capitals().get(text.upper())


def is_gene(text: str) -> bool:
    return bool(gene_symbol(text) or ENSEMBL_GENE.fullmatch(text))


def is_feature_code(text: str) -> bool:
    return bool(_FEATURE.fullmatch(text))


def are_genes(values: Collection[str]) -> bool:
    """Short symbols and people's names count for nothing: C3 and Kit are as likely to be samples."""
    some = _some(values)
    genes = sum(len(value) > 2 and is_gene(value) and not _may_be_name(value) for value in some)
    return genes >= max(2, 0.4 * len(some))


def are_features(values: Collection[str]) -> bool:
    some = _some(values)
    return sum(map(is_feature_code, some)) * 2 > len(some) or are_genes(some)


def _some(values: Collection[str]) -> list[str]:
    return sorted(values)[:: max(1, len(values) // _MOST_EXAMINED)]


def _may_be_name(symbol: str) -> bool:
    return symbol.isalpha() and kind_of(symbol) in (Kind.NAME, Kind.WORD_AND_NAME, Kind.TERM_AND_NAME)
