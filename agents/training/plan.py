"""From the keywords of `train` to a config, and the Python objects that a config cannot hold.

A run folder names such an object in angle brackets, so that resuming imports nothing unasked.
"""

import dataclasses
import os
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.rules import RULE_TYPES, Rules, resolve_rules

from ..agent import Agent
from ..importing import imported_class
from ..loading import load_player
from ..loading.names import needs_network, split_agents, stored_rules
from ..network.agent import NetworkAgent
from ..network.custom import ModuleAgent
from ..population import name_of
from .config import CONFIG_TYPES, SELF_PLAY, Config, is_own, make_config

_OBJECTS = ("network", "critic", "opponents", "init")
_OTHER_KEYWORDS = ("out", "resume", "config", "callback", "logger", "verbose", "rules")


@dataclasses.dataclass(frozen=True)
class Plan:
    config: Config
    objects: dict[str, Any]  # by setting

    def opponents(self) -> list[Agent]:
        """None, in self-play."""
        config = self.config
        if config.self_play:
            return []
        sources = self.objects.get("opponents") or split_agents(config.opponents)
        return [self._load(source, config.rules) for source in sources]

    def source(self) -> Agent:
        """The agent that `init` names, under the rules that it was made for."""
        source = self.objects.get("init") or self.config.init
        return self._load(source, stored_rules(source) or self.config.rules)

    def _load(self, source: Any, rules: Rules) -> Agent:
        """The run's own network also serves an earlier run that is named without one."""
        network = self.objects.get("network") if needs_network(source) else None
        return load_player(source, network=network, rules=rules)


def new_plan(settings: dict[str, Any], rules: Rules | None) -> Plan:
    texts, objects = _sorted_out(settings)
    rule_keywords = {name: texts.pop(name) for name in RULE_TYPES if name in texts}
    texts |= resolve_rules(rules, rule_keywords).keywords()
    plan = _complete(Plan(make_config(texts), objects))
    source = plan.source() if plan.config.init else None
    if isinstance(source, ModuleAgent) and "network" not in texts:
        texts["network"], objects["network"] = f"<{source.model.name}>", source.network
        return Plan(make_config(texts), objects)
    if isinstance(source, NetworkAgent) and "network" not in objects:
        shape = dataclasses.asdict(source.model.architecture)
        shape["network"] = shape.pop("kind")
        return Plan(make_config(shape | texts), objects)
    return plan


def resumed_plan(stored: dict[str, Any], given: dict[str, Any]) -> Plan:
    texts, objects = _sorted_out(given)
    if any(name not in objects or not _is_object(stored.get(name)) for name in texts):
        raise FanTanError(
            "--resume takes no other settings: a run keeps those in its config.toml. "
            "Only a network, critic or opponents of your own are given again"
        )
    return _complete(Plan(make_config(stored), objects), needed=("network", "critic", "opponents"))


def _complete(plan: Plan, needed: tuple[str, ...] = _OBJECTS) -> Plan:
    for name in needed:
        text = getattr(plan.config, name)
        is_code = name in ("network", "critic") and is_own(text or "")
        if (is_code or _is_object(text)) and name not in plan.objects:
            raise FanTanError(
                f"this run's {name} is {text}, which a file may not make us import: "
                f"pass {name}= in Python" + f", or --{name} file.py:Name" * is_code
            )
    return plan


def _sorted_out(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings as a config file would have them, and the objects that some stand for."""
    texts, objects = dict(settings), {}
    for name, value in settings.items():
        if name not in CONFIG_TYPES:
            raise FanTanError(unknown("setting", name, [*CONFIG_TYPES, *_OTHER_KEYWORDS]))
        if name not in _OBJECTS or _is_object(value):
            continue
        if value is None:
            del texts[name]
        elif name in ("network", "critic"):
            if not isinstance(value, str):
                texts[name], objects[name] = f"<{name_of(value)}>", value
            elif name == "critic" or is_own(value) or value.lower().endswith(".py"):
                texts[name], objects[name] = f"<{value}>", imported_class(value)
        else:
            many = (
                list(value) if name == "opponents" and isinstance(value, list | tuple) else [value]
            )
            if not many:
                raise FanTanError(f"opponents is empty; for self-play, give {SELF_PLAY!r}")
            texts[name] = ",".join(map(name_of, many))
            if not all(isinstance(one, str | os.PathLike) for one in many):
                texts[name], objects[name] = f"<{texts[name]}>", value if name == "init" else many
    return texts, objects


def _is_object(text: Any) -> bool:
    return isinstance(text, str) and text.startswith("<")
