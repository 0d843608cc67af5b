"""The Python API. The command line calls these same functions."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict, Unpack

from mergen_sandbox.analysis.controller import answer_question, export_twin, first_request, run_script
from mergen_sandbox.analysis.job import Job
from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.analysis.rerun import repeat_run
from mergen_sandbox.analysis.result import Result
from mergen_sandbox.analysis.session import open_session
from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.sandbox import MAX_SCRIPT_SIZE
from mergen_sandbox.llm.model import Message
from mergen_sandbox.llm.reply import Reply, parse_reply
from mergen_sandbox.records.folder import RunFolder

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]


class CommonOptions(TypedDict, total=False):
    policy: AnyPath | None


class LimitOptions(CommonOptions, total=False):
    timeout: float | None
    memory: int | str | None
    cpus: float | None
    processes: int | None
    disk: int | str | None
    files: int | None
    output: int | str | None


class RunOptions(LimitOptions, total=False):
    model: str | None
    base_url: str | None
    strategy: str | None
    system_prompt: str | None
    attempts: int | None
    resample: bool | None
    max_tokens: int | None
    temperature: float | None


class TwinOptions(CommonOptions, total=False):
    share: str | Iterable[str]
    dummy: Mapping[AnyPath, AnyPath]
    profile: AnyPath | None


class QuestionOptions(RunOptions, TwinOptions, total=False):
    public: bool
    reference: Paths
    hint: str | None


def run(
    question: str,
    data: Paths = (),
    *,
    out: AnyPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[QuestionOptions],
) -> Result:
    """Have a model answer `question` with R. A failed analysis is a result; all else raises MergenError."""
    job, settings = _split(question, data, options)
    with open_session("run", settings, progress) as session:
        return answer_question(session, job, _path(out))


def preview(
    question: str, data: Paths = (), *, progress: Progress | None = None, **options: Unpack[QuestionOptions]
) -> list[Message]:
    """The messages that `run` would send first. Nothing is sent."""
    job, settings = _split(question, data, options)
    with open_session("preview", settings, progress) as session:
        return first_request(session, job)


def twin(data: Paths, out: AnyPath, *, progress: Progress | None = None, **options: Unpack[TwinOptions]) -> Path:
    """Write profile.json and the twin's files to a new folder."""
    job, settings = _split("", data, options)
    with open_session("twin", settings, progress) as session:
        return export_twin(session, job, Path(out))


def execute(
    script: AnyPath,
    data: Paths = (),
    *,
    out: AnyPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[LimitOptions],
) -> Result:
    """Run an R file, or a model's reply saved as .md, in the sandbox. No model is involved."""
    with open_session("exec", options, progress) as session:
        return run_script(session, _read_script(Path(script)), Path(script), _paths(data), _path(out))


def rerun(
    run_dir: AnyPath,
    data: Paths = (),
    *,
    out: AnyPath | None = None,
    progress: Progress | None = None,
    **options: Unpack[LimitOptions],
) -> Result:
    """Repeat a run's final script with no model. The result's `record.changes` lists what differs."""
    earlier = RunFolder(Path(run_dir))
    given = {key: value for key, value in options.items() if value is not None}
    with open_session("rerun", earlier.load_record().limits.model_dump() | given, progress) as session:
        return repeat_run(session, earlier, _paths(data), _path(out))


def _split(question: str, data: Paths, options: Mapping[str, Any]) -> tuple[Job, dict[str, Any]]:
    rest = dict(options)
    share = rest.pop("share", ())
    public = rest.pop("public", False)
    if not isinstance(public, bool):
        raise InputError("public must be True or False.")
    job = Job(
        question=question,
        data=_paths(data),
        public=public,
        share=[share] if isinstance(share, str) else list(share),
        references=_paths(rest.pop("reference", ())),
        dummies={Path(real): Path(dummy) for real, dummy in rest.pop("dummy", {}).items()},
        profile=_path(rest.pop("profile", None)),
        hint=rest.pop("hint", None),
    )
    return job, rest


def _read_script(path: Path) -> Reply:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SCRIPT_SIZE + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    is_reply = path.suffix.lower() == ".md" and len(text) <= MAX_SCRIPT_SIZE
    return parse_reply(text) if is_reply else Reply(text, prose="")


def _paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in listed:
        raise InputError("A path is empty. To use the whole working folder, pass a dot.")
    return [Path(path) for path in listed]


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
