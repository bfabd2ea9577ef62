"""What PettingZoo, Gymnasium and Stable-Baselines3 expect, and faults seen in other projects."""

import copy
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import EVERY_OPTION, RELATIVES, SUITED, games_in_progress, hands_in, hands_of
from pettingzoo.test import api_test, render_test, seed_test, state_test

import fantan_agents
import fantan_env
from fantan_env import BatchEnv, FanTanError, IllegalMoveError, MalformedError, Rules
from fantan_env.limits import worst_return

GYM = "fantan_env:FanTan-v0"
GAMES = [
    {},
    {"players": 2},
    {"players": 8},
    {"voluntary_pass": True},
    {"series_to": 15},
    {"voluntary_pass": True, "series_to": 15, "reward": "chips"},
    *({"variant": variant} for variant in RELATIVES),
]
each_game = pytest.mark.parametrize("game", GAMES, ids=str)
# The checkers play without the mask, and advise against dict observations.
checker = pytest.mark.filterwarnings("ignore::UserWarning")


def first_legal(mask):
    return int(np.flatnonzero(mask)[0])


def play_out(env):
    """Each agent's rewards through `last`, and the order of the turns."""
    totals, order = dict.fromkeys(env.agents, 0), []
    for agent in env.agent_iter():
        seen, reward, over, _, _ = env.last()
        totals[agent] += reward
        order += [] if over else [int(agent[-1])]
        env.step(None if over else first_legal(seen["action_mask"]))
    return list(totals.values()), order


@checker
@each_game
def test_pettingzoos_own_checks(game):
    def make(**more):
        return fantan_env.env(**game, **more)

    api_test(make(), num_cycles=100)
    seed_test(make, num_cycles=100)
    state_test(make(), fantan_env.parallel_env(**game), num_cycles=20)
    render_test(make)


@checker
@each_game
def test_gymnasiums_own_check(game):
    check_env(gymnasium.make(GYM, **game).unwrapped, skip_render_check=bool(game))


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="no registry before 1.27")
def test_the_pettingzoo_registry():
    assert pettingzoo.make("aec", "fantan/fantan-v0", players=5).rules.players == 5


@each_game
def test_rewards_through_last_add_up_to_the_payoff(game):
    env = fantan_env.env(**game)
    env.reset(seed=4)
    totals, _ = play_out(env)
    scores, mode = np.array(env.game.scores), env.rules.reward_mode
    won = (scores == scores.min()) / (scores == scores.min()).sum()
    payoff = {
        "chips": env.game.chips,
        "points": -scores,
        "win": (len(won) * won - 1) / (len(won) - 1),
    }
    assert totals == pytest.approx(payoff[mode])


def test_reseeding_repeats_and_keeps_every_option():
    env = fantan_env.env(players=5, voluntary_pass=True, series_to=9, reward="points")
    rules, games = env.rules, []
    for seed in (1, None, 2, 1, None):
        env.reset(seed=seed, options={"unknown": 1})
        games.append((env.state().tobytes(), *play_out(env)))
    assert games[:2] == games[3:]
    assert len({game[0] for game in games}) == 3
    assert env.rules == rules
    assert all(max(game[1]) <= 0 and min(game[1]) <= -9 for game in games)


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_moving_hidden_cards_changes_nothing_that_a_seat_sees(rules):
    moved = 0
    for key, game in enumerate(games_in_progress(rules, 12)):
        for seat in range(rules.players):
            before, other = pickle.dumps(game), game.resample(seat, key)
            np.testing.assert_equal(other.observe(seat), game.observe(seat))
            assert pickle.dumps(game) == before
            assert game.observe(seat)["action_mask"].any() == (seat == game.seat)
            moved += hands_of(other) != hands_of(game)
    assert bool(moved) == (rules.players > 2)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_environments_are_cloned_in_mid_deal(clone):
    aec = fantan_env.env()
    aec.reset(seed=0)
    aec.step(first_legal(aec.last()[0]["action_mask"]))
    assert play_out(clone(aec)) == play_out(aec)

    single, batch = gymnasium.make(GYM, opponents="expert"), BatchEnv(5, seed=0)
    _, info = single.reset(seed=0)
    batch.reset()
    action = first_legal(info["action_mask"])
    np.testing.assert_equal(clone(single).step(action), single.step(action))
    twin = clone(batch)
    np.testing.assert_equal(twin.step(twin.sample()), batch.step(batch.sample()))


