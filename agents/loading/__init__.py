"""`load`: from a name, a path or an object to an agent."""

import copy
import dataclasses
import os
import warnings
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.observation.layout import layout_of
from fantan_env.rules import Rules, resolve_rules

from ..agent import Agent
from ..bots import BOTS, Bot
from ..experts import EXPERTS, file_of, game_for
from ..files import sha256
from ..importing import imported, imported_class, is_reference, located
from ..language.agent import TextAgent
from ..language.endpoint import endpoint_named, names_an_endpoint
from ..network.agent import NetworkAgent, SoftmaxAgent
from ..network.checkpoint import (
    BEST,
    SUFFIX,
    check_rules,
    network_needed,
    read_checkpoint,
)
from ..network.model import Model
from ..population import Population, name_of
from ..populations import POPULATIONS, built_in_population
from ..search.adaptive import Adaptive
from ..search.pimc import Search
from ..search.v1 import SearchV1
from ..user_code import borrowed_generators
from .adapter import PolicyAdapter, adapted, instance_of
from .entries import PYTHON, command_in, digest_of, is_entry_folder, reference_to
from .names import (
    BUILT_IN,
    FULL_NAMES,
    SEARCH_WORLDS,
    built_in,
    checkpoint_at,
    full_name,
    needs_network,
    parts_of,
    stored_rules,
)
from .program import Program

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
        rules = stored_rules(located(agent))
    rules = layout_of(resolve_rules(rules, rule_keywords)).rules  # which is then found faster
    if network is not None and not needs_network(located(agent)):
        raise FanTanError(
            f"network= is for a run or checkpoint of your own network, and {agent} needs none"
        )
    ignoring = ("reward", *(STAKES if other_stakes else ()))
    if isinstance(agent, str | os.PathLike):
        made = _from_text(os.fspath(agent).strip(), network, rules, ignoring, sample, allow_pickle)
    else:
        made = _from_object(agent, rules, ignoring, name_of(agent), allow_pickle)
        if sample:
            if not isinstance(made, SoftmaxAgent):
                raise FanTanError(
                    f"sample=True is for a network, which {made.name} is not; "
                    "it can draw for itself"
                )
            made = made.sampling()
    if seed is not None:
        made.seed(seed)
    return made


def load_player(agent: Any, **options: Any) -> Agent:
    """`load` for the product's own use: whatever is not ours comes behind the adapter."""
    player = adapted(load(agent, **options))
    if player.learns and isinstance(player, PolicyAdapter) and player is not agent:
        given = agent
        if isinstance(agent, str | os.PathLike):
            name = located(player.name)
            given = imported(reference_to(Path(name, PYTHON)) if is_entry_folder(name) else name)[0]
        player.maker = given if isinstance(given, type) else None
    return player


