"""The image as a SIF file, which is how Apptainer takes it."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from mergen_sandbox.errors import EngineError
from mergen_sandbox.execution.engine import REQUEST_SECONDS, BuildError, Image

NAME_LABEL = "mergen-sandbox.name"
ORIGIN_LABEL = "mergen-sandbox.exported-from"
_RECIPE = "Bootstrap: docker-archive\nFrom: image.tar\n\n%labels\n{labels}\n"


class Sif:
    def __init__(self, path: Path, sha256_of: Callable[[Path], str]) -> None:
        self.given = Path(os.path.normpath(path.absolute()))
        self.path = Path(os.path.realpath(self.given))
        self._sha256_of = sha256_of
        if not (self.path.is_file() and os.access(self.path, os.R_OK)):
            raise EngineError(f"The image {path} is missing or unreadable. `mergen-sandbox image export` writes one.")
        self._version = self._current_version()

    @cached_property
    def image(self) -> Image:
        """Its ID is the file's hash. Its names are the one that it was exported under, and its path."""
        labels = _labels(self.path, self._version)
        # A label that looked like a path would pass for the file that a policy names.
        if labels.get(NAME_LABEL, "/").startswith("/"):
            raise EngineError(f"{self.path} was not written by `mergen-sandbox image export`.")
        names = dict.fromkeys([labels[NAME_LABEL], str(self.given), str(self.path)])
        return Image(f"sha256:{self._sha256_of(self.path)}", list(names), labels)

    def require_unchanged(self) -> None:
        if self._current_version() != self._version:
            raise EngineError(f"The image {self.path} was replaced during the run. Run the command again.")

    def _current_version(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns


def write_sif(archive: Iterable[bytes], name: str, image_id: str, target: Path) -> None:
    """`archive` is what an engine saves. All is done beside the target, since /tmp is often too small."""
    program = apptainer_program()
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.absolute().parent) as scratch:
        folder = Path(scratch)
        with (folder / "image.tar").open("wb") as file:
            file.writelines(archive)
        (folder / "recipe").write_text(_RECIPE.format(labels=f"{NAME_LABEL} {name}\n{ORIGIN_LABEL} {image_id}"))
        command = [program, "--quiet", "build", "image.sif", "recipe"]
        environment = bare_environment() | {"APPTAINER_TMPDIR": scratch, "APPTAINER_DISABLE_CACHE": "1"}
        # Each container unpacks what R reads, which LZ4 is made for. Apptainer before 1.4 ignores this.
        environment["APPTAINER_MKSQUASHFS_ARGS"] = "-comp lz4"
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise BuildError(f"Apptainer could not build the SIF file: {done.stderr.strip()[-1000:]}")
        (folder / "image.sif").chmod(0o644)
        (folder / "image.sif").rename(target)


def apptainer_program() -> str:
    if program := shutil.which("apptainer"):
        return str(Path(program).absolute())
    raise EngineError("Apptainer is not on the PATH. Install it, or load its module.")


def bare_environment() -> dict[str, str]:
    """Apptainer takes mounts, variables and options from its environment, so it gets none of ours."""
    return {"PATH": os.pathsep.join([str(Path(apptainer_program()).parent), os.environ.get("PATH", os.defpath)])}


@lru_cache
def ask_apptainer(*arguments: str) -> str:
    """For facts that cannot change while we run."""
    return _run(*arguments)


@lru_cache
def _labels(path: Path, version: tuple[int, ...]) -> dict[str, str]:
    return dict(json.loads(_run("inspect", "--json", "--labels", str(path)))["data"]["attributes"].get("labels", {}))


def _run(*arguments: str) -> str:
    command = [apptainer_program(), *arguments]
    try:
        done = subprocess.run(
            command, env=bare_environment(), capture_output=True, text=True, errors="replace", timeout=REQUEST_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise EngineError(f"`apptainer {arguments[0]}` did not answer.") from None
    if done.returncode:
        raise EngineError(f"`apptainer {arguments[0]}` failed: {done.stderr.strip()[-500:]}")
    return done.stdout
