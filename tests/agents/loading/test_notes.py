"""A player with `act` sees every turn of one seat of one game, in order, and no other."""

import contextlib
import copy
import itertools
import pickle
import random
import runpy
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import positions

from fantan_agents import Agent, PolicyError, Population, analyse, evaluate, load
from fantan_agents.apps.hosted_game import HostedGame
from fantan_agents.loading import load_player
from fantan_agents.support.instances import _SWAPPING
from fantan_env import FanTanError, Game, Games, Rules, decode

GYM = "fantan_env:FanTan-v0"
SERIES = Rules(players=3, series_to=12)

# Each is `heuristic`, but goes by its notes: it knows only the hand that it read on its first turn.
TWINS = """
import functools

import fantan_agents
import fantan_env


def move(observation, rules, hand):
    view = fantan_env.decode(observation, rules)
    if all(seat for seat, _ in view.moves):
        assert not hand or rules.series_to, "its notes are from another game"
        hand.clear()
        hand.update(view.hand)
    assert hand == set(view.hand), "its notes are wrong"
    hand.discard(action := heuristic(rules).act(observation))
    return action


@functools.cache
def heuristic(rules):
    return fantan_agents.load("heuristic", rules=rules)


class OnSelf:
    def __init__(self):
        self.hand = set()

    def act(self, observation, rules):
        return move(observation, rules, self.hand)


class Subclass(fantan_agents.Agent):
    hand = None

    def act(self, observation):
        self.hand = self.hand or set()
        return move(observation, self.rules, self.hand)


def rebinding(observation, rules):
    global held
    held = globals().get("held") or set()
    return move(observation, rules, held)


def in_a_global(observation, rules):
    return move(observation, rules, HAND)


def in_a_default(observation, rules, hand=set()):
    return move(observation, rules, hand)


def on_itself(observation, rules):
    on_itself.hand = getattr(on_itself, "hand", set())
    return move(observation, rules, on_itself.hand)


def closure():
    hand = set()
    return lambda observation, rules: move(observation, rules, hand)


class Shelf:
    hand = set()

    def move(self, observation, rules):
        return move(observation, rules, HAND)


def in_a_class(observation, rules):
    return move(observation, rules, Shelf.hand)


def through_a_method(observation, rules):
    return Shelf().move(observation, rules)


HAND, an_object, in_a_closure, a_method = set(), OnSelf(), closure(), OnSelf().act
"""
FORMS = "OnSelf Subclass an_object a_method rebinding in_a_global in_a_default on_itself"
FORMS = [*FORMS.split(), "in_a_closure", "in_a_class", "through_a_method"]


@pytest.fixture(autouse=True)
def twins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("twins.py").write_text(TWINS)
    names = {"__name__": "twins"}
    exec(compile(TWINS, str(tmp_path / "twins.py"), "exec"), names)
    return names


def mid_deal(games=4, turns=22, **rules):
    games, bot = Games(games, seed=1, **rules), load("random", seed=0, **rules)
    for _ in range(turns):
        games.play(bot.act_batch(*games.observe()))
    return games


def in_gymnasium(opponents):
    """With forfeits, and resets in mid-deal."""
    env, seen = gymnasium.make(GYM, opponents=opponents), []
    for episode in range(6):
        info, done = env.reset(seed=None if episode % 4 else 0)[1], False
        for turn in range(4 if episode == 2 else 99):
            mask = info["action_mask"]
            if not done:
                action = mask.argmin() if (episode, turn) == (1, 3) else mask.argmax()
                observation, _, done, _, info = env.step(action)
                seen.append(observation)
    return seen


def in_a_vector(opponents):
    env = gymnasium.make_vec(GYM, 3, opponents=opponents, max_episode_steps=9)
    info, seen = env.reset(seed=0)[1], []
    for _ in range(25):
        observations, *_, info = env.step(info["action_mask"].argmax(1))
        seen.append(observations)
    return seen


def in_a_session(agent):
    """It is opened in mid-deal, and a move is taken back."""
    session, player = HostedGame(Rules(), [None, "a", "a", "a"], 3), load_player(agent)
    for turn in range(40):
        if turn == 9:
            session = HostedGame(Rules(), session.players, 3, session.moves)
        session = session.taken_back() if turn == 30 else session
        session.seat([None, player, player, player])
        session.play(session.next_move() if session.game.seat else session.game.legal_actions()[0])
    return session.moves


