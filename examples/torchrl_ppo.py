"""Train TorchRL's PPO in one seat, against three heuristic bots."""

import argparse

import torch
from network import SuitNetwork
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import fantan_agents
from fantan_agents.torchrl import ActorPolicy, FanTanTorchEnv

FRAMES_PER_BATCH = 8192


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()

    torch.manual_seed(0)
    env = FanTanTorchEnv(512, opponents="heuristic", on_illegal="raise", seed=0)
    actor = ProbabilisticActor(
        TensorDictModule(SuitNetwork(), ["observation"], ["logits", "_"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictSequential(
        TensorDictModule(SuitNetwork(), ["observation"], ["_", "chips"]),
        TensorDictModule(lambda chips: chips.unsqueeze(-1), ["chips"], ["state_value"]),
    )
    add_advantages = GAE(gamma=1.0, lmbda=0.9, value_network=critic)
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.01, normalize_advantage=True)
    optimizer = torch.optim.Adam(ppo.parameters(), lr=3e-3)

    frames = FRAMES_PER_BATCH * (1 if flags.brief else 100)
    collector = Collector(
        env,
        actor,
        frames_per_batch=FRAMES_PER_BATCH,
        total_frames=frames,
        auto_register_policy_transforms=False,
    )
    for rollout in collector:
        with torch.no_grad():
            decisions = add_advantages(rollout).reshape(-1)
        for rows in torch.randperm(len(decisions)).split(1024):
            losses = ppo(decisions[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
    collector.shutdown()

    deals = 50 if flags.brief else 2000
    print(fantan_agents.evaluate(ActorPolicy(actor), against="random", deals=deals, seed=0))


if __name__ == "__main__":
    main()
