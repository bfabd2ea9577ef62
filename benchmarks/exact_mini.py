"""Exact best responses on three-player `mini`, and how much of one `exploit` finds."""

import copy
from types import SimpleNamespace

import numpy as np
import pyspiel

import fantan_agents
from fantan_agents.openspiel import GameTree

CFR_ITERATIONS = 200
TRAINING = {"variant": "mini", "steps": 300_000, "threads": 1}


def exact_gain(tree: GameTree, response: object, target: object) -> float:
    """What a response gains at a table of the target, as a mean over the seats.

    Search draws its worlds, so this values one draw of its move in each state. That is an unbiased
    figure for the search itself, since a seat meets no state twice.
    """
    search = fantan_agents.load(response, rules=tree.rules, seed=0)
    moves: dict[bytes, int] = {}

    def drawn(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        pairs = zip(observations, search.act_batch(observations, masks), strict=True)
        return np.array([moves.setdefault(seen.tobytes(), move) for seen, move in pairs])

    root, seats = tree.game.new_initial_state(), range(tree.rules.players)
    ours, theirs = tree.policy(SimpleNamespace(act_batch=drawn)), tree.policy(target)
    tables = [[ours if other == seat else theirs for other in seats] for seat in seats]
    # The game is zero-sum, so the target's own mean is 0.
    return sum(
        pyspiel.expected_returns(root, table, -1, use_infostate_get_policy=False)[seat]
        for seat, table in enumerate(tables)
    ) / len(seats)


def main() -> None:
    tree = GameTree(variant="mini")
    expert = fantan_agents.load("expert-v2", variant="mini")
    likeliest = copy.copy(expert)
    likeliest.samples = False
    agents = {
        "uniform": "random",
        "heuristic": "heuristic",
        "self-play": fantan_agents.train(**TRAINING).agent,
        "expert-v2's likeliest move": likeliest,
        "expert-v2": expert,
    }
    print("policy; NashConv; exact gain, as a mean over seats; exploit's figure; its exact share")
    for name, agent in agents.items():
        gains = tree.gains(tree.policy(agent))
        exact = sum(gains) / len(gains)
        row = f"{name}; {sum(gains):.4f}; {exact:.4f}"
        if name == "self-play":
            found = fantan_agents.exploit(agent, **TRAINING)
            share = exact_gain(tree, found.agent, agent) / exact
            row += f"; {found.gain} by {found.method}; {share:.0%}"
        print(row, flush=True)

    solver = pyspiel.CFRSolver(tree.game)
    for _ in range(CFR_ITERATIONS):
        solver.evaluate_and_update_policy()
    print(f"CFR; {sum(tree.gains(solver.average_policy())):.4f}")


if __name__ == "__main__":
    main()
