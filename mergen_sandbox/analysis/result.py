"""What a caller gets back from a run."""

from dataclasses import dataclass
from pathlib import Path

from mergen_sandbox.execution.result import Outcome
from mergen_sandbox.records.schema import RunRecord, TranscriptPart


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    attempts: int
    stdout: str
    error: str | None
    warnings: list[str]
    files: list[str]
    run_dir: Path
    script: str | None
    transcript: list[TranscriptPart]
    record: RunRecord

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def report(self) -> Path:
        return self.run_dir / "report.html"
