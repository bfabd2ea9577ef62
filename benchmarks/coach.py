"""Whether the coach can be believed: `python benchmarks/coach.py [PART[=DEALS] ...]`."""

import functools
import sys
import time
from collections.abc import Iterator

import numpy as np

import fantan_agents
from fantan_agents.analysis import Advice, Review, ReviewedMove
from fantan_agents.statistics import estimate
from fantan_env import Game, Games, Rules

LADDER = ("random", "greedy", "heuristic", "expert")
BOT = "heuristic"  # It is the opponents and the judge, since a network costs several times as much.


def advice(game: Game, bot: str = BOT, worlds: int = 256, seed: int = 0) -> Advice:
    """By default, with the coach's settings."""
    settings = {"opponents": bot, "then": bot, "stray": 0.1, "worlds": worlds, "seed": seed}
    return fantan_agents.analyse(game.observe(game.seat), game.rules, **settings)


def played(agent: str, deals: int, against: str = BOT, **rules: bool) -> Games:
    games = Games(deals, seed=0, **rules)
    games.play_out([agent, *[against] * 3])
    return games


@functools.cache
def reviewed(record: str) -> Review:
    return fantan_agents.review(record, seat=0, opponents=BOT, judge=BOT)


def choices(agent: str, deals: int) -> Iterator[tuple[Game, ReviewedMove]]:
    for game in played(agent, deals):
        positions = list(Game.replay(game.record()))
        yield from ((positions[move.turn], move) for move in reviewed(game.record()).moves)


def checked(game: Game) -> Advice:
    """On 20 times the worlds, all of them new."""
    return advice(game, worlds=20 * 256, seed=1)


def ordering(deals: int = 200) -> None:
    """Each agent's mean loss for a move, on the same shuffles."""
    before = None
    for agent in LADDER:
        seats = [reviewed(game.record()).seats[0] for game in played(agent, deals)]
        lost, moves, marked = np.array([[s.total_loss, s.choices, s.mistakes] for s in seats]).T
        mean = lost.sum() / moves.sum()
        by_deal = mean + (lost - mean * moves) / moves.mean()
        gap = "" if before is None else f", {estimate(before - by_deal)} less than the last"
        print(f"{agent}: {estimate(by_deal)}{gap}, {marked.sum() / moves.sum():.1%} marked")
        before = by_deal


def precision(deals: int = 200) -> None:
    """How many of the moves of `heuristic` that are marked as mistakes really lose."""
    marked = [(checked(game), move) for game, move in choices("heuristic", deals) if move.mistake]
    real = [found.values[move.best].mean > found.values[move.played].mean for found, move in marked]
    print(f"{sum(real)} of {len(real)} marked moves really lose")


def recall(deals: int = 200) -> None:
    """How many of the costly moves of `random` are marked, and whether the intervals hold."""
    costly, held = [], []
    for game, move in choices("random", deals):
        found = checked(game)
        costly += [move.mistake] * (found.losses[move.played].mean >= 2)
        held += [one.low <= found.values[m].mean <= one.high for m, one in move.values.items()]
    print(f"{sum(costly)} of {len(costly)} moves that lose 2 chips or more are marked")
    print(f"{sum(held)} of {len(held)} values' intervals hold the better estimate")


def stars(deals: int = 100) -> None:
    """The review of a player who always follows the coach."""
    for rules in (Rules(), Rules(voluntary_pass=True)):
        bot, moves = fantan_agents.load(BOT, rules=rules), []
        for seed in range(deals):
            game = Game(rules=rules, seed=seed)
            while not game.over:
                asks = game.seat == 0 and len(game.legal_actions()) > 1
                game.play(advice(game).best if asks else bot.act(game.observe(game.seat)))
            moves += reviewed(game.record()).moves
        other, marked = sum(m.played != m.best for m in moves), sum(m.mistake for m in moves)
        print(f"{rules}: of {len(moves)} stars, {other} are not the review's, {marked} are marked")


def speed(deals: int = 10) -> None:
    """CPU seconds for the coach, and for the review of `heuristic`'s seat, among experts."""
    fantan_agents.review(played(BOT, 1).rewound(8)[0], worlds=16)  # Compile.
    for fines in (False, True):
        coach, reviews = [], []
        for game in played(BOT, deals, "expert", voluntary_pass=fines):
            start, positions = time.process_time(), list(Game.replay(game.record()))
            moves = fantan_agents.review(game, seat=0).moves
            reviews.append(time.process_time() - start)
            for move in moves[::2]:
                start = time.process_time()
                advice(positions[move.turn], "expert")
                coach.append(time.process_time() - start)
        for name, times in (("coach", coach), ("review", reviews)):
            spread = f"median {np.median(times):.2f} s, longest {max(times):.2f} s"
            print(f"{name}{' with fines' * fines}: {spread}, of {len(times)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ordering, precision, recall, stars, speed)}
    for name, *deals in (word.split("=") for word in sys.argv[1:] or parts):
        parts[name](*map(int, deals))
