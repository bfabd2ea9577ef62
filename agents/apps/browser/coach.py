"""Advice during a deal, from the person's observation alone, and the review that agrees with it."""

import threading
from collections.abc import Sequence

import numpy as np

from fantan_env import Game, Rules
from fantan_env.observation.layout import Observation

from ...agent import Player
from ...analysis import analyse, review
from ...analysis.advice import players_or_strongest
from ...analysis.reviews import HUMAN_STRAY, advice_as_dict, leftward, players_in
from ...loading.spec import FULL_NAMES
from .live_games import LiveGames
from .page_data import Json, frame_of
from .saved_games import COACH
from .threads import DaemonThreads

Model = Player | str | None  # how a seat is taken to play. None is like the expert.


class Coach:
    """It takes each opponent to play as itself where it can, and otherwise like the expert."""

    def __init__(self, games: LiveGames) -> None:
        self._games, self._agents = games, games.agents
        self._advising, self._reviewing = DaemonThreads(2), DaemonThreads(1)

    async def advise(self, number: int, at: int) -> Json:
        _, header, hosted = await self._games.aid(number, at, COACH)
        seat, rules = hosted.game.seat, hosted.rules
        models = await self._models(hosted.players, rules)
        advice = await self._advising.run(_advice, hosted.game.observe(seat), seat, rules, models)
        return advice | {"aids": header.aids}

    async def review(self, record: str, deal: int = 1, seat: int | None = None) -> Json:
        rules = (await self._reviewing.run(Game.from_record, record)).rules
        models = await self._models(players_in(record, rules), rules)
        found = await self._reviewing.run(
            lambda: review(record, seat=seat, deal=deal, opponents=models).to_dict()
        )
        return found | {"record": None}

    async def _models(self, names: Sequence[str | None], rules: Rules) -> list[Model]:
        """Ours go by name, so that the expert is asked once for the judge and the opponents."""
        agents = [await self._agents.modelled(name, rules) for name in names]
        return [one.name if one and one.name in FULL_NAMES else one for one in agents]


def _advice(seen: Observation, seat: int, rules: Rules, models: Sequence[Model]) -> Json:
    """In the shape of a review and its move, and with the same figures."""
    judge, *seated = players_or_strongest(rules, [None, *models])
    others = leftward(seated, seat)
    advice = analyse(seen, rules, opponents=others, then=judge, stray=HUMAN_STRAY, seed=0)
    return advice_as_dict(advice, np.roll(advice.beliefs, seat, axis=0), seat, rules) | {
        "unit": advice.unit,
        "opponents": [agent.name for agent in seated],
        "stand_ins": [one for one, agent in enumerate(models) if agent is None],
    }


def warm_up(rules: Rules) -> None:
    """Compile the game now, since every request uses it, and the expert and the coach soon."""
    series = Game(variant="mini", series_to=100, seed=0)
    while not series.play(series.legal_actions()[0]):
        frame_of(series, 0)
    series.returns()

    game = Game(rules=rules, seed=0)
    position = game.observe(game.seat), game.seat, rules, [None] * rules.players
    threading.Thread(target=_advice, args=position, daemon=True).start()
