"""A search bot on public names alone: try each move in many worlds, and keep the best.

Run it, or enter it anywhere that takes an agent, as `examples/own_search.py:act`.
"""

import argparse

import numpy as np

import fantan_agents
from fantan_env import Games, Rules

WORLDS = 300


def act(observation: dict[str, np.ndarray], rules: Rules) -> int:
    legal = np.flatnonzero(observation["action_mask"]).tolist()
    if len(legal) == 1:
        return legal[0]
    # Deals that fit all that I can see. In each of them, I am seat 0.
    worlds = Games.from_observation(observation, rules, worlds=WORLDS, seed=0)

    def value(action: int) -> float:
        games = worlds.copy()  # Every move meets the same worlds, so their luck cancels.
        games.play(action)
        return games.play_out("heuristic")[:, 0].mean()

    return max(legal, key=value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", type=int, default=1000)
    print(fantan_agents.evaluate(act, against="heuristic", deals=parser.parse_args().deals))


if __name__ == "__main__":
    main()
