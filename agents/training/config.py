"""The settings of a training run. The flags, the help and the TOML file all come from here."""

import dataclasses
import tomllib
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, MalformedError, one_of, whole_number
from fantan_env.rules import RULE_TYPES, Rules
from fantan_env.settings import read_setting, read_text, setting, setting_types

from ..network.model import KINDS, Architecture

SELF_PLAY = "self"
DEFAULT_MINUTES = 2.0


@dataclasses.dataclass(frozen=True)
class Config:
    rules: Rules = dataclasses.field(default_factory=Rules)

    minutes: float | None = setting(None, "time to train, leaving out compilation; 2 if no --steps")
    steps: int | None = setting(None, "decisions to learn from, which makes the run repeatable")
    seed: int = setting(0, "seed for the weights, the deals and the choices")
    opponents: str = setting(SELF_PLAY, "self, or agents separated by commas, mixed at random")
    init: str | None = setting(None, "a network to start from: a checkpoint, a run or a name")
    device: str = setting("cpu", "torch device for learning: cpu, cuda, mps or auto")
    threads: int | None = setting(None, "CPU threads; by default, every core")

    network: str = setting("arms", "arms, which uses the game's symmetry, or flat")
    width: int = setting(64, "units in each layer; the flat network has four times as many")
    history: bool = setting(True, "tell the network what opponents' plays and passes hint")
    critic_sees_hands: bool = setting(True, "show hidden hands to the critic, never to the actor")
    pool_share: float = setting(0.25, "share of self-play tables that seat a past snapshot")

    tables: int = setting(1024, "tables played at once")
    rollout: int = setting(24, "decisions at each table between updates")
    minibatch: int = setting(1024, "decisions in each gradient step")
    epochs: int = setting(1, "passes over each rollout")
    learning_rate: float = setting(3e-3, "first learning rate; it falls in a line to 0")
    entropy: float = setting(0.02, "first weight of the entropy bonus; it falls in a line to 0")
    gae_lambda: float = setting(0.8, "GAE's lambda, for each decision at the table")
    clip_range: float = setting(0.2, "PPO's limit on each change of probability")

    checkpoints: int = setting(8, "evenly spaced checkpoints, each validated and kept")
    validation_deals: int = setting(1000, "shuffles on which each checkpoint is validated")

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise FanTanError("give minutes or steps, not both")
        for name, kind in setting_types(Config).items():
            value = getattr(self, name)
            if value is None and self.__dataclass_fields__[name].default is not None:
                raise FanTanError(f"{name} cannot be none")
            if value is not None and kind is int:
                whole_number(name, value, *_WHOLE_LIMITS.get(name, (1, None)))
            if value is not None and kind is float and not 0 <= value <= _HIGHEST.get(name, 1):
                raise FanTanError(f"{name} must be from 0 to {_HIGHEST.get(name, 1)}, not {value}")
        if self.minutes == 0:
            raise FanTanError("minutes must be above 0")
        if self.tables * self.rollout > _MOST_ROWS:
            raise FanTanError(f"tables × rollout must be at most {_MOST_ROWS:,}")
        object.__setattr__(self, "network", one_of("network", self.network, KINDS))

    @property
    def architecture(self) -> Architecture:
        return Architecture(self.network, self.width, self.history)

    @property
    def self_play(self) -> bool:
        return self.opponents.lower() == SELF_PLAY

    def progress(self, steps: int, seconds: float) -> float:
        """How much of the run is done, from 0 to 1."""
        if self.steps is not None:
            return min(1.0, steps / self.steps)
        return min(1.0, seconds / 60 / (self.minutes or DEFAULT_MINUTES))

    def settings(self) -> dict[str, Any]:
        """What `make_config` needs to make this again."""
        own = {name: getattr(self, name) for name in setting_types(Config)}
        both = self.rules.keywords() | {name: v for name, v in own.items() if v is not None}
        return {name: "none" if value is None else value for name, value in both.items()}


_WHOLE_LIMITS = {
    "seed": (0, 2**32 - 1),
    "width": (2, 1024),
    "minibatch": (2, None),
    "tables": (2, None),
    "validation_deals": (2, None),
    "checkpoints": (1, 999),
    "threads": (1, 1024),
}
_HIGHEST = {"minutes": 1e6}
_MOST_ROWS = 2**22

CONFIG_TYPES = RULE_TYPES | setting_types(Config)


def make_config(settings: dict[str, Any]) -> Config:
    """A config from rule settings and training settings together."""
    rules = Rules(**{name: value for name, value in settings.items() if name in RULE_TYPES})
    return Config(rules, **{name: v for name, v in settings.items() if name not in RULE_TYPES})


def read_settings(path: str | Path) -> dict[str, Any]:
    try:
        typed = tomllib.loads(read_text(path))
        return dict(read_setting(key, value, CONFIG_TYPES) for key, value in typed.items())
    except (tomllib.TOMLDecodeError, MalformedError) as error:
        raise MalformedError(f"{path}: {error}") from None