def _from_object(
    policy: Any, rules: Rules, ignoring: tuple[str, ...], name: str, allow_pickle: bool
) -> Agent:
    if isinstance(policy, type):
        policy = instance_of(policy, rules, name)
    if isinstance(policy, Population):
        options = {"other_stakes": set(STAKES) <= set(ignoring), "allow_pickle": allow_pickle}
        return policy.loaded(
            [load_player(one, rules=rules, **options) for one in policy.members], rules
        )
    if not isinstance(policy, Agent):
        return PolicyAdapter(policy, rules, name)
    if isinstance(policy, TextAgent):
        return policy.under(rules)
    if not hasattr(policy, "rules"):  # Its `__init__` did not call ours.
        policy.rules = rules
    if policy.rules == rules:
        return policy
    check_rules(policy.name, policy.rules, rules, ignoring=ignoring)
    if dataclasses.replace(policy.rules, reward=None) == dataclasses.replace(rules, reward=None):
        return policy
    if isinstance(policy, Search | Adaptive):  # Its networks would misread the pot.
        raise FanTanError(f"to search for other stakes, load {policy.name} by its name or path")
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
    base, named_network, worlds = parts_of(located(text))
    name, _, version = (built_in(base) or "").partition("-")
    if name and (os.path.isfile(base) or (Path(base) / BEST).is_file()):
        message = f"{base} means the built-in agent; for the one in this folder, write ./{base}"
        warnings.warn(message, stacklevel=3)
    made: Agent
    rival = None
    if name in BOTS:
        made = Bot(rules, name)
    elif name == "population":
        made = built_in_population(f"{name}-{version}", rules, ignoring)
    elif name == "adaptive":
        game, anything = game_for(base, "v2", rules, ignoring), tuple(vars(rules))
        network = _network(base, file_of("v2", game), None, rules, sample, anything)
        made = Adaptive(network)
        made.sha256 = network.sha256
    elif name:
        game, anything = game_for(base, version, rules, ignoring), tuple(vars(rules))
        made = _network(base, file_of(version, game), None, rules, sample, anything)
        worlds = worlds or (SEARCH_WORLDS[version] if name == "search" else None)
        if worlds and game in EXPERTS["v1"]:  # It plays nearly as well, in half the time.
            rival = _network(base, file_of("v1", game), None, rules, False, anything)
    elif names_an_endpoint(text):
        made = endpoint_named(text).under(rules)
    elif file := checkpoint_at(base):
        network = named_network if network is None else network
        made = _network(base, file, network, rules, sample, ignoring)
    elif is_entry_folder(base):
        if command := command_in(Path(base)):
            made = Program(rules, command, Path(base))
        else:
            made = _from_text(
                reference_to(Path(base, PYTHON)), None, rules, ignoring, sample, False
            )
        made.sha256 = digest_of(Path(base), *command or ())
    elif base.lower().endswith(".zip"):
        made = _unpickled(Path(base), rules, sample, allow_pickle)
        made.sha256 = sha256(Path(base))
    elif "+" in base and not os.path.exists(base.rpartition(":")[0]):
        raise FanTanError(f"there is no run folder or checkpoint at {base.partition('+')[0]}")
    elif is_reference(base):
        policy, file = imported(base)
        made = _from_object(policy, rules, ignoring, base, allow_pickle)
        made = made.sampling() if sample and isinstance(made, SoftmaxAgent) else made
        made.sha256 = sha256(file) if file else None
    elif base.lower().endswith(".py"):
        raise FanTanError(f"name the function or object in {base}, as in {base}:act")
    elif os.path.dirname(base) or base.endswith(SUFFIX):
        raise FanTanError(f"there is no run folder or checkpoint at {base}")
    else:
        raise FanTanError(unknown("agent", base, [*BUILT_IN, *FULL_NAMES, *POPULATIONS]))

    if worlds:
        made, digest = _searching(made, worlds, rival), made.sha256
        made.sha256 = digest
    made.name = full_name(text)
    return made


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
        from ..network.custom import ModuleAgent  # Only this needs torch.

        made = ModuleAgent(rules, model, imported_class(network), sample=sample)
    made.sha256 = digest
    return made


def _searching(agent: Agent, worlds: int, rival: Agent | None) -> Agent:
    """`rival` stands in for the network in play-outs."""
    if not isinstance(agent, SoftmaxAgent):
        raise FanTanError(
            f"only a network can search: @{worlds} needs expert, a run or a checkpoint"
        )
    if isinstance(agent, NetworkAgent) and not agent.model.architecture.beliefs:
        return SearchV1(agent, worlds)
    return Search(agent, worlds, rollout_policy=rival)


def _unpickled(file: Path, rules: Rules, sample: bool, allow_pickle: bool) -> Agent:
    if not allow_pickle:
        raise FanTanError(
            f"{file} is a Stable-Baselines3 archive, and loading one can run code. "
            "If you trust it, pass --allow-pickle (in Python, allow_pickle=True)"
        )
    from ..sb3 import load_zip

    with borrowed_generators(0):  # Loading reseeds them.
        return PolicyAdapter(load_zip(file, rules, sample), rules, str(file))
