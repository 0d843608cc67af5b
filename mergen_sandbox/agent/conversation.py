"""Builds every message that a model is sent. No other code may.

It is given a disclosure, and attempts on its twin. So nothing real is within its reach, apart from a RealFailure
where the policy allows retries.
"""

from functools import partial

from mergen_sandbox.agent import prompts
from mergen_sandbox.agent.attempt import Attempt
from mergen_sandbox.agent.describe import describe_profile, list_names, show_heads, unused_calls
from mergen_sandbox.agent.prompts import Strategy
from mergen_sandbox.agent.reply import repeats, without_thinking
from mergen_sandbox.disclosure.disclosure import Disclosure, Twin
from mergen_sandbox.disclosure.profile import Dates, Profile
from mergen_sandbox.disclosure.real_failure import RealFailure
from mergen_sandbox.models.model import Message
from mergen_sandbox.text import clip, neutralise

# The model may be right to stand by these.
_SENT_ONCE = {"unmatched", "skipped_model", "unknown_code", "cut_by_position", "unwritten_file"}
_LONGEST_ERROR = 1500
_LONGEST_WARNING = 300
_MOST_WARNINGS = 5
_LONGEST_CUT_OFF_REPLY = 1000


class Conversation:
    def __init__(
        self,
        disclosure: Disclosure,
        twin: Twin,
        public: Profile | None,
        system: str,
        strategy: Strategy,
        *,
        resample: bool,
    ) -> None:
        """`public` describes those of the files passed on as they are that hold tables."""
        self._strategy, self._resample = strategy, resample
        self._told: set[str] = set()
        descriptions = _describe(disclosure, twin, public, strategy)
        if disclosure.profile and twin.inputs.files:
            days = [
                day for _, c in disclosure.profile.columns() if isinstance(c.content, Dates) for day in c.content.typed
            ]
            descriptions.append(prompts.twin_notice(is_shrunk=twin.is_shrunk, typed_dates=days))
        request = prompts.follow_up(disclosure.question, disclosure.earlier_questions, disclosure.earlier_script)
        self._request = prompts.task(request, descriptions)
        self.messages = [Message(role="system", content=system), Message(role="user", content=self._request)]

    def is_settled_by(self, attempt: Attempt) -> bool:
        return self._feedback(attempt) is None

    def learn_from(self, attempt: Attempt) -> None:
        if feedback := self._feedback(attempt):
            self._add(attempt, feedback)
            self._told |= {finding.kind for finding in attempt.findings} & _SENT_ONCE

    def learn_from_real_run(self, attempt: Attempt, failure: RealFailure) -> None:
        """`attempt` is the twin's run of the script that then failed."""
        self._add(attempt, prompts.failed_on_real_data(str(failure)))

    def _add(self, attempt: Attempt, feedback: str) -> None:
        if self._resample or attempt.completion is None:
            return
        reply = without_thinking(attempt.completion.text).strip() or "(no reply)"
        if attempt.reply.problem == "cut_off":
            reply = clip(reply, _LONGEST_CUT_OFF_REPLY)
        may_be_stuck = self._strategy.corrects_signs and attempt.execution.error
        self.messages += [Message(role="assistant", content=reply), Message(role="user", content=feedback)]
        if may_be_stuck and repeats(attempt.reply, self.messages[2:-2]):
            self.messages[1:] = [Message(role="user", content=prompts.afresh(self._request, feedback))]

    def _feedback(self, attempt: Attempt) -> str | None:
        if attempt.reply.problem:
            return None if attempt.reply.is_question else prompts.unusable_reply(attempt.reply.problem)
        calls = partial(unused_calls, self._request, attempt.reply.script or "")
        if (error := attempt.execution.error) and attempt.execution.outcome != "no_answer":
            warnings = dict.fromkeys(part.text for part in attempt.execution.parts if part.kind == "warning")
            recent = [clip(text, _LONGEST_WARNING) for text in list(warnings)[-_MOST_WARNINGS:]]
            package = error.package and clip(error.package, 100)
            return prompts.failed(clip(str(error), _LONGEST_ERROR), recent, package, calls())
        findings = [finding for finding in attempt.findings if finding.send_back]
        is_new = any(finding.kind not in self._told for finding in findings)
        doubts = [prompts.suspicious(findings, calls())] if is_new and self._strategy.corrects_signs else []
        return "\n\n".join([*doubts, *[prompts.not_releasable(attempt.objections)] * bool(attempt.objections)]) or None


def _describe(disclosure: Disclosure, twin: Twin, public: Profile | None, strategy: Strategy) -> list[str]:
    files, profile = {file.name: file.source for file in twin.inputs.files}, disclosure.profile
    about = [f"About the data: {neutralise(profile.description)}"] if profile and profile.description else []
    if strategy.file_detail != "layout":
        return about + (list_names(list(files)) if strategy.file_detail == "names" else show_heads(files))
    tables = [file.name for file in public.files] if public else []
    return [
        *about,
        *(describe_profile(profile, twin.names, twin.examples, disclosure.question) if profile else []),
        *(describe_profile(public, tables, None, disclosure.question) if public else []),
        *show_heads({name: files[name] for name in disclosure.passed_on if name not in tables}),
    ]
