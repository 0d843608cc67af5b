"""Finds each table's fields, and whom they are about. Nothing is released here."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

from mergen_sandbox.disclosure.profile import place_of
from mergen_sandbox.late import np, pl
from mergen_sandbox.private.codebook import Codebook, Entry
from mergen_sandbox.private.profiling.fields import Field, People, examine, field_of_names, respelt
from mergen_sandbox.private.profiling.matrices import Matrix, find_matrices
from mergen_sandbox.private.profiling.people import NOBODY, Finding, find_person, of_column
from mergen_sandbox.tables.calls import names_in_r
from mergen_sandbox.tables.cells import Cells, Kind, with_markers_settled
from mergen_sandbox.tables.duplicates import duplicate_rows
from mergen_sandbox.tables.table import Stored, Table
from mergen_sandbox.words.genes import are_features, are_genes
from mergen_sandbox.words.people import holds_names, is_sample_id, says_who
from mergen_sandbox.words.phrases import has_any, is_field_name, is_ordinary, looks_like_a_name
from mergen_sandbox.words.vocabulary import CATEGORY_WORDS, is_public_label, squash

Position = tuple[int, int]

_LISTS_COLUMNS = frozenset(["column", "field", "variable"])
_MOST_KEY_COLUMNS = 200
_KEY_IN_CELL = re.compile(r"[^:]{1,80}: ")


@dataclass
class MatrixFields:
    matrix: Matrix
    cells: Field
    names: Field | None


@dataclass
class TableSurvey:
    table: Table
    cells: Cells  # without duplicate rows
    copies: Cells
    entries: list[list[int]]  # the table's columns behind each entry of the profile
    columns: dict[int, Field] = field(default_factory=dict)  # by entry, like the next
    matrices: dict[int, MatrixFields] = field(default_factory=dict)
    finding: Finding = NOBODY

    @property
    def fields(self) -> Iterator[Field]:
        yield from self.columns.values()
        for each in {id(each): each for each in self.matrices.values()}.values():
            yield from filter(None, [each.names, each.cells])

    def settle(self, finding: Finding) -> None:
        self.finding = finding
        for column in self.columns.values():
            column.people = finding.people


def column_names(table: Table) -> list[str]:
    """As R will have them."""
    return names_in_r(table.names) if table.names else [f"V{index + 1}" for index in range(table.width)]


@dataclass
class KnownIdentifiers:
    """Squashed. A column with such a name is about a person or a sample."""

    whole: set[str] = field(default_factory=set)
    personal: set[str] = field(default_factory=set)  # also the words of names

    def add(self, table: Table) -> None:
        names, cells = column_names(table), table.cells
        has_text = (cells.kinds == Kind.TEXT).any(axis=0)
        for index in [i for i, name in enumerate(names) if has_text[i] or (i < 50 and says_who(name))][
            :_MOST_KEY_COLUMNS
        ]:
            # A data dictionary lists the other files' column names, and those stay ordinary.
            if has_any(names[index], _LISTS_COLUMNS) and table.is_true_header:
                continue
            counts = cells[:, index].count(cells.is_filled[:, index])
            texts = [text for text in counts if len(text) <= 100 and not is_public_label(text)]
            is_personal = (
                says_who(names[index])
                and (
                    holds_names(names[index], texts)
                    or (not all(map(is_ordinary, texts[:50])) and not any(map(is_field_name, texts[:50])))
                )
            ) or (
                not has_any(names[index], CATEGORY_WORDS)
                and sum(map(looks_like_a_name, texts[:50])) * 2 > len(texts[:50])
            )
            if texts and (is_personal or len(counts) * 2 > sum(counts.values())) and not are_features(texts):
                self.whole.update(map(squash, texts))
                if is_personal:
                    self.personal.update(squash(part) for text in texts for part in (text, *text.split()))
        self.whole.discard("")
        self.personal.discard("")


def survey_table(
    table: Table, position: Position, known: KnownIdentifiers, codebook: Codebook, shared: Collection[str], mark: str
) -> TableSurvey:
    """`mark` is the file's decimal mark."""
    names, is_copy = column_names(table), np.zeros(len(table.cells), bool)
    is_copy[duplicate_rows(table)] = True
    cells = table.cells[~is_copy] if is_copy.any() else table.cells
    own = (
        {i for i, name in enumerate(names) if name in shared or codebook.entry(name)}
        if shared or codebook.columns
        else ()
    )
    matrices = find_matrices(table, known.whole, own)
    matrix_of = {index: number for number, matrix in enumerate(matrices) for index in matrix.columns}
    entries = [list(run) for _, run in groupby(range(table.width), lambda index: matrix_of.get(index, -1 - index))]
    found = TableSurvey(table, cells, table.cells[is_copy], entries)
    pooled = [
        _matrix_fields(found, matrix, f"{position[0] + 1}.{position[1] + 1}", n) for n, matrix in enumerate(matrices)
    ]

    for entry, (index, *_) in enumerate(entries):
        if index in matrix_of:
            found.matrices[entry] = pooled[matrix_of[index]]
            continue
        column = found.columns[entry] = Field(place_of(*position, entry), "empty", cells[:, index], names[index])
        column.stored, column.entry = table.stored.get(index) or Stored(), codebook.entry(names[index]) or Entry()
        column.is_shared = names[index] in shared
        if table.is_transposed:
            _take_prefix(column)
        examine(column, is_first=index == 0, decimal_mark=mark)
    return found


