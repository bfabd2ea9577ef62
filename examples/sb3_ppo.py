"""Train sb3-contrib's MaskablePPO in one seat, against three heuristic bots."""

import argparse

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import Tensor

import fantan_agents
from fantan_agents.sb3 import FanTanVecEnv, ModelPolicy


class HandAndTable(BaseFeaturesExtractor):
    """The observation's first two planes, which are all that a short run can learn from."""

    def __init__(self, observation_space: gymnasium.Space) -> None:
        super().__init__(observation_space, features_dim=2 * 52)

    def forward(self, observations: Tensor) -> Tensor:
        return observations[:, : self.features_dim]


def gymnasium_env() -> gymnasium.Env:
    return gymnasium.make("fantan_env:FanTan-v0", opponents="heuristic", on_illegal="raise")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gymnasium", action="store_true", help="use the Gymnasium environment")
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()

    env: VecEnv
    if flags.gymnasium:
        env, steps = make_vec_env(gymnasium_env, n_envs=32), 200_000
    else:
        env, steps = FanTanVecEnv(256, opponents="heuristic", on_illegal="raise"), 1_000_000

    model = MaskablePPO(
        "MlpPolicy",
        VecNormalize(env, norm_obs=False, gamma=1.0),
        policy_kwargs={"features_extractor_class": HandAndTable, "net_arch": [64]},
        learning_rate=3e-3,
        n_steps=4096 // env.num_envs,
        batch_size=512,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.9,
        ent_coef=0.01,
        seed=0,
    )
    model.learn(4096 if flags.brief else steps)

    deals = 50 if flags.brief else 2000
    print(fantan_agents.evaluate(ModelPolicy(model), against="random", deals=deals, seed=0))


if __name__ == "__main__":
    main()
