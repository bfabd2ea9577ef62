"""Train our network with Tianshou's PPO, in one seat, against three heuristic bots."""

import argparse
import time

import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams

import fantan_agents
from fantan_agents import ArmNetwork
from fantan_agents.tianshou import Critic, FanTanVectorEnv, MaskedActor, TianshouPolicy

STEPS_PER_UPDATE = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--brief", action="store_true", help="run for a few seconds")
    length.add_argument("--long", action="store_true", help="run for some minutes, not for one")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    steps = STEPS_PER_UPDATE * (1 if flags.brief else 240 if flags.long else 60)

    start = time.perf_counter()
    torch.manual_seed(flags.seed)
    np.random.seed(flags.seed)  # Tianshou shuffles its minibatches with this.
    env = FanTanVectorEnv(256, opponents="heuristic", on_illegal="raise", seed=flags.seed)
    network = ArmNetwork(env.rules)
    policy = DiscreteActorPolicy(
        actor=MaskedActor(network), action_space=env.action_space, deterministic_eval=True
    )
    falling = LRSchedulerFactoryLinear(1, steps, STEPS_PER_UPDATE)
    ppo = PPO(
        policy=policy,
        critic=Critic(network),
        optim=AdamOptimizerFactory(lr=4e-3).with_lr_scheduler_factory(falling),
        gamma=1.0,
        gae_lambda=0.5,
        max_batchsize=STEPS_PER_UPDATE,
    )
    ppo.run_training(
        OnPolicyTrainerParams(
            training_collector=Collector(ppo, env, VectorReplayBuffer(STEPS_PER_UPDATE, len(env))),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=STEPS_PER_UPDATE,
            batch_size=512,
            show_progress=False,
            verbose=False,
        )
    )

    print(f"{steps:,} steps in {time.perf_counter() - start:.0f} s")
    deals = 50 if flags.brief else 20_000
    print(fantan_agents.evaluate(TianshouPolicy(policy), against="heuristic", deals=deals))


if __name__ == "__main__":
    main()
