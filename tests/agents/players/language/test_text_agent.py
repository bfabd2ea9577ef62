"""`TextAgent`, its counts, and saving its moves."""

import functools
import itertools
import json
import random
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES

from fantan_agents import Agent, PolicyError, TextAgent, compare, evaluate, load
from fantan_env import FanTanError, Games, Rules, describe, describe_rules


def legal_in(prompt):
    return prompt.split("Legal moves: ")[1].split("\n")[0].split(", ")


class Model:
    """It gives each of `bad` in turn, then the first legal move, until it has had enough."""

    def __init__(self, *bad, enough=None):
        self.prompts, self.bad, self.enough = [], itertools.cycle([*bad, ...]), enough

    def __call__(self, prompt):
        if len(self.prompts) == self.enough:
            raise ConnectionError("down")
        self.prompts.append(prompt)
        reply = next(self.bad)
        return f"Move: {legal_in(prompt)[0]}" if reply is ... else reply


def lowest(seen):
    return seen["action_mask"].argmax()


@pytest.mark.parametrize("rules", [Rules(), Rules(variant="mini", voluntary_pass=True)], ids=repr)
def test_it_plays_any_rules_and_is_never_asked_on_a_forced_turn(rules):
    agent = TextAgent(model := Model())
    result = evaluate(agent, rules=rules, deals=3)
    assert result.values.tolist() == evaluate(lowest, rules=rules, deals=3).values.tolist()
    observations, masks = Games(9, rules=rules, seed=0).observe()
    assert load(agent, rules=rules).act_batch(observations).tolist() == masks.argmax(1).tolist()
    assert len(model.prompts) == agent.replies.calls == result.replies.moves + sum(masks.sum(1) > 1)
    assert all(describe_rules(rules) in one and len(legal_in(one)) > 1 for one in model.prompts)


def test_it_asks_again_and_says_what_was_wrong():
    result = evaluate(TextAgent(model := Model("", "Move: pass")), deals=2)
    assert result.values.tolist() == evaluate(lowest, deals=2).values.tolist()
    assert (result.replies.illegal, result.fallbacks) == (2 * result.replies.moves, 0)
    assert "no text" in model.prompts[1]
    assert "pass is not a legal move" in model.prompts[2]


@pytest.mark.parametrize("fallback", ["random", "heuristic"])
def test_when_its_tries_run_out_the_stated_policy_moves_and_is_counted(fallback):
    mute = TextAgent(lambda prompt: None, tries=2, fallback=fallback)
    result = evaluate(mute, "greedy", deals=3)
    assert result.values.tolist() == evaluate(fallback, "greedy", deals=3).values.tolist()
    assert 0 < result.fallbacks == result.replies.moves == result.replies.calls / 2
    assert f"fallbacks {result.fallbacks} of its" in str(result)
    as_opponent = evaluate("greedy", mute, deals=2)
    assert (as_opponent.fallbacks, as_opponent.opponent_replies.fallbacks > 0) == (0, True)
    with pytest.warns(UserWarning, match=f"so {fallback} moved for it"):
        Games(1, seed=0).play_out(mute)


def test_it_can_stop_instead():
    with pytest.raises(PolicyError, match="ran out of tries: the reply named no move"):
        evaluate(TextAgent(lambda prompt: "Hello", fallback="stop"), deals=2)


def test_the_prompt_can_be_replaced():
    for prompt in ('{"a": 1} {position}', lambda seen, rules: '{"a": 1} ' + describe(seen, rules)):
        evaluate(TextAgent(model := Model(), prompt=prompt), variant="mini", deals=4)
        assert model.prompts[0].startswith('{"a": 1} You are seat 0')
    with pytest.raises(FanTanError, match="prompt must be"):
        TextAgent(Model(), prompt="Your move?")


def test_its_draws_repeat():
    agent = TextAgent(lambda prompt: random.choice([*legal_in(prompt), "?"]))
    one, other = (evaluate(agent, deals=3, batch_size=size) for size in (1, 3))
    assert one == other


def test_bad_replies_are_counted_in_every_report_and_stay_text():
    bad = ["<img src=x onerror=a>\x1b[2J\ud800", "=1+1", "x" * 1_000_000]
    report = compare([TextAgent(Model(*bad), tries=1)], deals=2)
    (row,) = report.rows()
    assert 0 < row["fallbacks"] == row["illegal"] < row["moves"]
    assert f"{row['moves']},{row['illegal']},{row['fallbacks']}\r\n" in report.csv()
    assert f"{row['fallbacks']} (7" in report.text()
    assert "&lt;img src=x" in report.html()
    assert "<img" not in report.html()
    assert len(report.json()) < 20_000


@pytest.mark.parametrize("as_text", [True, False])
def test_a_crash_costs_no_move_that_was_answered(tmp_path, as_text, match_alone):
    def play(model, **how):
        def slow_bot(seen):
            model("Legal moves: none")
            return lowest(seen)

        slow_bot.stateless, slow_bot.version = True, 1
        agent = TextAgent(model, tries=1, name="model") if as_text else slow_bot
        return evaluate(agent, "random", deals=5, **how)

    whole, path = play(unbroken := Model()), tmp_path / "moves.jsonl"
    with pytest.raises(PolicyError, match="down"):
        play(Model(enough=77), progress=path, batch_size=2)
    with open(path, "ab") as file:
        file.write(b'{"fantan_progress": 1, "mat')
    resumed = play(rest := Model(), progress=path)
    assert (resumed, len(rest.prompts)) == (whole, len(unbroken.prompts) - 77)
    assert play(Model(enough=0), progress=path).worst(20) == whole.worst(20)
    with pytest.raises(FanTanError, match="saved with other agents, rules or seed"):
        play(Model(), progress=path, seed=1)


