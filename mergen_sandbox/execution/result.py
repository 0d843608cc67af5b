"""What one run of a script produced. All of it is untrusted, and its text is already neutralised."""

from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["ok", "error", "no_code", "missing_package", "timeout", "out_of_memory", "disk_full", "output_limit"]
PartKind = Literal["output", "message", "warning", "stderr", "plot"]


@dataclass(frozen=True)
class Part:
    """One piece of the transcript. A plot's text is its path in the output folder."""

    kind: PartKind
    text: str
    line: int | None = None


@dataclass(frozen=True)
class ScriptError:
    message: str
    call: str | None = None
    line: int | None = None
    package: str | None = None

    def __str__(self) -> str:
        place = (f" on line {self.line}" if self.line else "") + (f" in {self.call}" if self.call else "")
        return f"Error{place}: {self.message}"


@dataclass(frozen=True)
class Observation:
    """A sign of silent failure, as sandbox/signs.R reports it."""

    kind: str
    subject: str = ""
    counts: tuple[int, ...] = ()
    line: int | None = None


@dataclass(frozen=True)
class Execution:
    outcome: Outcome
    error: ScriptError | None = None
    parts: list[Part] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    skipped_files: list[str] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def stdout(self) -> str:
        return "".join(part.text for part in self.parts if part.kind == "output")
