"""Train our network with sb3-contrib's MaskablePPO, in one seat against three heuristic bots."""

import argparse
import time

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

import fantan_agents
from fantan_agents.sb3 import ArmPolicy, FanTanVecEnv

TABLES, STEPS_PER_UPDATE = 256, 4096


def gymnasium_env() -> gymnasium.Env:
    return gymnasium.make("fantan_env:FanTan-v0", opponents="heuristic", skip_forced=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gymnasium", action="store_true", help="use the Gymnasium environment")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--brief", action="store_true", help="run for a few seconds")
    length.add_argument("--long", action="store_true", help="run for two minutes, not for one")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    steps = STEPS_PER_UPDATE * (1 if flags.brief else 195 if flags.long else 100)

    start = time.perf_counter()
    env: VecEnv = make_vec_env(gymnasium_env, 32) if flags.gymnasium else FanTanVecEnv(TABLES)
    model = MaskablePPO(
        ArmPolicy,
        VecNormalize(env, norm_obs=False),
        policy_kwargs={"optimizer_class": fantan_agents.Soap},
        learning_rate=lambda left: 4e-3 * left,
        n_steps=STEPS_PER_UPDATE // env.num_envs,
        batch_size=512,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.3,
        ent_coef=0.03,
        seed=flags.seed,
    )
    model.learn(steps)
    print(f"{steps:,} steps in {time.perf_counter() - start:.0f} s")
    deals = 50 if flags.brief else 20_000
    print(fantan_agents.evaluate(model, against="heuristic", deals=deals))


if __name__ == "__main__":
    main()
