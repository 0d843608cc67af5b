"""Turns what a user submitted into an order that the batch worker can carry out."""

import json
import sqlite3
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mergen_sandbox.analysis.conceal import undo_map_back
from mergen_sandbox.analysis.job import History, Job, gather_sources
from mergen_sandbox.analysis.models import ModelSource
from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.analysis.session import Session
from mergen_sandbox.analysis.stages import Written, run_written
from mergen_sandbox.batch.folder import BatchFolder
from mergen_sandbox.batch.orders import OrderOnData, QuestionOrder, ScriptOrder, WrittenOrderBase
from mergen_sandbox.errors import InputError
from mergen_sandbox.records.digests import describe_input
from mergen_sandbox.records.folder import RunFolder, write_atomically
from mergen_sandbox.service.accounts import User
from mergen_sandbox.service.catalogue import job_on
from mergen_sandbox.service.schemas import Question
from mergen_sandbox.service.site import RefusalError, Site

_MOST_EARLIER_QUESTIONS = 10


class Origin(BaseModel):
    """The model's script from which an edit descends. Copied, since that run can be pruned."""

    on_twin: str
    restored: str
    placeholders: dict[str, str]
    inputs: list[str]  # their hashes


class StoredOrder(BaseModel):
    """It names data by ID, so that a grant is checked again when the run's turn comes."""

    asked: Question
    history: History | None = None
    # With both a script and a question, the script holds the placeholders that the question gave rise to.
    script: str | None = None
    origin: Origin | None = None

    @classmethod
    def of(cls, run: sqlite3.Row) -> "StoredOrder":
        return cls.model_validate_json(run["order_json"])

    @property
    def question(self) -> str | None:
        return None if self.script else self.asked.question


@dataclass(frozen=True)
class PlaceholderOrder(WrittenOrderBase):
    """An edit of a script as the model wrote it, which needs the real names put back."""

    script: str
    inputs: list[str]

    def run(self, session: Session, out: Path, model_source: ModelSource) -> None:
        now = [describe_input(file.source).sha256 for file in gather_sources(self.job, Progress()).inputs.files]
        if now != self.inputs:
            raise InputError("The data has changed, so this script's placeholders may mean other things. Ask again.")
        run_written(session, self.job, lambda _: Written("ok", self.script, []), out)


def script_path(site: Site, run_id: str) -> Path:
    return site.folder / "scripts" / f"{run_id}.R"


def job_for(site: Site, user: User, stored: StoredOrder) -> Job:
    asked = stored.asked
    job = job_on(site, user, asked.data)
    if not asked.question:
        return Job(data=[*job.data, *job.references], public=True)
    if not job.data:
        raise RefusalError(422, "Choose the data that the question is about.")
    return replace(job, question=asked.question, hint=asked.instructions, share=asked.share, history=stored.history)


def options_for(site: Site, asked: Question) -> dict[str, Any]:
    if asked.model and asked.model not in site.models:
        raise RefusalError(422, f"Choose one of the models on offer: {', '.join(site.models) or 'none'}.")
    chosen = {"model": asked.model or next(iter(site.models), None), "base_url": site.base_url}
    return chosen | {"strategy": asked.strategy, "attempts": asked.attempts, "policy": site.policy_file}


def order_for(site: Site, user: User, run_id: str, stored: StoredOrder) -> OrderOnData:
    job, options = job_for(site, user, stored), options_for(site, stored.asked)
    if stored.script and stored.asked.question and stored.origin:
        return PlaceholderOrder(run_id, run_id, options, job, stored.script, stored.origin.inputs)
    if stored.script:
        write_atomically(script_path(site, run_id), stored.script)
        return ScriptOrder(run_id, run_id, options, job, script_path(site, run_id))
    return QuestionOrder(run_id, run_id, options, job)


def history_of(site: Site, runs: list[sqlite3.Row]) -> History | None:
    """`runs` are a chat's, oldest first. Nothing here may depend on how a script fared on the real data."""
    orders = [StoredOrder.of(run) for run in runs]
    questions = [order.question for order in orders if order.question][-_MOST_EARLIER_QUESTIONS:]
    for run, order in zip(reversed(runs), reversed(orders), strict=True):
        folder = BatchFolder(site.work).run_folder(run["id"])
        if order.script:
            origin = order.origin or Origin(on_twin="", restored="", placeholders={}, inputs=[])
            script = undo_map_back(order.script, origin.on_twin, origin.restored)
            return History(questions, script, origin.placeholders | _placeholders(folder), has_real_names=True)
        record = BatchFolder(site.work).record(run["id"])
        passed = [attempt for attempt in record.attempts if attempt.outcome == "ok"] if record else []
        if not (record and passed) or (record.profile_sha256 and folder.read("placeholders.json") is None):
            continue
        best = next((attempt for attempt in passed if attempt.number == record.final_attempt), passed[-1])
        if written := folder.read(f"{best.folder}/script.R"):
            return History(questions, written, _placeholders(folder), has_real_names=not record.profile_sha256)
    return History(questions) if questions else None


def edit_of(site: Site, edited: sqlite3.Row, plain: StoredOrder) -> StoredOrder:
    """`plain` is the order for the edit as a script like any other."""
    earlier, batch = StoredOrder.of(edited), BatchFolder(site.work)
    if earlier.script:
        return earlier.model_copy(update={"script": plain.script})
    record, folder = batch.record(edited["id"]), batch.run_folder(edited["id"])
    if not record or "results" in record.pruned:
        raise RefusalError(409, "That run has no script, or its results were deleted. Ask again.")
    if not record.profile_sha256:
        return plain
    origin = Origin(
        on_twin=folder.read(f"attempts/{record.final_attempt}/script.R") or "",
        restored=folder.read("script.R") or "",
        placeholders=_placeholders(folder),
        inputs=[each.sha256 for each in record.inputs],
    )
    # Its author had the twin's version if the real one is held, or if no script passed.
    base = earlier if edited["held"] or not origin.restored else plain
    return base.model_copy(update={"script": plain.script, "origin": origin})


def _placeholders(folder: RunFolder) -> dict[str, str]:
    return dict(json.loads(folder.read("placeholders.json") or "{}"))
