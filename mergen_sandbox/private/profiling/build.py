"""Builds the profile of a set of files, and the map back to what it withholds."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mergen_sandbox.disclosure.profile import FileProfile, Profile, SampleNames, TableProfile
from mergen_sandbox.errors import InputError
from mergen_sandbox.late import np
from mergen_sandbox.private.profiled import Dummy, Profiled
from mergen_sandbox.private.profiling.fields import Field
from mergen_sandbox.private.profiling.labels import released_labels
from mergen_sandbox.private.profiling.links import Links, connected, link
from mergen_sandbox.private.profiling.series import Series, find_series
from mergen_sandbox.private.profiling.survey import (
    KnownIdentifiers,
    Position,
    TableSurvey,
    adopt_keys,
    column_names,
    find_people,
    scan_identifiers,
    survey_table,
)
from mergen_sandbox.private.profiling.tables import TableSummariser, fixed_part
from mergen_sandbox.private.real_texts import RealColumn, RealTexts
from mergen_sandbox.private.release import Release
from mergen_sandbox.private.searchable import Searchable
from mergen_sandbox.private.suspicious_codes import suspects_among
from mergen_sandbox.tables.files import DataFile, Reading
from mergen_sandbox.tables.formats import FORMATS, TITLES, known_extension, read_file
from mergen_sandbox.tables.formats.matrix_market import FILE_NAMES
from mergen_sandbox.tables.table import Table, UnreadableError, is_named_by_user, steps_of
from mergen_sandbox.words import genome
from mergen_sandbox.words.vocabulary import squash

MOST_FILES = 500
MOST_SHARED_VALUES = 1000


def read_files(files: Mapping[str, Path | Dummy], reading: Reading) -> dict[str, DataFile | Dummy]:
    if len(files) > MOST_FILES:
        raise InputError(f"More than {MOST_FILES} files cannot be profiled. Combine them into one table first.")
    sizes = {name: path.stat().st_size for name, path in files.items() if isinstance(path, Path)}
    alike = {name: sum(own <= 2 * size <= 4 * own for size in sizes.values()) for name, own in sizes.items()}
    return {
        name: path if isinstance(path, Dummy) else _read(name, path, replace(reading, alike=alike[name]))
        for name, path in files.items()
    }


def _read(name: str, path: Path, reading: Reading) -> DataFile:
    try:
        return read_file(name, path, reading)
    except UnreadableError as error:
        raise InputError(
            f"Cannot make a twin of {name}: {error}. You can save it as {TITLES}; "
            f"give an invented file to stand in for it with --dummy {name}=FILE; "
            "or, if it is public, pass it with --reference."
        ) from None


def build_profile(files: Mapping[str, DataFile | Dummy], release: Release) -> Profiled:
    read = {name: data for name, data in files.items() if isinstance(data, DataFile)}
    numbers = {name: number for number, name in enumerate(files)}
    tables = {(numbers[name], n): table for name, data in read.items() for n, table in enumerate(data.tables)}
    release.shared = _shared_names(list(release.shared), list(tables.values()))
    known = KnownIdentifiers()
    for table in tables.values():
        known.add(table)
    marks = {numbers[name]: data.dialect.decimal_mark if data.dialect else "." for name, data in read.items()}
    surveys = {
        position: survey_table(table, position, known, release.codebook, release.shared, marks[position[0]])
        for position, table in tables.items()
    }
    series = [] if release.is_all_public else find_series(read, known.whole)
    links = _link(
        list(surveys.values()), series, surveys_of={name: surveys[numbers[name], 0] for name in read}, release=release
    )

    real = RealTexts(list(files), [], tables, links.real_labels, links.real_stems)
    profile = Profile(format_version=2, min_group=release.min_group, description=release.codebook.description, files=[])
    aliases, sheets = _aliases(files), 0
    for number, (name, data) in enumerate(files.items()):
        file = FileProfile(name=name if release.is_all_public else aliases[name], format="dummy")
        real.sheets.append([])
        if isinstance(data, DataFile):
            file.format, file.dialect, file.r_container = data.format, data.dialect, data.r_container
            is_withheld = FORMATS[data.format].has_named_sheets and not release.is_all_public
            steps = (step for table in data.tables for step in steps_of(table.sheet) if is_withheld)
            own = {
                step: f"sheet_{n}" for n, step in enumerate(dict.fromkeys(filter(is_named_by_user, steps)), sheets + 1)
            }
            for index, table in enumerate(data.tables):
                summariser = TableSummariser(surveys[number, index], data.tables, links, release)
                file.tables.append(summariser.summarise(known.personal))
                file.tables[-1].sheet = "/".join(own.get(step, step) for step in steps_of(table.sheet)) or None
                _fit_names(file.tables[-1], FORMATS[data.format].longest_name)
                real.sheets[-1].append(table.sheet)
                _note_columns(real, (number, index), summariser)
            sheets += len(own)
        profile.files.append(file)
    for each in series:
        profile.series.append(_name_series(each, aliases, links, release))
        real.sample_names[each.names.place] = list(each.names.values)
        for name in each.files:
            profile.files[numbers[name]].series = len(profile.series) - 1
    real.words = list(release.withheld_words)
    profile.shared, profile.words = list(release.shared), len(real.words)
    profile.label_sets, profile.keys, profile.stems = links.label_sets, links.keys, links.stems
    real.headers = [name for table in tables.values() for name in table.names or ()]
    real.searchable = Searchable(profile, real)
    return Profiled(profile, real, list(release.decisions.values()))


def _fit_names(table: TableProfile, longest: int | None) -> None:
    """To a format that limits them. A withheld word's placeholder is taken to have 7 letters."""
    for column in table.columns if longest else ():
        parts = column.name if isinstance(column.name, list) else ()
        if sum(7 if isinstance(part, int) else len(part.encode()) for part in parts) > (longest or 0):
            column.name = None
        column.name_needs_quotes = False


