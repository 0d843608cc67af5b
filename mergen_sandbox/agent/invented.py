"""Catches a script that relies on what was invented for the twin. It would run there, and be wrong on the data."""

import re

from mergen_sandbox.agent.requested_files import UNWRITTEN, unwritten_files
from mergen_sandbox.disclosure.disclosure import Disclosure, Twin
from mergen_sandbox.disclosure.placeholders import placeholders_for
from mergen_sandbox.disclosure.profile import Numbers
from mergen_sandbox.execution.findings import Finding
from mergen_sandbox.execution.result import Execution, ScriptError
from mergen_sandbox.rcode import make_name, string_value, tokenise
from mergen_sandbox.tables.cells import CENSORED

# Their findings on the twin hold for the real files too, where they cannot be made.
LASTING = ("unknown_code", "cut_by_position", UNWRITTEN)
_PLACEHOLDER = re.compile(r"(?i:label[A-Z]+[a-z])|(Stem|STEM|Word|WORD)[A-Z]")


class Invented:
    def __init__(self, disclosure: Disclosure) -> None:
        self._is_synthetic = disclosure.profile is not None
        self._question = disclosure.question
        self._asked = " ".join([disclosure.question, *disclosure.earlier_questions])
        self._identifiers: set[str] = set()
        self._values: set[str] = set()
        # By the name of each column that has unknown codes: those that are known.
        self._known_codes: dict[str, set[str]] = {}
        names = placeholders_for(disclosure.profile).columns if disclosure.profile else {}
        for place, column in disclosure.profile.columns() if disclosure.profile else ():
            # The description shows a limit's shape, such as <9.9, which a model can take for the limit.
            self._values.update(filter(CENSORED.fullmatch, column.dirt))
            levels = [level.value for level in column.content.levels] if isinstance(column.content, Numbers) else []
            if None in levels:
                known = {f"{level:.15g}" for level in levels if level is not None} | set(column.meanings)
                self._known_codes |= dict.fromkeys((names[place], make_name(names[place])), known)

    def note(self, twin: Twin) -> None:
        self._identifiers |= {each for value in twin.invented_identifiers for each in (value, make_name(value))}
        self._values.update(twin.invented_values)

    def objection_to(self, script: str) -> ScriptError | None:
        line = 1
        variables = set(re.findall(r"([\w.]+)[ \t]*<-", script))
        for token in tokenise(script) if self._identifiers or self._values else ():
            if token.kind in ("string", "raw", "backtick", "name") and token.text not in variables:
                text = token.text if token.kind == "name" else string_value(token)
                for word in (text, *re.findall(r"[\w.\-]+", text)):
                    if word in self._identifiers and (word == text or not word.isdigit()):
                        return _objection(word, "identifier", line)
                if token.kind != "name" and text in self._values and text not in self._asked:
                    return _objection(text, "value", line)
            line += token.text.count("\n")
        return None

    def review(self, findings: list[Finding], script: str, execution: Execution) -> list[Finding]:
        """That a code is not among the twin's invented ones means nothing, and to list those would mislead."""
        kept = [each for each in findings if each.column not in self._known_codes]
        return [*kept, *self._relied_on_by(execution), *unwritten_files(self._question, script, execution)]

    def _relied_on_by(self, execution: Execution) -> list[Finding]:
        findings = []
        for seen in execution.observations if self._is_synthetic and execution.outcome == "ok" else ():
            if seen.kind == "cut_by_position" and (
                _PLACEHOLDER.search(seen.subject) or seen.subject in self._identifiers
            ):
                text = f"Line {seen.line}: an identifier or label is cut by position, but its real length is withheld."
                findings.append(Finding(seen.kind, text, send_back=True))
            elif seen.kind == "compared_with_number":
                column, _, codes = seen.subject.rpartition(": ")
                typed = set(re.findall(r"-?\d+(?:\.\d+)?", self._asked))
                if column in self._known_codes and (guessed := set(codes.split()) - self._known_codes[column] - typed):
                    text = f"Line {seen.line}: the script assumes the code {min(guessed)} in {column}, "
                    text += "whose codes are withheld."
                    findings.append(Finding("unknown_code", text, send_back=True))
        return list(dict.fromkeys(findings))[:5]


def _objection(text: str, what: str, line: int) -> ScriptError:
    return ScriptError(
        f"The script names {text}, an invented {what} that the real data does not have. "
        f"Take {what}s from the files instead.",
        line=line,
    )
