"""Fit the usual choice model to `expert-v1`, and score the beliefs that follow from it."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fantan_agents.network.beliefs import ENDS_AT_GAP
from fantan_agents.network.inputs import feature_sizes, features_of
from fantan_env import Games, slices
from fantan_env.game.game import table_of

FITTED, SCORED = 4000, 3000  # deals
SIDE = 7  # cards on an arm
# [arm, step from the seven]
ARMS = np.array([13 * (arm // 2) + 6 + (-1) ** arm * np.arange(SIDE) for arm in range(8)])


def terms_of(held: np.ndarray, step: int) -> np.ndarray:
    """The model's terms for the card at this step of an arm: `WORTH`'s, and then `BETWEEN`'s."""
    terms, distances = np.zeros(SIDE * SIDE + 5), np.flatnonzero(held[step:])
    rest = SIDE - 1 - step
    terms[SIDE * rest + rest - distances[-1]] = 1
    np.add.at(terms, SIDE * SIDE + distances[1:-1].clip(max=4), 1)
    return terms


def fit_worths() -> None:
    games = Games(FITTED, seed=0)
    games.play_out("expert-v1")
    choices, terms = games.choices(), []
    hands = choices.observations[:, slices(games.rules)["hand"]]
    rows, cards = choices.masks.nonzero()
    for row, card in zip(rows, cards, strict=True):
        places = np.argwhere(card == ARMS)
        terms.append(sum(terms_of(hands[row, ARMS[arm]], step) for arm, step in places))
    terms, played = np.array(terms), cards == choices.action[rows]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.full(choices.masks.shape, -np.inf)
        logits[rows, cards] = terms @ weights
        logs = log_softmax(logits, axis=1)[rows, cards]
        slope = terms.T @ (np.exp(logs) - played) + 0.02 * weights
        return 0.01 * weights @ weights - logs[played].sum(), slope

    fit = minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x
    best = np.maximum.reduceat(terms @ fit, np.flatnonzero(np.diff(rows, prepend=-1)))
    print(f"The model gives {np.mean((terms @ fit)[played] == best):.0%} of expert-v1's choices")
    print("WORTH", fit[: SIDE * SIDE].reshape(SIDE, SIDE).round(1), sep="\n")
    print("BETWEEN", fit[SIDE * SIDE :].round(1))


def score_beliefs(name: str) -> None:
    """The log loss for each hidden card's holder, at one choice of each deal."""
    games, losses = Games(SCORED, seed=1), []
    games.play_out(name)
    choices, rules = games.choices(), games.rules
    order = np.random.default_rng(0).permutation(len(choices.game))
    turns = choices.turn[order[np.unique(choices.game[order], return_index=True)[1]]]
    before, size = feature_sizes(rules)[0], feature_sizes(rules, beliefs=True)[0]
    for game in games.rewound(turns):
        arms = features_of(rules, table_of(game), beliefs=True)[0, : 8 * size].reshape(8, size)
        told = arms[:, before:].reshape(8, 3, -1)[:, :, ENDS_AT_GAP + 1 :]
        uniform = Games.from_observation(game.observe(game.seat), rules, worlds=1000, seed=0)
        shares, played = uniform.hands().mean(axis=0), [move for _, move in game.moves]
        depths, both = np.isin(ARMS, played).sum(axis=1), []
        for place in (1, 2, 3):
            for card in game.hand((game.seat + place) % 4):
                arm, step = np.argwhere(card == ARMS)[0]
                both.append((told[arm, place - 1, step - depths[arm]], shares[place, card]))
        losses.append(-np.log(np.add(both, 1e-4)))
    beliefs, uniform = np.concatenate(losses).mean(axis=0)
    print(f"At a table of {name}: log loss {beliefs:.3f}, and {uniform:.3f} for uniform worlds")


if __name__ == "__main__":
    fit_worths()
    for agent in ("expert-v1", "expert-v2", "heuristic", "greedy", "random"):
        score_beliefs(agent)
