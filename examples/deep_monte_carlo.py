"""Deep Monte-Carlo on BatchEnv: learn each move's final chips by regression, and play the best."""

import argparse

import numpy as np
import torch
from torch import Tensor, nn

import fantan_agents
from fantan_env import BatchEnv, Step

TABLES, TURNS, MINIBATCH = 256, 96, 512
LEARNING_RATE, EXPLORATION, CHIPS_PER_UNIT = 2e-3, 0.1, 10


class Values(nn.Module):
    """A position's value, plus what each card adds to it. The suits share their weights."""

    def __init__(self, env: BatchEnv, width: int = 64) -> None:
        super().__init__()
        self.at = env.slices
        self.suit = nn.Sequential(nn.Linear(3 * 13, width), nn.ReLU())
        self.cards = nn.Linear(width, 13)
        self.position = nn.Sequential(
            nn.Linear(width + 2 * env.rules.players, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, observations: Tensor) -> Tensor:
        part = {name: observations[:, span].float() for name, span in self.at.items()}
        planes = [part[name].view(-1, 4, 13) for name in ("hand", "table", "open")]
        suits = self.suit(torch.cat(planes, 2))
        counts = part["hand_sizes"] / 4, part["passes"] / 4
        position = self.position(torch.cat([suits.mean(1), *counts], 1))
        return position + nn.functional.pad(self.cards(suits).flatten(1), (0, 1))  # the pass

    @torch.no_grad()
    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The method that the evaluator calls."""
        return np.where(masks, self(torch.as_tensor(observations)).numpy(), -np.inf).argmax(1)


def play(values: Values, env: BatchEnv, step: Step, draws: np.random.Generator) -> tuple:
    """Each move of the deals that ended, with what its own seat went on to win."""
    turns = []
    for _ in range(TURNS):
        best = values.act_batch(step.observation, step.action_mask)
        actions = np.where(draws.random(TABLES) < EXPLORATION, env.sample(), best)
        before, step = step, env.step(actions)
        turns.append((before, actions, step))

    moves, result = [], np.full((TABLES, env.rules.players), np.nan, np.float32)
    for before, actions, after in reversed(turns):
        result[after.done] = after.rewards[after.done] / CHIPS_PER_UNIT
        own = result[np.arange(TABLES), before.seat]
        moves.append([part[~np.isnan(own)] for part in (before.observation, actions, own)])
    return [np.concatenate(parts) for parts in zip(*moves, strict=True)], step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()

    torch.manual_seed(0)
    env, draws = BatchEnv(TABLES, seed=0, skip_forced=True), np.random.default_rng(0)
    values, step, rounds = Values(env), env.reset(), 1 if flags.brief else 80
    optimizer = torch.optim.Adam(values.parameters())
    for done in range(rounds):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / rounds)
        moves, step = play(values, env, step, draws)
        observations, actions, results = map(torch.as_tensor, moves)
        for batch in torch.randperm(len(actions)).split(MINIBATCH):
            guesses = values(observations[batch]).gather(1, actions[batch, None])[:, 0]
            optimizer.zero_grad()
            nn.functional.mse_loss(guesses, results[batch]).backward()
            optimizer.step()

    print(fantan_agents.evaluate(values, against="random", deals=50 if flags.brief else 2000))


if __name__ == "__main__":
    main()