def from_the_fixture(path):
    agent = TextAgent(Model(enough=0), prompt="{position}", tries=1, name="saved")
    return evaluate(agent, "greedy-v1", variant="mini", deals=4, progress=path)


@pytest.mark.parametrize("version", [1, 2])
def test_each_progress_format_is_resumed(tmp_path, version):
    result = from_the_fixture(shutil.copy(FIXTURES / f"progress-{version}.jsonl", tmp_path))
    assert (result.replies.moves, result.fallbacks, result.chips.mean) == (12, 4, 0.0)


def test_format_1_does_not_say_what_a_prompt_function_asked_so_it_is_asked_again(tmp_path):
    path, agent = tmp_path / "moves.jsonl", TextAgent(model := Model(), prompt=describe, name="m")
    moves = evaluate(agent, variant="mini", deals=4, progress=path).replies.moves
    path.write_text(path.read_text().replace('"fantan_progress": 2', '"fantan_progress": 1'))
    evaluate(agent, variant="mini", deals=4, progress=path)
    assert len(model.prompts) == 2 * moves > 0


def reply_of(model, prompt):
    return legal_in(prompt)[0 if model == "low" else -1]


@pytest.mark.parametrize(
    "ask_of",
    [
        lambda model: lambda prompt: reply_of(model, prompt),
        lambda model: lambda prompt, model=model: reply_of(model, prompt),
        lambda model: functools.partial(reply_of, model),
    ],
)
@pytest.mark.filterwarnings("ignore:.*give it a name")
def test_unnamed_models_are_not_given_each_others_saved_moves(tmp_path, ask_of):
    def play(model, **how):
        return evaluate(TextAgent(ask_of(model)), deals=2, **how).worst(8)

    path = tmp_path / "moves.jsonl"
    assert play("low", progress=path) != play("high", progress=path) == play("high")


class Picks:
    def __init__(self, place):
        self.place = place

    def act(self, seen):
        return seen["action_mask"].nonzero()[0][self.place]


@pytest.mark.parametrize(
    "policy_of",
    [
        lambda place: [lambda seen: lowest(seen), lambda seen: Picks(-1).act(seen)][place],
        lambda place: lambda seen: Picks(place).act(seen),
        lambda place: Picks(place).act,
        Picks,
    ],
)
@pytest.mark.filterwarnings("ignore:.*give it a version")
def test_policies_of_one_name_are_not_given_each_others_saved_moves(tmp_path, policy_of):
    def play(place, **how):
        return evaluate(policy_of(place), deals=2, **how).worst(8)

    path = tmp_path / "moves.jsonl"
    assert play(0, progress=path) != play(-1, progress=path) == play(-1)


def test_a_policys_own_attributes_are_not_taken_for_hooks(tmp_path):
    class Mine(Picks, Agent):
        replies = settings = question = answers = concurrency = version = "mine"

    result = evaluate(
        Mine(0), deals=2, progress=tmp_path / "moves.jsonl", out=tmp_path / "out.json"
    )
    assert (result.replies, result.chips) == (None, evaluate(lowest, deals=2).chips)


class Polite(TextAgent):
    def prompt_for(self, observation):
        return "Please. " + super().prompt_for(observation)


class Relaying(TextAgent):
    stateless = True

    def act(self, observation, mask=None):
        return super().act(observation, mask)


@pytest.mark.filterwarnings("ignore:.*gave no legal move")
@pytest.mark.parametrize("kind", [Polite, Relaying])
def test_a_subclasss_replies_are_counted_and_its_moves_saved(tmp_path, kind):
    model, how = Model("what?", "what?"), {"deals": 2, "progress": tmp_path / "moves.jsonl"}
    agent = kind(model, tries=2, fallback="greedy", name="model")
    replies = evaluate(agent, **how).replies
    assert (replies, replies.calls) == (agent.replies, len(model.prompts))
    assert replies.moves > replies.fallbacks > 0
    assert evaluate(agent, **how).replies == replies
    assert len(model.prompts) == replies.calls


def test_the_replies_of_a_subclass_that_keeps_notes_are_counted_over_all_its_instances():
    noting = type("Noting", (Relaying,), {"stateless": False})
    replies = [evaluate(kind(Model()), deals=2).replies for kind in (noting, TextAgent)]
    assert replies[0] == replies[1]


@pytest.mark.parametrize("method", ["act", "answers"])
def test_a_subclasss_moves_are_checked(method):
    def answers(self, *turns):
        return ((row, one._replace(action=52)) for row, one in TextAgent.answers(self, *turns))

    kind = type(
        "Passing", (TextAgent,), {method: answers if method == "answers" else lambda *_: 52}
    )
    with pytest.raises(PolicyError, match="illegal action 52"):
        evaluate(kind(Model()), deals=2)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"fantan_progress": 3}, "progress format 3"),
        ({"action": 99}, "line 1, is damaged"),
        ({"game": []}, "line 1, is damaged"),
        ({"action": 52}, "an illegal move"),
    ],
)
def test_a_damaged_progress_file_is_refused(tmp_path, change, complaint):
    first = json.loads((FIXTURES / "progress-1.jsonl").read_text().splitlines()[0])
    (path := Path(tmp_path, "moves.jsonl")).write_text(json.dumps(first | change) + "\n")
    with pytest.raises(FanTanError, match=complaint):
        from_the_fixture(path)
