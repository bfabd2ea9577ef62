"""Train Tianshou's PPO in one seat, against three heuristic bots."""

import argparse

import numpy as np
import torch
from network import SuitNetwork
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams

import fantan_agents
from fantan_agents.tianshou import Critic, FanTanVectorEnv, MaskedActor, TianshouPolicy

STEPS_PER_UPDATE = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()

    torch.manual_seed(0)
    np.random.seed(0)  # Tianshou shuffles its minibatches with this.
    env = FanTanVectorEnv(256, opponents="heuristic", on_illegal="raise", seed=0)
    policy = DiscreteActorPolicy(
        actor=MaskedActor(SuitNetwork()), action_space=env.action_space, deterministic_eval=True
    )
    ppo = PPO(
        policy=policy,
        critic=Critic(SuitNetwork()),
        optim=AdamOptimizerFactory(lr=3e-3),
        gamma=1.0,
        gae_lambda=0.9,
        max_batchsize=STEPS_PER_UPDATE,
    )
    ppo.run_training(
        OnPolicyTrainerParams(
            training_collector=Collector(ppo, env, VectorReplayBuffer(STEPS_PER_UPDATE, len(env))),
            max_epochs=1,
            epoch_num_steps=STEPS_PER_UPDATE * (1 if flags.brief else 75),
            collection_step_num_env_steps=STEPS_PER_UPDATE,
            batch_size=512,
            show_progress=False,
            verbose=False,
        )
    )

    deals = 50 if flags.brief else 2000
    print(fantan_agents.evaluate(TianshouPolicy(policy), against="random", deals=deals, seed=0))


if __name__ == "__main__":
    main()
