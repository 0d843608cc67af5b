"""Decides how a script ended, from what the supervisor and R reported."""

import re
import signal
from dataclasses import replace

from mergen_sandbox.execution.result import Outcome, ScriptError
from mergen_sandbox.execution.transcript import Transcript
from mergen_sandbox.policy.limits import Limits
from mergen_sandbox.text import format_size

_NO_PACKAGE = re.compile(r"there is no package called [‘'\"]([\w.]+)")
_NO_MEMORY = re.compile(r"cannot allocate (vector|memory)|could not allocate memory|std::bad_alloc")


def judge(reason: str, status: int, transcript: Transcript, limits: Limits) -> tuple[Outcome, ScriptError | None]:
    if stopped := _at_limit(reason, limits):
        return stopped[0], ScriptError(stopped[1], line=transcript.line)
    if status == 0:
        return "ok", None

    error = transcript.error or _error_without_condition(status, transcript)
    # R removes its temporary folder as it exits, so the supervisor may find the disk free again.
    if "No space left on device" in error.message:
        return "disk_full", error
    if _NO_MEMORY.search(error.message):
        return "out_of_memory", error
    if package := _missing_package(error, transcript):
        return "missing_package", replace(error, package=package)
    return "error", error


def _at_limit(reason: str, limits: Limits) -> tuple[Outcome, str] | None:
    disk = format_size(limits.usable_disk)
    stops: dict[str, tuple[Outcome, str]] = {
        "time": ("timeout", f"The script was stopped at the time limit of {limits.timeout:g} seconds."),
        "memory": ("out_of_memory", f"The script ran out of its {format_size(limits.memory)} of memory."),
        "processes": ("error", f"The script was stopped at the limit of {limits.processes} processes."),
        "disk": ("disk_full", f"The script filled its disk of {disk} and {limits.files:,} files."),
        "output": ("output_limit", f"The script printed more than {format_size(limits.output)}."),
        "files": ("output_limit", f"The script's files exceed {disk}, or number over {limits.files:,}."),
    }
    return stops.get(reason)


def _error_without_condition(status: int, transcript: Transcript) -> ScriptError:
    """A crash, quit(status = ...), or an error such as a full C stack that leaves no room for handlers."""
    stderr = "".join(part.text for part in transcript.parts if part.kind == "stderr").strip()
    if status - 128 in signal.valid_signals():
        ending = f"R crashed: {signal.strsignal(status - 128)}."
    else:
        ending = f"R ended with status {status}."
    return ScriptError(f"{ending}\n{stderr[-1500:]}".strip(), line=transcript.line)


def _missing_package(error: ScriptError, transcript: Transcript) -> str | None:
    if error.package:
        return error.package
    texts = [error.message]
    # require() only warns; the script then fails at the first function from that package.
    if "could not find function" in error.message or "unable to install packages" in error.message:
        texts += [part.text for part in transcript.parts if part.kind == "warning"]
    found = _NO_PACKAGE.search("\n".join(texts))
    return found[1] if found else None
