"""Self-play PPO on BatchEnv, in plain torch: one network plays every seat and learns from all."""

import argparse
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import fantan_agents
from fantan_env import BatchEnv, Step

TABLES, TURNS, MINIBATCH = 256, 64, 1024
LEARNING_RATE, LAMBDA, CLIP, ENTROPY, CHIPS_PER_UNIT = 3e-3, 0.9, 0.2, 0.01, 10


class Network(nn.Module):
    """Scores the cards of each suit with the same weights, since the suits are all alike."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.suit = nn.Sequential(nn.Linear(2 * 13, width), nn.ReLU())
        self.card_logits = nn.Linear(width, 13)
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
        # An observation begins with the hand and then the table, each as 4 suits of 13 cards.
        planes = observations[:, :104].float().view(-1, 2, 4, 13)
        suits = self.suit(planes.transpose(1, 2).flatten(2))
        logits = nn.functional.pad(self.card_logits(suits).flatten(1), (0, 1))  # the pass
        legal = logits.masked_fill(masks == 0, -torch.inf)
        return Categorical(logits=legal), self.value(suits.mean(1)).squeeze(1)

    @torch.no_grad()
    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The method that the evaluator calls."""
        return self(torch.as_tensor(observations), torch.as_tensor(masks))[0].mode.numpy()


class Rollout(NamedTuple):
    """Each field is indexed by turn, then by table."""

    observations: Tensor
    masks: Tensor
    seats: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor  # for every seat
    done: Tensor

    @property
    def had_choice(self) -> Tensor:
        return self.masks.sum(-1) > 1


@torch.no_grad()
def play(network: Network, env: BatchEnv, step: Step) -> tuple[Rollout, Step]:
    turns = []
    for _ in range(TURNS):
        observations, masks, seats = map(torch.as_tensor, step[:3])
        policy, values = network(observations, masks)
        actions = policy.sample()
        step = env.step(actions.numpy())
        rewards, done = torch.as_tensor(step.rewards / CHIPS_PER_UNIT), torch.as_tensor(step.done)
        log_probs = policy.log_prob(actions)
        turns.append((observations, masks, seats, actions, log_probs, values, rewards, done))
    return Rollout(*map(torch.stack, zip(*turns, strict=True))), step


def lambda_returns(rollout: Rollout) -> Tensor:
    """The return from each decision, bootstrapped from the same seat's next decision.

    The next turn is an opponent's, so its value says nothing of ours. The result is NaN for a
    forced turn, and where the rollout ends before the seat decides again or the episode ends.
    """
    returns = torch.full_like(rollout.values, torch.nan)
    ahead = torch.full_like(rollout.rewards[0], torch.nan)  # [table, seat]
    had_choice = rollout.had_choice
    for turn in reversed(range(len(returns))):
        ahead[rollout.done[turn]] = 0
        ahead += rollout.rewards[turn]
        (tables,) = had_choice[turn].nonzero(as_tuple=True)
        seats, values = rollout.seats[turn, tables], rollout.values[turn, tables]
        returns[turn, tables] = found = ahead[tables, seats]
        ahead[tables, seats] = values + LAMBDA * (found - values).nan_to_num()
    return returns


def learn(network: Network, optimizer: torch.optim.Optimizer, rollout: Rollout) -> None:
    returns = lambda_returns(rollout)
    decisions = returns.isfinite().nonzero()
    for chosen in decisions[torch.randperm(len(decisions))].tensor_split(
        len(decisions) // MINIBATCH
    ):
        at = chosen.unbind(1)
        policy, values = network(rollout.observations[at], rollout.masks[at])
        advantages = returns[at] - rollout.values[at]
        advantages = (advantages - advantages.mean()) / advantages.std()
        ratios = (policy.log_prob(rollout.actions[at]) - rollout.log_probs[at]).exp()
        gain = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
        loss = 0.5 * (values - returns[at]) ** 2 - gain - ENTROPY * policy.entropy()
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()

    torch.manual_seed(0)
    network = Network()
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    env = BatchEnv(TABLES, seed=0, on_illegal="raise")
    step = env.reset()
    for _ in range(2 if flags.brief else 120):
        rollout, step = play(network, env, step)
        learn(network, optimizer, rollout)

    deals = 50 if flags.brief else 2000
    print(fantan_agents.evaluate(network, against="random", deals=deals, seed=0))


if __name__ == "__main__":
    main()
