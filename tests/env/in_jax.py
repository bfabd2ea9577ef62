"""The JAX environment against the core. `test_jax.py` runs these, and so does `make jax`."""

import collections
import functools
import os
import runpy
import sys
from typing import Literal
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from flax import serialization
from helpers import EVERY_OPTION, ROOT, examples_in, games_in_progress, positions
from pgx.experimental import auto_reset
from scipy.stats import chisquare
from test_release import check_names, digest

import fantan_agents
from fantan_env import PASS, BatchEnv, FanTanError, Game, Rules
from fantan_env.core.state import TABLE
from fantan_env.game.game import table_of
from fantan_env.jax import FanTan, heuristic
from fantan_env.jax import table as jax_rules

STANDARD, MINI = Rules(), Rules(variant="mini")
SERIES = Rules(players=5, series_to=12, reward="chips")
UNSEEDED = [name for name in TABLE.names if name != "key"]
key = jax.random.PRNGKey


@pytest.fixture(autouse=True)
def strict_promotion(request):
    """All of our code runs under the strict rules. The example's is the user's own."""
    strict = "example_trains" not in request.node.name
    with jax.numpy_dtype_promotion("strict" if strict else "standard"):
        yield


def assert_same(one, other):
    for ours, theirs in zip(*map(jax.tree.leaves, jax.device_get((one, other))), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def assert_agrees(state, game, earlier_returns):
    seen = game.observe(game.seat)
    assert (state.current_player.item(), state.terminated.item()) == (game.seat, game.over)
    assert state.observation.dtype == seen["observation"].dtype
    assert np.asarray(state.observation).tolist() == seen["observation"].tolist()
    assert state.legal_action_mask.tolist() == (seen["action_mask"] | game.over).tolist()
    rewards = np.subtract(game.returns(), earlier_returns)
    assert state.rewards.tolist() == pytest.approx(rewards.tolist(), rel=1e-6, abs=1e-6)


def assert_converts(env, state, game):
    assert (table_of(env.to_game(state))[UNSEEDED] == table_of(game)[UNSEEDED]).all()
    brought = env.from_game(game)
    assert table_of(env.to_game(brought)) == table_of(game)
    assert_same(*((one._table, one.observation, one.legal_action_mask) for one in (brought, state)))


def hands(env, state):
    game = env.to_game(state)
    return [game.hand(seat) for seat in range(env.num_players)]


def played_on(env, state, done, step_key=None):
    """Make the lowest legal move until the state is `done`."""
    while not done(state):
        state = env.step(state, np.argmax(np.asarray(state.legal_action_mask)), step_key)
    return state


def in_a_later_deal(state):
    return np.any(np.asarray(state._table.accounts.total_wins))


def lockstep_rules():
    """Each is slow to compile. With `BRIEF`, only enough to try each value of each setting."""
    tried = set()
    for rules in dict.fromkeys([STANDARD, *reversed(EVERY_OPTION)]):
        if not os.environ.get("BRIEF") or vars(rules).items() - tried:
            yield rules
        tried |= vars(rules).items()


@pytest.mark.parametrize("rules", list(lockstep_rules()), ids=repr)
def test_it_plays_in_lockstep_with_the_core(rules):
    env, draws = FanTan(**rules.keywords()), np.random.default_rng(0)
    for seed, stalling in enumerate([0.1, 0.6]):
        state = env.init(key(seed))
        game = Game(rules=rules, dealer=int(state._table.dealer), hands=hands(env, state), seed=0)
        returns = game.returns()
        while not game.over:
            assert_agrees(state, game, returns)
            returns, legal = game.returns(), game.legal_actions()
            if draws.random() < 0.03:
                assert_converts(env, state, game)
                forfeited = game.copy()
                forfeited.forfeit()
                illegal = int(draws.choice(sorted({*range(53)} - {*legal})))
                assert_agrees(env.step(state, illegal), forfeited, returns)
            action = legal[-1] if draws.random() < stalling else int(draws.choice(legal))
            state = env.step(state, action)
            if game.play(action) and not game.over:
                game.redeal(hands(env, state))
        assert_agrees(state, game, returns)
        assert_converts(env, state, game)


@pytest.mark.filterwarnings("ignore:.*forfeit")
def test_many_tables_give_what_batchenv_gives():
    env, batch = FanTan(), BatchEnv(16, seed=0, on_illegal="forfeit")
    step, going = batch.reset(), np.ones(16, bool)
    state = jax.tree.map(lambda *fields: np.stack(fields), *map(env.from_game, batch.games))
    advance = jax.jit(jax.vmap(env.step))
    for turn in range(300):
        np.testing.assert_array_equal(np.asarray(state.observation)[going], step.observation[going])
        assert (np.asarray(state.legal_action_mask) == step.action_mask)[going].all()
        assert (np.asarray(state.current_player) == step.seat)[going].all()
        actions = batch.sample()
        actions[0] = step.action_mask[0].argmin() if turn == 20 else actions[0]
        state, step = advance(state, actions), batch.step(actions)
        assert_same(state.rewards, step.rewards * going[:, None])
        going &= ~step.done
        assert_same(state.terminated, ~going)
    assert not going.any()


def test_a_tied_series_shares_the_win():
    env, shared_by = FanTan(rules=SERIES, reward="win"), set()
    for seed in range(60):
        game = Game(rules=env.rules, scores=[11, 0, 1, 1, 11], seed=seed)
        while not game.over:
            before, action = game.copy(), game.legal_actions()[0]
            game.play(action)
        assert_agrees(env.step(env.from_game(before), action), game, 0)
        shared_by.add(len(game.winners()))
    assert shared_by >= {1, 2, 3}


def test_any_seat_can_be_observed():
    env = FanTan()
    for game in games_in_progress(STANDARD, 5):
        for seat in range(4):
            assert_same(env.observe(env.from_game(game), seat), game.observe(seat)["observation"])


def test_a_converted_game_keeps_its_record_and_its_scores():
    env, game = FanTan(rules=SERIES), Game(rules=SERIES, scores=[1, 0, 7, 3, 2], seed=0)
    for _ in range(30):
        game.play(game.legal_actions()[0])
    assert env.to_game(env.from_game(game)).record() == game.record()


def test_it_passes_pgxs_api_test_once_that_is_repaired(monkeypatch):
    """It draws one table's move with a function for batches, and wants an id from Pgx's list."""
    names = pgx.api_test.__globals__
    monkeypatch.setitem(names, "EnvId", Literal[pgx.EnvId, "fantan"])
    monkeypatch.setitem(names, "act_randomly", lambda k, m: jax.random.categorical(k, jnp.log(m)))
    for rules in (STANDARD, SERIES):
        pgx.api_test(FanTan(rules=rules), num=1, use_key=False)


def test_auto_reset_runs_under_scan_and_vmap_with_no_callback():
    env = FanTan(variant="mini", series_to=4, reward="chips")

    def turn(state, key):
        action = heuristic(state.observation, state.legal_action_mask, env.rules)
        state = auto_reset(env.step, env.init)(state, action, key)
        return state, (state.rewards, state.terminated, state._step_count)

    def play(key):
        return jax.lax.scan(turn, env.init(key), jax.random.split(key, 300))[1]

    program = jax.jit(jax.vmap(play)).lower(keys := jax.random.split(jax.random.key(0), 8))
    assert "callback" not in program.as_text()
    rewards, ended, steps = jax.device_get(program.compile()(keys))
    assert ended.sum(axis=1).min() > 3
    assert (steps[ended] == 0).all()
    assert (rewards.sum(axis=-1) == 0).all()
    assert rewards[ended].any(axis=-1).all()
    assert np.abs(rewards).max() < 30  # A forfeit would cost more.


def batch_of(env, tables, seed=0):
    return jax.vmap(env.init)(jax.random.split(key(seed), tables))


def test_step_batch_steps_as_step_does_and_leaves_every_table_live():
    env = FanTan(variant="mini", series_to=4, reward="chips")
    states, step, ended, dealt = batch_of(env, 24), jax.jit(jax.vmap(env.step)), 0, 0
    for turn in range(60):
        actions = np.asarray(states.legal_action_mask).argmax(1)
        actions[0] = 2**32 + actions[0] if turn == 7 else actions[0]
        expected = jax.device_get(step(states, actions.clip(0, 53)))
        states, rewards, done = jax.device_get(env.step_batch(states, actions, key(turn)))
        assert_same((rewards, done), (expected.rewards, expected.terminated))
        is_new = states._table.turn == 0
        assert (is_new == done | (expected._table.turn == 0)).all()
        assert_same(*(jax.tree.map(lambda f, at=~is_new: f[at], s) for s in (states, expected)))
        scores = np.where(done[:, None], 0, expected._table.accounts.scores)
        assert (states._table.accounts.scores == scores).all()
        assert (states._table.dealer == expected._table.dealer)[~done].all()
        assert not states.terminated.any()
        assert not states._step_count[done].any()
        for row in np.flatnonzero(is_new)[:1]:  # A search can begin from it.
            one = jax.tree.map(lambda field, row=row: field[row], states)
            game = env.to_game(one)
            assert_agrees(one.replace(rewards=0 * one.rewards), game, game.returns())
        ended, dealt = ended + done.sum(), dealt + (is_new & ~done).sum()
    assert ended > 24 < dealt


def test_step_batch_deals_fairly_though_all_end_at_once_and_share_a_key():
    env, tables = FanTan(variant="mini", suits=1), 9000
    states = jax.tree.map(lambda field: field[None].repeat(tables, 0), env.init(key(0)))
    deals = []
    for given in ({"truncated": np.ones(tables, bool)}, {}):  # It was cut short; it forfeits.
        states, _, done = env.step_batch(states.replace(**given), np.full(tables, -1), key(0))
        assert np.all(done)
        assert not np.any(states.terminated | states.truncated)
        rows = np.column_stack(jax.device_get((states._table.dealer, states._table.dealt_to)))
        deals.append(np.unique(rows, axis=0, return_inverse=True)[1].ravel())
    first, second = deals
    for values, kinds in [
        (first, 90),
        (second, 90),
        ((first - second) % 90, 90),
        (np.diff(first) % 90, 90),
    ]:
        assert chisquare(np.bincount(values, minlength=kinds)).pvalue > 0.001


def test_each_kind_of_key_and_64_bit_mode_give_the_same_state():
    env = FanTan(rules=MINI)
    state = env.init(key(3))
    assert_same(env.init(jax.random.key(3)), state)
    assert max(field.dtype.itemsize for field in jax.tree.leaves(state)) == 4
    assert not jax.config.jax_enable_x64

    def types():
        series = FanTan(rules=SERIES, voluntary_pass=True)
        other_key = jax.eval_shape(lambda: jax.random.key(0, impl="rbg"))
        found = jax.eval_shape(lambda key: series.step(series.init(key), 0, key), other_key)
        many = jax.eval_shape(
            lambda key: series.step_batch(batch_of(series, 3), [0] * 3, key), other_key
        )
        return [field.dtype for field in jax.tree.leaves((found, many))]

    narrow = types()
    jax.config.update("jax_enable_x64", True)
    try:
        assert types() == narrow
    finally:
        jax.config.update("jax_enable_x64", False)


def test_flax_saves_and_restores_states_that_play_on():
    env = FanTan(rules=SERIES)
    state = played_on(env, env.init(key(0)), in_a_later_deal)
    restored = serialization.from_bytes(env.init(key(1)), serialization.to_bytes(state))
    assert_same(restored, state)
    assert env.to_game(restored).record() == env.to_game(state).record()
    assert_same(*(played_on(env, one, lambda s: s.terminated) for one in (restored, state)))
    many = {"states": jax.tree.map(lambda *fields: jnp.stack(fields), state, env.init(key(2)))}
    blank = jax.tree.map(jnp.zeros_like, many)
    assert_same(serialization.from_bytes(blank, serialization.to_bytes(many)), many)
    with pytest.raises(FanTanError, match="the saved state is under"):
        serialization.from_bytes(FanTan().init(key(0)), serialization.to_bytes(state))


def test_a_series_shuffles_by_the_first_key_and_by_the_steps():
    env = FanTan(rules=SERIES)
    start = env.init(key(0))
    other_start = start.replace(_seed=env.init(key(1))._seed)
    cases = [(start, None), (other_start, None), (start, key(0)), (start, key(1)), (start, key(1))]
    *deals, repeated = (
        hands(env, played_on(env, state, in_a_later_deal, given)) for state, given in cases
    )
    assert len({*map(str, deals)}) == 4
    assert repeated == deals[-1]


def test_a_series_never_repeats_a_shuffle_though_every_step_has_the_same_key():
    env, dealt = FanTan(variant="sevens", voluntary_pass=True, series_to=8), []
    state = env.init(key(0))
    while not state.terminated:
        dealt.append(str(hands(env, state)))
        state = played_on(env, state, lambda state: state._table.turn.item(), key(0))
        state = played_on(env, state, lambda s: s.terminated or not s._table.turn.item(), key(0))
    assert len({*dealt}) == len(dealt) > 2


def uniformity(rules):
    """A p-value: of whole deals if there are few, or else of cards and pairs, by Bonferroni."""
    keys = jax.random.split(key(0), 20_000)
    tables = jax.jit(jax.vmap(functools.partial(jax_rules.begin_episode, rules)))(keys)
    dealer, seats = np.asarray(tables.dealer), np.asarray(tables.dealt_to)
    if rules.deck_size == 5:
        counts = [*collections.Counter(zip(dealer, map(bytes, seats), strict=True)).values()]
        return chisquare(np.pad(counts, (0, 3 * 30 - len(counts)))).pvalue  # 5! / (2! 2!) deals
    each_seat = [np.bincount(column, minlength=4) for column in (dealer, *seats.T)]
    pairs = (seats[:, :, None] == seats[:, None]).sum(axis=0)[np.triu_indices(52, 1)]
    expected = len(keys) * np.array([[12], [39]]) / 51  # in the same hand, and apart
    by_pair = chisquare([pairs, len(keys) - pairs], expected).pvalue
    found = [*chisquare(each_seat, axis=1).pvalue, *by_pair]
    return min(found) * len(found)


@pytest.mark.parametrize("rules", [STANDARD, Rules(variant="mini", suits=1)], ids=repr)
def test_shuffles_are_uniform_by_a_test_that_rejects_a_biased_one(rules, monkeypatch):
    assert uniformity(rules) > 0.01
    # The usual mistake: the remainder of too small a random number.
    fair, few = jax.random.bits, 2**12 if rules == STANDARD else 2**6
    monkeypatch.setattr(jax.random, "bits", lambda *arguments: fair(*arguments) % few)
    assert uniformity(rules) < 1e-6


@pytest.mark.parametrize(
    "rules",
    [
        STANDARD,
        MINI,
        Rules(players=2, voluntary_pass=True),
        Rules(variant="cinquillo"),
        Rules(players=3, suits=1, start_rank="A"),
        Rules(players=5, suits=3, start_rank="K"),
    ],
    ids=repr,
)
def test_heuristic_chooses_what_the_cores_does(rules):
    seen, choose = positions(rules), jax.jit(functools.partial(heuristic, rules=rules))
    expected = fantan_agents.load("heuristic-v1", rules=rules).act_batch(*seen)
    assert choose(*seen).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "action", [-1, -47, -53, 53, 6 + 256, 6 + 2**32, -(2**70), np.int64(2**40), np.array(6 + 2**32)]
)
def test_an_action_out_of_range_forfeits(action):
    """Some of these would wrap round to the seven of clubs, or to the pass, which are legal."""
    game = Game(voluntary_pass=True, seed=0)
    while not {6, PASS} <= {*game.legal_actions()}:
        game.play(PASS)
    env = FanTan(rules=game.rules)
    state = env.step(env.from_game(game), action)
    game.forfeit()
    assert_agrees(state, game, 0)
    assert_converts(env, state, game)


