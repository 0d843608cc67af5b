"""The two jobs, from checked settings to a result: answer a question, or run a given script."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from mergen_sandbox.analysis.attempt import Attempt, Bench
from mergen_sandbox.analysis.conversation import Conversation
from mergen_sandbox.analysis.discovery import find_named_files
from mergen_sandbox.analysis.loop import make_attempts
from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.analysis.recorder import recording
from mergen_sandbox.analysis.result import Result
from mergen_sandbox.analysis.settings import Settings
from mergen_sandbox.errors import EndpointError, InputError, StorageError
from mergen_sandbox.execution.engine import Engine
from mergen_sandbox.execution.images import ensure_image
from mergen_sandbox.execution.inputs import Inputs, collect_inputs
from mergen_sandbox.execution.packages import offered_packages
from mergen_sandbox.execution.sandbox import Sandbox, check_script
from mergen_sandbox.llm.model import Model, is_ollama_cloud
from mergen_sandbox.llm.prompts import STRATEGIES
from mergen_sandbox.llm.reply import Reply
from mergen_sandbox.logs import log
from mergen_sandbox.records.folder import check_unused
from mergen_sandbox.records.schema import ModelRecord
from mergen_sandbox.text import neutralise, some_of

_LONGEST_QUESTION = 50_000


def answer_question(
    question: str,
    data: Sequence[Path],
    settings: Settings,
    model: Model,
    out: Path | None,
    progress: Progress,
) -> Result:
    question = neutralise(question).strip()
    if not question or len(question) > _LONGEST_QUESTION:
        raise InputError(f"The question must have between 1 and {_LONGEST_QUESTION:,} characters.")
    if not data:
        data, missing = find_named_files(question, Path.cwd())
        names = ", ".join(str(path.relative_to(Path.cwd())) for path in data)
        progress.note(f"Files named in the question: {names or 'none'}")
        if missing:
            progress.note(f"Named, but not in the working folder: {some_of(missing)}")
    inputs = _checked_inputs(data, out, progress)

    with open_sandbox(progress) as sandbox:
        progress.step("Reading the files")
        packages = offered_packages(sandbox) if STRATEGIES[settings.strategy].file_detail == "layout" else []
        conversation = Conversation(question, inputs.files, packages, settings)
        with recording(out, sandbox.image_id, settings.limits, inputs.files) as recorder:
            recorder.record.question = question
            recorder.record.model = ModelRecord(
                name=model.name,
                endpoint=model.endpoint,
                strategy=settings.strategy,
                resample=settings.resample,
                max_attempts=settings.max_attempts,
            )
            cloud = ", which forwards it to Ollama's cloud" if is_ollama_cloud(model.name) else ""
            log.info("run_started", model=model.name, endpoint=model.endpoint, inputs=len(inputs.files))
            progress.note(f"Model: {model.name} at {model.endpoint}{cloud}")
            progress.note("The data is declared public: the model may see real rows and real errors.")
            bench = Bench(sandbox, sandbox.mount(inputs), settings.limits, recorder.folder)
            attempts: list[Attempt] = []
            notes = []
            try:
                for attempt in make_attempts(conversation, model, bench, settings.max_attempts, progress):
                    attempts.append(attempt)
                    recorder.add(attempt)
            except EndpointError as error:
                if not any(attempt.execution.outcome == "ok" for attempt in attempts):
                    raise
                notes.append(f"No further correction could be had. {error}")
            return recorder.finish(max(attempts, key=lambda attempt: attempt.merit), notes)


def run_script(
    reply: Reply, data: Sequence[Path], settings: Settings, out: Path | None, progress: Progress
) -> Result:
    check_script(reply.script or "")
    inputs = _checked_inputs(data, out, progress)
    with (
        open_sandbox(progress) as sandbox,
        recording(out, sandbox.image_id, settings.limits, inputs.files) as recorder,
    ):
        progress.step("Running the script")
        bench = Bench(sandbox, sandbox.mount(inputs), settings.limits, recorder.folder)
        attempt = bench.attempt(1, "attempts/1", reply)
        recorder.add(attempt)
        return recorder.finish(attempt)


@contextmanager
def open_sandbox(progress: Progress) -> Iterator[Sandbox]:
    try:
        with closing(Engine()) as engine, Sandbox(engine, ensure_image(engine, progress.build).id) as sandbox:
            yield sandbox
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise StorageError(f"Cannot read or write a file on this machine: {error.strerror}{place}.") from None


def _checked_inputs(data: Sequence[Path], out: Path | None, progress: Progress) -> Inputs:
    if out:
        check_unused(out)
    inputs = collect_inputs(data)
    if inputs.left_out:
        progress.note(f"Left out, as they are not files inside the folder given: {some_of(inputs.left_out)}")
    return inputs
