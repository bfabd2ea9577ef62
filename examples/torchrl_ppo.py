"""Train our network with TorchRL's PPO, in one seat, against three heuristic bots."""

import argparse
import time

import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import fantan_agents
from fantan_agents import ArmNetwork
from fantan_agents.torchrl import ActorPolicy, FanTanTorchEnv

FRAMES_PER_BATCH = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--brief", action="store_true", help="run for a few seconds")
    length.add_argument("--long", action="store_true", help="run for some minutes, not for one")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    updates = 1 if flags.brief else 350 if flags.long else 100

    start = time.perf_counter()
    torch.manual_seed(flags.seed)
    env = FanTanTorchEnv(256, opponents="heuristic", on_illegal="raise", seed=flags.seed)
    network = ArmNetwork(env.rules)
    actor = ProbabilisticActor(
        TensorDictModule(network, ["observation"], ["logits", "_"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictSequential(
        TensorDictModule(network, ["observation"], ["_", "chips"]),
        TensorDictModule(lambda chips: chips.unsqueeze(-1), ["chips"], ["state_value"]),
    )
    # The network works its features out in NumPy, which vmap cannot follow.
    add_advantages = GAE(gamma=1.0, lmbda=0.5, value_network=critic, deactivate_vmap=True)
    ppo = ClipPPOLoss(
        actor, critic, entropy_coeff=0.01, normalize_advantage=True, loss_critic_type="l2"
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=4e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, updates)

    collector = Collector(
        env,
        actor,
        frames_per_batch=FRAMES_PER_BATCH,
        total_frames=FRAMES_PER_BATCH * updates,
        auto_register_policy_transforms=False,
    )
    for rollout in collector:
        with torch.no_grad():
            decisions = add_advantages(rollout).reshape(-1)
        for rows in torch.randperm(len(decisions)).split(512):
            losses = ppo(decisions[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
        schedule.step()
    collector.shutdown()

    print(f"{FRAMES_PER_BATCH * updates:,} steps in {time.perf_counter() - start:.0f} s")
    deals = 50 if flags.brief else 20_000
    print(fantan_agents.evaluate(ActorPolicy(actor), against="heuristic", deals=deals))


if __name__ == "__main__":
    main()