SEATS = {
    "evaluated": lambda agent: evaluate(agent, deals=6).values,
    "opposing": lambda agent: evaluate("greedy", agent, deals=6).values,
    "in a series": lambda agent: evaluate(agent, agent, deals=2, rules=SERIES).by_seat,
    "in a population": lambda agent: evaluate("greedy", Population([agent]), deals=4).values,
    "playing out": lambda agent: Games(5, seed=0).play_out(agent),
    "from mid-deal": lambda agent: mid_deal().play_out(agent),
    "after a move": lambda agent: (games := mid_deal()).value_deal(
        agent, games.observe()[1].argmax(1)
    ),
    "asked in a batch": lambda agent: load(agent).act_batch(*mid_deal().observe()),
    "in Gymnasium": in_gymnasium,
    "in a vector": in_a_vector,
    "in a session": in_a_session,
}


@pytest.mark.usefixtures("match_alone")
@pytest.mark.filterwarnings("ignore:.*forfeit")
@pytest.mark.parametrize("seated", SEATS.values(), ids=SEATS)
def test_a_twin_that_keeps_notes_plays_as_heuristic_does(twins, seated):
    expected = seated("heuristic")
    for form in FORMS:
        for given in (twins[form], f"twins.py:{form}"):
            np.testing.assert_equal(seated(given), expected, f"{form} as {given}")
    assert not twins["HAND"] | twins["an_object"].hand | twins["Shelf"].hand
    assert "held" not in twins


def test_a_list_that_a_function_only_adds_to_is_a_log_unless_it_is_read_by_another_name():
    log, turns = [], []
    same = {"turns": turns}

    def act(observation, rules):
        turns.append(None)
        own = sum(not seat for seat, _ in decode(observation, rules).moves)
        log.append(len(same["turns"]) == own + 1)
        return observation["action_mask"].argmax()

    games = Games(3, seed=0)
    games.play_out(act)
    assert (log, turns) == ([True] * games.turn.sum(), [])


def test_notes_may_be_in_a_neighbour_and_on_workers():
    Path("bot.py").write_text(
        "def act(seen, rules):\n import twins\n return twins.rebinding(seen, rules)"
    )
    for given in ("bot.py:act", load("bot.py:act")):
        assert not evaluate(given, deals=8, workers=2, batch_size=3).values.any()


def test_analysis_gives_it_the_turns_that_led_to_each_position(twins):
    game = next(one for one in mid_deal(9, 36) if len(one.legal_actions()) > 1)
    values = [
        analyse(game.observe(game.seat), opponents="heuristic", then=then, worlds=16, seed=0).values
        for then in ("heuristic", twins["OnSelf"])
    ]
    assert values[0] == values[1]


def test_one_that_ignores_the_mask_of_an_earlier_turn_is_refused_unless_it_is_stateless():
    def act(observation, rules):
        return min(decode(observation["observation"], rules).playable, default=52)

    def by_the_dict(observation, rules):
        return min(decode(observation, rules).playable, default=52)

    with pytest.raises(PolicyError, match=r"notes would be wrong.*stateless = True"):
        mid_deal().play_out(act)
    act.stateless = True
    assert (mid_deal().play_out(act) == mid_deal().play_out(by_the_dict)).all()


class Logging:
    log = None

    def deal_begins(self):
        self.log.append((id(self), None))

    def act(self, observation, rules):
        self.log.append((id(self), sum(not seat for seat, _ in decode(observation, rules).moves)))
        return observation["action_mask"].argmax()


def test_each_deal_begins_and_then_has_each_turn_once(monkeypatch):
    monkeypatch.setattr(Logging, "log", [])
    games = Games(3, seed=0, rules=SERIES)
    games.play_out(Logging)
    instances = {who: [turn for one, turn in Logging.log if one == who] for who, _ in Logging.log}
    begun = sorted(turns.count(None) for turns in instances.values())
    assert begun == sorted(game.deal for game in [*games] * 3)
    for turns in instances.values():
        for before, turn in zip(["start", *turns], turns, strict=False):
            assert turn is None or turn == (0 if before is None else before + 1)


def test_a_function_has_the_hooks_of_its_file():
    hooks = "def deal_begins():\n    global HAND\n    HAND = set()\n"
    Path("bot.py").write_text(
        f"{TWINS}\n{hooks}\ndel HAND\ndef act(seen, rules):\n    return move(seen, rules, HAND)"
    )
    expected = Games(3, seed=0, rules=SERIES).play_out("heuristic")
    for given in ("bot.py:act", runpy.run_path("bot.py")["act"]):
        assert (Games(3, seed=0, rules=SERIES).play_out(given) == expected).all()