def _matrix_fields(found: TableSurvey, matrix: Matrix, table_place: str, number: int) -> MatrixFields:
    table, suffix = found.table, number + 1 if number else ""
    block = found.cells[:, np.array(matrix.columns)]
    flat = Cells(block.ids.ravel(), block.kinds.ravel(), block.is_padded.ravel(), block.spellings)
    cells = Field(f"{table_place}.cells{suffix}", "empty", flat, "the matrix", is_matrix=True)
    stored = table.stored.get(matrix.columns[0], Stored())
    cells.stored = Stored(stored.r_class, system=stored.system)
    examine(cells, is_first=False, decimal_mark=".")
    if cells.role in ("dates", "pairs", "identifiers", "genes"):
        cells.role, cells.values = "text", type(cells.values)()
    if not table.names:
        return MatrixFields(matrix, cells, None)
    names = [matrix.affixes.inner(table.names[index].strip()) for index in matrix.columns]
    is_genes = matrix.columns_are_features and are_genes(names)
    return MatrixFields(
        matrix, cells, field_of_names(f"{table_place}.names{suffix}", names, "genes" if is_genes else "identifiers")
    )


def _take_prefix(column: Field) -> None:
    """GEO writes "tissue: liver", with the name in every cell."""
    starts = {(_KEY_IN_CELL.match(text) or [""])[0] for text in column.cells.count(column.cells.is_filled)}
    if len(starts) == 1 and (prefix := starts.pop()):
        column.prefix = prefix
        column.cells = with_markers_settled(respelt(column.cells, lambda text: text.removeprefix(prefix)).as_column())[
            :, 0
        ]


def scan_identifiers(surveys: Sequence[TableSurvey]) -> None:
    """A sample does not tell whether a column's identifiers are unique, nor which of them another table has."""
    latest: dict[int, pl.Series] = {}  # by length
    for column, whole in chain.from_iterable(map(_scanned, surveys)):
        # Files of one sample each list the same genes, which are then kept once.
        is_new = len(whole) not in latest or not latest[len(whole)].equals(whole)
        column.whole = latest[len(whole)] = whole if is_new else latest[len(whole)]


def _scanned(found: TableSurvey) -> Iterator[tuple[Field, pl.Series]]:
    """Each column of identifiers, with the different ones in all rows."""
    keys = {found.entries[e][0]: each for e, each in found.columns.items() if each.role in ("identifiers", "genes")}
    if not found.table.whole or not keys:
        return
    parts: defaultdict[int, list[pl.Series]] = defaultdict(list)
    filled = dict.fromkeys(keys, 0)
    others = {i: ["", *each.cells.count(~each.cells.holding(list(each.values)))] for i, each in keys.items()}
    for part in found.table.scan(list(keys)):
        for index in keys:
            values = part[str(index)].filter(~part[str(index)].is_in(others[index]))
            filled[index] += len(values)
            parts[index].append(values.unique(maintain_order=True))
    for index, column in keys.items():
        whole = pl.concat(parts[index]).unique(maintain_order=True)
        column.repeated = max(filled[index] - len(whole) - len(found.copies), column.repeated)
        yield column, whole


