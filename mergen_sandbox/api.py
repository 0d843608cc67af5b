"""The Python API. The command line calls these same functions."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypedDict, Unpack

from mergen_sandbox.analysis.controller import answer_question, export_twin, first_request, run_script
from mergen_sandbox.analysis.job import Job
from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.analysis.result import Result
from mergen_sandbox.analysis.session import open_session
from mergen_sandbox.analysis.settings import Settings, config_path, load_settings
from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.sandbox import MAX_SCRIPT_SIZE
from mergen_sandbox.llm.model import Message, Model
from mergen_sandbox.llm.reply import Reply, parse_reply

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]


class LimitOptions(TypedDict, total=False):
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


class TwinOptions(TypedDict, total=False):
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
    with open_session(settings, progress) as session, closing(connect(settings, session.progress)) as model:
        return answer_question(session, job, model, _path(out))


def preview(
    question: str, data: Paths = (), *, progress: Progress | None = None, **options: Unpack[QuestionOptions]
) -> list[Message]:
    """The messages that `run` would send first. Nothing is sent."""
    job, settings = _split(question, data, options)
    with open_session(settings, progress) as session:
        return first_request(session, job)


def twin(data: Paths, out: AnyPath, *, progress: Progress | None = None, **options: Unpack[TwinOptions]) -> Path:
    """Write profile.json and the twin's files to a new folder."""
    job, settings = _split("", data, options, for_model=False)
    with open_session(settings, progress) as session:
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
    with open_session(load_settings(options, for_model=False), progress) as session:
        return run_script(session, _read_script(Path(script)), _paths(data), _path(out))


def connect(settings: Settings, progress: Progress) -> Model:
    if not settings.model:
        raise InputError(f"No model is set. Pass --model, set MERGEN_SANDBOX_MODEL, or set model in {config_path()}.")
    if not settings.base_url:
        raise InputError(
            f"No endpoint is set. Pass --base-url, set OPENAI_BASE_URL, or set base_url in {config_path()}. "
            "Ollama's is http://127.0.0.1:11434/v1, and OpenAI's is https://api.openai.com/v1."
        )
    # Importing openai takes most of a second, which running a given script need not pay.
    from mergen_sandbox.llm.client import ChatClient

    return ChatClient(
        settings.model,
        settings.base_url,
        max_tokens=settings.max_tokens,
        temperature=settings.chosen_temperature,
        on_retry=progress.note,
    )


def _split(question: str, data: Paths, options: Mapping[str, Any], *, for_model: bool = True) -> tuple[Job, Settings]:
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
    return job, load_settings(rest, for_model=for_model)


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
