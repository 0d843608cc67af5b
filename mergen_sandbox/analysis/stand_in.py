"""Prepares what the model works on in place of sensitive data. Real values stop here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mergen_sandbox.analysis.conceal import conceal, rename
from mergen_sandbox.analysis.handout import Handout
from mergen_sandbox.analysis.job import History, Job, Sources
from mergen_sandbox.analysis.restore import MapBack
from mergen_sandbox.analysis.session import Session
from mergen_sandbox.data.overlay import apply_question
from mergen_sandbox.data.profile.build import RealNames, build_profile
from mergen_sandbox.data.profile.edited import check_fit, load_profile
from mergen_sandbox.data.profile.schema import Labels, Profile
from mergen_sandbox.data.rds import RunR
from mergen_sandbox.data.table import UnreadableError
from mergen_sandbox.data.twin.placeholders import letters
from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.inputs import InputFile, Inputs
from mergen_sandbox.execution.sandbox import Sandbox
from mergen_sandbox.logs import log
from mergen_sandbox.policy.limits import Limits
from mergen_sandbox.policy.schema import DataClass
from mergen_sandbox.records.digests import describe_input
from mergen_sandbox.text import clip, count_of, neutralise, some_of


@dataclass(frozen=True)
class StandIn:
    profile: Profile
    real: RealNames
    handout: Handout
    map_back: MapBack
    withheld: list[str]  # for the user to read


def r_in_sandbox(sandbox: Callable[[], Sandbox], limits: Limits) -> RunR:
    """`sandbox` is called only if R is needed."""

    def run(script: str, files: dict[str, Path]) -> Path:
        opened = sandbox()
        folder = opened.private_folder()
        mounts = opened.mount(Inputs([InputFile(name, path) for name, path in files.items()]))
        if error := opened.run(script, mounts, limits, folder).error:
            raise UnreadableError(f"R says: {clip(error.message, 200).rstrip('.')}")
        return folder / "outputs"

    return run


def profile_sources(job: Job, sources: Sources, rules: DataClass, run_r: RunR) -> tuple[Profile, RealNames]:
    edited = load_profile(job.profile) if job.profile else None
    if edited and job.share:
        raise InputError("--share changes the profile, so it cannot be combined with --profile.")
    profile, real = build_profile(
        {file.name: file.source for file in sources.data},
        dummies={name: "".join(dummy.suffixes[-2:]) for name, dummy in sources.dummies.items()},
        share=edited.shared if edited else job.share,
        min_group=edited.min_group if edited else rules.min_group,
        run_r=run_r,
    )
    if edited and job.profile:
        check_fit(edited, profile, real, job.profile)
    log.info("profiled", files=len(profile.files), edited=bool(edited))
    return edited or profile, real


def prepare_stand_in(session: Session, job: Job, sources: Sources, rules: DataClass, run_r: RunR) -> StandIn:
    data = tuple((file.name, describe_input(file.source).sha256) for file in sources.data)
    edits = job.profile and describe_input(job.profile).sha256
    key = ("profile", data, tuple(sources.dummies.items()), tuple(job.share), edits, rules.min_group)
    profile, real = session.borrow(key, lambda _: profile_sources(job, sources, rules, run_r))
    # A custom system prompt is the user's own words too. Neutralised text has no NUL.
    history = job.history or History()
    words = "\0".join(map(neutralise, [job.text(), session.settings.system_prompt or "", *history.questions]))
    # Old and new placeholders must not meet, since identifiers are numbered afresh.
    parked = {old: f"Qxq{letters(number)}qxQ" for number, old in enumerate(history.placeholders)}
    script = rename(neutralise(history.script), parked)
    # A model's own script is not searched: a number in it could match an identifier, and the swap would tell.
    identifiers = [text for text in history.placeholders.values() if _is_identifier(text, real)]
    code = "\0".join([script if history.has_real_names else "", *identifiers])
    overlay = apply_question(words, profile, real, reveal_labels=rules.allow_typed_labels, code=code)
    question, instructions, *earlier_questions = overlay.question.split("\0")
    map_back = MapBack(overlay, real)
    if history.has_real_names:
        script = conceal(overlay.code.split("\0")[0], map_back.placeholders(), [*overlay.swapped, *parked.values()])
    # From one placeholder to the next, and never by way of the real text.
    script = rename(script, {parked[old]: new for old, new in map_back.successors(history.placeholders).items()})
    names = [file.name for file in overlay.profile.files]
    if clash := [file.name for file in sources.references if file.name in names]:
        raise InputError(f"The reference {clash[0]} has the name of a data file's alias. Rename it.")
    dummies = {
        name: sources.dummies[own] for name, own in zip(names, real.files, strict=True) if own in sources.dummies
    }
    passed_on = dummies | {file.name: file.source for file in sources.references}
    handout = Handout(
        question, instructions, overlay.profile, overlay.genes, overlay.stand_ins, passed_on, earlier_questions, script
    )
    withheld = describe_withheld(overlay.profile, real, rules)
    if overlay.revealed:
        withheld.append(f"Shown because you typed them: {some_of(sorted(set(overlay.revealed)))}.")
    if overlay.swapped:
        withheld.append(f"Swapped for placeholders in your question: {some_of(list(overlay.swapped.values()))}.")
    if public := [
        *(file.name for file in sources.references),
        *(path.name for path in sources.dummies.values()),
    ]:
        withheld.append(f"Passed on as they are: {some_of(public)}.")
    return StandIn(profile, real, handout, map_back, withheld)


def _is_identifier(text: str, real: RealNames) -> bool:
    return any(text in key.groups for key in real.keys if not key.is_genes)


def describe_withheld(profile: Profile, real: RealNames, rules: DataClass) -> list[str]:
    columns = list(profile.columns())
    labelled = [
        real.columns.get(place) or f"column {place}"
        for place, column in columns
        if isinstance(column.content, Labels)
        and any(label.text is None for label in profile.label_sets[column.content.label_set].labels)
    ]
    names = sum(
        column.count
        for place, column in columns
        if column.matrix_names or (column.name is None and real.columns.get(place))
    )
    aliased = sum(file.name != name for file, name in zip(profile.files, real.files, strict=True))
    parts = ["all values and identifiers"]
    parts += [f"the labels in {some_of(list(dict.fromkeys(labelled)))}"] if labelled else []
    parts += [count_of(names, "column name") + " that may be data"] if names else []
    parts += [count_of(aliased, "file name")] if aliased else []
    lines = [f"Withheld from the model: {'; '.join(parts)}."]
    if profile.shared:
        lines.append(f"Shared: the values of {some_of(profile.shared)}.")
    ways = {
        "To release a label, type it in the question.": rules.allow_typed_labels and labelled,
        "To release a column, pass --share COLUMN.": rules.allow_share and (labelled or names),
        "Under this policy, only a data steward can release more.": not (rules.allow_typed_labels or rules.allow_share),
    }
    if any(ways.values()):
        lines.append(" ".join(way for way, applies in ways.items() if applies))
    return lines