@pytest.mark.parametrize("reward", ["chips", "win", "points"])
def test_a_forfeit_pays_the_lower_bound_and_the_next_game_is_sound(reward):
    env = fantan_env.env(reward=reward)
    env.reset(options={"dealer": 3, "hands": SUITED})
    with pytest.warns(UserWarning, match="forfeited"):
        env.step(0)
    worst = worst_return(env.rules)
    share = 0 if reward == "points" else -worst / 3
    assert play_out(env)[0] == [worst, share, share, share]
    env.reset(options={"dealer": 3, "hands": SUITED})
    assert play_out(env)[1] == [turn % 4 for turn in range(49)]


@checker
def test_forfeits_survive_unmasked_play():
    draws, batch = np.random.default_rng(0), BatchEnv(50, seed=0, on_illegal="forfeit")
    vector = gymnasium.make_vec(GYM, num_envs=50, voluntary_pass=True)
    batch.reset()
    vector.reset(seed=0)
    for _ in range(30):
        step = batch.step(draws.integers(53, size=50))
        assert step.action_mask.any(axis=1).all()
        assert step.rewards.sum(axis=1) == pytest.approx(0, abs=1e-4)
        seen, rewards, done, _, _ = vector.step(draws.integers(53, size=50))
        assert vector.observation_space.contains(seen)
        assert (rewards[done] == worst_return(vector.unwrapped.rules)).all()


BAD_ACTIONS = [-1, 53, 2**70, 6.0, "7c", None, True, [6], np.array([6, 6]), float("nan")]


@pytest.mark.parametrize("action", [*BAD_ACTIONS, 0], ids=repr)
def test_a_bad_action_raises_and_changes_nothing(action):
    kind = IllegalMoveError if type(action) is int and action == 0 else MalformedError
    options = {"dealer": 3, "hands": SUITED}
    aec, single = fantan_env.raw_env(), gymnasium.make(GYM, on_illegal="raise", seat=0).unwrapped
    aec.reset(options=options)
    single.reset(options=options)
    before = aec.state()
    for env in (aec, single):
        with pytest.raises(kind):
            env.step(action)
    assert (aec.state() == before).all()
    assert single.step(6)[0][:52].sum() == 12


@pytest.mark.parametrize(
    ("actions", "complaint"),
    [
        ([6, 0], "table 1: seat 0 cannot play Ac: 2c is not on the table yet"),
        ([6, 53], "action 53 is outside the range"),
        ([6, -1], "action -1 is outside the range"),
        ([6.0, 6.0], "must be an integer"),
        ([6], r"expected actions of shape \(2,\)"),
    ],
)
def test_one_bad_action_stops_the_whole_batch(actions, complaint):
    batch = BatchEnv(2)
    batch.reset(options={"dealer": 3, "hands": SUITED})
    before = batch.state()
    with pytest.raises(FanTanError, match=complaint):
        batch.step(actions)
    assert (batch.state() == before).all()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"hands": [SUITED[0][3:], *SUITED[1:]]}, "missing Ac"),
        ({"hands": [SUITED[0].replace("Ac", "Ad"), *SUITED[1:]]}, "Ad is repeated"),
        ({"hands": [SUITED[0][3:], SUITED[1] + " Ac", *SUITED[2:]]}, "the hands hold"),
        ({"hands": SUITED[:3]}, "list of 4 hands"),
        ({"hands": ["Ac 1x", *SUITED[1:]]}, "'1x' is not a card"),
        ({"dealer": 4}, "dealer must be"),
    ],
)
def test_a_bad_deal_is_refused_and_the_game_goes_on(options, complaint):
    env = fantan_env.env()
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(FanTanError, match=complaint):
        env.reset(seed=1, options=options)
    assert (env.state() == before).all()


