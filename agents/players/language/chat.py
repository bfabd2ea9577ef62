"""Calling a chat completions endpoint: the deadline, retries, and what servers send back."""

import json
import os
import random
import re
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from itertools import takewhile
from typing import Any

from fantan_env.errors import FanTanError

from .agent import Unfinished

_MOST_OF_A_COMPLAINT = 300  # characters
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 0.5, 8.0, 60.0  # seconds
_PASSING = (408, 409, 429)  # Like a status of 500 or more, these may be gone on the next call.
# Values of `finish_reason`. Beside `stop`, these are Together's and Text Generation Inference's.
_BY_ITSELF = ("stop", "eos", "eos_token", "stop_sequence")
_FAILED = ("error", "abort", "insufficient_system_resource")
_AT_THE_LIMIT = ("length", "model_length")
_TOKEN_LIMITS = ("max_completion_tokens", "max_tokens")

_Response = tuple[int, Mapping[str, str], bytes]  # the status, the headers and the body


class _CallError(Exception):
    """What went wrong with one call. `status` is that of HTTP, or the nearest to it."""

    def __init__(self, message: str, status: int = 500) -> None:
        super().__init__(message)
        self.passing = status in _PASSING or status >= 500


class Chat:
    """A client for one address. Threads may share it."""

    def __init__(self, url: str, key_variable: str, timeout: float, retries: int) -> None:
        self._url, self._timeout, self._retries = url, timeout, retries
        self._key = os.environ.get(key_variable, "").strip() or "none"
        if not (self._key.isascii() and self._key.isprintable()):
            raise FanTanError(f"{key_variable} holds characters that no key has")
        self._client = _client(url, self._key, timeout)

    def complete(self, model: str, prompt: str, request: dict[str, Any]) -> str | Unfinished:
        """The reply to a prompt, or a `FanTanError` once the retries have run out."""
        call = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        retry = 0
        while True:
            headers: Mapping[str, str] = {}
            try:
                status, headers, body = self._post_by_deadline(call | {"extra_body": request})
                return self._reply(*_completion_in(status, body), request)
            except _CallError as fault:
                if retry == self._retries or not fault.passing:
                    what = " ".join(self._without_key(str(fault)).split())[:_MOST_OF_A_COMPLAINT]
                    raise FanTanError(f"the endpoint at {self._url} {what}") from None
            time.sleep(_pause(retry, headers))
            retry += 1

    def _post_by_deadline(self, call: dict[str, Any]) -> _Response:
        """The library's own timeout starts again with each byte, and some servers send padding."""
        outcome: Future[_Response] = Future()
        deadline = time.monotonic() + self._timeout

        def post() -> None:
            try:
                outcome.set_result(self._post(call, deadline))
            except Exception as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=post, daemon=True)
        thread.start()
        thread.join(self._timeout)
        if not outcome.done() or time.monotonic() >= deadline:
            raise _CallError(f"gave no reply within {self._timeout:g} s")
        return outcome.result()

    def _post(self, call: dict[str, Any], deadline: float) -> _Response:
        import openai

        try:
            with self._client.chat.completions.with_streaming_response.create(**call) as response:
                try:  # Hanging up at the deadline tells the server to stop.
                    chunks = takewhile(lambda _: time.monotonic() < deadline, response.iter_bytes())
                    return response.status_code, response.headers, b"".join(chunks)
                except Exception as error:  # The library passes on its transport's own.
                    raise _CallError(f"broke off its reply: {error}") from None
        except openai.APIStatusError as error:
            return error.status_code, error.response.headers, error.response.content
        except openai.APIConnectionError as error:
            raise _CallError(f"cannot be reached: {error.__cause__ or error}") from None

    def _reply(
        self, text: str, reason: object, tokens: int, request: dict[str, Any]
    ) -> str | Unfinished:
        limit = request.get("max_completion_tokens")
        # A server that stops at the limit may count one more token, for the end of the text.
        if isinstance(limit, int) and 0 < limit < tokens - 1:
            raise FanTanError(
                f"the endpoint at {self._url} ignored max_completion_tokens={limit}, as Ollama "
                f"does, and gave {tokens} tokens. Use max_tokens={limit} in its place"
            )
        if reason in _BY_ITSELF:
            return self._without_key(text)
        if reason in _AT_THE_LIMIT:
            limits = (f"{name}={request[name]}" for name in _TOKEN_LIMITS if request.get(name))
            return Unfinished(self._without_key(text), next(limits, "the server's own"))
        # Reports quote this. Ollama gives no reason for a reply that it broke off.
        return Unfinished(self._without_key(f"[finish_reason: {reason}] {text}"))

    def _without_key(self, text: str) -> str:
        """A server may quote the key back. A short one is a placeholder, and could be any word."""
        return text.replace(self._key, "[the key]") if len(self._key) > len("none") else text


def is_openai(url: str) -> bool:
    return bool(re.match(r"(?i)https://([\w-]+\.)?api\.openai\.com(:443)?(/|\Z)", url))


def _client(url: str, key: str, timeout: float) -> Any:
    import openai

    class Elsewhere(openai.OpenAI):
        """It sends none of the headers that `OPENAI_ORG_ID` and its kin would add."""

        @property
        def default_headers(self) -> dict[str, Any]:
            kinds = dict.fromkeys(("Accept", "Content-Type"), "application/json")
            return kinds | {"User-Agent": self.user_agent, "Authorization": f"Bearer {key}"}

    kind = openai.OpenAI if is_openai(url) else Elsewhere
    # The library cannot retry a fault that comes with status 200, so `complete` retries them all.
    return kind(base_url=url, api_key=key, timeout=timeout, max_retries=0)


def _completion_in(status: int, body: bytes) -> tuple[str, object, int]:
    """The reply, its `finish_reason`, and its number of tokens, or 0 if that is not given."""
    if status >= 300:
        raise _CallError(f"answered with status {status}: {body.decode(errors='replace')}", status)
    try:
        document = json.loads(body)
        choice = (document.get("choices") or [{}])[0]
        if error := document.get("error") or choice.get("error"):
            raise _reported(error)
        if (reason := choice.get("finish_reason")) in _FAILED:
            raise _CallError(f"failed while replying: its finish_reason was {reason}")
        content = choice["message"].get("content") or ""
        # Mistral sends a list of parts, with the reasoning in parts of another type.
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text = "".join(part["text"] for part in parts if part["type"] == "text")
        tokens = int((document.get("usage") or {}).get("completion_tokens") or 0)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise _CallError("gave something that is not a chat completion", status) from None
    if "finish_reason" not in choice:
        raise _CallError("gave no finish_reason, so its reply may not be whole", status)
    return text, reason or None, tokens


def _reported(error: object) -> _CallError:
    """A fault that comes in the body, because the status was sent before the model began."""
    fields = error if isinstance(error, dict) else {"message": error}
    code, message = str(fields.get("code") or ""), fields.get("message") or error
    status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 500
    return _CallError(f"reported error {code}".strip() + f": {message}", status)


def _pause(retry: int, headers: Mapping[str, str]) -> float:
    """Seconds before the next call: what the server asks for, or else more each time."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked := headers.get(name, "")):
            return min(float(asked) * unit, _LONGEST_ASKED_PAUSE)
    spread = random.SystemRandom().uniform(0.75, 1)  # so that threads do not all return at once
    return min(_FIRST_PAUSE * 2.0**retry, _LONGEST_PAUSE) * spread
