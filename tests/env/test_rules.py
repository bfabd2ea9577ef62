"""Each decision on the rules page, worked by hand; and settings that are refused."""

import collections
import dataclasses

import numpy as np
import pytest
from helpers import SUITED, dealer_in, fields, hands_in
from scipy.stats import chisquare

import fantan_env
from fantan_env import BatchEnv, FanTanError, IllegalMoveError, MalformedError, Rules

TINY = {"ranks": "678", "suits": 2, "players": 3}


def table(hands, moves="", dealer=None, **rules):
    env = fantan_env.raw_env(**{"players": len(hands)} | rules)
    dealer = len(hands) - 1 if dealer is None else dealer
    env.reset(seed=0, options={"hands": hands, "dealer": dealer})
    for move in moves.split():
        env.step(env.rules.action(move))
    return env


def legal(env):
    return [env.rules.name(a) for a in np.flatnonzero(env.last()[0]["action_mask"])]


def seen(env, seat=0):
    return fields(env.rules, env.observe(f"player_{seat}")["observation"])


def paid(env):
    return list(env.rewards.values())


def test_the_worked_deal():
    moves = " ".join(rank + suit for rank in "765432A89TJQK" for suit in "cdhs")
    assert paid(table(SUITED, moves.rsplit(" ", 3)[0])) == [6, -2, -2, -2]


def test_two_may_play():
    env = table(["6c 7c 8c", "6d 7d 8d"], "7c 7d 6c 6d 8c", ranks="678", suits=2)
    assert paid(env) == [2, -2]


def test_the_first_dealer_and_every_card_fall_evenly():
    batch = BatchEnv(6000, players=5, seed=0)
    batch.reset()
    states = batch.state()
    dealers = np.array([dealer_in(batch.rules, state) for state in states])
    assert chisquare(np.bincount(dealers)).pvalue > 0.001
    holders = states[dealers == 4, : 5 * 52].reshape(-1, 5, 52).sum(0)
    due = np.array([11, 11, 10, 10, 10]) / 52 * (dealers == 4).sum()
    assert chisquare(holders, np.tile(due[:, None], 52)).pvalue.min() > 0.001 / 52


def test_every_shuffle_of_a_small_deck_is_equally_likely():
    batch = BatchEnv(9000, seed=0, **TINY)
    batch.reset(options={"dealer": 0})
    deals = collections.Counter(state[: 3 * 52].tobytes() for state in batch.state())
    assert len(deals) == 90
    assert chisquare(list(deals.values())).pvalue > 0.001


@pytest.mark.parametrize(("stake", "pot"), [({}, 8), ({"short_hand_ante": 0}, 5)])
def test_short_hands_ante_again_unless_that_stake_is_0(stake, pot):
    env = fantan_env.env(players=5, **stake)
    env.reset(seed=0, options={"dealer": 4})
    assert seen(env)["hand_sizes"] == [11, 11, 10, 10, 10]
    assert seen(env)["pot"] == [pot]


def test_players_pass_and_pay_until_someone_has_a_seven():
    env = table(["6c 8c", "6d 8d", "7c 7d"], **TINY)
    assert legal(env) == ["pass"]
    env = table(["6c 8c", "6d 8d", "7c 7d"], "pass pass", **TINY)
    assert (seen(env)["pot"], legal(env)) == ([5], ["7c", "7d"])


def test_by_default_a_player_who_can_play_must():
    env = table(SUITED)
    assert legal(env) == ["7c"]
    with pytest.raises(IllegalMoveError, match="7c must be played"):
        env.step(52)


def test_rows_do_not_wrap_into_the_next_suit():
    env = table(["7c 8c 6d", "6c 7d 8d"], "7c 6c 8c", ranks="678", suits=2)
    assert np.flatnonzero(seen(env)["open"]).tolist() == [env.rules.action("7d")]


def test_a_fine_is_3_in_all():
    # Seat 1 passes holding 6c and no seven. The pot is 3 antes, 3 + 1 for passes, and 4 cards.
    env = table(["7c 8c", "6c 6d", "7d 8d"], "7c pass 7d 8c", voluntary_pass=True, **TINY)
    assert paid(env) == [9 - 1, -1 - 3 - 2, -1 - 1]


@pytest.mark.parametrize(
    ("hands", "moves", "chips"),
    [
        # Seat 0 withholds 7c. Its six and eight lie with one seat each, then both with seat 1.
        (["7c 6d", "6c 7d", "8c 8d"], "pass 7d 8d 7c 6c", [-1 - 3 - 1 - 10, 8 - 1 + 5, -2 + 5]),
        (["7c 6d", "6c 8c", "7d 8d"], "pass pass 7d 7c 6c 8d", [-5 - 10, -3 + 10, 9 - 1]),
        # Both sevens are withheld, so each is paid for.
        (["7c 7d", "6c 6d", "8c 8d"], "pass pass pass 7c 6c 8c 7d", [6 - 20, -3 + 10, -3 + 10]),
        # The offender's own six costs nothing.
        (["7c 6c", "8c 7d", "6d 8d"], "pass 7d 6d 7c 8c", [-5 - 5, 8 - 1 + 5, -2]),
    ],
)
def test_a_withheld_seven_pays_its_six_and_its_eight(hands, moves, chips):
    assert paid(table(hands, moves, voluntary_pass=True, **TINY)) == chips


