"""Reading the move that a reply states. A card that is only discussed is never taken."""

import json
import re
from collections.abc import Collection

from fantan_env.errors import IllegalMoveError
from fantan_env.notation import RANKS, SUITS, clean_card
from fantan_env.render.describe import SUIT_NAMES

MOST_CHARACTERS = 100_000

_RANK_NAMES = "ace two three four five six seven eight nine ten jack queen king"
_RANK_OF = dict(zip(_RANK_NAMES.split(), RANKS, strict=True))
_RANK = f"10|[{RANKS}]"
_MOVE = re.compile(
    rf"""\b(?<!\w')(?:
        (?P<rank>{"|".join(_RANK_OF)}|{_RANK})\ (?:of\ )?(?P<suit>{"|".join(SUIT_NAMES)})
        | (?:{_RANK})(?:[{SUITS}]|\ ?[♣♦♥♠♧♢♡♤])
        | pass
    )(?!\w)""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_ALSO_WORDS = ("as", "ad", "ah")

# What opens and closes a model's reasoning, where the server has left it in the reply.
_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
_REASONING = (
    (f"<{_TAG}>", f"</{_TAG}>"),  # DeepSeek, Qwen, Seed and most others
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"<\|channel\|>analysis", r"<\|channel\|>final"),  # gpt-oss
    (r"\A(?-i:analysis[A-Z])", "assistantfinal"),  # gpt-oss, without its special tokens
    (r"\AHere is my thought process:", "Here is my response:"),  # Granite
)
_OPENS, _CLOSES = ("|".join(marks) for marks in zip(*_REASONING, strict=True))
# The opening mark is often part of the prompt, and so missing from the reply.
_THOUGHTS = re.compile(rf"(?is)\A.*(?:{_CLOSES})|(?:{_OPENS}).*")

# These leave plain sentences, one to a line, with every label spelled `Move:`.
_TIDYING = (
    (r"\\boxed|<(?:answer|move)>", "\nMove: "),
    (r"<\|\w+\|>|</(?:answer|move)>|</?response>|```\w*$", "\n"),
    (r"^ *(?:\d+[.)]|[*+•]) ", "- "),  # An item of a list is only an option.
    (r"(\bmove\W*:[^\n(]{2,25}?) (?:\(|[-–—] |because )", r"\1\n"),  # A reason may follow.
    (r"\\text\w*|\B'|'\B|[][(){}*_`#$\\\"“”\ufe0f\ufeff]", " "),
    (r"[^\S\n]+", " "),
    (r"(?<=[.!?]) ", "\n"),
    (r"^ ?(?:final )?(?:move|answer) ?:\s*", "Move: "),
)
_LABEL = "Move:"
# The rest can only refuse a reply: they find a second move, or a change of mind.
_CLAIM = re.compile(
    r"(?i)^(?:(?:(?:my|the|final|best|chosen) )*(?:move|answer|action|card|choice|decision)"
    r"(?: ?:| is:?)|I(?:['\u2019]ll| will)? (?:play|choose|pick|go with))"
    r"(?P<move>.*?)(?:\b(?:because|since)\b.*)?$"
)
_RETRACTION = re.compile(r"(?i)\b(?:actually|correction|instead|second thought|wait)\b")
_DOUBTED = re.compile(
    r"(?i)(?:\b(?:not|never|avoid|than|instead|if|later|next)|n['\u2019]t)\b[^,.;:!?\n]*\Z"
)


def move_in(reply: object, legal: Collection[str], *, brackets: bool = False) -> str:
    """The one move that a reply states, or an `IllegalMoveError` that says what is wrong.

    It is stated after `Move:`, as the `move` of a JSON object, or bare as the last sentence. With
    `brackets`, as in TextArena, a move in square brackets is stated wherever it stands.
    """
    if not isinstance(reply, str) or not reply.strip():
        raise IllegalMoveError("the reply held no text")
    if len(reply) > MOST_CHARACTERS:
        raise IllegalMoveError(f"the reply was over {MOST_CHARACTERS:,} characters long")
    text = _with_json_as_labels(_THOUGHTS.sub("", reply))
    sentences = _sentences(text + _brackets_as_labels(text) if brackets else text)
    move, rest = _last_stated(sentences)
    if not move:
        raise IllegalMoveError("the reply named no move as its choice")
    if move not in legal:
        raise IllegalMoveError(f"{move} is not a legal move now")
    claimed = (_only_move(_CLAIM.sub(r"\g<move>", sentence)) for sentence in sentences)
    named = (_spelled(one) for one in _MOVE.finditer(rest) if one[0] not in _ALSO_WORDS)
    meant = dict.fromkeys([*filter(None, claimed), *(one for one in named if one in legal)])
    if len(meant) > 1:
        raise IllegalMoveError(f"the reply named several moves: {', '.join(meant)}")
    return move


def _last_stated(sentences: list[str]) -> tuple[str | None, str]:
    """The last move to be stated, and the part of the reply that may name no other legal one."""
    if labels := [number for number, one in enumerate(sentences) if one.startswith(_LABEL)]:
        line, _, after = "\n".join(sentences[labels[-1] :]).partition("\n")
        return None if _RETRACTION.search(after) else _only_move(line.removeprefix(_LABEL)), after
    *earlier, last = sentences or [""]
    # After a question or an unfinished sentence, a card may answer that, or end a list.
    stands_alone = not earlier or earlier[-1].endswith((".", "!"))
    return _only_move(last) if stands_alone else None, "\n".join(earlier)


def _only_move(text: str) -> str | None:
    """The move, if the text is one move and nothing else. It may be spelled twice over."""
    moves, rest = set(map(_spelled, _MOVE.finditer(text))), _MOVE.sub("", text)
    return moves.pop() if len(moves) == 1 and rest.strip(" ,.!").lower() in ("", "the") else None


def _spelled(move: re.Match[str]) -> str:
    if move["rank"]:
        return clean_card(_RANK_OF.get(move["rank"].lower(), move["rank"]) + move["suit"][0])
    return "pass" if move[0].lower() == "pass" else clean_card(move[0].replace(" ", ""))


def _with_json_as_labels(text: str) -> str:
    """Replace a JSON object that begins a line with a line for each field but its reasoning."""
    if not (opening := re.search(r"(?m)^ *(?=\{)", text)):
        return text
    try:
        fields, end = json.JSONDecoder(object_pairs_hook=list).raw_decode(text, opening.end())
        lines = "".join(
            f"{_LABEL if name.lower() == 'move' else 'Card:'} {_only_move(str(value))}\n"
            for name, value in fields
            if not name.lower().startswith("reason")
        )
    except (RecursionError, ValueError):
        return text
    return f"{text[: opening.start()]}.\n{lines}{text[end:]}"


def _brackets_as_labels(text: str) -> str:
    """A label for each move in square brackets that its clause does not deny or put off."""
    return "".join(
        f"\n{_LABEL} {found[1]}"
        for found in re.finditer(r"\[([^][]{1,30})\]", text)
        if _only_move(found[1]) and not _DOUBTED.search(text[: found.start()][-60:])
    )


def _sentences(text: str) -> list[str]:
    for pattern, replacement in _TIDYING:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE | re.MULTILINE)
    return [line.strip() for line in text.splitlines() if line.strip()]
