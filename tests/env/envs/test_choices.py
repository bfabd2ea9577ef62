"""The choice view: its numbers, its picks, and the environments that are built on it."""

import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from helpers import EVERY_OPTION, ROOT, games_in_progress, positions
from pettingzoo.test import api_test, seed_test

import fantan_env
from fantan_env import PASS, Choices, FanTanError, Game, MalformedError, Rules, decode

FULL, CHOICE = "fantan_env:FanTan-v0", "fantan_env:FanTanChoice-v0"
CHOICELESS = Rules(players=3, suits=1, start_rank="A")  # There is never more than one open card.
SOME_RULES = [
    Rules(),
    Rules(players=8),
    Rules(players=3, voluntary_pass=True),
    Rules(variant="badam_satti", voluntary_pass=True, series_to=40),
    Rules(variant="mini", series_to=6, reward="chips"),
    CHOICELESS,
]


def arms_under(rules):
    """Each arm's cards, from its seven outward."""
    seven, top = rules.ranks.index(rules.start_rank), len(rules.ranks)
    sides = range(seven, top), range(seven, -1, -1)
    return [[13 * suit + one for one in side] for suit in range(rules.suits) for side in sides]


def along(cards, hand):
    last = max((place for place, card in enumerate(cards) if card in hand), default=-1)
    needed, freed = sum(card not in hand for card in cards[: last + 1]), len(cards) - last - 1
    return [card for card in cards if card in hand], needed, freed


def plainly(observation, rules):
    """The view by the manual's words, by name; and the playable cards, in their slots' order."""
    seen, arms, found = decode(observation, rules), arms_under(rules), {}

    def pips(cards):
        return sum("A23456789TJQK".index(rules.name(card)[0]) + 1 for card in cards) / 8

    def facts(card):
        sides = [along(arm[arm.index(card) + 1 :], seen.hand) for arm in arms if card in arm]
        return {
            "mine": sum(len(mine) for mine, _, _ in sides),
            "needed": sum(needed for _, needed, _ in sides),
            "freed": sum(freed for _, _, freed in sides),
            "given": sum(freed for mine, _, freed in sides if not mine),
            "pips": pips([card]),
            "pips_beyond": sum(pips(mine) for mine, _, _ in sides),
        }

    cards = sorted(seen.playable if seen.to_move == 0 else (), key=lambda c: -facts(c)["mine"])
    for slot, card in enumerate(cards):
        found[f"filled[{slot}]"] = 1
        for name, value in facts(card).items():
            found[f"{name}[{slot}]"] = value - bool(slot) * facts(cards[0])[name]
    left = [along([card for card in arm if card not in seen.table], seen.hand) for arm in arms]
    in_a_row = next((n for n, (_, a) in enumerate(seen.moves[::-1]) if a != PASS), len(seen.moves))
    found |= {
        "hand_size": len(seen.hand) / 4,
        "all_needed": sum(needed for _, needed, _ in left) / 4,
        "all_freed": sum(freed for mine, _, freed in left if mine) / 4,
        "passes": seen.passes[0] / 2,
        "hand_pips": pips(seen.hand),
        "may_pass": bool(cards) and in_a_row < rules.players,
        "sevens": sum(rules.name(card)[0] == rules.start_rank for card in seen.hand),
        "passes_in_a_row": in_a_row / 2,
    }
    for place in range(rules.players):
        found[f"lead[{place}]"] = (seen.hand_sizes[place] - len(seen.hand)) / 2
        found[f"score[{place}]"] = seen.scores[place] / (rules.series_to or 1)
    return found, cards


@pytest.mark.parametrize("rules", [*EVERY_OPTION, SOME_RULES[3]], ids=repr)
def test_the_view_is_as_described_and_its_picks_are_the_legal_moves(rules):
    choices, (seen, masks) = Choices(rules), positions(rules, tables=8, turns=2 * rules.deck_size)
    views, moves = choices.observe(seen), choices.moves(seen)
    space = choices.observation_space
    assert views.dtype == np.float32
    assert ((space.low <= views) & (views <= space.high)).all()
    offered = np.zeros_like(masks)
    np.put_along_axis(offered, moves, 1, axis=1)
    assert (offered == masks).all()
    for row in range(0, len(seen), 13):
        found, cards = plainly(seen[row], rules)
        np.testing.assert_allclose(views[row], [found.get(n, 0) for n in choices.names], 1e-6)
        expected = cards + (cards or [PASS])[:1] * (moves.shape[1] - len(cards))
        if rules.voluntary_pass and found["may_pass"]:
            expected[-1] = PASS
        assert moves[row].tolist() == expected
    picks = np.arange(len(seen)) % choices.action_space.n
    assert (choices.actions(seen, picks) == moves[np.arange(len(seen)), picks]).all()
    assert choices.actions({"observation": seen[5]}, picks[5]) == moves[5, picks[5]]


