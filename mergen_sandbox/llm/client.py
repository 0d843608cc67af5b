"""A client for any OpenAI-compatible chat endpoint."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
import tenacity
from pydantic import BaseModel, ValidationError

from mergen_sandbox.errors import EndpointError, InputError
from mergen_sandbox.llm.model import Completion, Message, is_loopback
from mergen_sandbox.llm.response import (
    SILENCE_SECONDS,
    FailedCompletionError,
    NotACompletionError,
    Response,
    read_stream,
    read_whole,
)
from mergen_sandbox.logs import log
from mergen_sandbox.text import clip, neutralise, some_of

_TRIES = 5
_LONGEST_WAIT_SECONDS = 120
_BACKOFF = tenacity.wait_exponential(multiplier=0.5) + tenacity.wait_random(0, 0.5)
_OVERFLOW = re.compile(r"context.(length|size|window)|maximum context|too many tokens|prompt is too long", re.I)
_TOO_LONG = "The prompt does not fit the model's context. Use fewer files, a lower max_tokens, or a larger context."
# No tokeniser needs fewer tokens than this for prose and code.
_MOST_CHARACTERS_PER_TOKEN = 6


class _TransientError(EndpointError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message, "for now")
        self.retry_after = retry_after


class _Model(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Model]


class ChatClient:
    def __init__(
        self,
        name: str,
        endpoint: str,
        *,
        max_tokens: int,
        temperature: float | None = None,
        use_proxy: bool = True,
        on_retry: Callable[[str], None] = lambda _: None,
        before_request: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = name
        self.endpoint = endpoint
        self._on_retry = on_retry
        self._before_request = before_request
        self._options: dict[str, Any] = {
            "max_tokens": max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if temperature is not None:
            self._options["temperature"] = temperature
        self._last_prompt: tuple[list[Message], int] = ([], 0)
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not re.fullmatch(r"[ -~]*", self._key):
            raise InputError("OPENAI_API_KEY holds characters that no key has. Set it again.")
        url = urlsplit(endpoint)
        self._client = openai.OpenAI(
            api_key=self._key or "unused",
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            max_retries=0,
            timeout=openai.Timeout(SILENCE_SECONDS, connect=15),
            # A redirect, or a proxy for a local endpoint, would send the prompt somewhere not shown.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=use_proxy and not is_loopback(endpoint)
            ),
        )

    def close(self) -> None:
        self._client.close()

    def check(self) -> str:
        """Asks for the list of models, which sends no prompt and costs nothing."""
        try:
            listing = self._client.models.with_raw_response.list(extra_headers=self._headers(), timeout=15)
            names = [model.id for model in _Models.model_validate_json(listing.content).data]
        except openai.APIStatusError as error:
            raise self._explain(error) from None
        except openai.APIConnectionError as error:
            raise self._unreachable(error) from None
        except ValidationError:
            raise EndpointError(f"{self.endpoint} did not list its models. Most base URLs end in /v1.") from None
        if self.name not in names and f"{self.name}:latest" not in names:
            raise EndpointError(f"{self.endpoint} does not list {self.name}. It has: {self._quote(some_of(names))}.")
        return f"{self.endpoint} serves {self.name}"

    def complete(self, messages: Sequence[Message], on_text: Callable[[str], None] = lambda _: None) -> Completion:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            wait=_wait,
            stop=tenacity.stop_after_attempt(_TRIES),
            before_sleep=self._announce_retry,
            reraise=True,
        )
        response = retrying(self._request, messages, lambda text: on_text(self._redact(text)))
        usage = response.usage
        if response.fingerprint == "fp_ollama" and usage.prompt_tokens:
            self._check_prompt_was_whole(list(messages), usage.prompt_tokens)
        text = self._redact(response.text)
        return Completion(text, response.finish_reason, usage.prompt_tokens, usage.completion_tokens)

    def _request(self, messages: Sequence[Message], on_text: Callable[[str], None]) -> Response:
        self._before_request()
        try:
            with self._client.chat.completions.with_streaming_response.create(
                model=self.name,
                messages=messages,  # type: ignore[arg-type]
                extra_headers=self._headers(),
                **self._options,
            ) as raw:
                if "event-stream" in raw.headers.get("content-type", ""):
                    return read_stream(raw.iter_bytes(), on_text)
                return read_whole(raw.read())
        except openai.APIStatusError as error:
            if self._dropped_rejected_option(error):
                return self._request(messages, on_text)
            raise self._explain(error) from None
        except (openai.APITimeoutError, httpx2.TimeoutException):
            raise _TransientError(f"{self.endpoint} did not answer in time.") from None
        except openai.APIConnectionError as error:
            raise self._unreachable(error) from None
        except (FailedCompletionError, httpx2.RequestError) as error:
            said = f" It said: {self._quote(str(error))}" if str(error) else ""
            if _OVERFLOW.search(said):
                raise EndpointError(_TOO_LONG + said, "this request") from None
            raise _TransientError(f"{self.endpoint} failed before its reply was complete.{said}") from None
        except NotACompletionError:
            raise EndpointError(
                f"{self.endpoint} did not answer with a chat completion. Most base URLs end in /v1."
            ) from None

    def _headers(self) -> dict[str, openai.Omit]:
        return {} if self._key else {"Authorization": openai.omit}

    def _unreachable(self, error: openai.APIConnectionError) -> EndpointError:
        cause = self._redact(str(error.__cause__ or error))
        return _TransientError(f"Cannot reach {self.endpoint} ({cause}). Check the address, and that its server runs.")

    def _dropped_rejected_option(self, error: openai.APIStatusError) -> bool:
        """Ollama knows only `max_tokens`; reasoning models refuse it, and `temperature` too. Not all can stream."""
        text = error.response.text
        if error.status_code in (400, 422):
            for option in ("stream_options", "stream"):
                if re.search(rf"(?i)\b{option}(ing)?\b", text) and self._options.pop(option, None):
                    self._options.pop("stream_options", None)
                    return True
        if error.status_code != 400 or not re.search(r"(?i)unsupported|not support", text):
            return False
        if "max_tokens" in text and "max_tokens" in self._options:
            self._options["max_completion_tokens"] = self._options.pop("max_tokens")
            return True
        return "temperature" in text and self._options.pop("temperature", None) is not None

    def _explain(self, error: openai.APIStatusError) -> EndpointError:
        status, text = error.status_code, error.response.text
        said = error.body.get("message") if isinstance(error.body, dict) else error.body
        detail = f"It said (HTTP {status}): {self._quote(str(said or text))}"
        if status == 401:
            # The body is left out, because servers quote parts of the key in it.
            cause = "rejected the key in OPENAI_API_KEY" if self._key else "needs a key; set OPENAI_API_KEY"
            return EndpointError(f"{self.endpoint} {cause} (HTTP {status}).")
        if "insufficient_quota" in text or status == 402:
            return EndpointError(f"The account's quota is used up. Check its plan and billing. {detail}")
        if status != 429 and _OVERFLOW.search(text):
            return EndpointError(f"{_TOO_LONG} {detail}", "this request")
        if status == 403:
            return EndpointError(f"{self.endpoint} denied access. Check OPENAI_API_KEY and its rights. {detail}")
        if status == 404:
            return EndpointError(f"{self.endpoint} has no model {self.name}, or the URL is wrong. {detail}")
        if status < 400:
            return EndpointError(f"{self.endpoint} redirects, which is never followed. Set its final address.")
        if status in (408, 409, 429) or status >= 500:
            wait = _retry_after(error.response.headers.get("retry-after", ""))
            if wait and wait > _LONGEST_WAIT_SECONDS:
                return EndpointError(f"{self.endpoint} asks for a pause of {wait:.0f} seconds. {detail}")
            return _TransientError(f"{self.endpoint} is busy or failing. {detail}", wait)
        return EndpointError(f"{self.endpoint} refused the request. {detail}", "this request")

    def _check_prompt_was_whole(self, messages: list[Message], tokens: int) -> None:
        """Ollama drops what does not fit without saying so; only its token count shows it."""
        earlier, earlier_tokens = self._last_prompt
        if messages[: len(earlier)] != earlier:
            earlier, earlier_tokens = [], 0
        added = sum(len(" ".join(message["content"].split())) for message in messages[len(earlier) :])
        if tokens < earlier_tokens + added // _MOST_CHARACTERS_PER_TOKEN:
            raise EndpointError(
                f"The prompt does not fit the model's context: Ollama read only {tokens:,} tokens of it. "
                "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH.",
                "this request",
            )
        self._last_prompt = (messages, tokens)

    def _announce_retry(self, state: tenacity.RetryCallState) -> None:
        log.warning("request_retried", tries=state.attempt_number, wait=round(state.upcoming_sleep, 1))
        self._on_retry(f"The endpoint is not answering properly; trying again in {state.upcoming_sleep:.0f} s")

    def _quote(self, text: str) -> str:
        return clip(neutralise(self._redact(text)), 400)

    def _redact(self, text: str) -> str:
        # Local servers are often given a word such as "ollama" for a key, which is no secret.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, _TransientError) else None
    return _BACKOFF(state) if asked is None else asked


def _retry_after(header: str) -> float | None:
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
