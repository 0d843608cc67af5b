"""Keeps a run's record up to date, so that the folder tells what happened however the run ends."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import cast

from mergen_sandbox.agent.attempt import Attempt
from mergen_sandbox.agent.gateway import Gateway
from mergen_sandbox.choice import Choice
from mergen_sandbox.disclosure.profile import Profile
from mergen_sandbox.errors import MergenError, StorageError
from mergen_sandbox.execution.choice_calls import write_in
from mergen_sandbox.execution.findings import rows_left_out
from mergen_sandbox.execution.inputs import RUNS_FOLDER
from mergen_sandbox.execution.result import Outcome
from mergen_sandbox.logs import log
from mergen_sandbox.models.model import is_ollama_cloud
from mergen_sandbox.policy.classes import CLASS_MARKER, DataRules, marker_text
from mergen_sandbox.policy.thresholds import Thresholds
from mergen_sandbox.records.answer import Answer, statements_in
from mergen_sandbox.records.evidence import EVIDENCE_FILE
from mergen_sandbox.records.folder import RunFolder, new_run_name
from mergen_sandbox.records.report import all_warnings, write_report
from mergen_sandbox.records.schema import ModelRecord, RunRecord, TranscriptPart, describe_file, hash_text
from mergen_sandbox.runs.context import RunContext
from mergen_sandbox.text import neutralise

WAITING_OUTCOMES = ("needs_answer", "question")
WAITS_FOR_USER = 5  # the exit code


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    attempts: int
    stdout: str
    error: str | None
    warnings: list[str]
    files: list[str]
    run_dir: Path
    script: str | None
    transcript: list[TranscriptPart]
    record: RunRecord
    details: Answer

    @property
    def answer(self) -> str | None:
        return self.details.text or None

    @property
    def assumptions(self) -> list[str]:
        return self.details.assumptions

    @property
    def choices(self) -> list[Choice]:
        return self.details.choices

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else WAITS_FOR_USER if self.outcome in WAITING_OUTCOMES else 1

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def report(self) -> Path:
        return self.run_dir / "report.html"


class Recorder:
    def __init__(self, context: RunContext, folder: RunFolder, record: RunRecord) -> None:
        self._context = context
        self.folder = folder
        self.record = record
        self.printed = ""  # the result's text, in case it cannot be stored
        self._started = time.monotonic() - record.seconds

    def save(self, *, with_report: bool = False) -> None:
        self.record.seconds = round(time.monotonic() - self._started, 3)
        self.record.image_id = self._context.sandbox().image_id
        self.record.image_fingerprint = self._context.images.fingerprint
        self.record.added_packages = self._context.images.added_packages
        # First, so that a run which run.json calls finished has its report.
        if with_report:
            write_report(self.folder, self.record)
        self.folder.save_record(self.record)

    def describe(self, question: str, disclosure: list[str], profile: Profile | None) -> None:
        self.record.question, self.record.disclosure = question, disclosure
        if profile:
            self.record.profile_sha256 = hash_text(profile.to_json())
            self._context.audit.write("profile", sha256=self.record.profile_sha256)
            self.folder.write("profile.json", profile.to_json())

    def note_model(self, gateway: Gateway) -> None:
        name, endpoint, settings = gateway.name, gateway.endpoint, self._context.settings
        asked = settings.model_dump(include={"strategy", "resample"})
        self.record.model = ModelRecord(name=name, endpoint=endpoint, max_attempts=settings.max_attempts, **asked)
        cloud = ", which forwards it to Ollama's cloud" if is_ollama_cloud(name) else ""
        log.info(
            "run_started", run=self.record.id, model=name, endpoint=endpoint, twin=bool(self.record.profile_sha256)
        )
        self._context.progress.note(f"Model: {name} at {endpoint}{cloud}")

    def add(self, attempt: Attempt) -> None:
        self.record.attempts.append(attempt.record())
        self.save()

    def finish(self, final: Attempt, notes: Sequence[str] = ()) -> Result:
        """`final` becomes the run's result."""
        folder, record, execution, summary = self.folder, self.record, final.execution, final.record()
        transcript, self.printed = final.transcript(), execution.stdout
        folder.promote(final.subfolder)
        folder.save_transcript("transcript.json", transcript)
        folder.write("output.txt", execution.stdout)
        answer, script = _answer_of(final, notes), final.reply.script
        if script is not None and answer.choices:
            folder.write("choices.R", script)
            script = None if answer.open_choices else write_in(script, answer.choices)
        if script is not None:
            folder.write("script.R", script)
        folder.write("answer.json", answer.model_dump_json(indent=1) + "\n")
        if execution.reported.evidence != folder.load_evidence():
            folder.write(EVIDENCE_FILE, execution.reported.evidence.model_dump_json())
        record.final_attempt = final.number
        record.outcome, record.error = execution.outcome, summary.error
        record.findings = list(dict.fromkeys([*answer.warnings, *summary.findings])) if not answer.open_choices else []
        record.open_choices = [choice.key for choice in answer.open_choices]
        record.script_sha256 = None if script is None else hash_text(script)
        record.advice = _how_to_go_on(self._context.final_folder or folder.path, answer) or record.advice
        record.outputs = [describe_file(folder.path / path, path) for path in execution.files]
        record.stdout_sha256 = hash_text(execution.stdout)
        self._context.audit_files("output", record.outputs, self._context.final_folder or folder.path)
        self._context.audit.write(
            "ended", outcome=record.outcome, script=record.script_sha256, stdout=record.stdout_sha256
        )
        self.save(with_report=True)
        log.info("run_ended", outcome=record.outcome, attempts=len(record.attempts), seconds=record.seconds)
        return _result(folder, record, execution.stdout, script, transcript, answer)


