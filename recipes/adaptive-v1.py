"""Make the prior of `adaptive`: how styles vary in `population`. It takes a few seconds."""

import numpy as np
from safetensors.numpy import save_file

import fantan_agents
from fantan_agents.inference.style_learning import ChoiceData, Prior, fitted
from fantan_agents.players.adaptive import PRIOR
from fantan_env import Games

SEED, DEALS = 1000, 100  # for each member, at a table of its own kind
SPREAD = 0.6  # of each weight, beyond what the members show, which leaves room for strangers


def evidence_of(member: fantan_agents.Agent, seed: int) -> ChoiceData:
    games = Games(DEALS, seed=seed)
    games.play_out(member)
    return ChoiceData.of(games.rules, games.choices())


def prior_from(members: list[ChoiceData], spread: float = SPREAD) -> Prior:
    """The mean is the one style that explains them all best, which is the best first guess."""
    each = np.eye(members[0].contrasts.shape[1])
    vague = Prior(np.zeros(len(each)), each)
    mean = fitted(ChoiceData.joined(members), vague, vague.mean, 0.05, steps=20)
    styles = np.array([fitted(one, vague, vague.mean, 0.015, steps=30) for one in members]) - mean
    return Prior(mean, np.linalg.inv(styles.T @ styles / len(styles) + spread**2 * each))


if __name__ == "__main__":
    members = fantan_agents.load("population").members
    evidence = [evidence_of(member, seed) for seed, member in enumerate(members, SEED)]
    save_file(prior_from(evidence)._asdict(), PRIOR)
