"""Reading an agent's name: a built-in version, or a checkpoint with its network and worlds."""

import os
import re
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, whole_number
from fantan_env.rules import Rules

from ..agent import Agent
from ..network.checkpoint import BEST, is_our_archive, read_checkpoint
from ..network.model import Model, OwnModel
from ..players.bots import BOTS
from ..players.experts import EXPERTS
from ..players.language.endpoint import label_in
from ..players.populations import POPULATIONS
from ..players.programs.entries import is_entry_folder

# A name without its version means the latest. A version, once released, never changes its play.
_VERSIONS = dict.fromkeys(BOTS, ("v1",)) | dict.fromkeys(("expert", "search"), tuple(EXPERTS))
STANDARD_FIELD = tuple(_VERSIONS)  # whom the standard suite measures, if it is given nobody
_VERSIONS["adaptive"] = ("v1",)
BUILT_IN = {name: f"{name}-{versions[-1]}" for name, versions in _VERSIONS.items()}
SEARCH_WORLDS, MOST_WORLDS = {"v1": 800, "v2": 384}, 100_000

FULL_NAMES = [f"{name}-{one}" for name, versions in _VERSIONS.items() for one in versions]
_POPULATIONS = {name: full for full in POPULATIONS for name in (full, full.rpartition("-")[0])}


def stored_rules(agent: Any) -> Rules | None:
    """The rules that an agent object, a run or a checkpoint was made for."""
    return getattr(agent if isinstance(agent, Agent) else _stored_model(agent), "rules", None)


def needs_network(agent: Any) -> bool:
    """Whether this names the weights of a user's network, without naming the network."""
    return isinstance(_stored_model(agent), OwnModel) and not parts_of(os.fspath(agent))[1]


def with_network(text: str, network: str | None) -> str:
    """An agent's name, with a `--network` flag's `file.py:Net` written in if it needs one."""
    if not network or not needs_network(text):
        return text
    base, _, worlds = parts_of(text)
    return f"{base}+{network}" + (f"@{worlds}" if worlds else "")


def full_name(text: str) -> str:
    """An agent's name in results: as it was given, but with a built-in agent's version."""
    text = text.strip()
    base, _ = _split_worlds(text)
    name = built_in(base)
    return name + text.removeprefix(base) if name else text


def label_of(text: str) -> str:
    """What an evaluation calls an agent: the name that it gives itself, or else its full one."""
    return label_in(text) or full_name(text)


def split_agents(text: str) -> list[str]:
    """The agents in a list with commas. An existing path is one agent, whatever is in its name."""
    return [text] if os.path.exists(text) else [part.strip() for part in text.split(",")]


def built_in(text: str) -> str | None:
    """The name of a built-in agent, population or `POPULATION/MEMBER`, with its version."""
    match = re.fullmatch(r"([\w-]+)(/[\w-]+)?", text.lower())
    if match and match[1] in _POPULATIONS and not (match[2] and os.path.exists(text)):
        return _POPULATIONS[match[1]] + (match[2] or "")
    name = BUILT_IN.get(text.lower(), text.lower())
    return name if name in FULL_NAMES else None


def parts_of(text: str) -> tuple[str, str | None, int | None]:
    """Read `AGENT+NETWORK@WORLDS`, of which the last two may be absent."""
    text, worlds = _split_worlds(text.strip())
    if not os.path.exists(text):
        for plus in re.finditer(r"\+", text):
            if os.path.exists(text[: plus.start()]) and ":" in text[plus.end() :]:
                return text[: plus.start()], text[plus.end() :], worlds
    return text, None, worlds


def _split_worlds(text: str) -> tuple[str, int | None]:
    """Read `AGENT@WORLDS`, which is a network that searches so many worlds."""
    match = re.fullmatch(r"(.+)@([0-9]{1,12})", text)
    if not match or "://" in text or os.path.exists(text):  # An endpoint's settings may end so.
        return text, None
    return match[1], whole_number("the number of worlds", int(match[2]), 1, MOST_WORLDS)


def checkpoint_at(text: str) -> Path | None:
    if os.path.isdir(text):
        if is_entry_folder(text):
            return None
        if not (Path(text) / BEST).is_file():
            raise FanTanError(f"{text} is not a run folder with a checkpoint: it has no {BEST}")
        return Path(text) / BEST
    if text.lower().endswith(".zip"):
        return Path(text) if is_our_archive(Path(text)) else None
    return Path(text) if os.path.isfile(text) and not text.lower().endswith(".py") else None


def _stored_model(agent: Any) -> Model | OwnModel | None:
    if not isinstance(agent, str | os.PathLike):
        return None
    base, _, _ = parts_of(os.fspath(agent))
    path = None if built_in(base) else checkpoint_at(base)
    return read_checkpoint(path)[0] if path else None