@pytest.mark.filterwarnings("ignore:.*forfeit")
@pytest.mark.parametrize("begins", [False, True])
def test_a_learners_notes_do_not_outlive_a_deal_that_was_cut_short(twins, begins):
    told = []

    class Learner(twins["OnSelf"]):
        deals = 0

        def deal_over(self, deal):
            self.hand, self.deals = set(), self.deals + 1
            told.append(self.deals)

    if begins:
        Learner.deal_begins = lambda self: self.hand.clear()
    np.testing.assert_equal(in_gymnasium(Learner), in_gymnasium("heuristic"))
    assert told[::3] == ([1, 2, 1, 2] if begins else [1, 1, 1, 2])


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("hook", ["", "def deal_over(deal):\n    pass\n"])
def test_a_copy_of_an_environment_has_the_notes_of_the_whole_game(twin, hook):
    counting = "def act(seen):\n    TURNS.append(legal := seen['action_mask'].nonzero()[0])\n"
    Path("bot.py").write_text(
        f"TURNS = []\n{hook}{counting}    return legal[len(TURNS) % len(legal)]"
    )

    def played(env, steps):
        return [env.step(env.unwrapped.action_masks().argmax())[0] for _ in range(steps)]

    env = gymnasium.make(GYM, opponents="bot.py:act", players=3, series_to=60)
    env.reset(seed=0)
    played(env, 25)
    np.testing.assert_equal(played(twin(env), 30), played(env, 30))


GENERATORS = ["random.Random(0)", "numpy.random.default_rng(0)", "numpy.random.RandomState(0)"]
DRAWING = """
import random, numpy

class Bot:
    def __init__(self):
        self.draws = {}

    def act(self, seen):
        legal = seen["action_mask"].nonzero()[0]
        return legal[int(self.draws.random() * len(legal))]

bot = Bot()
"""


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_generator_of_its_own_does_not_draw_alike_in_every_game(generator):
    Path("bot.py").write_text(DRAWING.format(generator))
    names = runpy.run_path("bot.py")

    def played(agent):
        games = Games.of([Game(seed=0)] * 6)
        games.play_out([agent, "greedy", "greedy", "greedy"])
        return [tuple(game.moves) for game in games]

    for given in ("bot.py:Bot", "bot.py:bot", names["Bot"], names["bot"]):
        assert len(set(played(given))) > 3
    assert played("bot.py:Bot") == played(names["Bot"])
    as_one = type("AsOne", (names["Bot"],), {"stateless": True})
    assert played(names["Bot"]()) == played(as_one)


def test_a_function_imported_from_a_global_generator_is_seeded_in_workers_and_in_copies():
    choice, draw = random.choice, np.random.random

    def act(observation):
        legal = observation["action_mask"].nonzero()[0]
        return choice(legal) if draw() < 0.5 else legal[0]

    here = evaluate(act, deals=8).values
    np.testing.assert_equal(evaluate(act, deals=8, workers=2, batch_size=3).values, here)
    np.testing.assert_equal(evaluate(copy.deepcopy(load(act)), deals=8).values, here)


def test_a_function_is_not_copied_while_another_thread_has_its_notes_swapped_in():
    inside, copied, turns = threading.Event(), threading.Event(), 0

    def act(events):
        nonlocal turns
        turns += 1
        if events:
            events[0].set()
            events[1].wait(0.2)  # Only a copy that failed to wait can end this early.
        return turns

    player = load_player(act)
    thread = threading.Thread(target=player.take_seat(0).call, args=("act", (inside, copied)))
    thread.start()
    inside.wait()
    other = player.take_seat(1)
    copied.set()
    thread.join()
    assert other.call("act", None) == 1


@pytest.mark.parametrize("step", range(5, 27, 2))
def test_ctrl_c_in_mid_swap_leaves_a_functions_variables_as_they_were(step, monkeypatch):
    # Unlike a real Ctrl-C, a tracer can strike as a `with` block ends, and so leave its lock held.
    monkeypatch.setattr("fantan_agents.support.instances._SWAPPING", threading.RLock())
    hand, turns, steps = (original := []), 0, itertools.count()

    def act(observation):
        nonlocal turns
        turns += 1 + len(hand)

    def interrupt(frame, event, _):
        if event == "line" and next(steps) == step:
            raise KeyboardInterrupt
        return interrupt

    seat, tracer = load_player(act).take_seat(0), sys.gettrace()
    seat.call("act", None)
    with contextlib.suppress(KeyboardInterrupt):
        sys.settrace(interrupt)
        seat.call("act", None)
    sys.settrace(tracer)
    assert hand is original
    assert not turns


