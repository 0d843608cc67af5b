"""One script, run once, and what it leaves in the run's folder."""

from dataclasses import asdict, dataclass, field

from mergen_sandbox.analysis.findings import Finding, examine, severity
from mergen_sandbox.execution.mounts import Mounts
from mergen_sandbox.execution.result import Execution, ScriptError
from mergen_sandbox.execution.sandbox import Sandbox
from mergen_sandbox.llm.model import Completion
from mergen_sandbox.llm.reply import Reply
from mergen_sandbox.policy.limits import Limits
from mergen_sandbox.records.folder import RunFolder
from mergen_sandbox.records.schema import AttemptRecord, ErrorRecord, TranscriptPart, hash_text
from mergen_sandbox.text import neutralise

_NOT_RUN = {
    "no_code": "The reply holds no R code.",
    "cut_off": "The reply was cut off, so it was not run. If that repeats, raise --max-tokens.",
    "filtered": "The endpoint's content filter stopped the reply, so it was not run.",
}


@dataclass
class Attempt:
    number: int
    subfolder: str
    reply: Reply
    execution: Execution
    findings: list[Finding] = field(default_factory=list)
    completion: Completion | None = None
    model_seconds: float = 0

    @property
    def merit(self) -> tuple[bool, bool, int, int]:
        """Orders attempts from worst to best. Between equals, the later one has learnt more."""
        ran = self.execution.outcome == "ok"
        return ran, self.reply.script is not None, -severity(self.findings), self.number

    def record(self) -> AttemptRecord:
        error = self.execution.error
        return AttemptRecord(
            number=self.number,
            folder=self.subfolder,
            outcome=self.execution.outcome,
            error=ErrorRecord(text=str(error), **asdict(error)) if error else None,
            findings=[finding.text for finding in self.findings],
            prose=neutralise(self.reply.prose),
            script_sha256=hash_text(self.reply.script) if self.reply.script is not None else None,
            prompt_tokens=self.completion.prompt_tokens if self.completion else None,
            completion_tokens=self.completion.completion_tokens if self.completion else None,
            model_seconds=round(self.model_seconds, 3),
            sandbox_seconds=self.execution.seconds,
        )

    def transcript(self) -> list[TranscriptPart]:
        return [TranscriptPart(**asdict(part)) for part in self.execution.parts]


@dataclass(frozen=True)
class Bench:
    """Where attempts run: a sandbox with one set of files."""

    sandbox: Sandbox
    mounts: Mounts
    limits: Limits
    folder: RunFolder
    is_twin: bool = False

    def attempt(self, number: int, subfolder: str, reply: Reply, objection: ScriptError | None = None) -> Attempt:
        """With an `objection`, the script is stored but not run."""
        if reply.script is None:
            error = ScriptError(_NOT_RUN[reply.problem or "no_code"])
            return Attempt(number, subfolder, reply, Execution("no_code", error))
        self.folder.write(f"{subfolder}/script.R", reply.script)
        if objection:
            return Attempt(number, subfolder, reply, Execution("error", objection))
        # The twin's tables and plots are not kept, so that nobody can take them for results.
        destination = self.sandbox.private_folder() if self.is_twin else self.folder.path / subfolder
        execution = self.sandbox.run(reply.script, self.mounts, self.limits, destination)
        attempt = Attempt(number, subfolder, reply, execution, examine(execution, destination))
        name = "synthetic-transcript.json" if self.is_twin else "transcript.json"
        self.folder.save_transcript(f"{subfolder}/{name}", attempt.transcript())
        return attempt