def test_stepping_before_a_reset_says_so():
    for env, action in ((fantan_env.env(), 0), (BatchEnv(1), [0])):
        with pytest.raises(FanTanError, match="reset"):
            env.step(action)


def test_a_tables_shuffles_depend_only_on_the_seed_and_its_index():
    def first_deals(size, pick):
        batch = BatchEnv(size, seed=7)
        step, deals = batch.reset(), []
        while len(deals) < 3:
            step = batch.step([pick(np.flatnonzero(mask)) for mask in step.action_mask])
            deals += [hands_in(batch.rules, batch.state()[1])] if step.done[1] else []
        return deals

    assert first_deals(2, min) == first_deals(5, max)


def test_the_batch_is_the_same_on_any_number_of_threads():
    batches = [BatchEnv(4099, seed=0, threads=threads) for threads in (1, 3)]
    steps = [batch.reset() for batch in batches]
    first, kept = steps[0], copy.deepcopy(steps[0])
    for _ in range(70):
        steps = [batch.step(batch.sample()) for batch in batches]
        assert all(map(np.array_equal, *steps))
    np.testing.assert_equal(first, kept)


@pytest.mark.parametrize("seat", range(4))
def test_the_learner_is_paid_its_own_reward(seat):
    env = gymnasium.make(GYM, seat=seat)
    _, info = env.reset(options={"dealer": 3, "hands": SUITED})
    rewards, done = [], False
    while not done:
        _, reward, done, _, info = env.step(first_legal(info["action_mask"]))
        rewards.append(reward)
    assert rewards == ([0] * 12 + [6] if seat == 0 else [0] * 11 + [-2])


def test_the_vector_environment_is_native_and_resets_on_the_next_step():
    env = gymnasium.make_vec(GYM, num_envs=64, opponents=["random", "greedy", "expert"])
    assert type(env).__name__ == "FanTanVector"
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(env)
    _, info = env.reset(seed=0)
    assert set(info["seat"]) == {0, 1, 2, 3}
    ended, episodes = np.zeros(64, bool), 0
    for _ in range(40):
        seen, rewards, done, _, info = env.step(info["action_mask"].argmax(1))
        assert (seen[ended, :52].sum(1) == 13).all()
        assert not rewards[~done].any()
        ended, episodes = done, episodes + done.sum()
    assert episodes > 100


def test_decode_reads_a_position():
    env = fantan_env.env()
    env.reset(options={"dealer": 3, "hands": SUITED})
    env.step(6)
    view = fantan_env.decode(env.observe("player_1")["observation"], env.rules)
    assert (view.hand, view.table, view.playable) == (tuple(range(13, 26)), (6,), (19,))
    assert (view.moves, view.hand_sizes) == (((3, 6),), (13, 13, 13, 12))
    assert (view.dealer, view.to_move, view.pot) == (2, 0, 4)


@pytest.mark.parametrize("name", ["expert", "search@4"])
def test_a_scrambled_observation_is_refused_or_answered_legally(name):
    agent, draws, refused = fantan_agents.load(name), np.random.default_rng(0), 0
    high = fantan_env.BatchEnv(1).observation_space.high
    for game in games_in_progress(Rules(), 300):
        seen = game.observe(game.seat)
        spots = draws.integers(len(high), size=3)
        seen["observation"][spots] = draws.integers(high[spots].astype(int) + 1)
        try:
            assert seen["action_mask"][agent.act(seen)]
        except MalformedError:
            refused += 1
    assert refused > 20


def test_a_large_batch_plays_as_a_small_one_and_never_writes_over_what_is_kept():
    large, small = (BatchEnv(size, seed=0, players=3) for size in (4096, 5))
    large.reset()
    small.reset()
    keepers = [lambda seen: seen[:5], lambda seen: memoryview(seen[:5].T), lambda seen: None] * 25
    kept, expected = [], []
    for keep in keepers:
        kept.append(keep(large.step(large.sample()).observation))
        expected.append(keep(small.step(small.sample()).observation))
    assert kept[1::3] == expected[1::3]
    np.testing.assert_equal(kept[::3], expected[::3])
    addresses = {large.step(large.sample()).observation.ctypes.data for _ in range(5)}
    assert len(addresses) == 1
