"""`features` gives any algorithm what a network is given, and `arm_actions` the way back."""

import numpy as np
import pytest
from helpers import EVERY_OPTION, games_in_progress, positions, python

from fantan_agents import arm_actions, features, input_shape
from fantan_agents.network.inputs import FEATURES, NOBODY, choices_of, features_at
from fantan_env import PASS, FanTanError, Game, Rules, Symmetries, slices
from fantan_env.game.game import table_of
from fantan_env.observation.reading import recalled

RULES = Rules()
SEEN = positions(RULES, tables=2)[0]


def plain_history(game):
    """The manual's table, from the moves of a game."""
    rules, me, players = game.rules, game.seat, game.rules.players
    seven, ranks = rules.ranks.index(rules.start_rank), len(rules.ranks)
    longest, turn_of = max(seven + 1, ranks - seven), {}
    mine = {*game.hand(me), *(action for seat, action in game.moves if seat == me)}
    rows, passes = [], np.zeros(players)
    for turn, (seat, card) in enumerate([*game.moves, (me, None)]):
        if card == PASS:
            passes[(seat - me) % players] += 1
            continue
        arms, about = np.zeros((rules.suits, 2)), [0] * 4
        if card is not None:
            (suit, rank), turn_of[card] = divmod(card, 13), turn
            arms[suit] = rank >= seven, rank <= seven
            further = [*range(rank + 1, ranks)] * (rank >= seven) + [*range(rank)] * (rank <= seven)
            opened = 0 if rank == seven else turn_of[card - np.sign(rank - seven)] + 1
            waited = (turn - opened) // players
            held = sum(13 * suit + other in mine for other in further)
            about = abs(rank - seven) / longest, len(further) / longest, held / 3
            about = *about, waited / (waited + 2)
        rows.append([*arms.flat, *np.eye(players)[(seat - me) % players], *passes, *about])
        passes[:] = 0
    return np.pad(rows, [(rules.deck_size - len(rows), 0), (0, 0)])


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=str)
def test_each_kind_is_the_same_in_play_as_in_training_and_the_history_is_the_moves(rules):
    for game in games_in_progress(rules, 6):
        arrays = features(game.observe(game.seat), rules, FEATURES)
        assert tuple(array.shape for array in arrays) == input_shape(rules, FEATURES)
        for kind, array in zip(FEATURES, arrays, strict=True):
            assert array.dtype == np.float32
            np.testing.assert_array_equal(array, features_at(rules, table_of(game), kind)[0])
        np.testing.assert_allclose(arrays[-1], plain_history(game), atol=1e-6)


def test_a_symmetry_only_reorders_the_historys_arms():
    symmetries, history = Symmetries(), features(SEEN, RULES, "history")
    for which in range(1, len(symmetries), 47):
        turned = features(symmetries.observations(SEEN, which), RULES, "history")
        arms = [
            sorted(map(bytes, one[..., :8].T.copy().reshape(8, -1))) for one in (history, turned)
        ]
        assert arms[0] == arms[1]
        np.testing.assert_array_equal(turned[..., 8:], history[..., 8:])


@pytest.mark.parametrize("rules", EVERY_OPTION[5::3], ids=str)
def test_arm_actions_holds_each_legal_card_on_its_own_arm(rules):
    seen, masks = positions(rules, tables=4, turns=80)
    actions, choices = arm_actions(seen, rules), choices_of(rules, recalled(rules, seen))
    legal = np.where(np.take_along_axis(masks, actions, 1), actions, NOBODY)
    is_seven = np.isin(choices[:, :-1:2], 13 * np.arange(4) + rules.ranks.index(rules.start_rank))
    choices[:, 1::2][is_seven] = choices[:, :-1:2][is_seven]
    np.testing.assert_array_equal(legal, choices)


@pytest.mark.parametrize("kind", FEATURES)
def test_it_takes_any_leading_axes_and_floats(kind):
    rows, shape = features(SEEN[:6], RULES, kind), input_shape(RULES, kind)
    stacked = features(SEEN[:6].reshape(2, 3, -1).astype(float), RULES, kind.upper())
    np.testing.assert_array_equal(stacked, rows.reshape(2, 3, *shape))
    assert features(SEEN[:0], RULES, kind).shape == (0, *shape)
    assert arm_actions(SEEN[0], RULES).shape == (9,)


def test_a_finished_game_gives_zeros():
    game = Game(seed=0)
    while not game.over:
        game.play(game.legal_actions()[0])
    seen = [SEEN[9], game.observe(1)["observation"]]
    for kind in FEATURES[1:]:
        live, finished = features(seen, RULES, kind)
        np.testing.assert_array_equal(live, features(SEEN[9], RULES, kind))
        assert not finished.any()


def waiting(claims_the_turn=False):
    game = Game(seed=0)
    seen = game.observe((game.seat + 1) % 4)["observation"].copy()
    if claims_the_turn:
        seen[slices(RULES)["to_move"]] = 1, 0, 0, 0
    return seen


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((SEEN, RULES, "histroy"), "did you mean 'history'"),
        ((SEEN, RULES, ()), "one kind or more"),
        ((SEEN, RULES, ("arms", "arms")), "each once"),
        ((SEEN, RULES, {"arms", "history"}), "a set has no order"),
        ((SEEN, "mini", "arms"), "rules must be a Rules"),
        ((SEEN, Rules(players=3), "arms"), "expected numbers of shape"),
        ((None, RULES, "arms"), "expected numbers of shape"),
        ((SEEN * np.nan, RULES, "history"), "cannot produce"),
        ((SEEN * 0, RULES, "observation"), "no deal could lead"),
        ((waiting(), RULES, "beliefs"), "observation 0 is another seat's"),
        ((waiting(claims_the_turn=True), RULES, "history"), "no deal could lead"),
    ],
)
def test_bad_input_is_refused(arguments, complaint):
    with pytest.raises(FanTanError, match=complaint):
        features(*arguments)


def test_it_needs_no_torch():
    code = "import sys; from fantan_agents import features; print('torch' in sys.modules)"
    assert python("-c", code) == "False\n"
