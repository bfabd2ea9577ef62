"""`load`: from a name, a path or an object to an agent."""

import dataclasses
import os
import warnings
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.observation.layout import layout_of
from fantan_env.rules import Rules, resolve_rules

from ..agent import Agent
from ..network.agent import NetworkAgent, SoftmaxAgent
from ..network.checkpoint import (
    BEST,
    SUFFIX,
    check_rules,
    network_needed,
    read_checkpoint,
)
from ..network.model import Model
from ..network.runs import seed_beside
from ..players.adaptive import Adaptive
from ..players.bots import BOTS, Bot
from ..players.experts import EXPERTS, file_of, game_for
from ..players.language.agent import TextAgent
from ..players.language.endpoint import endpoint_named, names_an_endpoint
from ..players.populations import POPULATIONS, built_in_population
from ..players.populations.population import Population, name_of
from ..players.programs.entries import PYTHON, command_in, digest_of, is_entry_folder, reference_to
from ..players.programs.program import Program
from ..players.search import Search
from ..players.search_v1 import SearchV1
from ..support.files import sha256
from ..support.importing import Source, imported_class, is_reference, located
from ..support.user_code import borrowed_generators
from .adapter import PolicyAdapter, adapted
from .instances import Instance, Named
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

STAKES = ("ante", "short_hand_ante", "pass_stake", "card_stake", "fine", "seven_fine")


def load(
    agent: Any,
    *,
    network: Any = None,
    seed: int | None = None,
    sample: bool | None = None,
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
        sample: Whether a network draws its moves, or takes the likeliest. By default it draws them
            only if it was trained with `samples=True`.
        allow_pickle: Admit a MaskablePPO `.zip`, which can run code.
        other_stakes: Let an agent play for other stakes and fines than it was made for.
        rules: With neither these nor rule keywords, a checkpoint plays those it was made for.
    """
    rule_keywords |= {"allow_pickle": allow_pickle, "other_stakes": other_stakes, "rules": rules}
    made = load_player(agent, network=network, seed=seed, sample=sample, **rule_keywords)
    if not isinstance(made, PolicyAdapter):
        return made
    if made.learns:  # The caller may teach it, and each seat is to begin from what it then knows.
        made.instance.maker = None
    if not isinstance(made.policy, Agent) or made is agent:
        return made
    if isinstance(agent, str | os.PathLike):
        made.policy.name, made.policy.sha256 = made.name, made.sha256
    if made.instance.namespace:
        made.instance.namespace.publish()
    return made.policy


def load_player(
    agent: Any,
    *,
    network: Any = None,
    seed: int | None = None,
    sample: bool | None = None,
    allow_pickle: bool = False,
    other_stakes: bool = False,
    rules: Rules | None = None,
    **rule_keywords: Any,
) -> Agent:
    """`load` for the product's own use: whatever is not ours comes behind the adapter."""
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
        made = _from_object(Instance.of(agent, rules, name_of(agent)), ignoring, allow_pickle)
        if sample and not isinstance(getattr(made, "policy", made), SoftmaxAgent):
            raise FanTanError(
                f"sample=True is for a network, which {made.name} is not; it can draw for itself"
            )
        made = _sampling(made, sample)
        if sample is False and any(one.samples for one in getattr(made, "members", [made])):
            raise FanTanError(
                f"{made.name} was made to draw its moves; load it, or each of its members, by name "
                "with sample=False"
            )
    if seed is not None:
        made.seed(seed)
    return made


def _from_object(instance: Instance, ignoring: tuple[str, ...], allow_pickle: bool) -> Agent:
    policy, rules = instance.policy, instance.rules
    if isinstance(policy, Population):
        options = {"other_stakes": set(STAKES) <= set(ignoring), "allow_pickle": allow_pickle}
        return policy.loaded(
            [load_player(one, rules=rules, **options) for one in policy.members], rules
        )
    if isinstance(policy, Agent):
        if not isinstance(policy, TextAgent):
            check_rules(policy.name, policy.rules, rules, ignoring=ignoring)
        stakes = (getattr(policy.rules, one) != getattr(rules, one) for one in STAKES)
        if isinstance(policy, Search | Adaptive) and any(stakes):  # It would misread the pot.
            raise FanTanError(f"to search for other stakes, load {policy.name} by its name or path")
        instance.name = policy.name
    return adapted(instance.suited())


def _sampling(agent: Agent, sample: bool | None) -> Agent:
    """The agent, with any network that it is drawing its moves or not. None leaves it as it is."""
    network = getattr(agent, "policy", agent)
    if sample is None or not isinstance(network, SoftmaxAgent):
        return agent
    return adapted(Instance(network.sampling(sample), agent.rules, agent.name))


def _from_text(
    text: str,
    network: Any,
    rules: Rules,
    ignoring: tuple[str, ...],
    sample: bool | None,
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
        made.sha256, made.samples, made.expert = network.sha256, network.samples, ("v2", game)
    elif name:
        game, anything = game_for(base, version, rules, ignoring), tuple(vars(rules))
        made = _network(base, file_of(version, game), None, rules, sample, anything)
        made.expert = version, game
        worlds = worlds or (SEARCH_WORLDS[version] if name == "search" else None)
        if worlds and game in EXPERTS["v1"]:  # It plays nearly as well, in half the time.
            rival = _network(base, file_of("v1", game), None, rules, None, anything)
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
        made = _unpickled(Path(base), rules, bool(sample), allow_pickle)
        made.sha256 = made.version = sha256(Path(base))
    elif "+" in base and not os.path.exists(base.rpartition(":")[0]):
        raise FanTanError(f"there is no run folder or checkpoint at {base.partition('+')[0]}")
    elif is_reference(base):
        module, _, attribute = base.rpartition(":")
        instance = Instance.of(Named(source := Source(module), attribute), rules, base.rstrip(":"))
        made = _sampling(_from_object(instance, ignoring, allow_pickle), sample)
        made.sha256, made.source = source.sha256_of_main(), source
    elif base.lower().endswith(".py"):
        raise FanTanError(f"name the function or object in {base}, as in {base}:act")
    elif os.path.dirname(base) or base.endswith(SUFFIX):
        raise FanTanError(f"there is no run folder or checkpoint at {base}")
    else:
        raise FanTanError(unknown("agent", base, [*BUILT_IN, *FULL_NAMES, *POPULATIONS]))

    if worlds:
        network, made = made, _searching(made, worlds, rival)
        made.sha256, made.samples, made.expert = network.sha256, network.samples, network.expert
    made.name = full_name(text)
    return made


def _network(
    name: str,
    file: Path,
    network: Any,
    rules: Rules,
    sample: bool | None,
    ignoring: tuple[str, ...],
) -> Agent:
    model, digest = read_checkpoint(file)
    check_rules(name, model.rules, rules, ignoring=ignoring)
    made: Agent
    if isinstance(model, Model):
        if network is not None:
            raise FanTanError(f"{name} holds a built-in network, so it takes no {network}")
        made = NetworkAgent(rules, model)
    elif network is None:
        raise network_needed(name, model)
    else:
        from ..network.custom import ModuleAgent  # Only this needs torch.

        if model.seed is None:
            model = dataclasses.replace(model, seed=seed_beside(file))
        made = ModuleAgent(rules, model, imported_class(network)).as_trained()
    made.sha256 = digest
    return _sampling(made, sample)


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
        made = PolicyAdapter(Instance(load_zip(file, rules, sample), rules, str(file)))
    made.samples = sample
    return made