def test_a_function_that_is_stuck_in_its_move_holds_up_no_class():
    class Lowest:
        def act(self, observation):
            return observation["action_mask"].argmax()

    with ThreadPoolExecutor(1) as other, _SWAPPING:  # as such a function holds it
        assert other.submit(Games(2, seed=0).play_out, Lowest).result(60).any()


def test_ctrl_c_as_the_generators_are_borrowed_does_not_leave_them_on_loan(monkeypatch):
    class Interrupted(contextlib.nullcontext):
        def __exit__(self, *_):
            monkeypatch.undo()
            raise KeyboardInterrupt

    player = load(Locked)
    seen = Game(seed=0).observe(Game(seed=0).seat)
    monkeypatch.setattr("fantan_agents.support.seeding._Loan.lock", Interrupted())
    with pytest.raises(KeyboardInterrupt):
        player.act(seen)
    before = random.getstate()
    player.act(seen)
    assert random.getstate() == before


def test_an_agent_that_it_holds_does_not_draw_alike_either():
    class Holder:
        def __init__(self):
            self.agent = load("random", seed=0)

        def act(self, observation):
            return self.agent.act(observation)

    for given in (Holder, Holder()):
        games = Games.of([Game(seed=0)] * 6)
        games.play_out([given, "greedy", "greedy", "greedy"])
        assert len({tuple(game.moves) for game in games}) > 3


class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def act(self, observation):
        return observation["action_mask"].argmax()


def test_what_cannot_be_copied_is_refused_before_play_with_routes_that_work():
    for seated in (SEATS["evaluated"], lambda agent: gymnasium.make(GYM, opponents=agent)):
        with pytest.raises(FanTanError, match=r"cannot be copied.*its class.*stateless = True"):
            seated(Locked())
    stateless = Locked()
    stateless.stateless = True
    assert (evaluate(Locked, deals=3).values == evaluate(stateless, deals=3).values).all()


class Large:
    alive = most = 0

    def __init__(self):
        self.table = np.zeros(2**28, np.uint8)  # It is never touched, so it takes no real memory.
        Large.alive += 1
        Large.most = max(Large.most, Large.alive)

    def __del__(self):
        Large.alive -= 1

    act = Locked.act


def test_large_instances_play_fewer_games_at_once_or_are_refused(monkeypatch):
    free = types.SimpleNamespace(available=2**32)
    monkeypatch.setattr("psutil.virtual_memory", lambda: free)
    assert (Games(2, seed=0).play_out(Large) == Games(2, seed=0).play_out(Locked)).all()
    assert Large.most <= 5
    with pytest.raises(FanTanError, match=r"300 of 256 MB.*fewer tables.*stateless = True"):
        gymnasium.make_vec(GYM, 100, opponents=Large)


def test_deal_begins_is_refused_where_it_could_not_be_called():
    methods = {"deal_begins": lambda self: None, "act_batch": lambda self, seen, masks: 0}
    with pytest.raises(FanTanError, match="give it act, or remove deal_begins"):
        load(type("Batched", (), methods))


class Softmax(Agent):
    def probabilities(self, observations, masks):
        odds = masks * np.exp(np.arange(53) / self.temperature)
        return odds / odds.sum(axis=1, keepdims=True)


def likeliest(self, observations, masks):
    return self.probabilities(observations, masks).argmax(axis=1)


def drawn(self, observations, masks):
    return [random.choices(range(53), row)[0] for row in self.probabilities(observations, masks)]


def at_random(self, observations, masks):
    return (masks * np.random.random(masks.shape)).argmax(axis=1)


@pytest.mark.parametrize(
    ("moves", "temperature", "agrees"),
    [
        (drawn, 10, True),
        (drawn, 1e9, True),
        (likeliest, 10, False),
        (likeliest, 1, False),
        (likeliest, 1e9, False),
        (at_random, 10, False),
    ],
)
def test_moves_and_probabilities_are_one_policy_or_are_refused(moves, temperature, agrees):
    policy = type("Mine", (Softmax,), {"act_batch": moves, "temperature": temperature})
    player, seen = load_player(policy), positions(Rules(), tables=2)
    if agrees:
        assert player.chances(*seen) == pytest.approx(policy(Rules()).probabilities(*seen))
    else:
        with pytest.raises(PolicyError, match="does not move as its probabilities say"):
            player.chances(*seen)
