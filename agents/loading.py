"""`load`: from a name, a path or an object to an agent."""

import copy
import dataclasses
import os
import re
import warnings
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, unknown, whole_number
from fantan_env.rules import Rules, resolve_rules

from .agent import Agent
from .bots import BOTS, Bot
from .experts import EXPERTS, file_of, game_for
from .files import sha256
from .foreign import blamed, borrowed_generators
from .importing import imported, imported_class
from .language.agent import TextAgent
from .language.endpoint import endpoint_named, names_an_endpoint
from .network.agent import NetworkAgent
from .network.checkpoint import (
    BEST,
    SUFFIX,
    check_rules,
    is_our_archive,
    network_needed,
    read_checkpoint,
)
from .network.model import Model, OwnModel
from .search.agent import SearchAgent
from .search.lookahead import Lookahead, sampling
from .supplied import Supplied, with_rules

# A name without its version means the latest. A version, once released, never changes its play.
_VERSIONS = dict.fromkeys(BOTS, ("v1",)) | dict.fromkeys(("expert", "search"), tuple(EXPERTS))
BUILT_IN = {name: f"{name}-{versions[-1]}" for name, versions in _VERSIONS.items()}
SEARCH_WORLDS, MOST_WORLDS = {"v1": 800, "v2": 384}, 100_000

_FULL_NAMES = [f"{name}-{one}" for name, versions in _VERSIONS.items() for one in versions]
STAKES = ("ante", "short_hand_ante", "pass_stake", "card_stake", "fine", "seven_fine")


def load(
    agent: Any,
    *,
    network: Any = None,
    seed: int | None = None,
    sample: bool = False,
    allow_pickle: bool = False,
    other_stakes: bool = False,
    rules: Rules | None = None,
    **rule_keywords: Any,
) -> Agent:
    """Make an agent from a name, a run folder, a checkpoint, `module:attribute` or a policy.

    Args:
        agent: Any of those. `RUN+file.py:Net` is a run with its network, and `@WORLDS` after a
            network makes it search. `MODEL@URL` is a language model at that address.
        network: The class of your own that a run was trained with, or `file.py:Net`.
        seed: For the agent's own random draws.
        sample: Have a network draw its moves, instead of taking the likeliest.
        allow_pickle: Admit a MaskablePPO `.zip`, which can run code.
        other_stakes: Let an agent play for other stakes and fines than it was made for.
        rules: With neither these nor rule keywords, a checkpoint plays those it was made for.
    """
    if isinstance(getattr(agent, "agent", None), Agent) and hasattr(agent, "metrics"):
        agent = agent.agent  # the `Run` that `train` gives
    if rules is None and not rule_keywords:
        rules = stored_rules(agent)
    rules = resolve_rules(rules, rule_keywords)
    if network is not None and not needs_network(agent):
        raise FanTanError(
            f"network= is for a run or checkpoint of your own network, and {agent} needs none"
        )
    ignoring = ("reward", *(STAKES if other_stakes else ()))
    if isinstance(agent, str | os.PathLike):
        made = _from_text(os.fspath(agent).strip(), network, rules, ignoring, sample, allow_pickle)
    else:
        made = _from_object(
            agent, rules, ignoring, getattr(agent, "__name__", type(agent).__name__)
        )
        if sample and not _is_network(made):
            raise FanTanError(
                f"sample=True is for a network, which {made.name} is not; it can draw for itself"
            )
        made = sampling(made) if sample else made
    if seed is not None:
        made.seed(seed)
    return made


def stored_rules(agent: Any) -> Rules | None:
    """The rules that an agent object, a run or a checkpoint was made for."""
    return getattr(agent if isinstance(agent, Agent) else _stored_model(agent), "rules", None)


def needs_network(agent: Any) -> bool:
    """Whether this names the weights of a user's network, without naming the network."""
    return isinstance(_stored_model(agent), OwnModel) and not _split(os.fspath(agent))[1]


def with_network(text: str, network: str | None) -> str:
    """An agent's name, with a `--network` flag's `file.py:Net` written in if it needs one."""
    if not network or not needs_network(text):
        return text
    base, _, worlds = _split(text)
    return f"{base}+{network}" + (f"@{worlds}" if worlds else "")


def full_name(text: str) -> str:
    """An agent's name in results: as it was given, but with a built-in agent's version."""
    text = text.strip()
    base, _ = _split_worlds(text)
    name = _built_in(base)
    return name + text.removeprefix(base) if name else text


def split_agents(text: str) -> list[str]:
    """The agents in a list with commas. An existing path is one agent, whatever is in its name."""
    return [text] if os.path.exists(text) else [part.strip() for part in text.split(",")]


def _from_object(policy: Any, rules: Rules, ignoring: tuple[str, ...], name: str) -> Agent:
    if isinstance(policy, type) and issubclass(policy, Agent):
        with borrowed_generators(0), blamed(name, 0):
            policy = with_rules(policy, rules)()
    if not isinstance(policy, Agent):
        return Supplied(rules, policy, name)
    if isinstance(policy, TextAgent):
        return policy.under(rules)
    if not hasattr(policy, "rules"):  # Its `__init__` did not call ours.
        policy.rules = rules
    check_rules(policy.name, policy.rules, rules, ignoring=ignoring)
    if dataclasses.replace(policy.rules, reward=None) == dataclasses.replace(rules, reward=None):
        return policy
    twin = copy.copy(policy)  # The stakes decide how the pot is written in an observation.
    twin.rules = rules
    return twin


