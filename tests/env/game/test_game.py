"""`Game` and `Games`: against the oracle, as copies, and on bad input."""

import copy
import pickle

import gymnasium
import numpy as np
import oracle
import pytest
from helpers import EVERY_OPTION, SUITED, fields, games_in_progress, hands_of

import fantan_agents
import fantan_env
from fantan_env import BatchEnv, FanTanError, Game, Games, IllegalMoveError, MalformedError

every_option = pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
each_way_to_copy = pytest.mark.parametrize(
    "clone",
    [lambda one: one.copy(), copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))],
)


def finished(game):
    while not game.over:
        game.play(game.legal_actions()[0])
    return game


@every_option
def test_game_and_games_play_as_the_oracle_does(rules):
    games, draws = Games(3, rules=rules, seed=0), np.random.default_rng(0)
    singly = list(games)
    truths = [oracle.Episode(rules, game.dealer, hands_of(game)) for game in singly]
    earned = np.zeros((3, rules.players))
    while not games.over.all():
        actions, (seen, masks) = np.full(3, -1), games.observe()
        for row, (game, truth) in enumerate(zip(singly, truths, strict=True)):
            assert games.over[row] == game.over == truth.over
            assert [np.flatnonzero(hand).tolist() for hand in games.hands()[row]] == [
                game.hand(seat) for seat in range(rules.players)
            ]
            assert hands_of(game) == truth.deal.hands
            if not truth.over:
                assert games.seat[row] == game.seat == truth.deal.seat
                assert fields(rules, seen[row]) == truth.observation(game.seat)
                assert np.flatnonzero(masks[row]).tolist() == truth.legal_actions()
                assert game.legal_actions() == truth.legal_actions()
                actions[row] = draws.choice(truth.legal_actions())
                earned[row] += truth.step(actions[row])
                assert game.play(rules.name(actions[row])) == truth.deal_over
                if truth.deal_over and not truth.over:
                    truth.next_deal(hands_of(game))
        games.play(actions)
        assert games.returns() == pytest.approx(earned)
    assert [game.returns() for game in singly] == games.returns().tolist()
    assert [
        Game.from_record(game.record()).returns() for game in singly
    ] == games.returns().tolist()
    assert not games.observe()[1].any()


def test_a_seed_gives_the_games_of_the_environments():
    env, batch = fantan_env.env(players=5), BatchEnv(6, players=5, seed=3)
    env.reset(seed=3)
    batch.reset()
    assert env.game.record() == Game(players=5, seed=3).record() == batch.games[0].record()
    assert (batch.games.hands() == Games(6, players=5, seed=3).hands()).all()
    env.reset()
    assert env.game.record() == Game(players=5, seed=3, episode=1).record()
    assert Game().record() != Game().record()


def test_an_environment_gives_a_copy_of_its_game():
    aec, single = fantan_env.env(), gymnasium.make("fantan_env:FanTan-v0")
    aec.reset(seed=0)
    seen, info = single.reset(seed=0)
    for env in (aec, single):
        assert finished(env.unwrapped.game).over != env.unwrapped.game.over
    assert (single.unwrapped.game.observe(info["seat"])["observation"] == seen).all()


@pytest.mark.parametrize(
    "hands",
    [
        SUITED,
        [hand.split() for hand in SUITED],
        np.arange(52).reshape(4, 13),
        np.eye(4, dtype=bool).repeat(13, axis=1),
        np.eye(4, dtype=np.float32).repeat(13, axis=1),
        np.eye(4, dtype=int).repeat(13, axis=1).tolist(),
    ],
    ids=["text", "names", "actions", "booleans", "floats", "lists of 0 and 1"],
)
def test_hands_are_taken_in_every_form(hands):
    env = fantan_env.env()
    env.reset(options={"dealer": 3, "hands": hands})
    for game in (Game(dealer=3, hands=hands), Games(2, dealer=3, hands=hands)[1], env.game):
        assert finished(game).returns() == [6, -2, -2, -2]


@each_way_to_copy
def test_a_copy_goes_on_alike_and_apart(clone):
    game, games = Game(series_to=20, seed=0), Games(4, series_to=20, seed=0)
    while game.deal == 1:
        game.play(game.legal_actions()[0])
    twin, twins = finished(clone(game)), clone(games)
    returns = twins.play_out("random")
    assert not game.over
    assert not games.over.any()
    assert finished(game).record() == twin.record()
    assert (games.play_out("random") == returns).all()


