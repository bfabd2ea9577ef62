"""A position and its rules in words."""

import pytest
from helpers import EVERY_OPTION, SUITED, games_in_progress

from fantan_env import FanTanError, Game, Rules, describe, describe_rules


def test_a_position_is_told_whole():
    game = Game(dealer=3, hands=[SUITED[0], SUITED[1], SUITED[2], SUITED[3]], voluntary_pass=True)
    for move in ["7c", "7d", "pass", "7s", "8c"]:
        game.play(move)
    assert describe(game.observe(1), game.rules, seat=1).splitlines() == [
        "You are seat 1, of 4 players. The dealer is seat 3.",
        "Moves so far:",
        "  seat 0 7c, seat 1 7d, seat 2 pass, seat 3 7s",
        "  seat 0 8c",
        "On the table:",
        "  clubs: 7c, 8c",
        "  diamonds: 7d",
        "  hearts: none",
        "  spades: 7s",
        "Players, in turn from you:",
        "  seat 1 (you): 12 cards, 0 passes",
        "  seat 2: 13 cards, 1 pass, passed on 6c 6d 8d 7h",
        "  seat 3: 12 cards, 0 passes",
        "  seat 0: 11 cards, 0 passes",
        "The pot holds 5 chips.",
        "Open to whoever holds them: 6c, 9c, 6d, 8d, 7h, 6s, 8s",
        "Your hand: Ad, 2d, 3d, 4d, 5d, 6d, 8d, 9d, Td, Jd, Qd, Kd",
        "It is your turn. Legal moves: 6d, 8d, pass",
    ]


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=repr)
def test_it_is_ascii_and_has_the_legal_moves_and_no_secret(rules):
    assert describe_rules(rules).isascii()
    for game in games_in_progress(rules, 3):
        text = describe(game.observe(game.seat), rules)
        assert text.isascii()
        assert text.endswith(f"Legal moves: {', '.join(map(rules.name, game.legal_actions()))}")
        assert text == describe(
            game.resample(game.seat, 0).observe(game.seat)["observation"], rules
        )
        waiting = describe(game.observe((game.seat - 1) % rules.players), rules)
        assert waiting.endswith("It is the turn of seat 1.")


def test_rules_that_play_differently_are_told_differently():
    assert len({describe_rules(rules) for rules in EVERY_OPTION}) == len(EVERY_OPTION)
    assert "chip" not in describe_rules(variant="sevens")
    assert "costs 9 chips in all" in describe_rules(voluntary_pass=True, fine=9)


def test_an_observation_from_other_rules_is_refused():
    with pytest.raises(FanTanError, match="expected numbers of shape"):
        describe(Game().observe(0), Rules(players=3))
