"""Self-play PPO on BatchEnv, in plain torch: one network plays every seat and learns from all."""

import argparse
import time
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import Categorical

import fantan_agents
from fantan_agents import ArmNetwork
from fantan_env import BatchEnv, Step

TABLES, TURNS, MINIBATCH = 256, 48, 512
LEARNING_RATE, LAMBDA, CLIP, ENTROPY = 4e-3, 0.5, 0.2, 0.02


def consult(network: ArmNetwork, observations: Tensor) -> tuple[Categorical, Tensor]:
    logits, values = network(observations)  # It gives an illegal action no chance.
    return Categorical(logits=logits), values


class Rollout(NamedTuple):
    """Each field is indexed by turn, then by table."""

    observations: Tensor
    seats: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor  # for every seat
    done: Tensor


@torch.no_grad()
def play(network: ArmNetwork, env: BatchEnv, step: Step) -> tuple[Rollout, Step]:
    turns = []
    for _ in range(TURNS):
        observations, seats = torch.as_tensor(step.observation), torch.as_tensor(step.seat)
        policy, values = consult(network, observations)
        actions = policy.sample()
        step = env.step(actions.numpy())
        rewards, done = torch.as_tensor(step.rewards), torch.as_tensor(step.done)
        log_probs = policy.log_prob(actions)
        turns.append((observations, seats, actions, log_probs, values, rewards, done))
    return Rollout(*map(torch.stack, zip(*turns, strict=True))), step


def lambda_returns(rollout: Rollout) -> Tensor:
    """The return from each decision, bootstrapped from the same seat's next decision.

    The next turn is an opponent's, so its value says nothing of ours. The result is NaN where the
    rollout ends before the seat decides again or the episode ends.
    """
    returns = torch.full_like(rollout.values, torch.nan)
    ahead = torch.full_like(rollout.rewards[0], torch.nan)  # [table, seat]
    tables = torch.arange(TABLES)
    for turn in reversed(range(len(returns))):
        ahead[rollout.done[turn]] = 0
        ahead += rollout.rewards[turn]
        seats, values = rollout.seats[turn], rollout.values[turn]
        returns[turn] = found = ahead[tables, seats]
        ahead[tables, seats] = values + LAMBDA * (found - values).nan_to_num()
    return returns


def learn(network: ArmNetwork, optimizer: torch.optim.Optimizer, rollout: Rollout) -> None:
    returns = lambda_returns(rollout)
    decisions = returns.isfinite().nonzero()
    for chosen in decisions[torch.randperm(len(decisions))].tensor_split(
        len(decisions) // MINIBATCH
    ):
        at = chosen.unbind(1)
        policy, values = consult(network, rollout.observations[at])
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
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--brief", action="store_true", help="run for a few seconds")
    length.add_argument("--long", action="store_true", help="run for some minutes, not for one")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    updates = 1 if flags.brief else 300 if flags.long else 80

    start = time.perf_counter()
    torch.manual_seed(flags.seed)
    env = BatchEnv(TABLES, seed=flags.seed, skip_forced=True)
    network = ArmNetwork(env.rules)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, updates)
    step = env.reset()
    for _ in range(updates):
        rollout, step = play(network, env, step)
        learn(network, optimizer, rollout)
        schedule.step()

    print(f"{updates * TURNS * TABLES:,} steps in {time.perf_counter() - start:.0f} s")
    deals = 50 if flags.brief else 20_000
    print(fantan_agents.evaluate(network, against="heuristic", deals=deals))


if __name__ == "__main__":
    main()
