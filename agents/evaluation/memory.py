"""Finding out a policy that remembers the cards of one game in another.

A match shows a policy each shuffle from every seat. If it keeps what it sees, in its object, its
class, its module or a file, it knows the hidden hands. So it is put to a randomised experiment. It
is asked about some fresh games, then shown the other seats' turns of half of them, and then asked
again. A policy with a generator of its own changes its answers in both halves alike. Only one that
remembers changes them more where it has seen the other hands.
"""

import contextlib
import copy
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc

from fantan_env import FanTanError, Games, Rules
from fantan_env.arrays import Array
from fantan_env.errors import PolicyError
from fantan_env.game.keys import child_keys

from ..agent import Agent
from ..bots import Bot
from .entrants import members_of
from .match import Match

_SCREENED, _TESTED = (32, 256), (400, 800)  # games: the fewest and the most
_FALSE_ALARMS = 1e-6  # for a policy that draws from a generator of its own; any other has none


def rememberers_in(matches: Sequence[Match]) -> list[Agent]:
    """The users' policies in these matches that are found to remember."""
    seated = {one: match for match in matches for one in members_of(*match.lineup())}
    return [one for one, at in seated.items() if remembers(one, at.rules, at.deals)]


def remembers(player: Agent, rules: Rules, deals: int) -> bool:
    """Our own players are not tested, nor a model that replies in words, each at a price."""
    if player.runs_users_code and not player.replies:
        with contextlib.suppress(PolicyError):  # It is no fault of the match that was played.
            return _is_found_out(player, rules, deals)
    return False


def refusal_of(player: Agent) -> FanTanError:
    return FanTanError(
        f"{player.name} remembers cards from one game in another. Each shuffle is played from "
        "every seat, so it has seen the hidden hands, and its figure is refused. Keep its notes on "
        "self and give its class a deal_over method, so that each seat gets an instance of its "
        "own; or score it by fantan contest --against, which never shows it a shuffle twice"
    )


def _is_found_out(player: Agent, rules: Rules, deals: int) -> bool:
    """A longer match repays a keener test, and a slow policy gets none longer than its match."""
    most = 2 * deals if player.slow else _TESTED[1]
    if not player.slow and not player.learns:  # A copy spares its own counts and generators.
        with contextlib.suppress(Exception):
            player = copy.deepcopy(player)
    if not _changes(player, rules, min(most, np.clip(deals // 32, *_SCREENED))).any():
        return False
    changes = _changes(player, rules, min(most, np.clip(2 * deals, *_TESTED)))
    shown, total = changes[::2].sum(axis=0), changes.sum(axis=0)
    return bool((bdtrc(shown - 1, total, 0.5) < _FALSE_ALARMS / 2).any())


def _changes(player: Agent, rules: Rules, games: int) -> Array:
    """For each game, whether any of seat 0's answers changed, and whether its last one did.

    Every second game is shown from the other seats. A game stops at a random choice of seat 0, so
    that its last answer cannot owe anything to later moves.
    """
    seats, choosing, *turns = _fresh_games(rules, games)
    draws, turn = np.random.default_rng(), np.arange(len(seats))[:, None]
    last = (((seats == 0) & choosing) * draws.random(seats.shape)).argmax(axis=0)
    asked = (turn <= last) & (seats >= 0) & (choosing | player.sees_forced_turns)

    every, own = np.arange(games), np.tile(np.arange(rules.players) == 0, (games, 1))

    def answers(wanted: Array) -> Array:
        """The moves, as [turn, game], of the seats that are marked as [game, seat]."""
        moves, seated = np.zeros(seats.shape, int), np.empty(wanted.shape, object)
        seated[wanted] = player.for_seats(np.flatnonzero(wanted))
        for number, (seen, masks) in enumerate(zip(*turns, strict=True)):
            rows = np.flatnonzero(asked[number] & wanted[every, seats[number]])
            movers = seated[rows, seats[number, rows]]
            for mover in dict.fromkeys(movers):
                its = rows[movers == mover]
                moves[number, its] = mover.decide(seen[its], masks[its], child_keys(number, its))
        return moves

    before = answers(own)
    answers(~own & (every % 2 == 0)[:, None])
    changed = answers(own) != before
    return np.stack([changed.any(axis=0), changed[last, every]], axis=1)


def _fresh_games(rules: Rules, number: int) -> list[Array]:
    """The first deals of unseeded games between bots, which no policy can have met before.

    As [turn, game]: the mover, or -1 after the deal; whether it has a choice; and what it sees.
    """
    games, bot, turns = Games(number, rules=rules), Bot(rules, "heuristic"), []
    while (going := ~games.scores.any(axis=1) & ~games.over).any():
        seen, masks = games.observe()
        turns.append((np.where(going, games.seat, -1), masks.sum(axis=1) > 1, seen, masks))
        games.play(bot.act_batch(seen, masks))
    return [np.array(part) for part in zip(*turns, strict=True)]