def stored_result(folder: RunFolder, record: RunRecord) -> Result:
    stdout, script = folder.read("output.txt") or "", folder.read("script.R")
    return _result(folder, record, stdout, script, folder.transcript(), folder.load_answer())


def _result(
    folder: RunFolder,
    record: RunRecord,
    stdout: str,
    script: str | None,
    transcript: list[TranscriptPart],
    answer: Answer,
) -> Result:
    return Result(
        outcome=cast(Outcome, record.outcome),
        attempts=len(record.attempts),
        stdout=stdout,
        error=record.error.text if record.error else None,
        warnings=all_warnings(record, transcript),
        files=[output.path for output in record.outputs],
        run_dir=folder.path,
        script=script,
        transcript=transcript,
        record=record,
        details=answer,
    )


def _answer_of(final: Attempt, warnings: Sequence[str]) -> Answer:
    """A script that failed has no conclusion, whatever it printed before."""
    execution = final.execution
    stdout, has_run = execution.stdout, execution.outcome in ("ok", "no_answer")
    return Answer(
        text="\n".join(statements_in(stdout, "answer")) if execution.outcome == "ok" else "",
        question=neutralise(final.reply.prose) if execution.outcome == "question" else "",
        assumptions=[*statements_in(stdout, "assumption"), *final.notes.assumptions] if has_run else [],
        choices=execution.reported.choices,
        people=[*(own := statements_in(stdout, "used", "left out")), *rows_left_out(execution, own)] if has_run else [],
        tables=execution.reported.tables,
        versions=execution.reported.versions,
        notes=final.notes.model_copy(update={"warnings": [*warnings, *final.notes.warnings]}),
    )


def _how_to_go_on(path: Path, answer: Answer) -> str | None:
    place = shlex.quote(str(path))
    if answer.question:
        return f'To reply: mergen-sandbox run "your reply" --after {place}'
    settings = "".join(f" --set {choice.number}=..." for choice in answer.open_choices)
    return f"To finish, with no model: mergen-sandbox answer {place}{settings}" if settings else None


@contextmanager
def recording(context: RunContext, rules: DataRules, out: Path | None) -> Iterator[Recorder]:
    record = RunRecord(
        id=context.run_id,
        version=version("mergen-sandbox"),
        policy_sha256=context.policy.sha256,
        data_classes=rules.names,
        thresholds=Thresholds.of(rules.values),
        started=datetime.now(UTC),
        image_id=context.sandbox().image_id,
        engine=context.images.engine.name,
        limits=context.settings.limits,
        unenforced_limits=context.unenforced_limits,
        inputs=[each.record for each in context.inputs],
        job=context.batch_job,
    )
    recorder = Recorder(context, RunFolder.create(out or Path(RUNS_FOLDER) / new_run_name()), record)
    try:
        recorder.folder.write(CLASS_MARKER, marker_text(record.data_classes))
        recorder.save()
        yield recorder
    except (MergenError, OSError, KeyboardInterrupt) as cause:
        error = StorageError.caused_by(cause, recorder.printed) if isinstance(cause, OSError) else cause
        record.outcome, record.stopped_by = None, str(error) or "Interrupted."
        if isinstance(error, MergenError):
            error.run_dir, error.attempts = recorder.folder.path, len(record.attempts)
        with suppress(MergenError):
            context.audit.write("stopped", cause=type(error).__name__)
        with suppress(OSError):
            if isinstance(error, StorageError) and error.stdout:
                recorder.folder.write("output.txt", error.stdout)
        with suppress(OSError):
            recorder.save()
            write_report(recorder.folder, record)
        raise error from None
