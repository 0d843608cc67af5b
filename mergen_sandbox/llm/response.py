"""Reads a chat completion, whether it comes as a stream of events or all at once."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

SILENCE_SECONDS = 900
LONGEST_REPLY = 1_000_000
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_LARGEST_EVENT = 64 * 1024**2


class NotACompletionError(Exception):
    pass


class FailedCompletionError(Exception):
    """The status was 200, but the body reports an error or breaks off. The message is the body's own, if any."""


class _ContentPart(BaseModel):
    type: str
    text: str = ""


class _Content(BaseModel):
    content: str | list[_ContentPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(BaseModel):
    message: _Content | None = None
    delta: _Content | None = None
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Body(BaseModel):
    choices: list[_Choice] | None = None
    usage: Usage | None = None
    system_fingerprint: str | None = None
    error: object = None


@dataclass
class Response:
    text: str = ""
    finish_reason: str | None = None
    usage: Usage = field(default_factory=Usage)
    fingerprint: str | None = None

    def add(self, content: bytes) -> _Body:
        try:
            body = _Body.model_validate_json(content)
        except ValidationError:
            raise NotACompletionError from None
        choice = body.choices[0] if body.choices else _Choice()
        # Some gateways report the failure of the model behind them with status 200.
        if body.error or choice.finish_reason in _BROKEN_OFF:
            raise FailedCompletionError(json.dumps(body.error, ensure_ascii=False) if body.error else "")
        self.text += (choice.delta or choice.message or _Content()).text
        self.finish_reason = choice.finish_reason or self.finish_reason
        self.usage = body.usage or self.usage
        self.fingerprint = body.system_fingerprint or self.fingerprint
        if len(self.text) > LONGEST_REPLY:
            self.text, self.finish_reason = self.text[:LONGEST_REPLY], "length"
        return body


def read_whole(content: bytes) -> Response:
    response = Response()
    choices = response.add(content).choices
    if not (choices and choices[0].message):
        raise NotACompletionError
    return response


def read_stream(chunks: Iterable[bytes], on_text: Callable[[str], None]) -> Response:
    """`on_text` gets all of the text so far."""
    response, has_choice = Response(), False
    for event in _events(chunks):
        if event.strip() == b"[DONE]":
            if not has_choice:
                raise FailedCompletionError
            return response
        known = len(response.text)
        has_choice |= bool(response.add(event).choices)
        if len(response.text) > known:
            on_text(response.text)
        if len(response.text) == LONGEST_REPLY:
            response.finish_reason = "length"
            return response
    # A broken stream looks like a normal end, and half a script can still run.
    if not response.finish_reason:
        raise FailedCompletionError
    return response


def _events(chunks: Iterable[bytes]) -> Iterator[bytes]:
    unread, data, heard = b"", list[bytes](), time.monotonic()
    for chunk in chunks:
        *lines, unread = (unread + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif line.startswith(b"error:"):
                raise FailedCompletionError(line[6:].decode(errors="replace").strip())
            elif not line.strip() and data:
                heard = time.monotonic()
                yield from filter(None, [b"\n".join(data)])
                data = []
        # Keep-alive comments would get round the timeout of each read.
        if time.monotonic() - heard > SILENCE_SECONDS:
            raise FailedCompletionError
        if len(unread) + sum(map(len, data)) > _LARGEST_EVENT:
            raise NotACompletionError
    # Some servers leave out the last blank line. A piece of an event is another matter.
    last = b"\n".join([*data, unread.removeprefix(b"data:")]).strip()
    with suppress(ValueError):
        if last == b"[DONE]" or json.loads(last):
            yield last
