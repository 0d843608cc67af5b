"""Builds every message that a model is sent. No other code may."""

from collections.abc import Sequence

from mergen_sandbox.analysis.attempt import Attempt
from mergen_sandbox.analysis.settings import Settings
from mergen_sandbox.data.describe import describe_files
from mergen_sandbox.execution.inputs import InputFile
from mergen_sandbox.llm import prompts
from mergen_sandbox.llm.model import Message
from mergen_sandbox.llm.reply import without_thinking
from mergen_sandbox.text import clip

_LONGEST_ERROR = 1500
_LONGEST_WARNING = 300
_MOST_WARNINGS = 5
_LONGEST_CUT_OFF_REPLY = 1000


class Conversation:
    def __init__(
        self, question: str, files: Sequence[InputFile], packages: Sequence[str], settings: Settings
    ) -> None:
        """The model may learn anything about `files`."""
        self._strategy = prompts.STRATEGIES[settings.strategy]
        self._resample = settings.resample
        descriptions = describe_files({file.name: file.source for file in files}, self._strategy.file_detail)
        instructions = settings.system_prompt or self._strategy.instructions
        self.messages = [
            Message(role="system", content=prompts.system_prompt(instructions, packages)),
            Message(role="user", content=prompts.task(question, descriptions)),
        ]

    def is_settled_by(self, attempt: Attempt) -> bool:
        return self._feedback(attempt) is None

    def learn_from(self, attempt: Attempt) -> None:
        feedback = self._feedback(attempt)
        if self._resample or feedback is None or attempt.completion is None:
            return
        reply = without_thinking(attempt.completion.text).strip() or "(no reply)"
        if attempt.reply.problem == "cut_off":
            reply = clip(reply, _LONGEST_CUT_OFF_REPLY)
        self.messages += [Message(role="assistant", content=reply), Message(role="user", content=feedback)]

    def _feedback(self, attempt: Attempt) -> str | None:
        if attempt.reply.problem:
            return prompts.unusable_reply(attempt.reply.problem)
        if error := attempt.execution.error:
            warnings = dict.fromkeys(part.text for part in attempt.execution.parts if part.kind == "warning")
            recent = [clip(text, _LONGEST_WARNING) for text in list(warnings)[-_MOST_WARNINGS:]]
            package = error.package and clip(error.package, 100)
            return prompts.failed(clip(str(error), _LONGEST_ERROR), recent, package)
        findings = [finding.text for finding in attempt.findings if finding.send_back]
        return prompts.suspicious(findings) if findings and self._strategy.corrects_signs else None
