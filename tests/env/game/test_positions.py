import pytest
from helpers import EVERY_OPTION, dealt_hands, games_in_progress

from fantan_env import FanTanError, read_position

HAND = "dealer: 3\nhand: 3c 5c 4d 5d 6d 7d 9d Td 7h 4s 6s Js Ks\n"
MINI = "variant: mini\nplayers: 4\ndealer: 3\nhand: 7c 7d 6c\n"


def seen(text, seat=None):
    game, viewer = read_position(text, seat)
    return game.observe(viewer)["observation"].tolist()


@pytest.mark.parametrize("rules", EVERY_OPTION, ids=str)
def test_what_a_seat_knows_gives_its_observation(rules):
    for game in games_in_progress(rules, 2):
        record, wanted = game.record(), game.observe(1)["observation"].tolist()
        public = "\n".join(line for line in record.splitlines() if not line.startswith("seat"))
        leader = game.moves[0][0] if game.moves else game.seat
        for hand in (dealt_hands(game)[1], game.hand(1)):
            cards = " ".join(map(rules.name, hand))
            assert seen(f"{public}\nleader: {leader}\nseat 1: {cards}") == wanted
        assert seen(record, 1) == wanted


@pytest.mark.parametrize(
    ("moves", "left"),
    [("7d", "5d 6d"), ("7d 7c 7s 8c", "5d 6d"), ("7d 7c 7s 8c, 6d 8d 8s 9c", "5d")],
)
def test_a_hand_as_it_stands_may_lack_the_card_that_it_opened_with(moves, left):
    dealt = f"variant: sevens\n{HAND}moves: {moves}"
    assert seen(dealt.replace("5d 6d 7d", left)) == seen(dealt)


def test_the_leader_is_asked_for_where_another_seat_may_have_opened():
    text = f"variant: sevens\n{HAND.replace(' 7d', '')}moves: 7d 7c 7s 8c 8d"
    for moves in (text, text.replace("8d", "pass")):
        with pytest.raises(FanTanError, match="give the leader"):
            read_position(moves)
    assert read_position(f"{text}\nleader: 3")[0].seat == 0


def test_it_may_be_typed_loosely():
    loose = "\ufeffMoves: 7♥, 7C; P\r\n 8c\r\n\r\nHAND : 3c,5c 4d 5d 6d # mine\r\n"
    loose += "7d 9d 10d 4s 6s js KS\r\nSeat: 0\r\ndealer:3"
    assert seen(loose) == seen(HAND + "moves: 7h 7c pass 8c")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HAND + "moves: 7h 7c\n7c", "line 4: at move 3, seat 2 cannot play 7c: it is already on"),
        (HAND + "moves: 7h 7d", "line 3: at move 2, seat 1 cannot play 7d: seat 0 holds it"),
        (HAND + "moves: 7h 9h", "line 3: at move 2, .* 8h is not on the table"),
        (HAND + "moves: 7c", "line 3: at move 1, .* in another hand"),
        (HAND + "moves: pass", "line 3: at move 1, seat 0 cannot pass"),
        (
            HAND + "moves: 7h 7c p 8c\n7d p 6h",
            "line 3: at move 3, .* play 6h, as it does at move 7",
        ),
        (HAND + "moves: 7h p p p", "line 3: at move 4, nobody is left who could hold 7c 6h 8h 7s"),
        (MINI + "moves: 7c p p 8c 7d p p", "line 5: at move 7, no deal fits the passes"),
        (MINI + "moves: 7c 8c 9c p 7d 6d 8d", "line 5: at move 7, seat 2 goes out"),
        (HAND + "3c", "line 3: 3c is repeated"),
        (HAND.replace(" Ks", ""), "line 2: seat 0 is dealt 13 cards .* has 12"),
        (HAND + "dealer: 2", "line 3: dealer was already given, on line 1"),
        (HAND + "leader: 2", "line 3: seat 0 is left of the dealer"),
        (HAND + "opening_card: 7c", "give the leader"),
        (HAND + "opening_card: 7c\nvoluntary_pass: on\nleader: 1\nmoves: p 7c", "was the leader"),
        (HAND.replace("hand", "seat 1") + "seat: 2", "both seat 1 and seat 2"),
        (HAND + "moves: " + "p " * 100_000, "line 3: no deal lasts"),
        ("dealer: 3", "the hand is not given"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_position_that_cannot_be_is_refused(text, complaint):
    with pytest.raises(FanTanError, match=complaint):
        read_position(text)