def test_the_manual_names_every_number():
    text = (ROOT / "docs" / "environments.md").read_text(encoding="utf-8")
    assert [
        name for name in Choices(SOME_RULES[3]).names if f"`{name.split('[')[0]}" not in text
    ] == []


@pytest.mark.parametrize("rules", SOME_RULES, ids=repr)
def test_moving_hidden_cards_changes_nothing_that_any_seat_sees(rules):
    choices = Choices(rules)
    for key, game in enumerate(games_in_progress(rules, 12)):
        for seat in range(rules.players):
            both = [one.observe(seat) for one in (game, game.resample(seat, key))]
            np.testing.assert_equal(*((choices.observe(one), choices.moves(one)) for one in both))
            if seat != game.seat:  # Where play has paused depends on the others' cards.
                assert not choices.observe(both[0]).any()
                assert (choices.moves(both[0]) == PASS).all()


def test_the_environments_show_no_hidden_card():
    """The leader has a choice at once, and the other hands change places."""
    game = next(one for one in (Game(seed=n) for n in range(99)) if one.legal_actions()[1:])
    shown = []
    for one in (game, game.resample(game.seat, 0)):
        deal = {"dealer": one.dealer, "hands": [one.hand(seat) for seat in range(4)]}
        aec, single = fantan_env.choice_env(), gymnasium.make(CHOICE, seat=game.seat)
        aec.reset(options=deal)
        shown.append((aec.last(), single.reset(options=deal), aec.state().tolist()))
    np.testing.assert_equal(shown[0][:2], shown[1][:2])
    assert shown[0][2] != shown[1][2]


@pytest.mark.filterwarnings("ignore:Observation numpy array is all zeros")
@pytest.mark.parametrize("rules", SOME_RULES, ids=repr)
def test_it_passes_the_libraries_checks(rules):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(CHOICE, rules=rules).unwrapped, skip_render_check=True)
    api_test(fantan_env.choice_env(rules=rules), 60)
    seed_test(lambda: fantan_env.choice_env(rules=rules), 60)


@pytest.mark.parametrize("rules", SOME_RULES, ids=repr)
def test_gymnasium_plays_the_same_game_for_the_same_rewards(rules):
    """Beside FanTan-v0 on the same seed, with and without its forced turns."""
    envs = [
        gymnasium.make(name, rules=rules, opponents="random", on_illegal="raise", **more)
        for name, more in [(CHOICE, {}), (FULL, {"skip_forced": True}), (FULL, {})]
    ]
    (ours, skipping, full), choices, draws = envs, Choices(rules), np.random.default_rng(0)
    for seed in range(12):
        (view, info), (seen, skipping_info), (_, full_info) = (env.reset(seed=seed) for env in envs)
        assert info == {"seat": full_info["seat"]}
        made, total, done = [], 0, False
        while not done:
            assert (view == choices.observe(seen)).all()
            pick, is_choice = (
                draws.integers(ours.action_space.n),
                skipping_info["action_mask"].sum() > 1,
            )
            action = choices.actions(seen, pick)
            view, reward, done, _, _ = ours.step(pick)
            seen, same, also_done, _, skipping_info = skipping.step(action)
            assert (reward, done) == (same, also_done)
            assert is_choice or (done and not made)
            made, total = made + [action] * int(is_choice), total + reward
        done = False
        while not done:
            legal = np.flatnonzero(full_info["action_mask"])
            _, reward, done, _, full_info = full.step(made.pop(0) if len(legal) > 1 else legal[0])
            total -= reward
        assert (made, total) == ([], pytest.approx(0))
        assert ours.unwrapped.game.record() == full.unwrapped.game.record()


@pytest.mark.parametrize("rules", SOME_RULES, ids=repr)
def test_pettingzoo_asks_only_for_choices_and_pays_every_seat(rules):
    env, choices = fantan_env.choice_env(rules=rules), Choices(rules)
    for seed in range(8):
        env.reset(seed=seed)
        paid, steps = dict.fromkeys(env.agents, 0), 0
        for agent in env.agent_iter():
            (view, reward, over, _, _), game = env.last(), env.game
            paid[agent] += reward
            assert (view == choices.observe(game.observe(int(agent[-1])))).all()
            assert over or len(game.legal_actions()) > 1 or (game.over and not steps)
            env.step(None if over else (steps := steps + 1) % choices.action_space.n)
        assert steps
        assert [*paid.values()] == pytest.approx(env.game.returns())


