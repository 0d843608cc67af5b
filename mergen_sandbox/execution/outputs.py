"""Copies a script's files out of the tar stream that its container sends.

The stream is untrusted. We create only new regular files and their folders, under names that we
checked, so no path on the host is ever one that the script could point elsewhere.
"""

import errno
import os
import re
import shutil
import tarfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from mergen_sandbox.policy.limits import Limits
from mergen_sandbox.text import neutralise

_PLOT = re.compile(r"tmp/\.mergen/plots/(\d+-\d+\.png)")
_MAX_DEPTH = 32
_NAME_IS_UNUSABLE = {errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL}


@dataclass
class Outputs:
    """Paths are relative to the destination."""

    files: list[str] = field(default_factory=list)
    plots: dict[str, str] = field(default_factory=dict)  # from the runner's name for a plot to its path
    skipped: list[str] = field(default_factory=list)
    over_limit: bool = False


def extract_outputs(stream: IO[bytes], destination: Path, limits: Limits) -> Outputs:
    outputs = Outputs()
    room = limits.usable_disk
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for count, member in enumerate(archive, start=1):
            room -= member.size
            if room < 0 or count > limits.files:
                outputs.over_limit = True
                break
            plot = _PLOT.fullmatch(member.name)
            path = f"plots/plot-{len(outputs.plots) + 1:03d}.png" if plot else _output_path(member.name)
            content = archive.extractfile(member) if member.isreg() else None
            if path and content and _create(destination, path, content):
                outputs.files.append(path)
                if plot:
                    outputs.plots[plot[1]] = path
            else:
                outputs.skipped.append(neutralise(member.name.removeprefix("work/")))
    return outputs


def _output_path(name: str) -> str | None:
    top, *steps = name.split("/")
    if top != "work" or not 0 < len(steps) <= _MAX_DEPTH or {"", ".", ".."} & set(steps):
        return None
    return "/".join(["outputs", *(re.sub(r"[\t\n\\\ufffd]", "_", neutralise(step)) for step in steps)])


def _create(destination: Path, path: str, content: IO[bytes]) -> bool:
    target = destination / path
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        if error.errno in _NAME_IS_UNUSABLE:
            return False
        raise
    with os.fdopen(descriptor, "wb") as file:
        shutil.copyfileobj(content, file)
    return True
