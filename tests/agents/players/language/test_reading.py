"""Reading a move out of a reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fantan_agents.players.language.stated_move import move_in
from fantan_env import IllegalMoveError

LEGAL = ["7h", "7s", "8d", "Td", "As", "pass"]

STATED = [
    # The move and nothing else
    (" 7H.\r\n", "7h"),
    ("10♦️", "Td"),
    ("as", "As"),
    ("Pass", "pass"),
    ("The ten of diamonds", "Td"),
    ("[7s]", "7s"),
    ("```\n8d\n```", "8d"),
    ("It helps no one. [7h]", "7h"),
    # A label
    ("**Move:** `7s`", "7s"),
    ("**Move**: '7s'.", "7s"),
    ("### Final answer:\n\n**7 of Spades**", "7s"),
    ("Move: 7h (seven of hearts)", "7h"),
    ("Move: [7h]", "7h"),
    ("Move: the 8♦", "8d"),
    ("Move: 7h because it is safe", "7h"),
    ("Move: 7h (keeps control)", "7h"),
    ("**Move:** **7h** - it opens my hearts", "7h"),
    ("Legal moves: 7h, 7s, Td\nMove: Td", "Td"),
    ("7s would help seat 2. Move: 7h", "7h"),
    ("1. 7s: risky\n2. 7h: safe\nMove: 7h", "7h"),
    ("Alternative move: 7s\nMove: 7h", "7h"),
    ("Move: 7h\nIt is as good as any, and opens my 6h.", "7h"),
    ("Move: 7h\nFinal answer: 7h", "7h"),
    (r"7h or 7s? So $\boxed{\text{7s}}$", "7s"),
    ("Not 7h. <answer>7s</answer>", "7s"),
    ("Move: 7h<|im_end|>", "7h"),
    # JSON
    ('{"action": "play", "move": "7s", "reason": "Move: 8d is next"}', "7s"),
    ('{"reason": "7h blocks", "move": "7s"}', "7s"),
    ('Here it is:\n```json\n{\n  "move": "10\\u2666"\n}\n```', "Td"),
    ('{"options": [{"move": "7s"}], "move": "8d"}', "8d"),
    # Reasoning, as each family marks it
    ("<think>Move: 7s, or is it?</think>7h", "7h"),
    ("Move: 7s\nOr not.\n</think>\n\nMove: 7h", "7h"),
    ("<seed:think>Move: 7s</seed:think>7h", "7h"),
    ("<thought>\nMove: 7s\n</thought>7h", "7h"),
    ("[THINK]Move: 7s[/THINK]7h", "7h"),
    ("◁think▷Move: 7s◁/think▷7h", "7h"),
    ("<|START_THINKING|>Move: 7s<|END_THINKING|><|START_RESPONSE|>7h<|END_RESPONSE|>", "7h"),
    ("<|channel>thought\nMove: 7s\n<channel|>7h", "7h"),
    ("<|channel|>analysis<|message|>Move: 7s<|end|><|channel|>final<|message|>7h<|return|>", "7h"),
    ("analysisWe could say\nMove: 7s\nassistantfinalMove: 7h", "7h"),
    ("Here is my thought process:\nMove: 7s\nHere is my response:\n7h", "7h"),
]

NO_MOVE = [
    # Cards that are only discussed
    "Playing 7s would help the others, so 7h is best.",
    "7s would be a mistake.",
    "7s, since it frees the 8s, would be a mistake.",
    "I do not want to play 7h.",
    "I won't play [7s].",
    "The 7h opens up my 6h and 5h.",
    "If I play 7s, seat 2 goes out.",
    "I'll play 7s if nobody else does.",
    "I'll play 7s next turn.",
    "I'll play 7s. No, wait.",
    "Seat 2 will play 7s.",
    "Should I play 7s?",
    "7s?",
    "Which card must I keep?\n7s",
    "Cards to keep:\n7s",
    "Cards to keep:\n7h\n7s",
    "Cards to keep:\n1. 7s",
    "- 7h\n- 7s",
    "7h\n7s",
    "7h or 7s",
    "~~7s~~",
    "Worst move: 7s",
    "**7h**\n\nOption considered\n- Move: 7s",
    "Seat 2's last move: 7s",
    "My next move is 8d.",
    "Je ne joue pas le 7s.",
    "The others will have to pass.",
    "As I see it, any will do.",
    # A label without one move after it
    "7s gives too much away.\nMove: none",
    "Move: 7s\nNo.\nMove: none",
    "7s gives too much away.\nMove:",
    "Move: not 7s",
    "Move: 7s is bad",
    "Move: 7h or 7s",
    "Move: 7h, 7s",
    "Move: 7s?",
    '{"reason": "7s is bad", "move": null}',
    '{"rejected": {"move": "7s"}}',
    '{"move": ["7h", "7s"]}',
    '{"action": "hold", "card": "7s"}',
    '{"card": "7s", "play": false}',
    '{"card": "7s", "verdict": "avoid", "choice": "7h"}',
    '{"avoid": "7s"}',
    # Prose, which is never read for a move
    "I'll play 7h.",
    "7h is best.\n\n**Next turn**\nI'll play 8d.",
    "I'll play 7h because it is safe, no wait, 7s",
    # A wrapped line, and a change of mind
    "I should certainly not\nplay 7s.",
    "7h is best, and I should certainly not\nplay 7s.",
    "Move: 7s\nActually, I'll play Kd instead.",
    "Move: 7s\nCorrection: Kd",
    "Move: 7h\nNo, wait.",
    "Move: 7h\nActually, 7s is better.",
    # Reasoning that never ends, or is all there is
    "<think>Move: 7s",
    "<think>Move: 7s</think>",
    "[THINK]Hmm.\nMove: 7s",
    "<|channel|>analysis<|message|>Move: 7s",
    "analysisWe could say\nMove: 7s",
    # No card at all
    "<script>alert('x')</script><b>=1+1</b>",
    "x7h 17h 7hh",
]

SEVERAL = [
    "Move: 7h (or 7s)",
    "Move: 7h\nAlternative move: 7s",
    "Move: 7h\nReason: my next move is 8d",
    "Move: 7h\nOn second thought...\nMove: 7s",
    "Move: 7h\nBut 7s is better.",
    "I'll play 7s. No, that frees the 8s.\nMove: 7h",
    "I'll play 7h.\n\n### Rejected alternative\nMove: 7s",
    "The best move is 7h.\n\n### Rejected alternative\nMove: 7s",
    "I choose 7h because it is safe.\n\nNext turn\nMove: 8d",
    "**My move**: 7h\n\nNext turn\nMove: 8d",
    "Action: 7h\n\nNext turn\nMove: 8d",
    "**7h**\n\nOption considered\nMove: 7s",
    "Card: 7h\n\nNext turn\nMove: 8d",
    "The best is 7h. Here is the card to hold back.\n7s",
    '{"move": "7s", "final_move": "7h"}',
    "Move: Kd\nMove: 7h",
    '{"move": "7h", "move": "7s"}',
    '{"move": "7h"}\n{"move": "7s"}',
]

OTHER_FAULTS = [
    ("", "no text"),
    (None, "no text"),
    (6, "no text"),
    pytest.param("7h " * 40_000, "over 100,000 characters", id="huge"),
    pytest.param('{"a":' * 19_000, "no move", id="deep"),
    ('7s gives too much away.\n{"move": "Kd"}', "Kd is not a legal move"),
    ("7h is weak.\nMove: 9c", "9c is not a legal move"),
]


@pytest.mark.parametrize(("reply", "move"), STATED)
def test_a_reply_that_states_one_move_is_read(reply, move):
    assert move_in(reply, LEGAL) == move


@pytest.mark.parametrize(
    ("reply", "fault"),
    [(reply, "no move") for reply in NO_MOVE]
    + [(reply, "several moves") for reply in SEVERAL]
    + OTHER_FAULTS,
)
def test_any_other_reply_is_refused(reply, fault):
    with pytest.raises(IllegalMoveError, match=fault):
        move_in(reply, LEGAL)


def test_textarenas_brackets_state_a_move_anywhere():
    for reply in ("I play [7h] now.", "7s is bad, so [7h] is best", "My move is [7h], not [7s]."):
        assert move_in(reply, LEGAL, brackets=True) == "7h"
    for reply in ("I won't play [7s].", "[7h] or [7s]", "If I play [7s], I lose."):
        with pytest.raises(IllegalMoveError):
            move_in(reply, LEGAL, brackets=True)


PIECES = st.sampled_from([*LEGAL, "Move:", " of ", "\n", "\u017f", "K", "♥", "{", '"', ". "])


@given(st.lists(PIECES | st.text(max_size=3)))
def test_any_text_gives_a_legal_move_or_a_refusal(parts):
    try:
        move = move_in("".join(parts), LEGAL)
    except IllegalMoveError:
        return
    assert move in LEGAL