def test_a_series_goes_on_by_itself_and_keeps_the_last_deal():
    game = Game(series_to=30, scores=[5, 0, 7, 0], dealer=3, hands=SUITED, reward="chips", seed=0)
    assert game.last_deal is None
    while not game.play(game.legal_actions()[0]):
        pass
    ended = game.last_deal
    assert (game.deal, game.dealer, game.moves, game.winner) == (2, 0, [], None)
    assert (game.scores, game.chips, game.returns()) == ([5, 1, 8, 1], *[[6, -2, -2, -2]] * 2)
    assert (ended.deal, ended.winner, len(ended.moves), ended.legal_actions()) == (1, 0, 49, [])
    assert "scores: 5 0 7 0" in game.record()
    with pytest.raises(IllegalMoveError, match="the deal is over"):
        ended.play("pass")


@pytest.mark.parametrize("index", [None, True, False, 1.0, "0", [[0]], [0, [1]], [0.5], (None,)])
def test_an_odd_index_names_no_game(index):
    games = Games(3, seed=0)
    with pytest.raises(MalformedError, match="pick games by"):
        games[index]
    with pytest.raises(MalformedError, match="pick games by"):
        games[index] = Game(seed=9)
    assert (games.hands() == Games(3, seed=0).hands()).all()


@pytest.mark.parametrize(
    "index", [-1, np.int8(2), np.array(2), slice(2, None), [2], [False, False, True], ([2],)]
)
def test_an_index_puts_games_where_it_finds_them(index):
    games, others = Games(3, seed=0), Games(3, seed=1)
    games[index] = others[index]
    assert (games.hands() == Games.of([Games(2, seed=0), others[2]]).hands()).all()


@pytest.mark.parametrize("name", ["rules", "players", "seed", "dealer", "seat", "scores"])
def test_a_setting_that_would_be_ignored_is_refused(name):
    for one in (Game(), Games(2), Games(2)[:1], pickle.loads(pickle.dumps(Games(2)))):
        with pytest.raises((FanTanError, AttributeError), match=name):
            setattr(one, name, 3)


def test_a_record_says_what_it_lacks():
    games = Games(1, series_to=30, reward="chips", seed=0)
    games.play_out("random")
    record = games[0].record("mine")
    assert f"# mine\n# This record lacks the first {games[0].deal - 1} deals" in record
    again = Game.from_record(record)
    assert (again.scores, again.winners()) == (games[0].scores, games[0].winners())
    assert "#" not in finished(Game(series_to=30, seed=0)).record()
    game = Game(seed=0)
    game.forfeit()
    assert f"lacks the end of the game: seat {game.seat} forfeited" in game.record()


def test_they_print_readably():
    game = Game(dealer=3, hands=SUITED)
    game.play("7C")
    assert repr(game) == "<Game under Rules(players=4): deal 1 after 1 turn, seat 1 to move>"
    assert str(game).splitlines()[1:4:2] == ["table: 7c", f"seat 1: {SUITED[1]}"]
    assert repr(Games(3)) == "<3 games under Rules(players=4), 0 of them over>"


def test_picking_games_copies_them():
    games = Games(5, seed=0)
    hands = games.hands()
    for index in ([3, 3, -1], np.array([1, 0]), slice(1, 4), hands[:, 0, 0]):
        picked = games[index]
        assert (picked.hands() == hands[index]).all()
        picked.play_out("greedy")
    finished(games[np.int64(-2)])
    assert (Games.of(games).hands() == hands).all()


@pytest.mark.parametrize("names", ["heuristic", ["greedy", "expert-v1", "heuristic", "greedy"]])
def test_a_play_out_is_the_agents_playing_move_by_move(names):
    games = Games(40, seed=1, series_to=12)
    stepped = games.copy()
    agents = [fantan_agents.load(one, series_to=12) for one in np.broadcast_to(names, 4).tolist()]
    while not stepped.over.all():
        moves = np.array([agent.act_batch(*stepped.observe()) for agent in agents])
        stepped.play(moves[stepped.seat, range(40)])
    assert (games.play_out(names) == stepped.returns()).all()
    assert (games.hands() == stepped.hands()).all()


