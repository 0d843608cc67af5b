"""Tells whether a script that ran to its end has given an answer."""

import re

from mergen_sandbox.execution.result import Execution, Observation
from mergen_sandbox.rcode import string_value, tokenise
from mergen_sandbox.records.answer import statements_in

_MISSING = re.compile(r"(?<![\w.\-/])(NA|NaN)(?!\w|-(?!fold\b)|/(?!\d|NA\b))")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_BETWEEN_WORDS = re.compile(r"%[-+0-9.$]*[a-zA-Z%]|\{[^{}]*\}|\n|Answer:")
_BROKEN_OFF = re.compile(r"^Answer:.*\b(is|was|of)[ \t:=]*$")
_ENDS_IN_MISSING = re.compile(r"""(^|[:=]|\bis|\bwas|^\[1\])[ \t"]*(NA|NaN)[ \t"%.]*$""")


def doubts_about_answer(execution: Execution, script: str) -> list[Observation]:
    """NA in brackets, such as the end of an interval, is a gap in an answer. Anywhere else it is the answer."""
    answers = statements_in(execution.stdout, "answer")
    strings = [string_value(token) for token in tokenise(script) if token.kind in ("string", "raw")]
    templates = [text for text in strings if re.match(r"\s*Answer:", text)]
    answers = [_without_own_words(text, strings) for text in answers]
    last = execution.stdout.rstrip()[-500:].rpartition("\n")[2]
    is_table = any(table.span[1] >= len(execution.stdout.rstrip()) for table in execution.reported.tables)
    if any(_MISSING.search(_BRACKETS.sub("", text)) for text in answers) or (
        _ENDS_IN_MISSING.search(last) and not is_table
    ):
        return [Observation("missing_answer")]
    if _BROKEN_OFF.search(last) or (templates and not re.search(r'(?i)answer:[\s"]*[^\s"]', execution.stdout)):
        return [Observation("unprinted_answer")]
    return [Observation("gap_in_answer")] * any(map(_MISSING.search, answers))


def _without_own_words(answer: str, strings: list[str]) -> str:
    """The script's own "with NA left out" is no missing number."""
    pieces = {piece.strip() for text in strings for piece in _BETWEEN_WORDS.split(text) if _MISSING.search(piece)}
    for piece in sorted(pieces - {"NA", "NaN"}, key=len, reverse=True):
        answer = answer.replace(piece, _MISSING.sub("", piece))
    return answer
