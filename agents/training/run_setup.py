"""From the keywords of `train` to a config, and the Python objects that a config cannot hold.

A run folder names such an object in angle brackets, so that resuming imports nothing unasked.
"""

import dataclasses
import os
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.rules import RULE_TYPES, Rules, resolve_rules

from ..agent import Player
from ..loading import load_player
from ..loading.spec import needs_network, stored_rules
from ..network.agent import NetworkAgent
from ..network.user_module import ModuleAgent
from ..players.populations.population import name_of
from ..support.importing import imported, imported_class
from .config import CONFIG_TYPES, HOOKS, SCHEDULES, SELF_PLAY, Config, is_own, make_config
from .hooks import Hooks
from .opponents import Opponents

_CODE = ("network", "critic", *HOOKS)
_OBJECTS = (*_CODE, "opponents", "init")
_OF_THE_MACHINE = ("workers", "device", "threads")  # which a resumed run may change
_OTHER_KEYWORDS = ("out", "resume", "config", "callback", "logger", "verbose", "rules")


@dataclasses.dataclass(frozen=True)
class RunSetup:
    """All that a run is made from. Each worker gets a copy."""

    config: Config
    objects: dict[str, Any]  # by setting

    def opponents(self) -> Opponents:
        given, rules = self.objects.get("opponents", self.config.opponents), self.config.rules
        return Opponents(given, rules, lambda source: self._load(source, rules))

    def hooks(self) -> Hooks:
        return Hooks(self.config, self.objects)

    def source(self) -> Player:
        """The agent that `init` names, under the rules that it was made for."""
        source = self.objects.get("init") or self.config.init
        return self._load(source, stored_rules(source) or self.config.rules)

    def _load(self, source: Any, rules: Rules) -> Player:
        """The run's own network also serves an earlier run that is named without one."""
        network = self.objects.get("network") if needs_network(source) else None
        return load_player(source, network=network, rules=rules)


def new_setup(settings: dict[str, Any], rules: Rules | None) -> RunSetup:
    texts, objects = _texts_and_objects(settings)
    rule_keywords = {name: texts.pop(name) for name in RULE_TYPES if name in texts}
    texts |= resolve_rules(rules, rule_keywords).keywords()
    setup = _with_every_object(RunSetup(make_config(texts), objects))
    source = setup.source() if setup.config.init else None
    if isinstance(source, ModuleAgent) and "network" not in texts:
        texts["network"], objects["network"] = f"<{source.model.name}>", source.network
        return RunSetup(make_config(texts), objects)
    if isinstance(source, NetworkAgent) and "network" not in objects:
        shape = dataclasses.asdict(source.model.architecture)
        shape["network"] = shape.pop("kind")
        return RunSetup(make_config(shape | texts), objects)
    return setup


def resumed_setup(stored: dict[str, Any], given: dict[str, Any], any_opponents: bool) -> RunSetup:
    """It takes `any_opponents` once a callback has changed those that it began with."""
    texts, objects = _texts_and_objects(given)
    stored = _on_this_machine(stored, texts)
    texts = {name: text for name, text in texts.items() if name not in _OF_THE_MACHINE}
    if texts.get("opponents") == stored.get("opponents"):
        texts.pop("opponents", None)
    elif any_opponents and "opponents" in texts:
        objects["opponents"] = given["opponents"]
        del texts["opponents"]
    if any(name not in objects or not _is_code(name, stored.get(name)) for name in texts):
        raise FanTanError(
            "--resume takes no other settings: a run keeps those in its config.toml. Only "
            "workers, device and threads, and the network, critic, opponents and functions of "
            "your own, are given again"
        )
    setup = RunSetup(make_config(stored), objects)
    return _with_every_object(setup, needed=(*_CODE, "opponents"))


def restarted_setup(stored: dict[str, Any], given: dict[str, Any], rules: Rules | None) -> RunSetup:
    """For a run that is given its first settings again, as when torchrun restarts a job."""
    config = make_config(_on_this_machine(stored, given))
    return RunSetup(config, new_setup(given, rules).objects)


def _on_this_machine(stored: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    changed = {name: given[name] for name in _OF_THE_MACHINE if given.get(name) is not None}
    return stored | {"workers": None} | changed


def _with_every_object(setup: RunSetup, needed: tuple[str, ...] = _OBJECTS) -> RunSetup:
    texts = {name: getattr(setup.config, name) for name in needed if name not in setup.objects}
    if missing := [name for name, text in texts.items() if _is_code(name, text)]:
        flags = " ".join(
            f"--{name.replace('_', '-')} file.py:{'name' if name in HOOKS else 'Name'}"
            for name in missing
            if name in _CODE
        )
        raise FanTanError(
            f"this run's {' and its '.join(f'{name} is {texts[name]}' for name in missing)}, "
            f"which a file may not make us import: pass {', '.join(f'{n}=' for n in missing)} "
            "in Python" + f", or {flags}" * bool(flags)
        )
    return setup


def _texts_and_objects(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings as a config file would have them, and the objects that some stand for."""
    texts, objects = dict(settings), {}
    for name, value in settings.items():
        if name not in CONFIG_TYPES:
            raise FanTanError(unknown("setting", name, [*CONFIG_TYPES, *_OTHER_KEYWORDS]))
        if name not in _OBJECTS or _is_object(value):
            continue
        if value is None:
            del texts[name]
        elif name in HOOKS:
            if function := _function(name, value):
                texts[name], objects[name] = f"<{name_of(value)}>", function
        elif name in ("network", "critic"):
            if not isinstance(value, str):
                texts[name], objects[name] = f"<{name_of(value)}>", value
            elif name == "critic" or is_own(value) or value.lower().endswith(".py"):
                texts[name], objects[name] = f"<{value}>", imported_class(value)
        else:
            many = value if name == "opponents" and isinstance(value, list | tuple) else [value]
            if not many:
                raise FanTanError(f"opponents is empty; for self-play, give {SELF_PLAY!r}")
            texts[name] = ",".join(map(name_of, many))
            if not all(isinstance(one, str | os.PathLike) for one in many):
                texts[name], objects[name] = f"<{texts[name]}>", value
            elif name == "opponents" and isinstance(value, list):  # A callback may change it.
                objects[name] = value
    return texts, objects


def _function(name: str, given: Any) -> Any:
    """A hook, given as itself or as `file.py:name`. A schedule may be a number, and so none."""
    is_named = isinstance(given, str) and is_own(given)
    function = imported(given.strip()) if is_named else given
    if callable(function) and not isinstance(function, type):
        return function
    if name in SCHEDULES and not is_named and not callable(function):
        return None
    raise FanTanError(f"{name} must be a function, or file.py:name for one, not {function!r:.60}")


def _is_code(name: str, text: Any) -> bool:
    return _is_object(text) or (name in _CODE and isinstance(text, str) and is_own(text))


def _is_object(text: Any) -> bool:
    return isinstance(text, str) and text.startswith("<")
