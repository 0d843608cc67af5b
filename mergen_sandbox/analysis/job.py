"""What a user asks for, and the files that it involves."""

import filecmp
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mergen_sandbox.analysis.discovery import find_named_files
from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.data.reader import known_extension
from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.inputs import InputFile, Inputs, collect_inputs
from mergen_sandbox.execution.sandbox import MAX_SCRIPT_SIZE
from mergen_sandbox.llm.reply import Reply, parse_reply
from mergen_sandbox.text import neutralise, some_of

_LONGEST_QUESTION = 50_000


@dataclass(frozen=True)
class History:
    """What a follow-up builds on. It has no place for a result, or for whether there was one."""

    questions: Sequence[str] = ()
    script: str = ""
    # Real texts, by the placeholders that stand for them in the script.
    placeholders: Mapping[str, str] = field(default_factory=dict)
    # It was edited, or written with the real files in view, so it may hold real names and identifiers.
    has_real_names: bool = False


@dataclass(frozen=True)
class Job:
    question: str = ""
    data: Sequence[Path] = ()
    public: bool = False
    share: Sequence[str] = ()
    references: Sequence[Path] = ()
    dummies: Mapping[Path, Path] = field(default_factory=dict)
    profile: Path | None = None
    hint: str | None = None
    history: History | None = None
    renamed: Mapping[Path, str] = field(default_factory=dict)

    def text(self) -> str:
        """All of the user's own words."""
        question, hint = neutralise(self.question).strip(), neutralise(self.hint or "").strip()
        if not question or len(question) + len(hint) > _LONGEST_QUESTION:
            raise InputError(f"The question must have between 1 and {_LONGEST_QUESTION:,} characters.")
        return f"{question}\nHint: {hint}" if hint else question


@dataclass(frozen=True)
class Sources:
    inputs: Inputs  # all that the script gets when it runs on the real data
    references: list[InputFile]
    dummies: dict[str, Path]  # by the name of the file that each stands in for
    paths: list[Path]  # as the user named them

    @property
    def data(self) -> list[InputFile]:
        return [file for file in self.inputs.files if file not in self.references]


def gather_sources(job: Job, progress: Progress) -> Sources:
    if job.public and (job.share or job.dummies or job.profile):
        raise InputError("With --public there is no twin, so --share, --dummy and --profile do not apply.")
    references = collect_inputs(job.references).files
    stand_ins = {_one_file(real).source: _one_file(dummy).source for real, dummy in job.dummies.items()}
    paths = list(job.data)
    if job.question and not paths:
        paths = _named_in(job, [*(file.source for file in references), *stand_ins.values()], progress)
    real = {file.source: file for file in collect_inputs(paths, job.renamed).files}
    paths += [path for path in job.dummies if path.resolve() not in real]
    if both := [file.name for file in references if file.source in real or file.source in stand_ins]:
        raise InputError(f"{some_of(both)} is given both as data and as a public reference. Choose one.")
    for dummy in stand_ins.values():
        if any(filecmp.cmp(dummy, source, shallow=False) for source in {*real, *stand_ins}):
            raise InputError(f"The dummy {dummy} is the same as a real file. The model may see it, so invent it.")

    inputs = collect_inputs([*paths, *job.references], job.renamed)
    if inputs.left_out:
        progress.note(f"Left out, as they are not files inside the folder given: {some_of(inputs.left_out)}")
    if not job.public:
        _leave_out_other_formats(inputs, {*stand_ins, *(file.source for file in references)}, progress)
    return Sources(
        inputs, references, {f.name: stand_ins[f.source] for f in inputs.files if f.source in stand_ins}, paths
    )


def read_script(path: Path) -> Reply:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SCRIPT_SIZE + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    is_reply = path.suffix.lower() == ".md" and len(text) <= MAX_SCRIPT_SIZE
    return parse_reply(text) if is_reply else Reply(text, prose="")


def _named_in(job: Job, not_data: list[Path], progress: Progress) -> list[Path]:
    ignored = [path.name for path in [*job.references, *job.dummies, *job.dummies.values()]]
    found, missing = find_named_files(job.text(), Path.cwd(), ignored)
    found = [path for path in found if path.resolve() not in not_data]
    names = ", ".join(str(path.relative_to(Path.cwd())) for path in found)
    progress.note(f"Files named in the question: {names or 'none'}")
    if missing:
        progress.note(f"Named, but not in the working folder: {some_of(missing)}")
    return found


def _one_file(path: Path) -> InputFile:
    if path.is_dir():
        raise InputError(f"--dummy takes two files, and {path} is a folder.")
    return collect_inputs([path]).files[0]


def _leave_out_other_formats(inputs: Inputs, exempt: set[Path], progress: Progress) -> None:
    others = {f for f in inputs.files if f.is_from_folder and not known_extension(f.name) and f.source not in exempt}
    if others:
        progress.note(f"Left out, as no twin can be made of them: {some_of(sorted(f.name for f in others))}")
        inputs.files = [file for file in inputs.files if file not in others]
        inputs.plain_folders.clear()
        if not inputs.files:
            raise InputError("The folder holds no CSV, TSV, BED, Excel or RDS file. Other files need --dummy.")
