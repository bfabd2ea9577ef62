"""What `BatchEnv` gives to people who write their own algorithm."""

import numpy as np
import pytest
from helpers import EVERY_OPTION, dealt_hands, games_in_progress

import fantan_env
from fantan_env import BatchEnv, Game, MalformedError, Rules, Symmetries

NO_CHOICE = [Rules(players=3, suits=1, ranks="789"), Rules(players=2, suits=1, series_to=9)]


def deals_paid(rules, skip_forced):
    """The first deals' rewards at each table, when every seat takes its lowest action."""
    batch, paid = BatchEnv(8, rules=rules, seed=0, skip_forced=skip_forced), [[] for _ in range(8)]
    step = batch.reset()
    while min(map(len, paid)) < 4:
        forced, step = step.action_mask.sum(1) == 1, batch.step(step.action_mask.argmax(1))
        assert not skip_forced or step.deal_done[forced].all()
        assert not step.rewards[~step.deal_done].any()
        for row in np.flatnonzero(step.deal_done):
            paid[row].append((step.rewards[row].tolist(), step.done[row]))
    return [deals[:4] for deals in paid]


@pytest.mark.parametrize("rules", EVERY_OPTION + NO_CHOICE, ids=repr)
def test_skipping_forced_turns_pays_every_seat_for_every_deal(rules):
    assert deals_paid(rules, True) == deals_paid(rules, False)


def test_hands_slices_and_history_are_counted_from_the_mover():
    batch = BatchEnv(5, players=5, seed=0)
    batch.reset()
    for _ in range(17):
        step = batch.step(batch.sample())
    assert (batch.hands()[:, 0] == step.observation[:, batch.slices["hand"]]).all()
    for game, hands, turns in zip(batch.games, batch.hands(), batch.history(), strict=True):
        assert np.flatnonzero(hands[2]).tolist() == game.hand((game.seat + 2) % 5)
        assert turns[:17].tolist() == [[(s - game.seat) % 5, action] for s, action in game.moves]
        assert (turns[17:] == -1).all()
        assert (fantan_env.history(game.observe(game.seat), game.rules) == turns).all()


@pytest.mark.parametrize(
    ("keywords", "number"),
    [
        ({}, 384),
        ({"variant": "sevens"}, 96),
        ({"variant": "badam_satti"}, 6),
        ({"variant": "cinquillo"}, 6),
        ({"variant": "mini", "voluntary_pass": True}, 8),
    ],
    ids=str,
)
def test_a_symmetry_gives_the_observations_and_rewards_of_the_relabelled_game(keywords, number):
    symmetries, draws = Symmetries(**keywords), np.random.default_rng(0)
    assert len(symmetries) == number
    for game in games_in_progress(symmetries.rules, 12):
        which = draws.integers(number)
        hands = [symmetries.actions(np.array(hand), which) for hand in dealt_hands(game)]
        image = Game(dealer=game.dealer, hands=hands, **keywords)
        for _, action in game.moves:
            image.play(symmetries.actions(action, which))
        while not game.over:
            seen, mask = game.observe(game.seat).values()
            relabelled = symmetries.observations(seen, which), symmetries.masks(mask, which)
            np.testing.assert_equal(relabelled, tuple(image.observe(game.seat).values()))
            image.play(symmetries.actions(mask.argmax(), which))
            game.play(mask.argmax())
        assert image.returns() == game.returns()


def test_each_row_takes_its_own_symmetry_and_the_inverse_undoes_it():
    batch, which = BatchEnv(384, seed=0), np.arange(384)
    symmetries, seen = batch.symmetries(), batch.reset().observation[[0] * 384]
    images = symmetries.observations(seen, which)
    assert len(np.unique(images, axis=0)) == 384
    assert (symmetries.observations(images, symmetries.inverse(which)) == seen).all()
    assert (images[0] == seen[0]).all()
    for bad in (384, -1, which[:5], 0.5):
        with pytest.raises(MalformedError):
            symmetries.observations(seen, bad)