def test_every_pass_looks_alike_until_the_deal_ends():
    chosen = table(["7c 6c", "8c 7d", "6d 8d"], "pass", voluntary_pass=True, **TINY)
    forced = table(["8c 6c", "7c 7d", "6d 8d"], "pass", voluntary_pass=True, **TINY)
    assert seen(chosen, 2) == seen(forced, 2)
    assert seen(chosen, 2)["pot"] == [4]
    assert (paid(chosen), chosen.infos) == (paid(forced), forced.infos)


def test_a_round_of_passes_forces_a_play_until_a_card_is_played():
    hands, rules = ["6c 8c", "7c 7d", "6d 8d"], {"voluntary_pass": True, **TINY}
    assert legal(table(hands, "pass", **rules)) == ["7c", "7d", "pass"]
    assert legal(table(hands, "pass pass pass pass", **rules)) == ["7c", "7d"]
    assert legal(table(hands, "pass pass pass pass 7c pass", **rules)) == ["6c", "8c", "pass"]


def test_the_longest_stall_overflows_no_field():
    env = fantan_env.env(players=8, voluntary_pass=True)
    lengths = []
    for seed in range(40):
        env.reset(seed=seed)
        lengths.append(0)
        while not env.terminations["player_0"]:
            assert env.observation_space("player_0").contains(env.last()[0])
            env.step(np.flatnonzero(env.last()[0]["action_mask"])[-1])
            lengths[-1] += 1
        assert len(fantan_env.decode(env.observe("player_0"), env.rules).moves) == lengths[-1]
    assert max(lengths) > 400


def test_the_deal_moves_left_in_a_series():
    env = table(["7c 8c", "6c 6d", "7d 8d"], "7c 6c 7d 8c", series_to=10, **TINY)
    assert (seen(env)["dealer"], seen(env)["scores"]) == ([1, 0, 0], [0, 1, 1])
    assert (env.agent_selection, paid(env)) == ("player_1", [0, 0, 0])


def test_players_tied_for_lowest_share_the_series():
    env = table(["7c 8c", "6c 6d", "7d 8d"], "7c 6c 7d 8c", series_to=2, **TINY)
    ties = 0
    for seed in range(30):
        env.reset(seed=seed)
        while not env.terminations["player_0"]:
            env.step(np.flatnonzero(env.last()[0]["action_mask"])[0])
        scores = seen(env)["scores"]
        share = {1: 1, 2: 0.25, 3: 0}[scores.count(min(scores))]
        assert paid(env) == [share if score == min(scores) else -0.5 for score in scores]
        ties += share < 1
    assert ties


@pytest.mark.parametrize(
    ("variant", "card", "reward"),
    [("sevens", "7d", "win"), ("badam_satti", "7h", "points"), ("cinquillo", "5d", "win")],
)
def test_the_opening_cards_holder_starts(variant, card, reward):
    env = fantan_env.env(variant=variant)
    for seed in range(8):
        env.reset(seed=seed)
        assert legal(env) == [card]
        assert card in hands_in(env.rules, env.state())[int(env.agent_selection[-1])]
    assert (env.rules.reward_mode, env.rules.has_chips) == (reward, False)


def test_pips_run_from_1_to_13():
    moves = "7h 7s 7c 7d " + " ".join(r + s for r in "65432A89TJQ" for s in "hscd") + " Kh"
    assert paid(table(SUITED, moves, variant="badam_satti")) == [-13, -13, 0, -13]


def test_in_cinquillo_the_jack_follows_the_seven():
    rules = Rules(variant="cinquillo")
    assert (rules.deck_size, rules.action("Jc") - rules.action("7c")) == (40, 1)


@pytest.mark.parametrize("text", ["Td", "10D", "t♦", " 10♦\ufe0f ", "TD"])
def test_a_card_is_read_however_it_is_typed(text):
    assert Rules().action(text) == 13 + 9


@pytest.mark.parametrize("text", ["", "7", "h", "1h", "77h", "7x"])
def test_what_is_not_a_card_is_refused(text):
    with pytest.raises(MalformedError, match="is not a card"):
        Rules().action(text)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        *(({"players": n}, "players must be a whole number") for n in (1, 9, 4.0, "4", True)),
        ({"player": 4}, "unknown setting 'player'; did you mean 'players'"),
        ({"variant": "sevns"}, "did you mean 'sevens'"),
        ({"reward": "money"}, "unknown reward"),
        ({"series_to": 0}, "series_to must be"),
        ({"ante": -1}, "ante must be"),
        ({"voluntary_pass": "no"}, "voluntary_pass must be True or False"),
        ({"ranks": "677"}, "ranks must be distinct"),
        ({"ranks": "A23"}, "start_rank '7' is not one of ranks"),
        ({"opening_card": "8d"}, "opening_card 8d is not of start_rank 7"),
        ({"opening_card": "7s", "suits": 2}, "opening_card 7s is not in suits=2"),
        ({"ranks": "7", "players": 5}, "too few for players=5"),
        ({"voluntary_pass": True, "fine": 0}, "fine=0 includes pass_stake=1"),
        ({"variant": "sevens", "reward": "chips"}, "reward='chips' needs chips"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, complaint):
    with pytest.raises(FanTanError, match=complaint):
        fantan_env.env(**settings)


def test_rules_are_frozen_values():
    rules = Rules(variant="Badam Satti", players=5)
    assert rules == Rules(**rules.keywords()) == dataclasses.replace(rules)
    assert fantan_env.env(rules=rules).rules == rules
    with pytest.raises(dataclasses.FrozenInstanceError):
        rules.players = 3
