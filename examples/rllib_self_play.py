"""Train our network in all four seats with RLlib's PPO, on several env runners."""

import argparse
import time

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec

import fantan_agents
from fantan_agents import ArmNetwork
from fantan_agents.local_ray import join_ray, start_local_ray
from fantan_agents.rllib import FanTanMultiAgentEnv, MaskedModule, ModulePolicy
from fantan_env import FanTanError

STEPS_PER_UPDATE = 8192


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runners", type=int, default=2, help="processes that play games")
    parser.add_argument("--address", help="a Ray cluster to join, such as auto")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--brief", action="store_true", help="run for a few seconds")
    length.add_argument("--long", action="store_true", help="run for some minutes, not for two")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    updates = 1 if flags.brief else 64 if flags.long else 25

    start = time.perf_counter()
    if flags.address:
        try:
            join_ray(flags.address)
        except FanTanError as error:
            parser.exit(1, f"{parser.prog}: error: {error}\n")
    else:
        start_local_ray(cpus=flags.runners + 1)

    config = (
        PPOConfig()
        # RLlib's check of an environment plays without the mask, which would raise.
        .environment(
            FanTanMultiAgentEnv, env_config={"on_illegal": "raise"}, disable_env_checking=True
        )
        .env_runners(
            num_env_runners=flags.runners,
            num_envs_per_env_runner=32,
            batch_mode="complete_episodes",
        )
        .multi_agent(policies=["shared"], policy_mapping_fn=lambda agent, episode: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule, model_config={"network": ArmNetwork}))
        .training(
            train_batch_size_per_learner=STEPS_PER_UPDATE,
            minibatch_size=1024,
            num_epochs=2,
            lr=[[0, 3e-3], [updates * STEPS_PER_UPDATE, 0]],
            gamma=1.0,
            lambda_=0.6,
            entropy_coeff=0.05,  # With less, it soon stops trying other moves.
            vf_clip_param=float("inf"),  # Values are in chips, so their errors are large.
            use_kl_loss=False,
        )
        .debugging(seed=flags.seed)
    )
    algorithm = config.build_algo()
    for _ in range(updates):
        algorithm.train()
    policy = ModulePolicy(algorithm.get_module("shared"))
    algorithm.stop()
    ray.shutdown()

    print(f"{STEPS_PER_UPDATE * updates:,} steps in {time.perf_counter() - start:.0f} s")
    deals = 50 if flags.brief else 20_000
    print(fantan_agents.evaluate(policy, against="heuristic", deals=deals))


if __name__ == "__main__":
    main()
