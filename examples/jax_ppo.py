"""Self-play PPO in JAX: dealing, playing and learning are all one call of one jitted function."""

import argparse
import functools
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

import fantan_agents
import fantan_env
from fantan_env.jax import FanTan, State

TABLES, TURNS, MINIBATCHES, WIDTH = 256, 64, 16, 64
LEARNING_RATE, LAMBDA, CLIP, ENTROPY, CHIPS_PER_UNIT = 3e-3, 0.7, 0.2, 0.02, 10

env = FanTan(players=4)
FIELDS = fantan_env.slices(env.rules)
Weights = dict[str, tuple[Array, Array]]


def inputs_of(observations: Array) -> tuple[Array, Array]:
    """For each suit, the cards of the hand and of the others; and then the counts for each seat."""
    hand, table, sizes, passes = (
        observations[:, FIELDS[name]].astype(jnp.float32)
        for name in ("hand", "table", "hand_sizes", "passes")
    )
    suits = jnp.dstack([cards.reshape(-1, 4, 13) for cards in (hand, 1 - hand - table)])
    return suits, jnp.hstack([sizes / 4, passes / 2])


def new_weights(key: Array) -> Weights:
    shapes = {
        "suit": (26, WIDTH),
        "deeper": (WIDTH, WIDTH),
        "cards": (WIDTH, 13),
        "table": (WIDTH + 8, WIDTH),
        "value": (WIDTH, 1),
    }
    draw, keys = jax.nn.initializers.lecun_uniform(), jax.random.split(key, len(shapes))
    return {
        name: (draw(key, shape), jnp.zeros(shape[1]))
        for key, (name, shape) in zip(keys, shapes.items(), strict=True)
    }


def network(weights: Weights, inputs: tuple[Array, Array], masks: Array) -> tuple[Array, Array]:
    """Log probabilities and values. Each suit has the same weights, since the suits are alike."""

    def layer(name: str, inputs: Array) -> Array:
        return inputs @ weights[name][0] + weights[name][1]

    suits = jax.nn.relu(layer("deeper", jax.nn.relu(layer("suit", inputs[0]))))
    logits = jnp.pad(layer("cards", suits).reshape(-1, 52), ((0, 0), (0, 1)))  # the pass
    table = jax.nn.relu(layer("table", jnp.hstack([suits.mean(axis=1), inputs[1]])))
    return jax.nn.log_softmax(jnp.where(masks, logits, -1e9)), layer("value", table)[:, 0]


def of_each(rows: Array, columns: Array) -> Array:
    return rows[jnp.arange(len(rows)), columns]


class Turn(NamedTuple):
    """One turn at every table."""

    inputs: tuple[Array, Array]
    masks: Array
    seats: Array
    actions: Array
    log_probs: Array
    values: Array
    rewards: Array  # for every seat
    done: Array


def play_a_turn(weights: Weights, state: State, key: Array) -> tuple[State, Turn]:
    for_moves, for_deals = jax.random.split(key)
    seen = inputs_of(state.observation), state.legal_action_mask
    log_probs, values = network(weights, *seen)
    actions = jax.random.categorical(for_moves, log_probs)
    after, rewards, done = env.step_batch(state, actions, for_deals)
    choice = state.current_player, actions, of_each(log_probs, actions), values
    return after, Turn(*seen, *choice, rewards / CHIPS_PER_UNIT, done)


def lambda_returns(turns: Turn) -> Array:
    """The return from each decision, bootstrapped from the same seat's next decision.

    The next turn is an opponent's, so its value says nothing of ours. The result is NaN for a
    forced turn, and where the rollout ends before the seat decides again or the episode ends.
    """

    def step_back(ahead: Array, turn: Turn) -> tuple[Array, Array]:
        ahead = jnp.where(turn.done[:, None], 0, ahead) + turn.rewards  # [table, seat]
        found, had_choice = of_each(ahead, turn.seats), turn.masks.sum(axis=1) > 1
        blended = turn.values + LAMBDA * jnp.nan_to_num(found - turn.values)
        decided = had_choice[:, None] & (turn.seats[:, None] == jnp.arange(env.num_players))
        return jnp.where(decided, blended[:, None], ahead), jnp.where(had_choice, found, jnp.nan)

    unknown = jnp.full_like(turns.rewards[0], jnp.nan)
    return jax.lax.scan(step_back, unknown, turns, reverse=True)[1]


def loss(weights: Weights, turns: Turn, returns: Array) -> Array:
    known, returns = jnp.isfinite(returns), jnp.nan_to_num(returns)
    log_probs, values = network(weights, turns.inputs, turns.masks)
    advantages = jax.nn.standardize(returns - turns.values, where=known)
    ratios = jnp.exp(of_each(log_probs, turns.actions) - turns.log_probs)
    gain = jnp.minimum(ratios * advantages, ratios.clip(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1)
    return (0.5 * (values - returns) ** 2 - gain - ENTROPY * entropy).mean(where=known)


@functools.partial(jax.jit, static_argnames="updates")
def train(key: Array, updates: int) -> Weights:
    optimizer = optax.adam(optax.linear_schedule(LEARNING_RATE, 0, updates * MINIBATCHES))

    def learn(learner: tuple, minibatch: tuple) -> tuple[tuple, None]:
        weights, moments = learner
        changes, moments = optimizer.update(jax.grad(loss)(weights, *minibatch), moments)
        return (optax.apply_updates(weights, changes), moments), None

    def split_by_table(field: Array) -> Array:
        return field.swapaxes(0, 1).reshape(MINIBATCHES, -1, *field.shape[2:])

    def update(carried: tuple, key: Array) -> tuple[tuple, None]:
        (weights, moments), state = carried
        play = functools.partial(play_a_turn, weights)
        state, turns = jax.lax.scan(play, state, jax.random.split(key, TURNS))
        minibatches = jax.tree.map(split_by_table, (turns, lambda_returns(turns)))
        return (jax.lax.scan(learn, (weights, moments), minibatches)[0], state), None

    for_weights, for_deals, for_play = jax.random.split(key, 3)
    weights = new_weights(for_weights)
    state = jax.vmap(env.init)(jax.random.split(for_deals, TABLES))
    start = (weights, optimizer.init(weights)), state
    ((weights, _), _), _ = jax.lax.scan(update, start, jax.random.split(for_play, updates))
    return weights


class Player:
    """What the evaluator seats. It plays the likeliest move."""

    def __init__(self, weights: Weights) -> None:
        self.log_probs = jax.jit(lambda seen, masks: network(weights, inputs_of(seen), masks)[0])

    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # JAX compiles again for each number of rows, so round that up.
        spare = (0, -len(masks) % 256), (0, 0)
        log_probs = self.log_probs(np.pad(observations, spare), np.pad(masks, spare))
        return np.asarray(log_probs)[: len(masks)].argmax(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--brief", action="store_true", help="run for a few seconds")
    length.add_argument("--long", action="store_true", help="run for some minutes, not for one")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    updates = 2 if flags.brief else 1500 if flags.long else 400

    start = time.perf_counter()
    weights = jax.block_until_ready(train(jax.random.key(flags.seed), updates))
    print(f"{updates * TURNS * TABLES:,} steps in {time.perf_counter() - start:.0f} s")
    deals = 50 if flags.brief else 20_000
    print(fantan_agents.evaluate(Player(weights), against="heuristic", deals=deals))


if __name__ == "__main__":
    main()
