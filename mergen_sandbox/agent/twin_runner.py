"""Where the model's scripts run. It is made from a Twin, which only a Disclosure can give."""

import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from mergen_sandbox.agent.attempt import Attempt
from mergen_sandbox.agent.invented import Invented
from mergen_sandbox.agent.reply import Reply
from mergen_sandbox.disclosure.disclosure import Twin
from mergen_sandbox.disclosure.twin.sizes import SMALL_SIDE
from mergen_sandbox.execution.result import Execution
from mergen_sandbox.execution.runner import RunnerSetup, ScriptRunner
from mergen_sandbox.records.folder import RunFolder

if TYPE_CHECKING:
    from mergen_sandbox.agent.twin_checks import TwinChecks

# No more rows would mend these.
_NOT_ABOUT_SIZE = re.compile(r"^unexpected |could not find function|object .* not found|no package called")


class TwinRunner:
    def __init__(
        self,
        twin: Twin,
        whole: Callable[[], Twin],
        invented: Invented,
        setup: RunnerSetup,
        folder: RunFolder,
        install: Callable[[str], bool],
        checks: "TwinChecks | None" = None,
    ) -> None:
        """`twin` may be a small one, to save time. The model hears of a fault only if the `whole` twin has it too."""
        self.is_synthetic = twin.is_synthetic
        self._twin, self._checks = twin, checks
        self._scripts = ScriptRunner(
            setup, twin.inputs, "twin" if twin.is_synthetic else "data", with_evidence=bool(checks)
        )
        self._setup, self._folder, self._install, self._invented = setup, folder, install, invented
        self._whole = whole if twin.is_shrunk else None
        invented.note(twin)
        self.stand_by = self._scripts.stand_by

    def attempt(self, number: int, reply: Reply) -> Attempt:
        attempt = Attempt.begin(self._folder, number, f"attempts/{number}", reply)
        if reply.script is None:
            return replace(attempt, execution=Execution("question")) if reply.is_question else attempt
        if objection := self._invented.objection_to(reply.script):
            return replace(attempt, execution=Execution("error", objection))
        self._run(attempt, self._scripts, self._twin)
        if self._whole and _needs_more_rows(attempt):
            self._invented.note(whole := self._whole())
            self._run(attempt, ScriptRunner(self._setup, whole.inputs, "twin", with_evidence=bool(self._checks)), whole)
        attempt.findings = self._invented.review(attempt.findings, reply.script, attempt.execution)
        return attempt.requiring_an_answer()

    def _run(self, attempt: Attempt, scripts: ScriptRunner, twin: Twin) -> None:
        # Synthetic tables and plots are not kept, so that nobody can take them for results.
        place = self._setup.sandbox.private_folder() if self.is_synthetic else self._folder.path / attempt.subfolder
        execution = scripts.run(attempt.reply.script or "", place)
        while execution.error and execution.error.package and self._install(execution.error.package):
            for name in ("outputs", "plots"):
                shutil.rmtree(place / name, ignore_errors=True)
            execution = scripts.run(attempt.reply.script or "", place)
        attempt.ended(self._folder, execution, place, is_synthetic=self.is_synthetic)
        if self._checks:
            attempt.objections = self._checks.objections_to(attempt.reply.script or "", execution, twin, place)


def _needs_more_rows(attempt: Attempt) -> bool:
    execution = attempt.execution
    if execution.error:
        return execution.outcome == "error" and not _NOT_ABOUT_SIZE.search(execution.error.message)
    # Distances between all rows fit into memory only while those are few.
    compared = (seen.counts[0] for seen in execution.observations if seen.kind == "all_pairs" and seen.counts)
    has_fault = attempt.objections or any(finding.send_back for finding in attempt.findings)
    return max(compared, default=0) > 0.7 * SMALL_SIDE or bool(has_fault)
