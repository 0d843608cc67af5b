"""Works out which files a script gets, and under which names."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mergen_sandbox.errors import InputError
from mergen_sandbox.text import neutralise

MAX_FILES = 100_000
RUNS_FOLDER = "mergen-runs"


@dataclass(frozen=True)
class InputFile:
    name: str  # its path as the script sees it, relative to the working folder
    source: Path  # with links resolved
    is_from_folder: bool = False


@dataclass
class Inputs:
    files: list[InputFile] = field(default_factory=list)
    # Folders of nothing but regular files, which one mount can cover.
    plain_folders: dict[str, Path] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


def collect_inputs(paths: Iterable[Path], renamed: Mapping[Path, str] | None = None) -> Inputs:
    """A file or folder keeps its name unless it is `renamed`. The working folder itself (`.`) gives its contents."""
    inputs = Inputs()
    named: dict[str, Path] = {}
    for path in paths:
        try:
            source = path.resolve(strict=True)
            is_here = source == Path.cwd()
            name = "" if is_here else source.name if path.name in ("", "..") else path.name
            name = (renamed or {}).get(path, name)
            if named.get(name) == source:
                continue
            if name in named:
                raise _same_name(name, named[name], source)
            named[name] = source
            _add(inputs, name, source)
        except (OSError, RuntimeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "its links form a loop"
            raise InputError(f"Cannot read {getattr(error, 'filename', None) or path}: {cause}.") from None
    inputs.files = _without_repeats(inputs.files)
    return inputs


def _add(inputs: Inputs, name: str, source: Path) -> None:
    if source.is_file():
        inputs.files.append(_readable(name, source))
        return
    if not source.is_dir():
        raise InputError(f"{source} is a socket, pipe or device. Name a regular file or a folder.")

    is_plain = bool(name)
    device = source.stat().st_dev
    for entry in _walk(source, skip_own=not name):
        inner_name = str(name / entry.relative_to(source))
        status = entry.lstat()
        # Mounts inside a folder are not carried into the container with it.
        is_plain &= stat.S_ISREG(status.st_mode) and status.st_dev == device
        target = Path(os.path.realpath(entry)) if stat.S_ISLNK(status.st_mode) else entry
        if target.is_relative_to(source) and target.is_file():
            inputs.files.append(replace(_readable(inner_name, target), is_from_folder=True))
        else:
            inputs.left_out.append(neutralise(inner_name))
        if len(inputs.files) + len(inputs.left_out) > MAX_FILES:
            raise InputError(f"{source} holds more than {MAX_FILES:,} files. Name the ones that you need.")
    if is_plain:
        inputs.plain_folders[name] = source


def _walk(folder: Path, *, skip_own: bool = False) -> Iterator[Path]:
    """`skip_own` leaves out what a working folder holds besides data: hidden files and earlier runs."""
    for entry in sorted(folder.iterdir()):
        if skip_own and (entry.name.startswith(".") or entry.name == RUNS_FOLDER):
            continue
        if entry.is_dir() and not entry.is_symlink():
            yield from _walk(entry)
        else:
            yield entry


def _readable(name: str, source: Path) -> InputFile:
    if any(neutralise(text) != text or "\n" in text for text in (name, str(source))):
        raise InputError(f"The name of {str(source)!r} has control characters or is not UTF-8. Rename it.")
    if not os.access(source, os.R_OK):
        raise InputError(f"Cannot read {source}: Permission denied.")
    return InputFile(name, source)


def _without_repeats(files: list[InputFile]) -> list[InputFile]:
    by_name: dict[str, InputFile] = {}
    for file in files:
        if by_name.setdefault(file.name, file).source != file.source:
            raise _same_name(file.name, by_name[file.name].source, file.source)
    return list(by_name.values())


def _same_name(name: str, first: Path, second: Path) -> InputError:
    return InputError(
        f"Two inputs have the same name, {name}: {first} and {second}. Rename one, or pass a folder that holds both."
    )