def adopt_keys(surveys: Sequence[TableSurvey], named: Sequence[Field]) -> None:
    """Numbers are identifiers if one elsewhere has their name, or if they are `named` columns or files."""
    columns = [column for found in surveys for column in found.columns.values()]
    id_names = {squash(c.name) for c in columns if c.role == "identifiers" and not re.fullmatch(r"V\d+", c.name)}
    numeric = [
        numbers
        for names in named
        if len(numbers := [int(n) for n in names.values if n.isdecimal() and len(n) < 16]) > 2
    ]
    for column in columns:
        is_whole = column.role == "numbers" and not column.entry.type and not (column.cells.kinds == Kind.DECIMAL).any()
        if is_whole and (numeric or squash(column.name) in id_names):
            values = column.cells.values[column.cells.is_number]
            is_listed = len(np.unique(values)) > 2 and any(np.isin(values, each).mean() > 0.8 for each in numeric)
            if squash(column.name) in id_names or (is_listed and len(np.unique(values)) * 2 > len(values)):
                column.become("identifiers")


def find_people(
    surveys: Sequence[TableSurvey],
    components: Sequence[list[Field]],
    samples: Collection[Field],
    codebook: Codebook,
    min_group: int,
) -> None:
    """`samples` are the names of files that each hold one sample's features."""
    component_of = {member: members for members in components for member in members}
    for found in surveys:
        found.settle(find_person(list(found.columns.values()), codebook, min_group))
    # Omics samples count as people, unless a sample sheet says whose they are.
    pooled = [each for found in surveys for each in found.matrices.values()]
    counted = {*samples, *(each.names for each in pooled if each.names and each.matrix.has_feature_rows)}
    counted |= {found.finding.person for found in surveys if isinstance(found.finding.person, Field)}
    for found in surveys:
        if found.finding.people.of_cell is None and (key := _sample_column(found)):
            counted.add(key)
            found.settle(of_column(key))
    for found in surveys:
        if not isinstance(found.finding.person, Field) and (key := _linked_column(found, component_of, counted)):
            found.settle(of_column(key))
        elif found.finding is NOBODY and found.table.is_transposed:
            found.settle(Finding(People(np.arange(len(found.cells))), "each row"))
    for found in surveys:
        for each in {id(each): each for each in found.matrices.values()}.values():
            _count_matrix(found, each, component_of)


def _sample_column(found: TableSurvey) -> Field | None:
    """Of a matrix in long form, or of one that lies on its side."""
    columns = list(found.columns.values())
    keys = [column for column in columns if column.role == "identifiers"]
    if any(each.matrix.columns_are_features for each in found.matrices.values()):
        return next(iter(keys), None)
    return next((key for key in keys if is_sample_id(key.name) and any(c.role == "genes" for c in columns)), None)


def _linked_column(
    found: TableSurvey, component_of: Mapping[Field, list[Field]], counted: Collection[Field]
) -> Field | None:
    is_dated = any(column.role == "dates" for column in found.columns.values())
    for column in found.columns.values():
        others = [other for other in component_of.get(column, ()) if other in counted and other is not column]
        if column.cells.is_number.any():
            # Row numbers agree with anybody's numbering.
            is_row_number = is_dated and not column.repeated and np.nanmax(column.cells.values) <= len(column.cells)
            others = [o for o in others if not is_row_number and (not o.name or squash(o.name) == squash(column.name))]
        if others:
            return column
    return None


def _count_matrix(found: TableSurvey, each: MatrixFields, component_of: Mapping[Field, list[Field]]) -> None:
    rows, width = len(found.cells), len(each.matrix.columns)
    if (of_row := found.finding.people.of_cell) is not None:
        each.cells.people = People(np.repeat(of_row, width))
        return
    sheets = [m for m in component_of.get(each.names or each.cells, ()) if m.name and m.people.of_cell is not None]
    if each.names and sheets and sheets[0].people.of_cell is not None:
        whose = dict(zip(sheets[0].cells.texts(), sheets[0].people.of_cell.tolist(), strict=True))
        of_column_ = np.array([whose.get(name, -1) for name in each.names.cells.texts()])
    elif each.matrix.has_feature_rows:
        of_column_ = np.arange(width)
    else:
        return
    each.cells.people = People(np.tile(of_column_, rows))
    found.finding = replace(found.finding, person="each column")
