"""What the rest of the product knows about a model."""

import ipaddress
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypedDict
from urllib.parse import urlsplit


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str | None = "stop"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def endpoint(self) -> str: ...

    def complete(self, messages: Sequence[Message], on_text: Callable[[str], None]) -> Completion:
        """`on_text` gets all of the text so far. After a retry, that starts again."""

    def close(self) -> None: ...


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_ollama_cloud(model: str) -> bool:
    """A local Ollama forwards requests for these models to its maker's servers."""
    return model.lower().endswith((":cloud", "-cloud"))