@pytest.mark.parametrize("rules", [STANDARD, SERIES], ids=repr)
def test_a_step_after_the_end_changes_nothing(rules):
    env = FanTan(rules=rules)
    start = env.init(key(0))
    won, cut = played_on(env, start, lambda s: s.terminated), start.replace(truncated=np.True_)
    for ended in (won, env.step(start, -1), cut):
        unpaid = ended.replace(rewards=np.zeros(rules.players, np.float32))
        for action in range(-1, 54):
            assert_same(env.step(ended, action), unpaid)
    as_auto_reset_passes_it = won.replace(terminated=np.False_)
    assert_same(env.step(as_auto_reset_passes_it, PASS), env.step(won, PASS))


def test_bad_input_is_named():
    env = FanTan()
    state, series = env.init(key(0)), Game(rules=SERIES, seed=0)
    while not series.play(series.legal_actions()[0]):
        pass
    many = jax.tree.map(lambda field: np.asarray(field)[None], state)
    for call, complaint in [
        (lambda: FanTan(player=3), "did you mean 'players'"),
        (lambda: env.step(state, 6.0), "an action must be one integer"),
        (lambda: env.step(state, True), "an action must be one integer"),
        (lambda: env.step(state, "7h"), "an action must be one integer"),
        (lambda: env.step(state, [6]), "an action must be one integer"),
        (lambda: env.step(many, 6), "Use jax.vmap"),
        (lambda: env.step_batch(state, 6, key(0)), "expected a batch"),
        (lambda: env.step_batch(many, [6, 6], key(0)), r"integers of shape \(1,\)"),
        (lambda: env.step_batch(many, [6.0], key(0)), "actions must be integers"),
        (lambda: env.step_batch(many, [6], jax.random.split(key(0), 1)), "one random key"),
        (lambda: env.step_batch(many, [6], None), "one random key"),
        (lambda: env.step(series, 6), "expected a state"),
        (lambda: FanTan(ante=2).step(state, 6), "the state is under"),
        (lambda: env.observe(state, jnp.int32(4)), "from 0 to 3"),
        (lambda: env.from_game(series), "the game is under"),
        (lambda: env.from_game(state), "takes a fantan_env.Game"),
        (lambda: FanTan(rules=SERIES).from_game(series.last_deal), "cannot be played on"),
        (lambda: jax.jit(env.to_game)(state), "outside jit"),
        (lambda: heuristic(state.observation, state.legal_action_mask, MINI), "expected obs"),
    ]:
        with pytest.raises(FanTanError, match=complaint):
            call()


def test_a_state_is_drawn_with_its_hands():
    env, game = FanTan(), Game(seed=0)
    drawn = ElementTree.fromstring(env.from_game(game).to_svg(color_theme="dark"))
    assert [*drawn.itertext()] == str(game).splitlines()


def test_released_names_and_what_a_key_deals():
    """As in `test_release.py`, never change the figure."""
    check_names("fantan_env.jax")
    env = FanTan(rules=SERIES)
    ended = played_on(env, env.init(key(0)), lambda state: state.terminated, key(1))
    assert digest([FanTan().init(key(0)).observation, ended.observation]) == 3095768472


def test_the_manuals_examples_run():
    examples = [one for one in examples_in("docs/environments.md") if "jax" in one]
    assert examples
    exec("\n".join(examples), {})


def test_the_example_trains_and_is_scored(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["jax_ppo.py", "--brief"])
    runpy.run_path(str(ROOT / "examples" / "jax_ppo.py"), run_name="__main__")
    assert "against heuristic-v1, 50 shuffles: chips" in capsys.readouterr().out
