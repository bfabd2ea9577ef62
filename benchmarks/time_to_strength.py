"""Training time to +0.5 chips: `fantan train`, then stock MaskablePPO for 20 times as long."""

import time

import gymnasium
import torch
from measuring import fantan, machine, new_folder
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

import fantan_agents
from fantan_agents.network.run_layout import read_summary

TARGET, LEAD, SEEDS = 0.5, 20, 3
BUDGETS = (3, 5, 7, 10, 15, 20, 30, 45, 60, 120)  # seconds


def our_seconds() -> float:
    """The shortest run after which every seed's whole interval is above the target."""
    folder = new_folder("time-to-strength")
    for budget in BUDGETS:
        spent, lows = [], []
        for seed in range(SEEDS):
            run = folder / f"{budget}s-{seed}"
            fantan("train", "--minutes", budget / 60, "--seed", seed, "--threads", 1, "--out", run)
            chips = fantan_agents.evaluate(str(run), "heuristic", deals=20_000, workers=1).chips
            assert chips
            spent.append(read_summary(run)["seconds"])
            lows.append(chips.low)
            print(f"ours, seed {seed}, {spent[-1]:.1f} s: {chips}", flush=True)
        if min(lows) >= TARGET:
            return float(max(spent))
    raise SystemExit("the target was not reached")


def main() -> None:
    print(machine())
    limit = LEAD * our_seconds()
    torch.set_num_threads(1)
    env = make_vec_env(lambda: gymnasium.make("fantan_env:FanTan-v0"), n_envs=8, seed=0)
    model = MaskablePPO("MlpPolicy", env, policy_kwargs={"net_arch": [256, 256]}, seed=0)
    spent = 0.0
    for quarter in (1, 2, 3, 4):
        while spent < limit * quarter / 4:
            start = time.perf_counter()
            model.learn(1, reset_num_timesteps=False)  # one rollout and its update
            spent += time.perf_counter() - start
        chips = fantan_agents.evaluate(model, "heuristic", deals=20_000).chips
        print(f"stock, {spent:.0f} s, {model.num_timesteps:,} steps: {chips}", flush=True)


if __name__ == "__main__":
    main()
