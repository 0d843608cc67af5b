"""The jobs, from checked settings to a result. Every front end comes through here."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from mergen_sandbox.analysis.attempt import Bench
from mergen_sandbox.analysis.conversation import Briefing, Conversation
from mergen_sandbox.analysis.job import Job, Sources, gather_sources
from mergen_sandbox.analysis.loop import Loop
from mergen_sandbox.analysis.real_run import finish_on_real_data
from mergen_sandbox.analysis.recorder import recording
from mergen_sandbox.analysis.result import Result
from mergen_sandbox.analysis.session import Session
from mergen_sandbox.analysis.stand_in import (
    StandIn,
    describe_withheld,
    prepare_stand_in,
    profile_sources,
    r_in_sandbox,
)
from mergen_sandbox.data.twin.generate import write_twin
from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.inputs import Inputs
from mergen_sandbox.execution.packages import offered_packages
from mergen_sandbox.execution.sandbox import check_script
from mergen_sandbox.llm.model import Message, Model, is_ollama_cloud
from mergen_sandbox.llm.prompts import STRATEGIES
from mergen_sandbox.llm.reply import Reply
from mergen_sandbox.logs import log
from mergen_sandbox.policy.schema import DataClass
from mergen_sandbox.records.folder import check_unused, claim_folder, write_atomically
from mergen_sandbox.records.schema import ModelRecord, hash_text

_PUBLIC = "The data is declared public: the model may see real rows and real errors."


def answer_question(session: Session, job: Job, model: Model, out: Path | None) -> Result:
    settings, progress = session.settings, session.progress
    check_unused(out)
    question, sources = job.text(), gather_sources(job, progress)
    rules = session.rules
    conversation, briefing, stand_in = _open_conversation(session, job, sources, rules)
    sandbox = session.sandbox()

    with recording(out, sandbox.image_id, settings.limits, sources.inputs.files) as recorder:
        record, folder = recorder.record, recorder.folder
        record.question = question
        record.model = ModelRecord(
            name=model.name,
            endpoint=model.endpoint,
            strategy=settings.strategy,
            resample=settings.resample,
            max_attempts=settings.max_attempts,
        )
        record.disclosure = stand_in.withheld if stand_in else [_PUBLIC]
        if stand_in:
            folder.write("profile.json", stand_in.profile.to_json())
            record.profile_sha256 = hash_text(stand_in.profile.to_json())
        cloud = ", which forwards it to Ollama's cloud" if is_ollama_cloud(model.name) else ""
        log.info("run_started", model=model.name, endpoint=model.endpoint, twin=bool(stand_in))
        progress.note(f"Model: {model.name} at {model.endpoint}{cloud}")

        def real_bench() -> Bench:
            return Bench(sandbox, sandbox.mount(sources.inputs), settings.limits, folder)

        if not stand_in:
            loop = Loop(conversation, model, real_bench(), progress, recorder.add)
            return recorder.finish(loop.best_of(settings.max_attempts), loop.notes)
        twin = Bench(sandbox, sandbox.mount(Inputs(list(briefing.files))), settings.limits, folder, is_twin=True)
        loop = Loop(conversation, model, twin, progress, recorder.add)
        return finish_on_real_data(
            loop, settings.max_attempts, rules.real_retries, stand_in.map_back, real_bench, recorder
        )


def first_request(session: Session, job: Job) -> list[Message]:
    job.text()
    return _open_conversation(session, job, gather_sources(job, session.progress), session.rules)[0].messages


def run_script(session: Session, reply: Reply, data: Sequence[Path], out: Path | None) -> Result:
    check_script(reply.script or "")
    check_unused(out)
    inputs = gather_sources(Job(data=data, public=True), session.progress).inputs
    sandbox, limits = session.sandbox(), session.settings.limits
    with recording(out, sandbox.image_id, limits, inputs.files) as recorder:
        session.progress.step("Running the script")
        attempt = Bench(sandbox, sandbox.mount(inputs), limits, recorder.folder).attempt(1, "attempts/1", reply)
        recorder.add(attempt)
        return recorder.finish(attempt)


def export_twin(session: Session, job: Job, out: Path) -> Path:
    """The twin's files and sheets get their real names here, so that existing scripts run on them."""
    check_unused(out)
    sources = gather_sources(job, session.progress)
    if not sources.data:
        raise InputError("Name the files to make a twin of with --data.")
    session.progress.step("Profiling the files")
    run_r = r_in_sandbox(session.sandbox, session.settings.limits)
    profile, real = profile_sources(job, sources, session.rules, run_r)
    named = profile.model_copy(deep=True)
    for file, name, sheets in zip(named.files, real.files, real.sheets, strict=True):
        file.name = name
        for table, sheet in zip(file.tables, sheets, strict=True):
            table.sheet = sheet or None

    session.progress.step("Writing the twin")
    folder = claim_folder(out, "profile.json")
    write_atomically(folder / "profile.json", profile.to_json())
    write_twin(named, folder, run_r=run_r)
    for name, dummy in sources.dummies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(dummy, folder / name)
    for line in describe_withheld(profile, real):
        session.progress.note(line)
    return folder


def _open_conversation(
    session: Session, job: Job, sources: Sources, rules: DataClass
) -> tuple[Conversation, Briefing, StandIn | None]:
    sandbox, settings = session.sandbox(), session.settings
    run_r = r_in_sandbox(session.sandbox, settings.limits)
    session.progress.step("Reading the files" if job.public else "Profiling the files and making their twin")
    stand_in = None if job.public else prepare_stand_in(job, sources, rules, run_r, sandbox.private_folder())
    briefing = stand_in.briefing if stand_in else Briefing(job.text(), sources.inputs.files)
    for line in stand_in.withheld if stand_in else [_PUBLIC]:
        session.progress.note(line)
    packages = offered_packages(sandbox) if STRATEGIES[settings.strategy].file_detail == "layout" else []
    return Conversation(briefing, packages, settings, run_r), briefing, stand_in