def test_random_play_outs_differ_by_row_and_by_either_seed():
    def returns(agent_seed=None, **seed):
        same = Games(1, seed=0)[[0] * 30]
        return same.play_out(fantan_agents.load("random", seed=agent_seed), **seed).tobytes()

    assert len(np.unique(np.frombuffer(returns()).reshape(30, 4), axis=0)) > 10
    assert returns() == returns() != returns(seed=1)
    assert returns(1) == returns(1) != returns(2)


@pytest.mark.parametrize(
    ("misuse", "kind", "complaint"),
    [
        (lambda game: game.play("Ac"), IllegalMoveError, "2c is not on the table yet"),
        (lambda game: game.play("7x"), MalformedError, "not a card"),
        (lambda game: game.play(53), MalformedError, "outside the range"),
        (lambda game: game.play(True), MalformedError, "must be an integer"),
        (lambda game: game.hand(4), FanTanError, "seat must be a whole number from 0 to 3"),
        (lambda game: game.observe(-1), FanTanError, "seat must be"),
        (lambda game: game.resample(4), FanTanError, "seat must be"),
        (lambda game: game.resample(0, seed=-1), FanTanError, "seed must be"),
        (lambda game: game.redeal(SUITED[:3]), MalformedError, "list of 4 hands"),
        (lambda game: finished(game.copy()).play(52), IllegalMoveError, "the game is over"),
        (lambda game: finished(game.copy()).resample(0), IllegalMoveError, "the game is over"),
        (lambda game: Game(scores=[1, 0, 0, 0]), MalformedError, "only in a series"),
        (lambda game: Game.from_record(b"fantan"), MalformedError, "a record is text"),
    ],
)
def test_misusing_a_game_changes_nothing(misuse, kind, complaint):
    game = Game(dealer=3, hands=SUITED)
    before = pickle.dumps(game)
    with pytest.raises(kind, match=complaint):
        misuse(game)
    assert pickle.dumps(game) == before


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda games: games.play([6, 0]), "game 1: seat 0 cannot play Ac"),
        (lambda games: games.play(["7c", "pass"]), "game 1: seat 0 cannot pass"),
        (lambda games: games.play([6, 99]), "outside the range"),
        (lambda games: games.play([6]), r"shape \(2,\)"),
        (lambda games: games.play(6.0), "must be an integer"),
        (lambda games: games[2], "there are 2 games"),
        (lambda games: games[[0, -3]], "there are 2 games"),
        (lambda games: games[np.ones(3, bool)], "there are 2 games"),
        (lambda games: games[0.5], "pick games by"),
        (lambda games: games.observe(4), "seat must be"),
        (lambda games: games.play_out(["greedy"] * 3), "one agent or a list of 4"),
        (lambda games: games.play_out(["greedy"] * 3 + [lambda seen: 0]), "illegal action 0"),
        (lambda games: games.play_out(fantan_agents.load("greedy", players=3)), "other rules"),
        (lambda games: Games(10**12), "from 1 to 2000000"),
        (lambda games: Games.from_observation(games[0].observe(0), worlds=10**12), "worlds must"),
        (lambda games: Games.of([games[0], Game(players=3)]), "the same rules"),
    ],
)
def test_misusing_games_changes_nothing(misuse, complaint):
    games = Games(2, dealer=3, hands=SUITED)
    before = pickle.dumps(games)
    with pytest.raises(FanTanError, match=complaint):
        misuse(games)
    assert pickle.dumps(games) == before


@every_option
def test_a_game_from_an_observation_gives_that_observation(rules):
    for number, game in enumerate(games_in_progress(rules, 8)):
        seen = game.observe(number % rules.players)
        for given in (seen, seen["observation"].astype(np.float32)):
            np.testing.assert_equal(Game.from_observation(given, rules).observe(0), seen)


def test_a_subclass_keeps_its_own_attributes():
    class Mine(Games):
        def __init__(self, seed):
            super().__init__(2, seed=seed)
            self.seed, self.reward = seed, 0.0

    assert (Mine(5).seed, Mine(5).reward) == (5, 0.0)
