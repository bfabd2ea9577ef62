"""How the built-in populations' members differ, how strong each is, and what a reader learns."""

import argparse
import copy
import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fantan_agents import load
from fantan_agents.players.populations import POPULATIONS
from fantan_agents.support.statistics import estimate
from fantan_env import Games

SHARED_DEALS, READERS, LESSONS = 300, 24, (2, 10, 50)
PICTURE = Path("results/populations.png")


def frozen(player):
    """A player that learns no more, so that many tables can share it."""
    twin = copy.copy(player)
    twin.learns = False
    return twin


def taught(player, opponent: str, deals: int, seed: int):
    """A copy of a player after so many deals against three of an opponent, as it began them."""
    games, learner = Games(deals, seed=seed), player.for_seats(np.zeros(1, int))[0]
    games.play_out([frozen(player), *[opponent] * 3])
    for game in games:
        learner.deal_over(game.last_deal_for(0))
    return frozen(learner)


def chips(player, opponent: str, deals: int, seed: int) -> np.ndarray:
    return Games(deals, seed=seed).play_out([player, *[opponent] * 3])[:, 0]


def agreement(players: list) -> np.ndarray:
    """How likely each pair is to make the same move, at the choices of deals among them all."""
    games = [Games(SHARED_DEALS // len(POPULATIONS), seed=seed) for seed in range(len(POPULATIONS))]
    for its, name in zip(games, POPULATIONS, strict=True):
        its.play_out(name)
    seen = Games.of(games).choices()
    print(
        f"Agreement at {len(seen.masks):,} choices; {np.mean(1 / seen.masks.sum(1)):.0%} by chance"
    )
    chances = np.array(
        [one.probabilities(seen.observations, seen.masks).ravel() for one in players]
    )
    return chances @ chances.T / len(seen.masks)


def draw(agreed: np.ndarray, names: list[str], edge: int) -> None:
    figure = Figure(figsize=(9, 8), dpi=110, layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(100 * agreed, vmin=0, vmax=100), shrink=0.6, label="same move, %")
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7.5)
    axes.set_yticks(range(len(names)), names, fontsize=7.5)
    axes.axhline(edge - 0.5, color="white")
    axes.axvline(edge - 0.5, color="white")
    axes.set_title("population (top and left) and population-test (bottom and right)", fontsize=10)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)


def show_agreement(players: list, edge: int) -> None:
    agreed, names = agreement(players), [one.name.partition("/")[2] for one in players]
    ours, held_out = range(edge), range(edge, len(players))
    for label, pairs in {
        "within population": list(itertools.combinations(ours, 2)),
        "within population-test": list(itertools.combinations(held_out, 2)),
        "across the two": list(itertools.product(ours, held_out)),
    }.items():
        median, (one, other) = np.median([agreed[p] for p in pairs]), max(pairs, key=agreed.item)
        most = f"{agreed[one, other]:.0%} ({names[one]}, {names[other]})"
        print(f"{label}: median {median:.0%}, highest {most}")
    draw(agreed, names, edge)


def show_strength(players: list, deals: int) -> None:
    for player in players:
        seated = taught(player, "heuristic", LESSONS[-1], 2) if player.learns else player
        found = estimate(chips(seated, "heuristic", deals, 3))
        print(f"{player.name}: {found.mean:+.2f} ± {found.margin:.2f}", flush=True)


def show_learning(deals: int) -> None:
    """The gain over the reader's own first deal. Each sample is a reader with its own lessons."""
    reader, seeds = load("population/reader"), range(100, 100 + READERS)
    for opponent in ("heuristic", "random"):
        before = [chips(frozen(reader), opponent, deals, seed).mean() for seed in seeds]
        for lessons in LESSONS:
            learned = [(taught(reader, opponent, lessons, seed + READERS), seed) for seed in seeds]
            after = [chips(one, opponent, deals, seed).mean() for one, seed in learned]
            gain = estimate(np.subtract(after, before))
            print(f"reader against {opponent}, after {lessons} deals: {gain}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", type=int, default=20_000, help="for each member's strength")
    deals = parser.parse_args().deals
    ours, held_out = (load(name).members for name in ("population", "population-test"))
    show_agreement(ours + held_out, len(ours))
    show_strength(ours + held_out, deals)
    show_learning(deals // 10)


if __name__ == "__main__":
    main()