def test_truncating_one_seat_ends_even_an_episode_with_no_choice():
    env = fantan_env.choice_env(rules=CHOICELESS)
    env.reset(seed=0)
    env.truncations[env.agent_selection] = True
    for _ in env.agent_iter():
        assert env.last()[3]
        env.step(None)
    assert not env.agents


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("limit", [None, 3])
def test_the_vector_form_is_gymnasiums_own_but_faster(mode, limit):
    keywords = {"players": 7, "voluntary_pass": bool(limit), "max_episode_steps": limit}
    ours = gymnasium.make_vec(CHOICE, 5, autoreset_mode=mode, **keywords)
    theirs = gymnasium.make_vec(CHOICE, 5, "sync", {"autoreset_mode": mode}, **keywords)
    assert type(ours).__name__ == "FanTanChoiceVector"
    np.testing.assert_equal(*(env.reset(seed=[1, 2, 3, 4, 5]) for env in (ours, theirs)))
    for picks in np.random.default_rng(0).integers(ours.single_action_space.n, size=(40, 5)):
        np.testing.assert_equal(ours.step(picks)[:4], theirs.step(picks)[:4])


def test_deals_with_no_choice_count_in_the_returns():
    """Pick 0 is `greedy`'s move. Leaving them out would make it seem to beat a table of itself."""
    tables = 4000
    env = RecordEpisodeStatistics(gymnasium.make_vec(CHOICE, tables, players=8, opponents="greedy"))
    choiceless, returns = env.reset(seed=0)[0][:, 0] == 0, np.full(tables, np.nan)
    while np.isnan(returns).any():
        if "episode" in (info := env.step(np.zeros(tables, int))[4]):
            returns = np.where(info["_episode"] & np.isnan(returns), info["episode"]["r"], returns)
    margin = 3 * returns.std() / tables**0.5
    assert abs(returns.mean()) < margin < returns[~choiceless].mean()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_they_are_cloned_in_mid_deal(clone):
    single, aec = gymnasium.make(CHOICE, opponents="expert"), fantan_env.choice_env()
    single.reset(seed=0)
    np.testing.assert_equal(clone(single).step(1), single.step(1))
    aec.reset(seed=0)
    twin = clone(aec)
    np.testing.assert_equal(*((env.step(1), env.last()) for env in (aec, twin)))


@pytest.mark.parametrize("pick", [-1, 8, 52, 53, 1.0, True, "7h", None, [1, 2, 3]])
def test_a_pick_outside_the_space_is_refused_and_changes_nothing(pick):
    single, aec = gymnasium.make(CHOICE).unwrapped, fantan_env.choice_env()
    vectors = [gymnasium.make_vec(CHOICE, 2, max_episode_steps=most) for most in (None, 5)]
    for env in (single, aec, *vectors):
        env.reset(seed=0)
        is_vector = env in vectors
        before = (env.games[0] if is_vector else env.game).record()
        with pytest.raises(MalformedError, match=r"0 to 7\b|shape"):
            env.step([pick, pick] if is_vector else pick)
        assert (env.games[0] if is_vector else env.game).record() == before
    with pytest.raises(MalformedError, match=r"0 to 7\b|shape"):
        Choices().actions(Game(seed=0).observe(0), pick)


def test_other_bad_input_is_named():
    for call, complaint in [
        (lambda: gymnasium.make(CHOICE, skip_forced=False), "for those, use FanTan-v0"),
        (lambda: gymnasium.make(FULL, skip_forced="yes"), "True or False"),
        (lambda: setattr(gymnasium.make(FULL).unwrapped, "skip_forced", True), "cannot be set"),
        (lambda: gymnasium.make_vec(CHOICE, 2).step([0, 0]), "reset"),
        (lambda: gymnasium.make(CHOICE).unwrapped.step(0), "reset"),
        (lambda: Choices(players=3).observe(positions(Rules())[0]), "players=3"),
        (lambda: Choices().observe(np.full((1, 650), 0.5)), "cannot produce"),
        (lambda: setattr(Choices(), "rules", Rules(scoring="pips")), "cannot be set"),
        (lambda: Choices("mini"), "must be a fantan_env.Rules"),
    ]:
        with pytest.raises(FanTanError, match=complaint):
            call()


@pytest.mark.parametrize("tables", [None, 3])
def test_one_who_ignores_the_mask_is_told_once_where_to_go(tables):
    env = gymnasium.make_vec(FULL, tables) if tables else gymnasium.make(FULL)
    told = []
    for _ in range(8):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            env.step(env.reset()[1]["action_mask"].argmin(-1))
        told.append(sum(CHOICE in str(one.message) for one in caught))
    assert (sum(told), told.index(1)) == (1, 1 if tables else 4)
