"""Advice during a deal, from the person's observation alone."""

import dataclasses
import threading

from fantan_env import Game, Rules
from fantan_env.notation import CARDS
from fantan_env.observation.layout import Observation

from ..agent import Agent
from ..analysis import analyse
from .frames import Json, frame_of
from .roster import Roster
from .saving import Entry

WORLDS = 100  # as many as can be drawn and played out with the expert within a second

_STRAY_OF_A_STRANGER = 0.1


async def opponents_to_model(roster: Roster, entry: Entry) -> list[Agent] | None:
    """The person's opponents, leftward, if all can be asked thousands of questions at once."""
    agents = [(await roster.loaded(name, entry.rules)).agent for name, _ in entry.opponents]
    fit = all(
        one.knows_probabilities and one.thread_safe and not (one.slow or one.learns)
        for one in agents
    )
    return agents if fit else None


def advice_for(seen: Observation, seat: int, rules: Rules, opponents: list[Agent] | None) -> Json:
    """In the shape of a move in a review. The same observation always gets the same advice."""
    stray = 0.0 if opponents else _STRAY_OF_A_STRANGER
    advice = analyse(seen, rules, opponents=opponents, stray=stray, worlds=WORLDS, seed=0)
    from_seat_0 = advice.beliefs[[(one - seat) % rules.players for one in range(rules.players)]]
    return {
        "best": rules.name(advice.best),
        "values": {rules.name(move): dataclasses.asdict(v) for move, v in advice.values.items()},
        "clearly_worse": [rules.name(move) for move, loss in advice.losses.items() if loss.low > 0],
        "beliefs": {
            rules.name(card): from_seat_0[:, card].round(3).tolist()
            for card in range(CARDS)
            if advice.beliefs[1:, card].any()
        },
        "unit": advice.unit,
        "opponents": advice.opponents,
    }


def warm_up(rules: Rules) -> None:
    """The game's own code now, since every request uses it; the expert's and the coach's soon."""
    series = Game(variant="mini", series_to=100, seed=0)
    while not series.play(series.legal_actions()[0]):
        frame_of(series, 0)
    series.returns()

    game = Game(rules=rules, seed=0)
    position = game.observe(game.seat), game.seat, rules
    threading.Thread(target=advice_for, args=(*position, None), daemon=True).start()
