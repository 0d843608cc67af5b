"""Groups the fields that share values into keys and label sets, so that they line up in the twin too."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from mergen_sandbox.disclosure.profile import FEW, Identifiers, Key, KeyGroup, LabelSet
from mergen_sandbox.late import np, pl
from mergen_sandbox.private.profiling.fields import Field
from mergen_sandbox.private.profiling.labels import LabelSummary, summarise_labels
from mergen_sandbox.private.profiling.shapes import find_patterns, gene_pattern, marks_in
from mergen_sandbox.private.release import Release
from mergen_sandbox.words.allow_list import Kind
from mergen_sandbox.words.genes import are_genes
from mergen_sandbox.words.phrases import has_kind
from mergen_sandbox.words.standards import is_standard_value
from mergen_sandbox.words.vocabulary import is_public_label, r_sort_key

_MOST_GROUPS = 40
_MOST_EXAMINED = 5000
_STEM = re.compile(r"<(\w+)>")


@dataclass
class Links:
    """The first three lists go in the profile. Those that start with `real` are the map back."""

    keys: list[Key] = field(default_factory=list)
    label_sets: list[LabelSet] = field(default_factory=list)
    stems: list[str | None] = field(default_factory=list)
    real_labels: list[list[str]] = field(default_factory=list)
    real_stems: list[str] = field(default_factory=list)
    patterns: list[dict[str, str]] = field(default_factory=list)  # by key, then by real value
    identifiers: dict[str, Identifiers] = field(default_factory=dict)  # by place, like the next
    labels: dict[str, LabelSummary] = field(default_factory=dict)


def connected(fields: Sequence[Field]) -> list[list[Field]]:
    parents = list(range(len(fields)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = parents[parents[index]]
        return index

    holders: dict[str, tuple[int, ...]] = {}
    for index, each in enumerate(fields):
        values = [value for value in each.values if each.role != "labels" or not _relates_nothing(value)]
        overlaps = Counter[int]()
        for others, count in Counter(map(holders.get, values)).items():
            overlaps.update(dict.fromkeys(others or (), count))
        for other, count in overlaps.items():
            if count * 5 >= min(len(each.values), len(fields[other].values)):
                parents[root(index)] = root(other)
        holders.update((value, (*holders.get(value, ())[:7], index)) for value in values)
    for index, other in _shared_with_large_tables(fields, root):
        parents[root(index)] = root(other)

    components: dict[int, list[Field]] = defaultdict(list)
    for index, each in enumerate(fields):
        components[root(index)].append(each)
    return list(components.values())


def _shared_with_large_tables(fields: Sequence[Field], root: Callable[[int], int]) -> Iterator[tuple[int, int]]:
    """Samples of two large tables need have nothing in common, so each is searched whole for some of the others."""
    keys = [index for index, each in enumerate(fields) if each.role != "labels"]
    if not (wholes := {index: whole for index in keys if (whole := fields[index].whole) is not None}):
        return
    some = {index: list(islice(fields[index].values, 500)) for index in keys}
    texts = pl.Series(list(chain.from_iterable(some.values())), dtype=pl.String)
    owners = np.repeat(keys, [len(each) for each in some.values()])
    for index, whole in wholes.items():
        if any(root(other) != root(index) for other in keys):
            found = Counter(owners[texts.is_in(whole.implode()).to_numpy()].tolist())
            yield from ((index, other) for other, count in found.items() if count * 5 >= len(some[other]))


def _relates_nothing(label: str) -> bool:
    """Labels such as "no" and "2" turn up everywhere, and a format's INS is not the gene."""
    return is_public_label(label) or label.isdigit() or is_standard_value(label)


def all_values(member: Field) -> pl.Series:
    return pl.Series(list(member.values), dtype=pl.String) if member.whole is None else member.whole


