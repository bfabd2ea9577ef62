"""Train one policy in all four seats with RLlib's PPO, on several env runners."""

import argparse
from pathlib import Path

import ray
from network import SuitNetwork
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec

import fantan_agents
from fantan_agents.local_ray import join_ray, start_local_ray
from fantan_agents.rllib import FanTanMultiAgentEnv, MaskedModule, ModulePolicy
from fantan_env import FanTanError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runners", type=int, default=2, help="processes that play games")
    parser.add_argument("--address", help="a Ray cluster to join, such as auto")
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()

    if flags.address:
        # This folder travels with the job, since the runners import `network` from it.
        try:
            join_ray(flags.address, runtime_env={"working_dir": str(Path(__file__).parent)})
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
            num_envs_per_env_runner=8,
            batch_mode="complete_episodes",
        )
        .multi_agent(policies=["shared"], policy_mapping_fn=lambda agent, episode: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule, model_config={"network": SuitNetwork}))
        .training(
            train_batch_size_per_learner=2048,
            minibatch_size=256,
            num_epochs=2,
            lr=3e-3,
            gamma=1.0,
            lambda_=0.9,
            entropy_coeff=0.01,
            # Values are in chips, so their errors are large.
            vf_loss_coeff=0.005,
            vf_clip_param=float("inf"),
            use_kl_loss=False,
        )
        .debugging(seed=0)
    )
    algorithm = config.build_algo()
    for _ in range(1 if flags.brief else 30):
        algorithm.train()
    policy = ModulePolicy(algorithm.get_module("shared"))
    algorithm.stop()
    ray.shutdown()

    deals = 50 if flags.brief else 2000
    print(fantan_agents.evaluate(policy, against="random", deals=deals, seed=0))


if __name__ == "__main__":
    main()
