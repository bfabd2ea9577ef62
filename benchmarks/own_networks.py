"""What users' modules reach with the default settings, and memory over many runs in one process."""

import argparse

import psutil
import torch
from measuring import machine
from torch import Tensor, nn

import fantan_agents
from fantan_env import Rules


def plain(rules: Rules) -> nn.Module:
    (size,) = fantan_agents.input_shape(rules)
    layers = nn.Linear(size, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 53)
    return nn.Sequential(*layers)


class Pooled(nn.Module):
    features = "arms"

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        _, size = fantan_agents.input_shape(rules, self.features)
        self.embed = nn.Sequential(nn.Linear(size, 64), nn.ReLU())
        self.score = nn.Sequential(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, arms: Tensor) -> Tensor:
        own = self.embed(arms)
        return self.score(torch.cat([own, own.mean(1, keepdim=True).expand_as(own)], 2))[..., 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=2, help="length of each network's run")
    minutes = parser.parse_args().minutes
    print(machine())
    megabytes = []
    for seed in range(20):
        fantan_agents.train(steps=4096, seed=seed, network=Pooled if seed % 2 else "arms")
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    print("MB after 2, 10 and 20 short runs:", *(f"{megabytes[n - 1]:.0f}" for n in (2, 10, 20)))
    for network, against in ((Pooled, "heuristic"), (plain, "random")):
        run = fantan_agents.train(network=network, minutes=minutes)
        chips = fantan_agents.evaluate(run.agent, against, deals=10_000).chips
        print(f"{network.__name__}: {chips} against {against}, after {run.steps:,} decisions")


if __name__ == "__main__":
    main()
