"""Players that learn between deals, and populations, wherever they sit."""

import pickle
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import dealt_hands

from fantan_agents import Agent, PolicyError, Population, load
from fantan_agents.apps.hosted_game import HostedGame
from fantan_agents.loading import load_player
from fantan_env import FanTanError, Game, Games, Rules, decode

GYM = "fantan_env:FanTan-v0"
SERIES = Rules(players=3, series_to=12)
TOLD = []


class Noting:
    """Checks that each deal is the one that it played, from its own seat."""

    def __init__(self, rules=SERIES):
        self.rules, self.deals, self.view = rules, [], None

    def act(self, observation):
        self.view = decode(observation, self.rules)
        return observation["action_mask"].argmax()

    def deal_over(self, deal):
        view, self.view = self.view, None
        assert deal.over
        assert not view or tuple(deal.moves[: len(view.moves)]) == view.moves
        assert not view or set(dealt_hands(deal)[0]) == {*view.hand, *view.played_by[0]}
        self.deals.append(deal)
        TOLD.append(self)


@pytest.fixture(autouse=True)
def nobody_told():
    TOLD.clear()


def learners():
    return list(dict.fromkeys(TOLD))


def finish(env, info):
    done, total = False, 0
    while not done:
        _, reward, done, _, info = env.step(info["action_mask"].argmax())
        total += reward
    return total


@pytest.mark.parametrize("rules", [Rules(), SERIES, Rules(variant="sevens", voluntary_pass=True)])
def test_a_deal_is_given_whole_from_a_seat_with_nothing_else(rules):
    game, ended = Game(rules=rules, seed=1), 0
    assert game.last_deal_for(1) is None
    while ended < (2 if rules.series_to else 1):
        ended += game.play(game.legal_actions()[-1])
    real, deal, players = game.last_deal, game.last_deal_for(1), rules.players
    assert deal.moves == [((seat - 1) % players, move) for seat, move in real.moves]
    assert [deal.hand(seat - 1 + players * (seat == 0)) for seat in range(players)] == [
        real.hand(seat) for seat in range(players)
    ]
    assert (deal.over, deal.deal, deal.dealer) == (True, 1, (real.dealer - 1) % players)
    again = Game.from_record(deal.record(), seed=5)
    assert (again.moves, again.chips) == (deal.moves, deal.chips)
    assert pickle.dumps(again.last_deal_for(0)) == pickle.dumps(deal)  # so it holds no seed


@pytest.mark.parametrize("given", [Noting, Noting()], ids=["a class", "an object"])
def test_each_seat_of_each_table_has_its_own_learner_in_a_play_out(given):
    games = Games(5, seed=0, rules=SERIES)
    games.play_out([given, "random", given])
    assert sorted(len(one.deals) for one in learners()) == sorted(
        game.deal for game in [*games] * 2
    )
    assert given not in learners()


def test_a_class_is_called_again_and_an_object_keeps_what_it_knows(tmp_path, monkeypatch):
    class Locked(Agent):
        def __init__(self):
            self.lock = threading.Lock()

        def act(self, observation):
            return observation["action_mask"].argmax()

        def deal_over(self, deal):
            TOLD.append(self)

    Games(2, seed=0).play_out(Locked)
    assert len(learners()) == 8
    with pytest.raises(FanTanError, match=r"cannot be copied.*give its class"):
        gymnasium.make(GYM, opponents=Locked())
    with pytest.raises(FanTanError, match="cannot be copied"):  # though it may not be drawn yet
        load(Population(["greedy", Locked()], [999, 1]))

    taught = load(Noting, rules=SERIES)
    taught.policy.deals.append("a lesson")
    Games(1, seed=0, rules=SERIES).play_out(taught)
    assert TOLD[-1].deals[0] == "a lesson"
    assert taught.policy.deals == ["a lesson"]


def test_a_fault_in_deal_over_gives_its_file_and_line(tmp_path):
    code = "class Bot:\n act = lambda self, seen: seen['action_mask'].argmax()\n"
    Path(file := tmp_path / "bot.py").write_text(code + " def deal_over(self, deal): 1 / 0\n")
    with pytest.raises(
        PolicyError, match=r"in deal_over, .* raised ZeroDiv.*bot.py, line 3"
    ) as raised:
        Games(2, seed=0).play_out(f"{file}:Bot")
    assert Game.from_record(raised.value.record).over


@pytest.mark.parametrize(("sitting", "lengths"), [(None, [7] * 3), (3, [3] * 6 + [1] * 3)])
def test_gymnasiums_opponents_learn_for_a_sitting(sitting, lengths):
    env = gymnasium.make(GYM, opponents=Noting, sitting=sitting)
    assert env.unwrapped.last_deal is None
    for episode in range(7):
        info = env.reset(seed=None if episode else 0)[1]
        assert info.get("place_in_sitting") == (sitting and episode % sitting)
        assert finish(env, info) == env.unwrapped.last_deal.chips[0]
        assert env.unwrapped.last_deal.moves == env.unwrapped.game.last_deal_for(info["seat"]).moves
    assert [len(one.deals) for one in learners()] == lengths
    info = env.reset(seed=0)[1]
    assert env.unwrapped.last_deal is None  # It could be the deal in play.
    finish(env, info)
    assert len(TOLD[-1].deals) == 1


