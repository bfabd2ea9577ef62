"""What features cost, what users' modules reach, and memory over many runs in one process."""

import argparse
import functools
import timeit

import psutil
import torch
from measuring import machine
from torch import Tensor, nn

import fantan_agents
from fantan_env import Games, Rules
from fantan_env.compile.threads import using_threads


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


def time_features(rows: int = 4096) -> None:
    games = Games(200, seed=0)
    games.play_out("heuristic")
    seen = games.choices().observations[:rows]
    for kind in ("arms", "beliefs", "history"):
        call = functools.partial(fantan_agents.features, seen, games.rules, kind)
        with using_threads(1):
            seconds = min(timeit.repeat(call, number=1, repeat=4))
        print(f"{kind}: {1e6 * seconds / rows:.1f} µs an observation")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=2, help="length of each network's run")
    minutes = parser.parse_args().minutes
    print(machine())
    time_features()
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
