"""Repeats a stored script with no model, and says what has changed since."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from mergen_sandbox.analysis.admission import admit, clear
from mergen_sandbox.analysis.attempt import Bench
from mergen_sandbox.analysis.job import Job, Sources, gather_sources
from mergen_sandbox.analysis.recorder import recording
from mergen_sandbox.analysis.result import Result
from mergen_sandbox.analysis.session import Session
from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.inputs import InputFile, Inputs, collect_inputs
from mergen_sandbox.llm.reply import Reply
from mergen_sandbox.records.folder import RunFolder, check_unused
from mergen_sandbox.records.schema import RunRecord, describe_file, hash_text


def repeat_run(session: Session, earlier: RunFolder, data: Sequence[Path], out: Path | None) -> Result:
    check_unused(out)
    before, script = earlier.load_record(), earlier.read("script.R")
    if script is None:
        raise InputError(f"{earlier.path} holds no final script: its run had none, or its results were pruned.")
    job = Job(data=data, public=True)
    sources = gather_sources(job, session.progress) if data else _recorded_sources(before)
    admission = admit(session, sources, clear(session, job, sources, is_for_model=False, script=earlier.path))
    session.restore_packages(before.added_packages)

    with recording(session, admission, out) as recorder:
        session.progress.step("Running the script")
        bench = Bench(session, sources.inputs, recorder.folder)
        attempt = bench.attempt(1, "attempts/1", Reply(script, prose=""))
        recorder.add(attempt)
        execution, now = attempt.execution, recorder.record
        written = [describe_file(recorder.folder.path / attempt.subfolder / path, path) for path in execution.files]
        changes = _differences(
            "Input", {f.name: f.sha256 for f in before.inputs}, {f.name: f.sha256 for f in now.inputs}
        )
        facts = {
            "The script was edited.": hash_text(script) != before.script_sha256,
            f"The image is {now.image_id[7:19]}, and was {before.image_id[7:19]}.": now.image_id != before.image_id,
            f"The outcome is {execution.outcome}, and was {before.outcome}.": execution.outcome != before.outcome,
            "The printed output differs.": hash_text(execution.stdout) != before.stdout_sha256,
        }
        changes += [text for text, is_so in facts.items() if is_so]
        changes += _differences(
            "Output", {f.path: f.sha256 for f in before.outputs}, {f.path: f.sha256 for f in written}
        )
        now.question, now.rerun_of, now.changes = before.question, before.id, changes
        return recorder.finish(attempt)


def _recorded_sources(record: RunRecord) -> Sources:
    files = []
    for each in record.inputs:
        name = PurePosixPath(each.name)
        if not Path(each.path).is_file() or name.is_absolute() or ".." in name.parts:
            raise InputError(f"The input {each.name} is no longer at {each.path}. Name all inputs with --data.")
        files.append(InputFile(each.name, collect_inputs([Path(each.path)]).files[0].source))
    return Sources(Inputs(files), [], {}, [Path(each.path) for each in record.inputs])


def _differences(kind: str, before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [
        f"{kind} {name} {'is new' if name not in before else 'is gone' if name not in now else 'differs'}."
        for name in {**before, **now}
        if before.get(name) != now.get(name)
    ]
