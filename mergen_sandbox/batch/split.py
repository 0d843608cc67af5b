"""The stages of a batch whose data and model are on different machines."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mergen_sandbox.analysis.session import Session, open_session
from mergen_sandbox.analysis.settings import Settings
from mergen_sandbox.analysis.stages import hand_out
from mergen_sandbox.batch import transfer
from mergen_sandbox.batch.folder import BatchFolder
from mergen_sandbox.batch.jobs_file import Jobs
from mergen_sandbox.batch.orders import Checked, Order, QuestionOrder, WriteOrder, WrittenOrder
from mergen_sandbox.batch.plan import Plan, make_plan
from mergen_sandbox.batch.summary import BatchResult, JobSummary
from mergen_sandbox.errors import InputError
from mergen_sandbox.policy.classes import CLASS_MARKER, marker_text
from mergen_sandbox.records.folder import write_atomically
from mergen_sandbox.records.schema import describe_file, hash_text
from mergen_sandbox.text import count_of

_WRITE_STAGE_ONLY = ("model", "strategy", "attempts")


def plan_handouts(session: Session, jobs: Jobs) -> Plan:
    def check(order: Order, session: Session, settings: Settings) -> Checked:
        if not isinstance(order, QuestionOrder):
            return order.check(session, settings)
        return Checked("", order.check_without_model(session)[1].names, settings.limits)

    _refuse_what_cannot_be_split(jobs)
    if not jobs.problems and not any(order.asks_model for order in jobs.orders):
        raise InputError("No job has a question, so there is nothing to hand out. Leave out --stage.")
    return make_plan(session, jobs, check)


def write_handouts(session: Session, plan: Plan, folder: BatchFolder) -> BatchResult:
    target, entries, summaries = folder.path / transfer.HANDOUTS, [], dict[str, JobSummary]()
    # A profile keeps its data's class wherever it goes, and with it the list of endpoints.
    folder.mark_classes(plan.classes)
    write_atomically(target / transfer.PROFILES / CLASS_MARKER, marker_text(sorted(plan.classes)))
    questions = [order for order in plan.orders if isinstance(order, QuestionOrder)]
    for order in sorted(questions, key=lambda order: order.data_set):
        session.progress.count(len(summaries), len(questions))
        try:
            with open_session(session.command, order.options, None, session.workshop) as own:
                handout = hand_out(own, order.job)[0].handout
                own.audit.write("handout", sha256=handout.sha256)
                entries.append(transfer.store_handout(handout, target))
            summaries[order.id] = JobSummary(order.id, "ok")
        except InputError as error:
            summaries[order.id] = JobSummary(order.id, "refused", error=str(error))
    transfer.seal_handouts(entries, target)
    _announce(session, target, f"{count_of(len({entry.sha256 for entry in entries}), 'handout')}")
    return BatchResult(folder.path, [summaries[order.id] for order in questions])


def jobs_from_handouts(folder: Path, options: Mapping[str, Any]) -> Jobs:
    entries = transfer.load_handouts(folder)
    names = [transfer.job_name(entry.sha256) for entry in entries]
    jobs = Jobs(str(folder))
    if not entries or len(set(names)) < len(names):
        raise InputError(f"{folder} lists no handout, or one twice. Repeat `--stage profile`.")
    for name, entry in zip(names, entries, strict=True):
        jobs.orders.append(WriteOrder(name, f"handout {name}", options, entry, folder))
    return jobs


def collect_scripts(session: Session, plan: Plan, folder: BatchFolder, result: BatchResult) -> None:
    target, entries = folder.path / transfer.SCRIPTS, {}
    # What an earlier command wrote stands until this one has something in its place.
    with suppress(InputError):
        wanted = {order.entry.sha256 for order in plan.orders if isinstance(order, WriteOrder)}
        entries = {key: entry for key, entry in transfer.Scripts.load(target).manifest.scripts.items() if key in wanted}
    for order, job in zip(plan.orders, result.jobs, strict=True):
        record = folder.record(order.id) if job.run_dir else None
        if isinstance(order, WriteOrder) and record and record.model:
            script = folder.run_folder(order.id).read("script.R")
            # One that was pruned, or edited here, is not what passed on the twin.
            if record.outcome == "ok" and (script is None or hash_text(script) != record.script_sha256):
                session.progress.note(f"Not taken from its run: the script of {order.id} is gone or was edited.")
                continue
            if script is not None:
                write_atomically(transfer.script_file(target, order.entry.sha256), script)
            entries[order.entry.sha256] = transfer.ScriptEntry.model_validate(
                {"outcome": record.outcome, "sha256": record.script_sha256}
                | {"model": record.model.name, "packages": record.added_packages}
            )
    transfer.seal_scripts(entries, target)
    _announce(session, target, count_of(sum(bool(entry.sha256) for entry in entries.values()), "script"))


def with_written_scripts(session: Session, jobs: Jobs, folder: Path) -> Jobs:
    _refuse_what_cannot_be_split(jobs)
    scripts = transfer.Scripts.load(folder)
    _announce(session, folder, count_of(sum(bool(e.sha256) for e in scripts.manifest.scripts.values()), "script"))
    jobs.orders = [
        WrittenOrder(order.id, order.row, order.options, order.job, scripts)
        if isinstance(order, QuestionOrder)
        else order
        for order in jobs.orders
    ]
    return jobs


def _refuse_what_cannot_be_split(jobs: Jobs) -> None:
    for order in jobs.orders:
        if isinstance(order, QuestionOrder) and order.job.public:
            jobs.problems.append((order.row, "A split batch works from profiles, so its data cannot be public."))
    if any(order.options.get(name) for order in jobs.orders for name in _WRITE_STAGE_ONLY):
        jobs.notes.append("This stage uses no model, strategy or attempts. Give them to `--stage write` as options.")


def _announce(session: Session, folder: Path, content: str) -> None:
    """The manifest has the hash of all else, so its own is the one to compare between the two sides."""
    digest = describe_file(folder / transfer.MANIFEST, "").sha256
    session.audit.write("manifest", sha256=digest)
    session.progress.note(f"{folder} holds {content}. Its manifest's SHA-256 is {digest}.")
