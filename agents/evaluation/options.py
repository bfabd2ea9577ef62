"""The keywords that every kind of evaluation takes, and the rules that they describe."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.rules import RULE_TYPES, Rules, resolve_rules

from ..loading import STAKES
from ..loading.names import stored_rules
from .entrants import Cast, source_of
from .runner import Runner

Place = str | os.PathLike[str]
Places = Place | Sequence[Place] | Mapping[str, Place]


@dataclasses.dataclass(frozen=True)
class Options:
    """`compare` says what each one means."""

    deals: int | None = None
    precision: float | None = None
    seed: int | None = None
    luck_free: bool = False
    sample: bool = False
    allow_pickle: bool = False
    network: Any = None
    other_stakes: bool = False
    out: Places = ()
    progress: Place | bool | None = None
    verbose: bool = False
    workers: int | None = None
    batch_size: int | None = None
    ray: str | None = None
    rules: Rules | None = None
    players: int | Iterable[int] | None = None
    rule_keywords: dict[str, Any] = dataclasses.field(default_factory=dict)  # but for `players`

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "Options":
        own = [field.name for field in dataclasses.fields(cls)][:-1]
        for name in keywords.keys() - {*own, *RULE_TYPES}:
            raise FanTanError(unknown("setting", name, dict.fromkeys([*own, *RULE_TYPES])))
        rule_keywords = {name: keywords.pop(name) for name in list(keywords) if name not in own}
        options = cls(**keywords, rule_keywords=rule_keywords)
        if options.deals is not None and options.precision is not None:
            raise FanTanError("give deals or precision, not both")
        return options

    @property
    def sizes(self) -> list[int] | None:
        many = isinstance(self.players, Iterable) and not isinstance(self.players, str)
        given: Any = self.players if many or self.players is None else [self.players]
        return None if given is None else list(dict.fromkeys(given))

    def games(self, everyone: Iterable[Any]) -> list[Rules]:
        """The rules at each table size. With no other keyword, they are the first checkpoint's."""
        base, changed = self.rules, self.rule_keywords.keys()
        if base is None and changed <= set(STAKES if self.other_stakes else ()):
            base = next(filter(None, (stored_rules(source_of(one)) for one in everyone)), None)
        sizes = [{"players": players} for players in self.sizes or ()]
        return [resolve_rules(base, self.rule_keywords | size) for size in sizes or [{}]]

    def cast(self, rules: Rules | None) -> Cast:
        for_load = {
            name: getattr(self, name) for name in ("sample", "allow_pickle", "other_stakes")
        }
        return Cast(rules, self.network, **for_load)

    def runner(self) -> Runner:
        return Runner(self.workers, self.batch_size, self.ray)
