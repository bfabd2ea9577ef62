"""Advice during a deal, from the person's observation alone, and the review that agrees with it."""

import contextlib
import threading
from collections.abc import Sequence

import numpy as np

from fantan_env import FanTanError, Game, Rules
from fantan_env.observation.layout import Observation

from ...agent import Player
from ...analysis import analyse, review
from ...analysis.advice import players_or_strongest
from ...analysis.reviews import HUMAN_STRAY, advice_as_dict, leftward, modelled
from .frames import Json, frame_of
from .roster import Roster, is_built_in
from .saving import Entry

Model = Player | str | None  # a player, a name from a record, or None for a stand-in


async def opponents_to_model(roster: Roster, entry: Entry) -> list[Player] | None:
    """The person's opponents, leftward, if all can be asked thousands of questions at once."""
    agents = [(await roster.loaded(name, entry.rules)).agent for name, _ in entry.opponents]
    return agents if all(map(_can_be_modelled, agents)) else None


async def models_of(roster: Roster, names: Sequence[str | None], rules: Rules) -> list[Model]:
    """How each seat is taken to play. Only an agent that the server has on offer is loaded."""

    async def model(name: str | None) -> Model:
        if not name or is_built_in(name):
            return name
        with contextlib.suppress(FanTanError):
            agent = (await roster.loaded(name, rules)).agent
            return agent if _can_be_modelled(agent) else None
        return None

    return [await model(name) for name in names]


def advice_for(seen: Observation, seat: int, rules: Rules, models: Sequence[Model]) -> Json:
    """In the shape of a review and its move, and with the same figures."""
    given = _resolved(models, rules)
    judge, *seated = players_or_strongest(rules, [None, *given])
    others = leftward(seated, seat)
    advice = analyse(seen, rules, opponents=others, then=judge, stray=HUMAN_STRAY, seed=0)
    return advice_as_dict(advice, np.roll(advice.beliefs, seat, axis=0), seat, rules) | {
        "unit": advice.unit,
        "opponents": [agent.name for agent in seated],
        "stand_ins": [one for one, agent in enumerate(given) if agent is None],
    }


def review_for(record: str, deal: int, seat: int | None, models: Sequence[Model]) -> Json:
    opponents = _resolved(models, Game.from_record(record, seed=0).rules)
    return review(record, seat=seat, deal=deal, opponents=opponents).to_dict() | {"record": None}


def _resolved(models: Sequence[Model], rules: Rules) -> list[Model]:
    return [modelled(one, rules) if isinstance(one, str) else one for one in models]


def _can_be_modelled(agent: Player) -> bool:
    return agent.knows_probabilities and agent.thread_safe and not (agent.slow or agent.learns)


def warm_up(rules: Rules) -> None:
    """The game's own code now, since every request uses it; the expert's and the coach's soon."""
    series = Game(variant="mini", series_to=100, seed=0)
    while not series.play(series.legal_actions()[0]):
        frame_of(series, 0)
    series.returns()

    game = Game(rules=rules, seed=0)
    position = game.observe(game.seat), game.seat, rules
    threading.Thread(
        target=advice_for, args=(*position, [None] * rules.players), daemon=True
    ).start()
