"""The oracle plays move for move with the core and with every environment."""

import gymnasium
import numpy as np
import oracle
import pytest
from helpers import EVERY_OPTION, dealer_in, fields, hands_in, hands_of
from hypothesis import given
from hypothesis import strategies as st

import fantan_env
from fantan_env import BatchEnv, Game, Rules
from fantan_env.envs.spaces import full_states
from fantan_env.game.games import games_at
from fantan_env.limits import worst_return

every_option = pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)


def oracle_at(rules, state):
    return oracle.Episode(rules, dealer_in(rules, state), hands_in(rules, state))


@every_option
def test_aec(rules):
    env, draws = fantan_env.raw_env(rules=rules), np.random.default_rng(0)
    for seed in range(3):
        env.reset(seed=seed)
        truth = oracle_at(rules, env.state())
        while not truth.over:
            assert env.agent_selection == f"player_{truth.deal.seat}"
            action = draws.choice(truth.legal_actions())
            env.step(action)
            assert list(env.rewards.values()) == pytest.approx(truth.step(action))
            if truth.deal_over and not truth.over:
                truth.next_deal(hands_in(rules, env.state()))
            assert set(env.terminations.values()) == {truth.over}
            for seat in {truth.deal.seat, int(draws.integers(rules.players))}:
                seen = env.observe(f"player_{seat}")
                assert fields(rules, seen["observation"]) == truth.observation(seat)
                assert seen["action_mask"].tolist() == truth.mask(seat)
                assert env.observation_space(f"player_{seat}").contains(seen)


@every_option
def test_batch(rules):
    batch = BatchEnv(3, rules=rules, seed=1)
    step = batch.reset()
    truths, episodes = [oracle_at(rules, state) for state in batch.state()], 0
    while episodes < 4:
        for row, truth in enumerate(truths):
            assert step.seat[row] == truth.deal.seat
            assert fields(rules, step.observation[row]) == truth.observation(truth.deal.seat)
            assert step.action_mask[row].tolist() == truth.mask(truth.deal.seat)
        actions = batch.sample()
        step = batch.step(actions)
        for row, truth in enumerate(truths):
            assert step.rewards[row] == pytest.approx(truth.step(actions[row]))
            assert (step.deal_done[row], step.done[row]) == (truth.deal_over, truth.over)
            if truth.over:
                truths[row], episodes = oracle_at(rules, batch.state()[row]), episodes + 1
            elif truth.deal_over:
                truth.next_deal(hands_in(rules, batch.state()[row]))


@every_option
@pytest.mark.parametrize("vector", [False, True], ids=["single", "vector"])
def test_gymnasium(rules, vector):
    """The opponents see every one of their turns, so the oracle follows the whole game."""
    draws, truth, earned = np.random.default_rng(2), None, []

    def move(seen, mask):
        nonlocal truth
        state = full_states(tables)[0]
        truth = truth or oracle_at(rules, state)
        if truth.deal_over:
            truth.next_deal(hands_in(rules, state))
        assert fields(rules, seen) == truth.observation(truth.deal.seat)
        assert mask.tolist() == truth.mask(truth.deal.seat)
        action = draws.choice(truth.legal_actions())
        earned.append(truth.step(action))
        return action

    def opponent(seen):
        return move(seen["observation"], seen["action_mask"])

    opponent.stateless = True  # Every seat follows the one oracle.
    make = gymnasium.make_vec if vector else gymnasium.make
    env = make("fantan_env:FanTan-v0", rules=rules, opponents=opponent, on_illegal="raise")
    tables = games_at(rules, env.unwrapped._tables.driver.tables)
    seen, info = env.reset(seed=3)
    seat, total, done = int(np.ravel(info["seat"])[0]), 0, False
    while not done:
        action = move(seen.ravel(), info["action_mask"].ravel())
        seen, reward, done, _, info = env.step(np.array([action]) if vector else action)
        total += reward
        assert done == truth.over
        assert total == pytest.approx(np.sum(earned, axis=0)[seat])


@st.composite
def any_rules(draw):
    ranks = "".join(draw(st.permutations("A23456789TJQK"))[: draw(st.integers(1, 13))])
    suits = draw(st.integers(1 if len(ranks) > 1 else 2, 4))
    start, stake = draw(st.sampled_from(ranks)), st.integers(0, 9)
    return Rules(
        players=draw(st.integers(2, min(8, suits * len(ranks)))),
        ranks=ranks,
        suits=suits,
        start_rank=start,
        opening_card=draw(st.sampled_from([None, start + "c"])),
        voluntary_pass=draw(st.booleans()),
        scoring=draw(st.sampled_from(["cards", "pips"])),
        ante=draw(st.integers(1, 9)),
        fine=draw(st.integers(9, 20)),
        **{name: draw(stake) for name in ("short_hand_ante", "pass_stake", "card_stake")},
        seven_fine=draw(stake),
    )


@given(any_rules(), st.integers(0, 2**60), st.sampled_from([0, 0.5, 1]))
def test_any_rules_conserve_chips_and_cards(rules, key, stalling):
    game, draws = Game(rules=rules, seed=key), np.random.default_rng(key)
    truth = oracle.Episode(rules, game.dealer, hands_of(game))
    high = BatchEnv(1, rules=rules).observation_space.high
    while not game.over:
        legal = game.legal_actions()
        assert legal == truth.legal_actions()
        action = legal[-1] if draws.random() < stalling else draws.choice(legal)
        game.play(action)
        expected = truth.step(action)
        played = [rules.name(action) for _, action in game.moves if action != 52]
        held = [card for hand in hands_of(game) for card in hand]
        assert sorted(played + held) == sorted(oracle.deck(rules))
        seen = game.observe(0)["observation"]
        assert fields(rules, seen) == truth.observation(0)
        assert (seen <= high).all()
    assert len(fantan_env.decode(seen, rules).moves) == len(truth.deal.moves)
    assert game.returns() == expected
    assert sum(expected) == 0
    assert min(expected) >= worst_return(rules)
