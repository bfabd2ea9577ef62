"""Finding out a policy whose games are not kept apart, though each has an instance of its own.

That is a backstop, for what instances share: a file on disk, the globals of a class in memory, or
an object that has `act_batch` or says that it is `stateless`. Each test is a randomised experiment
on fresh games. A policy with a generator of its own changes its answers with or without the
treatment alike, and only one at fault changes them more with it.
"""

import contextlib
import operator
from collections.abc import Iterable

import numpy as np
from scipy.special import bdtrc

from fantan_env import FanTanError, Games
from fantan_env.arrays import Array
from fantan_env.errors import PolicyError
from fantan_env.game.keys import child_keys
from fantan_env.game.play_outs import deal_values
from fantan_env.notation import ACTIONS

from ..agent import Player
from ..loading.policy_adapter import PolicyAdapter
from ..players.bots import Bot
from ..support.seeding import borrowed_generators

_SCREENED, _TESTED = (32, 256), (400, 800)  # games: the fewest and the most
_SCREENED_FOR_MIXING, _TESTED_FOR_MIXING = 16, 200
_FALSE_ALARMS = 1e-6  # for a policy that draws from a generator of its own; any other has none

_REMEMBERS = (
    "remembers cards from one game in another. Each shuffle is played more than once, so it has "
    "seen hidden hands"
)
_MIXES = "mixes up the notes of games that are played at once"


def require_games_apart(players: Iterable[Player], deals: int) -> None:
    """Refuse the first of these that fails a test. A longer match repays a keener one."""
    for player in filter(is_tested, players):
        with borrowed_generators(0):  # once, since a loan within this one costs far less
            fault = _fault_of(player, deals)
        if fault:
            raise FanTanError(
                f"{player.name} {fault}, and no figure is given. Keep its notes on self and give "
                "it act, with neither act_batch nor stateless, so that each seat of each game has "
                "its own; to learn between deals, define deal_over"
            )


def is_tested(player: Player) -> bool:
    """Our own players are not, nor a model that replies in words, each at a price."""
    return player.runs_users_code and not player.replies


def _fault_of(player: Player, deals: int) -> str | None:
    most = 2 * deals if player.slow else _TESTED[1]  # A slow one gets none longer than its match.
    player = player.for_a_trial() if isinstance(player, PolicyAdapter) else player
    with contextlib.suppress(PolicyError):  # It is no fault of the match that was played.
        if player.takes_one_turn and _mixes(player, most):
            return _MIXES
    with contextlib.suppress(PolicyError):
        if _remembers(player, deals, most):
            return _REMEMBERS
    return None


def _is_clear(treated: Array, total: Array) -> bool:
    return bool(np.any(bdtrc(treated - 1, total, 0.5) < _FALSE_ALARMS / 4))


def _mixes(player: Player, most: int) -> bool:
    """Whether a game goes otherwise beside others than by itself, more than it does by chance."""
    games = Games(min(most, _SCREENED_FOR_MIXING), rules=player.rules)
    with contextlib.suppress(PolicyError):
        if _played(player, games) == _each_played(player, games):
            return False
    games = Games(min(most, _TESTED_FOR_MIXING), rules=player.rules)
    usual, again = _each_played(player, games), _each_played(player, games)
    try:
        together = _played(player, games)
    except PolicyError:
        return usual == again
    treated, control = (np.array([*map(operator.ne, usual, one)]) for one in (together, again))
    return _is_clear((treated > control).sum(), (treated != control).sum())


def _played(player: Player, games: Games) -> list[bytes]:
    """The moves of each deal, with the player in seat 0 among bots."""
    rules, games = player.rules, games.copy()
    others = [Bot(rules, "heuristic")] * (rules.players - 1)
    deal_values(rules, games._tables, [player, *others], imagined=False)
    return [bytes(move for _, move in game.moves) for game in games]


def _each_played(player: Player, games: Games) -> list[bytes]:
    return [_played(player, games[[row]])[0] for row in range(len(games))]


def _remembers(player: Player, deals: int, most: int) -> bool:
    """Whether seat 0's answers change more in games of which it has been shown the other seats."""
    if not _changes(player, min(most, np.clip(deals // 32, *_SCREENED))).any():
        return False
    changes = _changes(player, min(most, np.clip(2 * deals, *_TESTED)))
    return _is_clear(changes[::2].sum(axis=0), changes.sum(axis=0))


def _changes(player: Player, games: int) -> Array:
    """For each game, whether any of seat 0's answers changed, and whether its last one did.

    Every second game is shown from the other seats. A game stops at a random choice of seat 0, so
    that its last answer cannot owe anything to later moves.
    """
    seats, made, seen, masks = _fresh_games(player, games)
    choosing = masks.sum(axis=2) > 1
    draws, turn = np.random.default_rng(), np.arange(len(seats))[:, None]
    last = (((seats == 0) & choosing) * draws.random(seats.shape)).argmax(axis=0)
    asked = (turn <= last) & (seats >= 0) & (choosing | player.sees_forced_turns)
    every, own = np.arange(games), np.tile(np.arange(player.rules.players) == 0, (games, 1))

    def at_once(wanted: Array) -> Array:
        """The moves, as [turn, game], of the seats that are marked as [game, seat]."""
        moves, seated = np.zeros(seats.shape, int), np.empty(wanted.shape, object)
        seated[wanted] = player.for_seats(np.flatnonzero(wanted))
        for number in range(len(seats)):
            rows = np.flatnonzero(asked[number] & wanted[every, seats[number]])
            movers = seated[rows, seats[number, rows]]
            for mover in dict.fromkeys(movers):
                its = rows[movers == mover]
                position = seen[number, its], masks[number, its], child_keys(number, its)
                moves[number, its] = mover.decide(*position)
        return moves

    def seat_by_seat(wanted: Array) -> Array:
        """The same for one that keeps notes, as far as each game goes as it went."""
        moves, keys = np.full(seats.shape, -1), child_keys(turn, every).tolist()
        offered = np.where(seats[..., None] == 0, masks, np.eye(ACTIONS, dtype=np.int8)[made])
        for game, seat in np.argwhere(wanted).tolist():
            with contextlib.suppress(PolicyError):
                instance = player.take_seat(game)
                instance.deal_begins(game)
                for number in np.flatnonzero(asked[:, game] & (seats[:, game] == seat)):
                    position = seen[number, game], offered[number, game], keys[number][game]
                    moves[number, game] = instance.move(*position)
                    if not seat and moves[number, game] != made[number, game]:
                        break
        return moves

    answers = seat_by_seat if player.keeps_notes else at_once
    before = answers(own)
    answers(~own & (every % 2 == 0)[:, None])
    changed = answers(own) != before
    return np.stack([changed.any(axis=0), changed[last, every]], axis=1)


def _fresh_games(player: Player, number: int) -> list[Array]:
    """The first deals of unseeded games, which no policy can have met before.

    Bots play them, but one that keeps notes holds seat 0, since its notes may hold its own moves.
    As [turn, game]: the mover, or -1 after the deal; its move; and what it sees.
    """
    games, bot, turns = Games(number, rules=player.rules), Bot(player.rules, "heuristic"), []
    scripts = list(map(iter, _played(player, games) if player.keeps_notes else [b""] * number))
    while (going := ~games.scores.any(axis=1) & ~games.over).any():
        seen, masks = games.observe()
        made = list(map(next, scripts, bot.act_batch(seen, masks).tolist()))
        turns.append((np.where(going, games.seat, -1), made, seen, masks))
        games.play(made)
    return [np.array(part) for part in zip(*turns, strict=True)]