def link(components: Sequence[list[Field]], release: Release) -> Links:
    links, stem_people = Links(), Counter[str]()
    for members in components:
        if all(member.role == "labels" for member in members):
            label_set, real, summaries = summarise_labels(members, len(links.label_sets), release)
            links.label_sets.append(label_set)
            links.real_labels.append(real)
            links.labels |= summaries
        else:
            _add_key(links, members, release.min_group)
            stem_people |= _people_by_stem(members, links.patterns[-1])

    groups = [group for key in links.keys for group in key.groups]
    links.real_stems = sorted({stem for group in groups for stem in _STEM.findall(group.pattern)}, key=r_sort_key)
    for stem in links.real_stems:
        may_be_name = len(stem) > 3 and has_kind(stem, Kind.NAME, Kind.WORD_AND_NAME, Kind.UNKNOWN)
        links.stems.append(stem if release.stem(stem, stem_people[stem], may_be_name=may_be_name) else None)
    for group in groups:
        group.pattern = _STEM.sub(lambda stem: f"{{stem{links.real_stems.index(stem[1])}}}", group.pattern)
    for key in links.keys:
        # Their order so far came from exact counts and real words.
        key.groups.sort(
            key=lambda g: (-len(g.places), g.places, [*map(int, re.findall(r"stem(\d+)", g.pattern))], g.pattern)
        )
    return links


def _people_by_stem(members: list[Field], patterns: dict[str, str]) -> Counter[str]:
    values: defaultdict[str, list[str]] = defaultdict(list)
    stems = {pattern: _STEM.findall(pattern) for pattern in set(patterns.values())}
    for value, pattern in patterns.items():
        for stem in stems[pattern]:
            values[stem].append(value)
    counted = [member for member in members if member.people.of_cell is not None][:3]
    return Counter(
        {s: max((m.people.count(m.cells.holding(v)) for m in counted), default=0) for s, v in values.items()}
    )


def _add_key(links: Links, members: list[Field], min_group: int) -> None:
    # Of many values the same part is taken in every place, so that their overlaps are kept.
    thinning = math.ceil(max(len(m.values if m.whole is None else m.whole) for m in members) / _MOST_EXAMINED)
    taken = [
        list(member.values)
        if member.is_shared or (thinning == 1 and member.whole is None)
        else (values := all_values(member)).filter(values.hash() % thinning == 0).to_list()
        for member in members
    ]
    places: dict[str, int] = {}  # a bit for each member
    for position, own in enumerate(taken):
        places.update({value: places.get(value, 0) | 1 << position for value in own})
    is_genes = any(member.role == "genes" for member in members) and are_genes(places)
    patterns = dict.fromkeys(places, gene_pattern(places)) if is_genes else find_patterns(places, min_group)
    shared = {value for member in members if member.is_shared for value in member.values}
    by_group: dict[tuple[int, str], list[str]] = defaultdict(list)
    for value, found_in in places.items():
        by_group[found_in, "" if value in shared else patterns[value]].append(value)

    for position, member in enumerate(members):
        earlier = zip(members[: min(position, 8)], taken, strict=False)
        is_unique = member.repeated == 0
        links.identifiers[member.place] = Identifiers(
            type="identifiers",
            key=len(links.keys),
            repeats="none" if is_unique else "many" if _repeats_often(member, min_group) else "few",
            same_order_as=next((m.place for m, own in earlier if _in_same_order(own, taken[position])), None),
        )
    # A suppressed count could be worked out from exact ones beside it and the number of rows.
    hides_some = any(len(values) < min_group for values in by_group.values())
    hides_some |= any(links.identifiers[member.place].repeats == "few" or member.has_few_copies for member in members)
    step = min_group if hides_some else 1

    groups: list[KeyGroup] = []
    by_size = sorted(by_group.items(), key=lambda item: (-len(item[1]), item[0]))
    for (found_in, pattern), values_there in by_size[:_MOST_GROUPS]:
        where = [member.place for position, member in enumerate(members) if found_in >> position & 1]
        if pattern:
            size = len(values_there) * thinning
            groups.append(
                KeyGroup(places=where, count=round(size / step) * step if size >= min_group else FEW, pattern=pattern)
            )
        else:
            groups.append(KeyGroup(places=where, count=len(values_there), values=sorted(values_there, key=r_sort_key)))
    links.keys.append(Key(groups=groups, marks="" if is_genes else marks_in(set(places) - shared)))
    links.patterns.append(patterns)


def _repeats_often(member: Field, min_group: int) -> bool:
    return member.repeated >= min_group or member.repeated >= len(member.values)


def _in_same_order(first: list[str], second: list[str]) -> bool:
    if first == second:
        return len(first) > 1
    both = set(first) & set(second)
    return len(both) > 1 and [value for value in first if value in both] == [value for value in second if value in both]