def _from_text(
    text: str,
    network: Any,
    rules: Rules,
    ignoring: tuple[str, ...],
    sample: bool,
    allow_pickle: bool,
) -> Agent:
    base, named_network, worlds = _split(text)
    name, _, version = (_built_in(base) or "").partition("-")
    if name and (os.path.isfile(base) or (Path(base) / BEST).is_file()):
        message = f"{base} means the built-in agent; for the one in this folder, write ./{base}"
        warnings.warn(message, stacklevel=3)
    made: Agent
    rival = None
    if name in BOTS:
        made = Bot(rules, name)
    elif name:
        game, anything = game_for(base, version, rules, ignoring), tuple(vars(rules))
        made = _network(base, file_of(version, game), None, rules, sample, anything)
        worlds = worlds or (SEARCH_WORLDS[version] if name == "search" else None)
        if worlds and game in EXPERTS["v1"]:  # It plays nearly as well, in half the time.
            rival = _network(base, file_of("v1", game), None, rules, False, anything)
    elif names_an_endpoint(text):
        made = endpoint_named(text).under(rules)
    elif file := _checkpoint_at(base):
        network = named_network if network is None else network
        made = _network(base, file, network, rules, sample, ignoring)
    elif base.lower().endswith(".zip"):
        made = _unpickled(Path(base), rules, sample, allow_pickle)
        made.sha256 = sha256(Path(base))
    elif "+" in base and not os.path.exists(base.rpartition(":")[0]):
        raise FanTanError(f"there is no run folder or checkpoint at {base.partition('+')[0]}")
    elif ":" in base:
        policy, file = imported(base)
        made = _from_object(policy, rules, ignoring, base)
        made = sampling(made) if sample and _is_network(made) else made
        made.sha256 = sha256(file) if file else None
    elif base.lower().endswith(".py"):
        raise FanTanError(f"name the function or object in {base}, as in {base}:act")
    elif os.sep in base or base.endswith(SUFFIX):
        raise FanTanError(f"there is no run folder or checkpoint at {base}")
    else:
        raise FanTanError(unknown("agent", base, [*BUILT_IN, *_FULL_NAMES]))

    if worlds:
        made, digest = _searching(made, worlds, rival), made.sha256
        made.sha256 = digest
    made.name = full_name(text)
    return made


def _built_in(text: str) -> str | None:
    """A built-in agent's name with its version."""
    name = BUILT_IN.get(text.lower(), text.lower())
    return name if name in _FULL_NAMES else None


def _split(text: str) -> tuple[str, str | None, int | None]:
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
    if not match or os.path.exists(text):
        return text, None
    return match[1], whole_number("the number of worlds", int(match[2]), 1, MOST_WORLDS)


def _checkpoint_at(text: str) -> Path | None:
    if os.path.isdir(text):
        if not (Path(text) / BEST).is_file():
            raise FanTanError(f"{text} is not a run folder with a checkpoint: it has no {BEST}")
        return Path(text) / BEST
    if text.lower().endswith(".zip"):
        return Path(text) if is_our_archive(Path(text)) else None
    return Path(text) if os.path.isfile(text) and not text.lower().endswith(".py") else None


def _stored_model(agent: Any) -> Model | OwnModel | None:
    if not isinstance(agent, str | os.PathLike):
        return None
    base, _, _ = _split(os.fspath(agent))
    path = None if _built_in(base) else _checkpoint_at(base)
    return read_checkpoint(path)[0] if path else None


def _network(
    name: str, file: Path, network: Any, rules: Rules, sample: bool, ignoring: tuple[str, ...]
) -> Agent:
    model, digest = read_checkpoint(file)
    check_rules(name, model.rules, rules, ignoring=ignoring)
    made: Agent
    if isinstance(model, Model):
        if network is not None:
            raise FanTanError(f"{name} holds a built-in network, so it takes no {network}")
        made = NetworkAgent(rules, model, sample=sample)
    elif network is None:
        raise network_needed(name, model)
    else:
        from .network.custom import ModuleAgent  # Only this needs torch.

        made = ModuleAgent(rules, model, imported_class(network), sample=sample)
    made.sha256 = digest
    return made


def _is_network(agent: Agent) -> bool:
    return isinstance(getattr(agent, "model", None), Model | OwnModel)


def _searching(agent: Agent, worlds: int, rival: Agent | None) -> Agent:
    """`rival` stands in for the network in play-outs."""
    if not _is_network(agent):
        raise FanTanError(
            f"only a network can search: @{worlds} needs expert, a run or a checkpoint"
        )
    if isinstance(agent, NetworkAgent) and not agent.model.architecture.beliefs:
        return SearchAgent(agent, worlds)
    return Lookahead(agent, worlds, rival, rival)


def _unpickled(file: Path, rules: Rules, sample: bool, allow_pickle: bool) -> Agent:
    if not allow_pickle:
        raise FanTanError(
            f"{file} is a Stable-Baselines3 archive, and loading one can run code. "
            "If you trust it, pass --allow-pickle (in Python, allow_pickle=True)"
        )
    from .sb3 import load_zip

    with borrowed_generators(0):  # Loading reseeds them.
        return Supplied(rules, load_zip(file, rules, sample), str(file))
