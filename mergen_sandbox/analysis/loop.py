"""Ask, run, correct."""

import time
from collections.abc import Iterator

from mergen_sandbox.analysis.attempt import Attempt, Bench
from mergen_sandbox.analysis.conversation import Conversation
from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.llm.model import Model
from mergen_sandbox.llm.reply import parse_reply
from mergen_sandbox.logs import log
from mergen_sandbox.text import clip


def make_attempts(
    conversation: Conversation, model: Model, bench: Bench, max_attempts: int, progress: Progress
) -> Iterator[Attempt]:
    """An engine or endpoint failure leaves as an exception, so the model never hears of it."""
    for number in range(1, max_attempts + 1):
        label, subfolder = f"Attempt {number} of {max_attempts}", f"attempts/{number}"
        progress.step(f"{label}: {model.name} is writing")
        bench.folder.write_json(f"{subfolder}/request.json", conversation.messages)
        asked = time.monotonic()
        completion = model.complete(conversation.messages)
        model_seconds = time.monotonic() - asked
        log.info("reply_received", attempt=number, seconds=round(model_seconds, 3), size=len(completion.text))
        bench.folder.write(f"{subfolder}/reply.md", completion.text)

        progress.step(f"{label}: running")
        attempt = bench.attempt(number, subfolder, parse_reply(completion.text, completion.finish_reason))
        attempt.completion, attempt.model_seconds = completion, model_seconds
        progress.note(f"{label} {_summary(attempt)}")
        yield attempt
        if conversation.is_settled_by(attempt):
            return
        conversation.learn_from(attempt)


def _summary(attempt: Attempt) -> str:
    if error := attempt.execution.error:
        return f"failed: {clip(' '.join(error.message.split()), 200)}"
    doubts = [finding.text for finding in attempt.findings if finding.send_back]
    return f"ran, with a warning. {doubts[0]}" if doubts else "ran."
