"""A model behind an OpenAI-compatible endpoint, as a player. It needs the `llm` extra."""

import functools
import math
import re
import urllib.parse
from collections.abc import Collection
from typing import Any

from fantan_env.errors import FanTanError, whole_number
from fantan_env.settings import read_setting

from .agent import TextAgent, Unfinished
from .chat import Chat

_NAME = re.compile(r"(?i)(?P<model>.*?)@(?P<url>https?://[^#]*)#?(?P<settings>.*)")
_REQUEST = {"temperature": float, "top_p": float, "max_tokens": int, "seed": int}
_REQUEST |= {"max_completion_tokens": int, "reasoning_effort": str}
_SETTINGS: dict[str, type] = {"tries": int, "fallback": str, "concurrency": int}
_SETTINGS |= {"timeout": float, "retries": int, "key_variable": str, "name": str}
_SETTINGS |= {"structured": bool}
_AS_JSON = '\n\nReply in JSON, with your "reasoning" and then your "move".'


class EndpointAgent(TextAgent):
    """A `TextAgent` that asks a chat model at an OpenAI-compatible address.

    Args:
        model: The model's name at that endpoint.
        url: Its address, such as `http://127.0.0.1:8080/v1`. There is no default.
        key_variable: The environment variable that holds the key, if one is needed.
        timeout: Seconds that one call may take, from its start to the end of the reply.
        retries: Further calls, with growing pauses, after a timeout, a rate limit or a server's
            fault. When they run out, play stops: the fallback is only for illegal replies.
        concurrency: How many calls may be open at once.
        structured: Have the server hold each reply to a JSON schema that admits only legal moves.
        request: Further arguments for each chat completion, such as `temperature`.
        **options: As for `TextAgent`.
    """

    libraries = ("openai",)

    def __init__(
        self,
        model: str,
        url: str,
        *,
        key_variable: str = "OPENAI_API_KEY",
        timeout: float = 120.0,
        retries: int = 4,
        concurrency: int = 8,
        structured: bool = False,
        request: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise FanTanError("name the model, as in MODEL@http://127.0.0.1:8080/v1")
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise FanTanError(f"timeout must be a number of seconds above 0, not {timeout!r}")
        if taken := {"model", "messages", "stream"} & set(request or ()):
            raise FanTanError(f"request cannot set {min(taken)}")
        if structured and "response_format" in (request or ()):
            raise FanTanError("structured=True sets response_format, so request cannot")
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(key_variable)):
            raise FanTanError("key_variable is a name such as OPENAI_API_KEY, never the key itself")
        self.model_name, self.url, self.request = model, _checked_address(url), dict(request or {})
        self.structured = bool(structured)
        self._connection = key_variable, timeout, whole_number("retries", retries, 0, 100)
        options.setdefault("name", f"{model}@{self.url}")
        super().__init__(self._complete, concurrency=concurrency, **options)
        self.version = model  # Its name in results may be changed freely.
        self._chat  # noqa: B018  A missing extra is reported before any game is played.

    def settings(self) -> dict[str, Any]:
        """What a result records of it, which leaves out the key."""
        about = {"model": self.model_name, "url": self.url, "request": self.request}
        return super().settings() | about | ({"structured": True} if self.structured else {})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_chat"}

    @functools.cached_property
    def _chat(self) -> Chat:
        return Chat(self.url, *self._connection)

    def _complete(self, prompt: str) -> str:
        reply = self._chat.complete(self.model_name, prompt, self.request)
        if isinstance(reply, Unfinished):
            raise FanTanError(reply.fault)
        return reply

    def _reply_to(self, prompt: str, legal: Collection[str], key: int, row: int) -> object:
        request = self.request
        if self.structured:
            prompt, request = prompt + _AS_JSON, request | {"response_format": _format_for(legal)}
        return self._chat.complete(self.model_name, prompt, request)


def _format_for(legal: Collection[str]) -> dict[str, Any]:
    """The reasoning comes first, so that the model can think before it commits to a move."""
    fields = {"reasoning": {"type": "string"}, "move": {"type": "string", "enum": list(legal)}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    closed = schema | {"additionalProperties": False}
    return {
        "type": "json_schema",
        "json_schema": {"name": "move", "strict": True, "schema": closed},
    }


def names_an_endpoint(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) or text.lower().startswith(("http://", "https://"))


def endpoint_named(text: str) -> EndpointAgent:
    """The agent that `MODEL@URL#setting=value&setting=value` names."""
    name = _NAME.fullmatch(text) or {"model": "", "url": text, "settings": ""}
    pairs = urllib.parse.parse_qsl(name["settings"], keep_blank_values=True)
    settings = dict(read_setting(key, value, _SETTINGS | _REQUEST) for key, value in pairs)
    request = {key: settings.pop(key) for key in _REQUEST if key in settings}
    return EndpointAgent(name["model"], name["url"], request=request, **settings)


def label_in(text: str) -> str | None:
    """The shorter name, if any, that an endpoint's name gives it for results."""
    has_one = names_an_endpoint(text) and re.search(r"(?i)[#&]name=", text)
    return endpoint_named(text).name if has_one else None


def _checked_address(url: object) -> str:
    """It goes into results, so it may hold no secret, and a bad one is not quoted."""
    found = re.fullmatch(
        r"(?i)https?://(\[[\w:]+\]|[\w.-]+)(:(\d{1,5}))?(/[\w./~%+:-]*)?", str(url)
    )
    if not found or int(found[3] or 0) >= 2**16:
        raise FanTanError(
            "give the endpoint's address, such as http://127.0.0.1:8080/v1, with no password or "
            "query in it: the key comes from the environment"
        )
    return found[0]
