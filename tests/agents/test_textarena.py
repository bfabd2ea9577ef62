"""The TextArena adapter, inside TextArena's own wrappers."""

import copy
import random

import pytest
import textarena as ta

import fantan_agents.textarena  # noqa: F401
from fantan_env import FanTanError, Game


def legal_in(observation):
    text = observation if isinstance(observation, str) else observation[-1][1]
    return text.rsplit("Legal moves: ", 1)[1].split(", ") if "Legal moves" in text else ["none"]


def finish(env, reply="I keep the rest secret. Move: [{}]".format):
    done, seen = False, []
    while not done:
        player, observation = env.get_observation()
        seen.append((player, observation))
        done, _ = env.step(reply(legal_in(observation)[0]))
    return *env.close(), seen


@pytest.mark.parametrize("form", ["", "-raw", "-train"])
@pytest.mark.parametrize("rules", [{}, {"voluntary_pass": True, "series_to": 8, "reward": "chips"}])
def test_it_plays_the_same_game_as_game(form, rules):
    env, before = ta.make(f"FanTan-v0{form}", **rules), random.getstate()
    env.reset(num_players=3, seed=4)
    assert random.getstate() == before
    rewards, info, seen = finish(env)
    game, choosers = Game(players=3, seed=4, **rules), []
    while not game.over:
        choosers += [game.seat] * (len(game.legal_actions()) > 1)
        game.play(game.legal_actions()[0])
    assert (list(rewards.values()), env.game.record()) == (game.returns(), game.record())
    assert [player for player, _ in seen] == choosers
    assert [one["turn_count"] for one in info.values()] == list(map(choosers.count, range(3)))


@pytest.mark.parametrize("form", ["", "-train"])
def test_the_prompt_does_not_grow_through_a_series(form):
    env = ta.make(f"FanTan-v0{form}", opponents="greedy", series_to=100)
    env.reset(num_players=1, seed=0)
    assert env.get_observation() == env.get_observation()
    prompts = [text for _, text in finish(env)[2]]
    assert len(prompts) > 50
    assert max(map(len, prompts)) < 5_000
    assert all("You are playing" in text and text.count("Your hand") == 1 for text in prompts)


def test_a_player_hears_nothing_of_anothers_hand_or_reply():
    env = ta.make("FanTan-v0")
    env.reset(num_players=4, seed=0)
    for player, text in finish(env)[2]:
        for other in {0, 1, 2, 3} - {player}:
            assert f"[Player {other}]" not in text
            assert f"You are seat {other}" not in text


def test_an_illegal_reply_is_allowed_once_and_then_forfeits():
    env = ta.make("FanTan-v0")
    env.reset(num_players=4, seed=0)
    rewards, info, seen = finish(env, lambda move: "<b></b>")
    (offender, _), (again, warning) = seen
    assert (again, info[offender]["invalid_move"]) == (offender, True)
    assert "the reply named no move" in warning
    assert rewards[offender] < -60
    assert sum(rewards.values()) == pytest.approx(0)
    with pytest.raises(FanTanError, match="the game is over"):
        env.step("[7h]")


def test_opponents_fill_the_table_and_a_seed_or_a_copy_repeats_the_game():
    found = set()
    for seed in range(12):  # In some of these, the one text player never has a choice.
        env, twin = (ta.make("FanTan-v0", opponents="random", variant="mini") for _ in range(2))
        env.reset(1, seed), twin.reset(1, seed)
        over_at_once, clone = env.game.over, copy.deepcopy(env)
        rewards, _, seen = whole = finish(env)
        assert finish(twin) == finish(clone) == whole
        assert (rewards, {player for player, _ in seen}) == ({0: env.game.returns()[0]}, {0})
        found.add(over_at_once)
    assert found == {True, False}


def test_it_is_drawn_and_clipped_by_textarenas_wrappers(capsys):
    env = ta.make("FanTan-v0-raw", variant="mini")
    env = ta.wrappers.ClipCharactersActionWrapper(ta.wrappers.GameBoardObservationWrapper(env), 50)
    env = ta.wrappers.SimpleRenderWrapper(env)
    env.reset(num_players=2, seed=1)
    _, info, _ = finish(env, lambda move: "Hmm. " * 50 + f"[{move}]")
    assert "won the deal" in info[0]["reason"]
    assert "Spectator" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "players"), [({}, 1), ({"players": 4}, 2), ({"opponents": "greedy"}, 4)]
)
def test_a_wrong_number_of_players_is_refused(options, players):
    with pytest.raises(FanTanError, match=r"players|seats"):
        ta.make("FanTan-v0", **options).reset(players)
