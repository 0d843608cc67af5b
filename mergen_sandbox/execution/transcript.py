"""Turns the container's two output streams into ordered parts, observations and an error."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from mergen_sandbox.execution.result import Observation, Part, PartKind, ScriptError
from mergen_sandbox.text import neutralise

_EVENT = re.compile(rb"\x1emergen:([^\x1e]*)\x1e")


@dataclass
class Transcript:
    parts: list[Part] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    error: ScriptError | None = None
    line: int | None = None
    started: bool = False


def read_transcript(stdout: bytes, stderr: Iterable[tuple[int, bytes]]) -> Transcript:
    """Each piece of `stderr` comes with the length that `stdout` had when it arrived."""
    transcript = Transcript()
    pieces: list[tuple[PartKind, bytes, int | None]] = []
    for kind, content in _in_order(stdout, deque(stderr)):
        if kind == "output":
            pieces.append(("output", content, None))
        elif kind == "stderr":
            pieces.append(("stderr", content, None))
        elif piece := _apply_event(transcript, content):
            pieces.append(piece)

    # Joined before decoding, since a character can be split between two pieces.
    for kind, run in groupby(pieces, key=lambda piece: piece[0]):
        if kind in ("warning", "plot"):
            transcript.parts += [Part(kind, _text(content), line) for _, content, line in run]
        else:
            transcript.parts.append(Part(kind, _text(b"".join(content for _, content, _ in run))))
    return transcript


def _in_order(stdout: bytes, stderr: deque[tuple[int, bytes]]) -> Iterator[tuple[str, bytes]]:
    position = 0
    for event in _EVENT.finditer(stdout):
        if event.start() > position:
            yield "output", stdout[position : event.start()]
        while stderr and stderr[0][0] <= event.start():
            yield "stderr", stderr.popleft()[1]
        yield "event", event[1]
        position = event.end()
    if position < len(stdout):
        yield "output", stdout[position:]
    yield from (("stderr", content) for _, content in stderr)


def _apply_event(transcript: Transcript, event: bytes) -> tuple[PartKind, bytes, int | None] | None:
    """A script can forge events about itself, so malformed ones are passed over."""
    match event.split(b"\x1f"):
        case [b"line", line]:
            transcript.started, transcript.line = True, _number(line)
        case [b"message", message]:
            return "message", message, None
        case [b"warning", message, call]:
            return "warning", b"In %b: %b" % (call, message) if call else message, transcript.line
        case [b"plot", name]:
            return "plot", name, None
        case [b"error", message, call, line, package]:
            transcript.error = ScriptError(
                _text(message).strip(), _text(call) or None, _number(line), _text(package) or None
            )
        case [b"sign", kind, subject, *counts]:
            numbers = tuple(number for number in map(_number, counts) if number is not None)
            transcript.observations.append(Observation(_text(kind), _text(subject), numbers, transcript.line))
    return None


def _text(content: bytes) -> str:
    return neutralise(content.decode(errors="replace"))


def _number(digits: bytes) -> int | None:
    return int(digits) if digits.isdigit() and len(digits) < 18 else None
