"""The loops that are timed, ours and the peers'. Each does some work, and says how much."""

import copy
import os
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import fantan_agents
import fantan_env
from fantan_env import Game, Games

Work = Callable[[], int]
GYM, CHOICE_VIEW = "fantan_env:FanTan-v0", "fantan_env:FanTanChoice-v0"


def aec_game(env: Any) -> Work:
    draws = np.random.default_rng(0)
    env.reset(seed=0)

    def work() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            seen, _, over, _, _ = env.last()
            legal = seen["action_mask"].nonzero()[0]
            env.step(None if over else int(legal[int(draws.random() * len(legal))]))
            steps += not over
        return steps

    return work


def aec_game_of(name: str) -> Work:
    """The README's loop, with an agent's `act` in every seat."""
    env, agent = fantan_env.env(), fantan_agents.load(name)
    env.reset(seed=0)

    def work() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            seen, _, over, _, _ = env.last()
            env.step(None if over else agent.act(seen))
            steps += not over
        return steps

    return work


def batch_step(tables: int, threads: int | None) -> Work:
    batch = fantan_env.BatchEnv(tables, seed=0, threads=threads)
    batch.reset()
    for _ in range(150):  # until the tables are at all stages of a deal
        batch.step(batch.sample())
    return lambda: len(batch.step(batch.sample()).seat)


def gymnasium_game(name: str, **keywords: Any) -> Work:
    """With a mask, it takes the first legal action. Without one, it takes 0 and 1 in turn."""
    env = gymnasium.make(name, **keywords)
    env.reset(seed=0)

    def work() -> int:
        info, steps, done = env.reset()[1], 0, False
        while not done:
            action = info["action_mask"].argmax() if "action_mask" in info else steps & 1
            _, _, done, _, info = env.step(action)
            steps += 1
        return steps

    return work


def vector_step(tables: int) -> Work:
    env = gymnasium.make_vec(GYM, num_envs=tables)
    info = env.reset(seed=0)[1]

    def work() -> int:
        nonlocal info
        info = env.step(info["action_mask"].argmax(1))[4]
        return tables

    return work


def choice_vector_step(tables: int) -> Work:
    """As in `vector_step`, the time includes an `argmax` for each table, over what it was shown."""
    env = gymnasium.make_vec(CHOICE_VIEW, num_envs=tables)
    views = env.reset(seed=0)[0]

    def work() -> int:
        nonlocal views
        views = env.step(views[:, 2:40:5].argmax(1))[0]
        return tables

    return work


def pgx_step(tables: int, game: str = "tic_tac_toe", samples: bool = True) -> Work:
    """One jitted call chooses, steps, observes and resets, as one of ours does.

    It returns the whole state, so the compiler cannot leave out the observation or the mask. The
    game `step_batch` is ours, without `auto_reset`. Unless it `samples`, it takes the first legal
    action.
    """
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    import jax
    import pgx
    from pgx.experimental import act_randomly, auto_reset

    from fantan_env.jax import FanTan

    env = FanTan() if game in ("fantan", "step_batch") else pgx.make(game)
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: Any, key: Any) -> tuple[Any, Any]:
        key, for_moves, for_resets = jax.random.split(key, 3)
        masks = state.legal_action_mask
        actions = act_randomly(for_moves, masks) if samples else masks.argmax(axis=1)
        if game == "step_batch":
            return env.step_batch(state, actions, for_resets), key
        return (step(state, actions, jax.random.split(for_resets, tables)),), key

    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, tables))

    def work() -> int:
        nonlocal state, key
        (state, *_), key = jax.block_until_ready(advance(state, key))
        return tables

    for _ in range(150):  # until the tables are at all stages of a game
        work()
    return work


def copies_and_moves(start: Any, copy: str, play: str) -> tuple[Work, Work]:
    """Copying a position, and making its game's moves. The moves' loop includes one copy."""
    ahead, moves = getattr(start, copy)(), []
    while legal := ahead.legal_actions():
        moves.append(legal[0])
        getattr(ahead, play)(legal[0])

    def copies() -> int:
        return len([method() for method in [getattr(start, copy)] * 100])

    def game() -> int:
        method = getattr(getattr(start, copy)(), play)
        return len([method(move) for move in moves])

    return copies, game


def openspiel_deal(name: str) -> Any:
    import open_spiel.python.games  # noqa: F401  It registers the games that are in Python.
    import pyspiel

    state = pyspiel.load_game(name).new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])
    return state


def worlds_played_out(worlds: int) -> Work:
    """At mid-deal, between `heuristic` players."""
    game, bot = Game(seed=0), fantan_agents.load("heuristic")
    for _ in range(28):
        game.play(bot.act(game.observe(game.seat)))
    seen = game.observe(game.seat)

    def work() -> int:
        Games.from_observation(seen, game.rules, worlds=worlds).play_out(bot)
        return 1

    return work


def longest_suit(observation: Any, rules: fantan_env.Rules) -> int:
    """The manual's bot."""
    view = fantan_env.decode(observation, rules)
    suits = [card // 13 for card in view.hand]
    return max(view.playable, key=lambda card: suits.count(card // 13), default=fantan_env.PASS)


def shuffles_of_a_users_bot(deals: int) -> Work:
    return lambda: fantan_agents.evaluate(longest_suit, deals=deals).deals


def sitting_of(name: str, opponents: str, deals: int) -> Work:
    """An agent's deals at one table of Gymnasium, whose own time is counted too."""
    env = gymnasium.make(GYM, opponents=opponents, sitting=deals).unwrapped
    fresh = fantan_agents.load(name, seed=0)

    def work() -> int:
        agent = copy.deepcopy(fresh)
        for deal in range(deals):
            (seen, info), over = env.reset(seed=None if deal else 0), False
            while not over:
                seen, _, over, _, info = env.step(agent.act(seen, info["action_mask"]))
            agent.deal_over(env.last_deal)
        return deals

    return work


def decisions(name: str, number: int) -> Work:
    """Positions from whole deals of `expert` play, leaving out those that offer no choice."""
    batch = fantan_env.BatchEnv(number // 20, seed=0, skip_forced=True)
    expert, steps = fantan_agents.load("expert"), [batch.reset()]
    for _ in range(150):
        steps.append(batch.step(expert.act_batch(*steps[-1][:2])))
    seen, masks = (np.concatenate([step[part] for step in steps]) for part in (0, 1))
    rows = np.random.default_rng(0).choice(np.flatnonzero(masks.sum(1) > 1), number)
    agent, seen, masks = fantan_agents.load(name, seed=0), seen[rows], masks[rows]
    return lambda: len(agent.act_batch(seen, masks))
