"""A small recurrent network that reads the deal's moves as well as the arms."""

import argparse

import torch
from torch import Tensor, nn

import fantan_agents
from fantan_env import Rules

STEPS_READ = 20  # Reading fewer moves leaves more of two minutes for learning.


class Recurrent(nn.Module):
    """The LSTM is not told any card's arm, so the network respects every symmetry of the game."""

    features = ("arms", "history")

    def __init__(self, rules: Rules, width: int = 64, memory: int = 16) -> None:
        super().__init__()
        (self.arms, per_arm), (_, per_card) = fantan_agents.input_shape(rules, self.features)
        self.lstm = nn.LSTM(per_card - self.arms, memory, batch_first=True)
        self.embed = nn.Sequential(nn.Linear(per_arm + memory, width), nn.ReLU())
        self.own, self.context = nn.Linear(width, width), nn.Linear(width + memory, width)
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(width, 1), nn.Flatten())

    def forward(self, arms: Tensor, history: Tensor) -> Tensor:
        recent = history[:, -STEPS_READ:]
        played_on, moves = recent[..., : self.arms], recent[..., self.arms :]
        states, _ = self.lstm(moves)
        # Each arm gets the sum of the states at which its own cards were played.
        own = self.embed(torch.cat([arms, played_on.mT @ states], 2))
        context = self.context(torch.cat([own.mean(1), states[:, -1]], 1))
        return self.score(self.own(own) + context[:, None])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()

    steps, deals = (1024, 50) if flags.brief else (600_000, 10_000)
    run = fantan_agents.train(network=Recurrent, steps=steps, checkpoints=1, threads=1)
    print(fantan_agents.evaluate(run.agent, "heuristic", deals=deals))


if __name__ == "__main__":
    main()
