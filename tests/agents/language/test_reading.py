"""Reading a move out of a reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fantan_agents.language.reading import move_in
from fantan_env import IllegalMoveError

LEGAL = ["7h", "7s", "Td", "As", "pass"]


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        (" 7H.\r\n", "7h"),
        ("10♦️", "Td"),
        ("as", "As"),
        ("Pass", "pass"),
        ("I pass this time.", "pass"),
        ("**Move:** `7s`", "7s"),
        ('{"reason": "7h blocks", "move": "7s"}', "7s"),
        ("7h is tempting, and so is 7s.\n\nTd", "Td"),
        ("Between 7h and 7s, [7s] it is.", "7s"),
        (r"7h or 7s? So \boxed{\text{7s}}", "7s"),
        ("Not 7h. <answer>7s</answer>", "7s"),
        ("<think>Move: 7h, or is it?</think>The ten of diamonds", "Td"),
        ("I could play 7h or 7s, but I'll go with 7s.", "7s"),
        ("I'll play 7h, since if I play 7s they go out.", "7h"),
        ("I play 7h. Next turn I will play 7s.", "7h"),
        ("I'll play 7h. Wait, actually I'll play the 7 of Spades!", "7s"),
        ("I won't play 7h. 7s is better.", "7s"),
        ("The 7h opens up my 6h and 5h.", "7h"),
        ("As I see it, 7h is as good as any, as it's free.", "7h"),
        ("I think As is best here", "As"),
        ("7h, so that others must pass more often.", "7h"),
        ("Legal moves: 7h, 7s, Td\nMove: Td", "Td"),
        ("Move: 7h\nOn second thought...\nMove: 7s", "7s"),
        ("The best move is 7s, not 7h.", "7s"),
        ("Not sure but I'll play 7h", "7h"),
        ("OK then I choose 7s over 7h", "7s"),
        ("Move: 7s\nReason: I keep 7h and would rather not pass.", "7s"),
    ],
)
def test_a_chatty_reply_is_read(reply, move):
    assert move_in(reply, LEGAL) == move


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("", "no text"),
        (None, "no text"),
        (6, "no text"),
        pytest.param("7h " * 40_000, "over 100,000 characters", id="huge"),
        ("<script>alert('x')</script><b>=1+1</b>", "no move"),
        ("<think>7h seems good, but", "no move"),
        ("x7h 17h 7hh", "no move"),
        ("I do not want to play 7h.", "no move"),
        ("7h or 7s", "several moves"),
        ("Move: 7h or 7s", "several moves"),
        ("- 7h\n- 7s", "several moves"),
        ("7h\n7s", "several moves"),
        ("Move: 9c. It beats 7h.", "9c is not a legal move"),
        ("Rather than 7h, I play 9c.", "9c is not a legal move"),
    ],
)
def test_a_doubtful_reply_is_refused(reply, fault):
    with pytest.raises(IllegalMoveError, match=fault):
        move_in(reply, LEGAL)


@given(
    st.lists(
        st.sampled_from([*LEGAL, "Move:", " of ", "\n", "\u017f", "K", "♥"]) | st.text(max_size=3)
    )
)
def test_any_text_gives_a_legal_move_or_a_refusal(parts):
    try:
        move = move_in("".join(parts), LEGAL)
    except IllegalMoveError:
        return
    assert move in LEGAL