def test_learners_change_no_reward_in_a_vector_of_series():
    def rewards(opponents):
        env = gymnasium.make_vec(GYM, 4, opponents=opponents, rules=SERIES, reward="chips")
        info = env.reset(seed=0)[1]
        for _ in range(150):
            seen, reward, done, _, info = env.step(info["action_mask"].argmax(1))
            yield seen, reward, done

    np.testing.assert_equal([*rewards(Noting)], [*rewards(lambda s: s["action_mask"].argmax())])
    assert len(learners()) == 8


def test_a_session_tells_each_deal_once_even_after_it_is_opened_again():
    def seated(moves=()):
        session = HostedGame(SERIES, [None, "a", "a"], 3, moves)
        session.seat([None, *[load_player(Noting, rules=SERIES)] * 2])
        return session

    session = seated()
    while not session.game.over:
        if session.between_deals:
            session.tell()
            session.deal_next()
        session = session.copy()
        yours = session.game.seat == 0
        session.play(session.game.legal_actions()[0] if yours else session.next_move())
    session.tell()
    seated(session.moves).tell()
    assert [len(one.deals) for one in learners()] == [session.game.deal] * 4


def members_at(env):
    return [one.name for one in env.unwrapped._tables.driver.lineup_at(0)[1:]]


def test_a_population_is_drawn_by_weight_for_each_sitting():
    rivals = Population(["greedy", "random", "heuristic"], weights=[3, 0, 1])
    env, drawn = gymnasium.make(GYM, opponents=rivals, sitting=2), []
    for episode in range(600):
        env.reset(seed=None if episode else 0)
        drawn.append(members_at(env))
    assert drawn[::2] == drawn[1::2]
    names, counts = np.unique(drawn, return_counts=True)
    assert names.tolist() == ["greedy-v1", "heuristic-v1"]
    assert counts[0] / counts.sum() == pytest.approx(0.75, abs=0.05)
    assert any(len(set(table)) > 1 for table in drawn)
    env.reset(seed=0)
    assert members_at(env) == drawn[0]


def test_a_populations_learners_have_their_own_instances_and_one_member_plays_as_itself():
    Games(20, seed=0, rules=SERIES).play_out(Population([Noting, Population(["random", Noting])]))
    assert 30 < len(learners()) < 60
    alone, drawn = (Games(50, seed=0).play_out(one) for one in ("greedy", Population(["greedy"])))
    assert (alone == drawn).all()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (([],), "at least one member"),
        (({"greedy": 9, "random": 1},), "weights="),
        (("greedy",), "a list of agents"),
        ((["greedy", "random"], [1, -1]), "not negative"),
        ((["greedy", "random"], [1, np.nan]), "finite"),
        ((["greedy", "random"], [0, 0]), "all zero"),
        ((["greedy", "random"], [1]), "each of the 2 members"),
        ((["greedy"], ["heavy"]), "a list of numbers"),
        ((["greedy", "random"], {0: 5, 1: 1}), "a list of numbers"),
        ((["greedy", "random"], {5, 1}), "a list of numbers"),
        ((["greedy", "random"], "51"), "a list of numbers"),
    ],
)
def test_a_bad_population_is_refused(arguments, complaint):
    with pytest.raises(FanTanError, match=complaint):
        Population(*arguments)


def test_a_population_is_not_asked_for_a_move():
    with pytest.raises(FanTanError, match="not one player"):
        load(Population(["greedy"])).act(Game(seed=0).observe(0))
    with pytest.raises(FanTanError, match="not one player"):
        Population(["greedy"]).probabilities(Game(seed=0).observe(0))


@pytest.mark.parametrize("name", ["adaptive", "population/reader", "population-test/grudge"])
def test_our_learners_refuse_a_deal_that_they_would_misread(name):
    learner, others = load(name), Games(1, seed=0, players=8)
    others.play_out("random")
    before = pickle.dumps(learner)
    for junk in (None, "7h", others, Game(seed=0)):
        with pytest.raises(FanTanError, match="takes a finished deal"):
            learner.deal_over(junk)
    with pytest.raises(FanTanError, match="other rules: players=4, not 8"):
        learner.deal_over(others[0])
    assert pickle.dumps(learner) == before


def test_hands_that_are_given_twice_never_meet_a_learner_that_has_seen_them():
    env = gymnasium.make(GYM, opponents=Noting(Rules()))
    options = {"hands": dealt_hands(Game(seed=0)), "dealer": 3}
    for seed in (0, None, 1):
        finish(env, env.reset(seed=seed, options=options)[1])
    assert [len(one.deals) for one in learners()] == [1] * 9


def test_a_populations_learners_learn_without_a_sitting_too():
    env = gymnasium.make(GYM, opponents=Population([Noting]))
    for episode in range(3):
        finish(env, env.reset(seed=None if episode else 0)[1])
    assert [len(one.deals) for one in learners()] == [3] * 3


def test_a_learners_method_is_refused():
    with pytest.raises(FanTanError, match="give the player itself"):
        load(Noting().act)
