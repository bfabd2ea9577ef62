"""`load`: from a name, a path or an object to an agent."""

import os
import re
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, unknown, whole_number
from fantan_env.rules import Rules, resolve_rules

from .agent import Agent
from .bots import BOTS, Bot
from .files import sha256
from .foreign import borrowed_generators
from .importing import imported
from .network.agent import NetworkAgent
from .network.checkpoint import BEST, SUFFIX, check_rules, load_model
from .search.agent import SearchAgent
from .supplied import Supplied

# A name without its version means the latest. A version, once released, never changes its play.
BUILT_IN = {name: f"{name}-v1" for name in (*BOTS, "expert", "search")}
SEARCH_WORLDS, MOST_WORLDS = 800, 100_000

_EXPERTS = Path(__file__).with_name("experts")
_EXPERT_IGNORES = ("reward", "series_to", "voluntary_pass", "fine", "seven_fine")


def load(
    agent: Any,
    *,
    seed: int | None = None,
    sample: bool = False,
    allow_pickle: bool = False,
    rules: Rules | None = None,
    **rule_keywords: Any,
) -> Agent:
    """Make an agent from a name, a run folder, a checkpoint, `module:attribute` or a policy.

    With no rules given, a checkpoint plays those that it was made for. `sample` makes a network
    draw its moves instead of taking the likeliest. `allow_pickle` admits a MaskablePPO `.zip`.
    """
    if rules is None and not rule_keywords:
        rules = stored_rules(agent)
    rules = resolve_rules(rules, rule_keywords)
    if isinstance(agent, Agent):
        check_rules(agent.name, agent.rules, rules, ignoring=("reward",))
        made = agent
    elif isinstance(agent, str | os.PathLike):
        made = _from_text(os.fspath(agent).strip(), rules, sample, allow_pickle)
    else:
        made = Supplied(rules, agent, getattr(agent, "__name__", type(agent).__name__))
    if seed is not None:
        made.seed(seed)
    return made


def stored_rules(agent: Any) -> Rules | None:
    """The rules that an agent object, a run or a checkpoint was made for."""
    if isinstance(agent, Agent):
        return agent.rules
    if not isinstance(agent, str | os.PathLike):
        return None
    text, _ = _split_worlds(os.fspath(agent).strip())
    path = None if _built_in(text) else _checkpoint_at(text)
    return load_model(path).rules if path else None


def full_name(text: str) -> str:
    """An agent's name in results: as it was given, but with a built-in agent's version."""
    text = text.strip()
    base, _ = _split_worlds(text)
    name = _built_in(base)
    return BUILT_IN[name] + text.removeprefix(base) if name else text


def split_agents(text: str) -> list[str]:
    """The agents in a list with commas. An existing path is one agent, whatever is in its name."""
    return [text] if os.path.exists(text) else [part.strip() for part in text.split(",")]


def _from_text(text: str, rules: Rules, sample: bool, allow_pickle: bool) -> Agent:
    base, worlds = _split_worlds(text)
    name = _built_in(base)
    file: Path | None = None
    made: Agent
    if name in BOTS:
        made = Bot(rules, name)
    elif name:
        file = _EXPERTS / f"{BUILT_IN['expert']}-{rules.players}p{SUFFIX}"
        made = _network(base, file, rules, sample, _EXPERT_IGNORES)
    elif file := _checkpoint_at(base):
        made = _network(base, file, rules, sample, ("reward",))
    elif base.lower().endswith(".zip"):
        file = Path(base)
        made = _unpickled(file, rules, sample, allow_pickle)
    elif ":" in base:
        policy, file = imported(base)
        made = (
            load(policy, rules=rules)
            if isinstance(policy, Agent)
            else Supplied(rules, policy, base)
        )
    elif base.lower().endswith(".py"):
        raise FanTanError(f"name the function or object in {base}, as in {base}:act")
    elif os.sep in base or base.endswith(SUFFIX):
        raise FanTanError(f"there is no run folder or checkpoint at {base}")
    else:
        raise FanTanError(unknown("agent", base, [*BUILT_IN, *BUILT_IN.values()]))

    if worlds or name == "search":
        made = _searching(made, worlds or SEARCH_WORLDS)
    made.name = full_name(text)
    made.sha256 = sha256(file) if file else None
    return made


def _built_in(text: str) -> str | None:
    return next((name for name, full in BUILT_IN.items() if text.lower() in (name, full)), None)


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
    is_code = text.lower().endswith((".zip", ".py"))
    return Path(text) if os.path.isfile(text) and not is_code else None


def _network(name: str, file: Path, rules: Rules, sample: bool, ignoring: tuple[str, ...]) -> Agent:
    model = load_model(file)
    check_rules(name, model.rules, rules, ignoring=ignoring)
    return NetworkAgent(rules, model, sample=sample)


def _searching(agent: Agent, worlds: int) -> Agent:
    if not isinstance(agent, NetworkAgent):
        raise FanTanError(
            f"only a network can search: @{worlds} needs expert, a run or a checkpoint"
        )
    return SearchAgent(agent, worlds)


def _unpickled(file: Path, rules: Rules, sample: bool, allow_pickle: bool) -> Agent:
    if not allow_pickle:
        raise FanTanError(
            f"{file} is a Stable-Baselines3 archive, and loading one can run code. "
            "If you trust it, pass --allow-pickle (in Python, allow_pickle=True)"
        )
    from .sb3 import load_zip

    with borrowed_generators(0):  # Loading reseeds them.
        return Supplied(rules, load_zip(file, rules, sample), str(file))
