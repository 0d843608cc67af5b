"""Finds the R script in a model's reply."""

import re
import textwrap
from dataclasses import dataclass
from typing import Literal

from mergen_sandbox.llm.rcode import disarm_installs

Problem = Literal["no_code", "cut_off", "filtered"]

_END_OF_THINKING = re.compile(r"</think(?:ing)?>(?![\"'])")
_OPEN_THINKING = re.compile(r"\s*<think(?:ing)?>")
_OPENING = re.compile(r"(?P<before>[^`~]*)(?P<fence>`{3,}|~{3,})[ \t]*(?P<info>[^`]*)")
_ONE_LINE_BLOCK = re.compile(r"\s*```(?:[rR] )?([^`]+)```\s*")
_R_TAGS = {"r", "rscript", "splus", "rlang"}

_NOT_A_SCRIPT = re.compile(
    r"\[+\d+[,\]]|[>$] "
    r"|(Rscript|R|sudo|apt|apt-get|pip3?|conda|mamba|brew|cd|bash|python3?|import|from) +[^\s<=(]"
)
_SURELY_R = re.compile(r"^[^#\n]*?(<-|%>%|\|>)|^\s*(library|require)\(", re.MULTILINE)
_STATEMENT = re.compile(r"(if|for|while|function) *\(|repeat\b|[\w.:]+[(\[$]|[\w.]+ *(=|<-)|[({]")


@dataclass(frozen=True)
class Reply:
    script: str | None
    prose: str
    problem: Problem | None = None


@dataclass(frozen=True)
class _Block:
    tag: str
    text: str
    is_closed: bool


def without_thinking(text: str) -> str:
    """The opening tag is often missing, because the chat template supplies it."""
    answer = _END_OF_THINKING.split(text)[-1]
    return "" if _OPEN_THINKING.match(answer) else answer


def parse_reply(text: str, finish_reason: str | None = None) -> Reply:
    text = without_thinking(text.replace("\r\n", "\n").replace("\0", ""))
    blocks, prose = _split(text)
    if finish_reason == "content_filter":
        return Reply(None, prose, "filtered")
    if finish_reason == "length":
        return Reply(None, prose, "cut_off")
    if not blocks and _SURELY_R.search(text) and _STATEMENT.match(_first_line(text)):
        return Reply(disarm_installs(text.strip()) + "\n", "")

    code: list[str] = []
    for block in blocks:
        if not block.is_closed and block.tag in _R_TAGS:
            return Reply(None, prose, "cut_off")
        if _is_code(block, code):
            if not block.is_closed:
                return Reply(None, prose, "cut_off")
            code.append(block.text)
    if not code:
        return Reply(None, prose, "no_code")
    return Reply(disarm_installs("\n\n".join(_without_recap(code))) + "\n", prose)


def _split(text: str) -> tuple[list[_Block], str]:
    blocks: list[_Block] = []
    prose: list[str] = []
    lines = iter(text.split("\n"))
    for line in lines:
        if single := _ONE_LINE_BLOCK.fullmatch(line):
            blocks.append(_Block("", single[1].strip(), is_closed=True))
            continue
        opening = _OPENING.fullmatch(line)
        tag = re.split(r"[\s,}]", opening["info"].lstrip("{.").lower())[0] if opening else ""
        # After other text, a fence opens a block only if nothing but a language follows it.
        if not opening or (opening["before"].strip() and " " in opening["info"].strip()):
            prose.append(line)
            continue
        prose.append(opening["before"].rstrip())
        fence, body, is_closed = opening["fence"], [], False
        for inner in lines:
            is_closed = inner.lstrip().startswith(fence) or inner.rstrip().endswith(fence)
            if not is_closed:
                body.append(inner)
                continue
            if not inner.lstrip().startswith(fence):
                body.append(inner.rstrip().rstrip(fence[0]))
            break
        content = textwrap.dedent("\n".join(body)).strip("\n")
        blocks.append(_Block(tag, content, is_closed))
    return blocks, re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip()


def _is_code(block: _Block, earlier: list[str]) -> bool:
    first = _first_line(block.text)
    if (block.tag and block.tag not in _R_TAGS) or not first or _NOT_A_SCRIPT.match(first):
        return False
    if _SURELY_R.search(block.text) or _STATEMENT.match(first):
        return True
    if not earlier:
        return bool(block.tag)
    # A variable on its own prints its value, whereas a made-up result names none.
    return any(re.search(rf"(?m)^\s*{re.escape(first)}\s*(<-|=)", code) for code in earlier)


def _without_recap(code: list[str]) -> list[str]:
    """Models often explain in steps and then repeat the whole script. It should run once."""
    *steps, last = [set(_code_lines(block)) for block in code]
    return code[-1:] if all(step <= last for step in steps) else code


def _code_lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]


def _first_line(text: str) -> str:
    return next(iter(_code_lines(text)), "")
