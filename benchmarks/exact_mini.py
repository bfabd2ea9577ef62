"""Exact best responses on three-player `mini`, and how much of them `fantan exploit` finds."""

import json
from pathlib import Path

import pyspiel
from measuring import fantan, new_folder

from fantan_agents.openspiel import GameTree

CFR_ITERATIONS = 200
TRAINING = ["--variant", "mini", "--steps", 1_000_000, "--threads", 1]


def found_by_exploit(agent: str, run: Path) -> str:
    result = run.with_suffix(".json")
    fantan("exploit", agent, *TRAINING, "--deals", 200_000, "--out", run, "--json", result)
    gain = json.loads(result.read_text())["gain"]
    return f"{gain['mean']:.4f} ± {gain['high'] - gain['mean']:.4f}"


def main() -> None:
    tree, folder = GameTree(variant="mini"), new_folder("exact-mini")
    trained = str(folder / "self-play")
    fantan("train", *TRAINING, "--out", trained)
    solver = pyspiel.CFRSolver(tree.game)
    for _ in range(CFR_ITERATIONS):
        solver.evaluate_and_update_policy()
    policies = {
        "uniform": (pyspiel.UniformRandomPolicy(tree.game), "random"),
        "heuristic": (tree.policy("heuristic"), "heuristic"),
        "self-play": (tree.policy(trained), trained),
        "CFR": (solver.average_policy(), None),
    }
    print("policy; NashConv; exact gain, as a mean over seats; gain found by exploit")
    for name, (policy, agent) in policies.items():
        gains = tree.gains(policy)
        found = found_by_exploit(agent, folder / f"against-{name}") if agent else "not run"
        print(f"{name}; {sum(gains):.4f}; {sum(gains) / len(gains):.4f}; {found}", flush=True)


if __name__ == "__main__":
    main()
