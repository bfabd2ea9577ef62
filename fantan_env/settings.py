"""Typed dataclass fields that can be set from a flag, a TOML value or a line of a record."""

import dataclasses
import types
import typing
from pathlib import Path
from typing import Any

from .errors import FanTanError, MalformedError, unknown

MAX_FILE_BYTES = 1_000_000

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(default: Any, help: str) -> Any:
    """A dataclass field that carries its own line of help."""
    return dataclasses.field(default=default, metadata={"help": help})


def setting_types(owner: type) -> dict[str, type]:
    """The type of each `setting` of a dataclass, leaving out `None`."""
    return {
        field.name: typing.get_args(field.type)[0]
        if isinstance(field.type, types.UnionType)
        else typing.cast(type, field.type)
        for field in dataclasses.fields(owner)
        if "help" in field.metadata
    }


def read_setting(key: str, value: object, kinds: dict[str, type]) -> tuple[str, Any]:
    """Turn a key and a value, as a person typed them, into a field's name and typed value."""
    name = "_".join(key.lower().replace("-", " ").split())
    if name not in kinds:
        raise MalformedError(unknown("setting", key.strip()[:40], kinds))
    kind, text = kinds[name], str(value).strip()
    if text.lower() == "none":
        return name, None
    try:
        return name, _TRUTH[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise MalformedError(f"{name} must be {_WANTED[kind]}, not {text[:40]!r}") from None


def read_text(path: str | Path, most_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a file that a person may have typed, refusing an oversized one unread."""
    with open(path, "rb") as file:
        data = file.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise FanTanError(f"{path} is over the limit of {most_bytes:,} bytes")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MalformedError(f"{path} is not UTF-8 text; save it as UTF-8") from None
