"""Whether the coach can be believed: `python benchmarks/coach.py [PART[=DEALS] ...]`."""

import functools
import math
import sys
import time
from collections.abc import Iterator

import numpy as np
from scipy.stats import binomtest

import fantan_agents
from fantan_agents.analysis import Advice, Review, ReviewedMove
from fantan_agents.inference.opponent_model import OpponentModel
from fantan_agents.inference.rollouts import action_values
from fantan_agents.inference.worlds import resampled_worlds
from fantan_agents.support.statistics import Estimate, estimate
from fantan_env import Game, Games, Rules

LADDER = ("random", "greedy", "heuristic", "expert")
BOT = "heuristic"  # It is the opponents and the judge, since a network costs several times as much.
CHECK_WORLDS = 2048


def advice(game: Game, bot: str = BOT) -> Advice:
    """With the coach's settings."""
    settings = {"opponents": bot, "then": bot, "stray": 0.1, "seed": 0}
    return fantan_agents.analyse(game.observe(game.seat), game.rules, **settings)


def played(agent: str, deals: int, against: str = BOT, **rules: bool | str) -> Games:
    games = Games(deals, seed=0, **rules)
    games.play_out([agent, *[against] * (games.rules.players - 1)])
    return games


@functools.cache
def reviewed(record: str) -> Review:
    return fantan_agents.review(record, seat=0, opponents=BOT, judge=BOT)


def choices(agent: str, deals: int, **rules: bool | str) -> Iterator[tuple[Game, ReviewedMove]]:
    for game in played(agent, deals, **rules):
        positions = list(Game.replay(game.record()))
        yield from ((positions[move.turn], move) for move in reviewed(game.record()).moves)


def checked(game: Game) -> dict[int, Estimate]:
    """Each move's value in other worlds. Their number is fixed, so no stopping rule biases it."""
    bot, moves = fantan_agents.load(BOT, rules=game.rules), game.legal_actions()
    model, seed = OpponentModel((bot,) * (game.rules.players - 1), 0.1), len(game.moves)
    worlds = resampled_worlds(game.observe(game.seat), seed, game.rules, model, CHECK_WORLDS)
    values = (action_values(worlds.games, np.full(len(worlds.games), m), model, bot) for m in moves)
    return dict(zip(moves, map(worlds.estimate, values), strict=True))


def gap(values: dict[int, Estimate], best: int, move: int) -> float:
    return values[best].mean - values[move].mean


def share(flags: list[bool]) -> str:
    """With Clopper and Pearson's interval."""
    low, high = binomtest(int(sum(flags)), len(flags)).proportion_ci()
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.1%}, {low:.1%} to {high:.1%})"


def agreement(deals: int = 20) -> None:
    """How many of `random`'s moves have a loss or a verdict at odds with the coach's values."""
    for rules in ({}, {"voluntary_pass": True}, {"variant": "badam_satti"}, {"variant": "sevens"}):
        odd = []
        for game, move in choices("random", deals, **rules):
            told = advice(game)
            odd.append(
                move.values != told.values
                or not math.isclose(move.loss.mean, gap(told.values, told.best, move.played))
                or move.mistake == (move.played in (told.best, *told.close))
            )
        print(f"{Rules(**rules)}: {sum(odd)} of {len(odd)} moves are at odds")


def ordering(deals: int = 200) -> None:
    """Each agent's mean loss for a move, on the same shuffles."""
    before = None
    for agent in LADDER:
        seats = [reviewed(game.record()).seats[0] for game in played(agent, deals)]
        lost, moves, marked = np.array([[s.total_loss, s.choices, s.mistakes] for s in seats]).T
        mean = lost.sum() / moves.sum()
        by_deal = mean + (lost - mean * moves) / moves.mean()
        less = "" if before is None else f", {estimate(before - by_deal)} less than the last"
        print(f"{agent}: {estimate(by_deal)}{less}, {marked.sum() / moves.sum():.1%} marked")
        before = by_deal


def precision(deals: int = 200) -> None:
    """How many of the moves of `heuristic` that are marked as mistakes really lose."""
    marked = [(checked(game), move) for game, move in choices("heuristic", deals) if move.mistake]
    real = [gap(found, move.best, move.played) > 0 for found, move in marked]
    excess = [move.loss.mean - gap(found, move.best, move.played) for found, move in marked]
    print(f"{share(real)} marked moves of heuristic really lose")
    print(f"their losses are too high by {estimate(np.array(excess))}")


def recall(deals: int = 200) -> None:
    """How many of the costly moves of `random` are marked, and how true its figures are."""
    bot, costly, real, held = fantan_agents.load(BOT), [], [], []
    excess: dict[str, list[float]] = {"loss": [], "loss of a mistake": [], "skill": []}
    for game, move in choices("random", deals):
        found = checked(game)
        lost, usual = gap(found, move.best, move.played), bot.act(game.observe(game.seat))
        costly += [move.mistake] * (max(gap(found, one, move.played) for one in found) >= 2)
        real += [lost > 0] * move.mistake
        excess["loss"].append(move.loss.mean - lost)
        excess["loss of a mistake"] += [move.loss.mean - lost] * move.mistake
        excess["skill"].append(move.skill.mean - gap(found, move.played, usual))
        ours, theirs = move.values[move.played], found[move.played]
        held.append(abs(ours.mean - theirs.mean) <= math.hypot(ours.margin, theirs.margin) + 1e-9)
    print(f"{share(costly)} moves of random that lose 2 chips or more are marked")
    print(f"{share(real)} of its marked moves really lose")
    print(f"{share(held)} values of its moves agree with the check, within both margins")
    for name, errors in excess.items():
        print(f"the {name} is too high by {estimate(np.array(errors))}")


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
    parts = {part.__name__: part for part in (agreement, ordering, precision, recall, stars, speed)}
    for name, *deals in (word.split("=") for word in sys.argv[1:] or parts):
        parts[name](*map(int, deals))