def _link(
    surveys: list[TableSurvey], series: list[Series], surveys_of: dict[str, TableSurvey], release: Release
) -> Links:
    matrix_names = [each.names for found in surveys for each in found.matrices.values() if each.names]
    adopt_keys(surveys, [*matrix_names, *(each.names for each in series)])
    fields = [*(each for found in surveys for each in found.fields), *(each.names for each in series)]
    scan_identifiers(surveys)
    for each in (each for each in fields if each.is_shared):
        _share(each)
    samples = [s.names for s in series if any(c.role == "genes" for c in surveys_of[s.files[0]].columns.values())]
    components = connected([each for each in fields if each.values and not each.system])
    find_people(surveys, components, samples, release.codebook, release.min_group)
    for found in surveys:
        people = found.finding.person
        owners = found.copies[:, found.entries[_entry_of(found, people)][0]].ids if isinstance(people, Field) else ()
        for column in found.columns.values():
            # Many duplicates may all be one person's.
            column.has_few_copies = len(found.copies) > 0 and not release.is_group(len(np.unique(owners)))
    # A column of public codes gets codes that owe nothing to it, unless somebody has released its own.
    coded = [each for each in fields if each.system and _has_released_codes(each, release)]
    return link([*components, *connected(coded)], release)


def _entry_of(found: TableSurvey, column: Field) -> int:
    return next(entry for entry, each in found.columns.items() if each is column)


def _has_released_codes(column: Field, release: Release) -> bool:
    if len(column.values) > MOST_SHARED_VALUES:
        return False
    is_released = release.is_all_public or column.is_shared or bool(release.listed(column.name))
    if not is_released and column.system and column.system.name not in genome.SYSTEMS:
        people = column.people.by_text(column.cells)
        # So that they are offered for approval.
        released_labels(column, people, release, only=[text for text in people if not release.is_listed(text)])
    return is_released


def _note_columns(real: RealTexts, position: Position, summariser: TableSummariser) -> None:
    found = summariser.survey
    for entry, column in found.columns.items():
        numbers = column.cells.values[column.cells.is_number] if column.role == "numbers" else np.array([])
        real.columns[column.place] = RealColumn(
            column.name,
            position,
            found.entries[entry][0],
            column.people.count(),
            summariser.headings[entry].doubt,
            np.unique(numbers)[:20].tolist(),
            column.prefix,
            suspects_among(numbers, found.table),
        )
    for each in found.matrices.values():
        real.sample_names |= {each.names.place: list(each.names.values)} if each.names else {}
    if isinstance(person := found.finding.person, Field):
        real.people[position] = (person.name, person.people.count() if person.whole is None else len(person.whole))


def _name_series(series: Series, aliases: dict[str, str], links: Links, release: Release) -> SampleNames:
    before, after, first = series.affixes.before, series.affixes.after, series.files[0]
    folders = "".join(f"{part}/" for part in PurePosixPath(aliases[first]).parts[: before.count("/")])
    extension = known_extension(first) or ""
    extension = extension if after.endswith(extension) else ""
    end = fixed_part(after.removesuffix(extension), release)
    return SampleNames(
        place=series.names.place,
        identifiers=links.identifiers[series.names.place],
        before=folders,
        between=None if series.affixes.between is None else fixed_part(series.affixes.between, release),
        after=end + extension if isinstance(end, str) else [*end, extension],
    )


def _shared_names(wanted: Sequence[str], tables: list[Table]) -> list[str]:
    names = sorted({name for table in tables if wanted and table.names for name in column_names(table)})
    shared = set()
    for each in wanted:
        matches = [each] if each in names else [name for name in names if squash(name) == squash(each)]
        if not matches:
            close = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(each, names[:5000], 1))
            raise InputError(f"No file has a column named {each} to share.{close}")
        shared.update(matches)
    return sorted(shared)


def _share(column: Field) -> None:
    if column.role not in ("identifiers", "genes", "empty"):
        column.become("labels")
    if len(column.values if column.whole is None else column.whole) > MOST_SHARED_VALUES:
        raise InputError(
            f"The column {column.name} has more than {MOST_SHARED_VALUES:,} different values, too many to share. "
            "If the file is public, pass it with --reference."
        )
    if column.whole is not None:
        column.values = Counter(column.whole.to_list())


def _aliases(files: Mapping[str, DataFile | Dummy]) -> dict[str, str]:
    folders: dict[PurePosixPath, str] = {}
    aliases = {}
    for number, (name, data) in enumerate(files.items(), start=1):
        parents = list(reversed(PurePosixPath(name).parents))[1:]
        steps = [folders.setdefault(parent, f"folder_{len(folders) + 1}") for parent in parents]
        extension = data.extension if isinstance(data, Dummy) else known_extension(name)
        # Any other extension is the user's own text.
        extension = extension or (".txt" + ".gz" * bool(re.search(r"(?i)\.gz$", name))) * isinstance(data, DataFile)
        fixed = FILE_NAMES.fullmatch(PurePosixPath(name).name)
        aliases[name] = "/".join([*steps, fixed[0] if fixed else f"file_{number}{extension}"])
    return aliases
