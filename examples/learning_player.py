"""A player that learns, on public names alone: it copies what it has seen its opponents do.

Run it, or enter it anywhere that takes an agent, as `examples/learning_player.py:Copycat`.
"""

import argparse
from collections import Counter

import numpy as np

import fantan_agents
from fantan_env import PASS, Game, Games, Rules, slices

SEVEN = 6  # its place in a suit of 13


class Copycat:
    stateless = True  # It learns between deals, and keeps no notes within one.

    def __init__(self, rules: Rules) -> None:
        self.hand = slices(rules)["hand"]
        self.offered, self.taken = Counter(), Counter()

    def kinds(self, observation: np.ndarray, mask: np.ndarray) -> dict[int, tuple[int, int]]:
        """For each playable card: how far out it is, and how many of the hand's lie beyond it."""
        suits, kinds = observation[self.hand].reshape(4, 13), {}
        for card in np.flatnonzero(mask[:PASS]).tolist():
            held, place = suits[card // 13].tolist(), card % 13
            beyond = sum(held[:place]) * (place <= SEVEN) + sum(held[place + 1 :]) * (
                place >= SEVEN
            )
            kinds[card] = abs(place - SEVEN) // 2, beyond
        return kinds

    def act(self, observation: dict[str, np.ndarray]) -> int:
        kinds = self.kinds(observation["observation"], observation["action_mask"])
        liking = {card: (self.taken[k] + 1) / (self.offered[k] + 2) for card, k in kinds.items()}
        return max(liking, key=liking.get, default=PASS)

    def deal_over(self, deal: Game) -> None:
        seen = Games.of([deal]).choices()  # Every hand is shown now, and I am seat 0.
        for row in np.flatnonzero((seen.seat != 0) & (seen.action != PASS)):
            kinds = self.kinds(seen.observations[row], seen.masks[row])
            self.offered.update(kinds.values())
            self.taken[kinds[seen.action[row]]] += 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", type=int, default=1000)
    print(fantan_agents.compare(Copycat, "heuristic", sitting=10, deals=parser.parse_args().deals))
