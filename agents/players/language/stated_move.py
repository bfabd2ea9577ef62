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

_MOVE_FIELDS = ("move", "card", "action", "answer")
# These leave plain sentences, one to a line.
_TIDYING = (
    (r"\u2019", "'"),
    (r"\\boxed|<(?:answer|move)>", "\nMove: "),
    (r"<\|\w+\|>|</(?:answer|move)>|</?response>|```\w*$", "\n"),
    (r"^ *(?:\d+[.)]|[*+•]) ", "- "),
    (r"^(\W*move\W*:.*?[^\s:*]\**) (?:\(|[-\u2013\u2014] )", r"\1 since "),  # a reason, as an aside
    (r"\\text\w*|\B'|'\B|[][(){}*_`#$\\\"“”\ufe0f\ufeff]", " "),
    (r"[^\S\n]+", " "),
    (r" ?:\s*", ": "),
    (r"(?<=[.!?]) ", "\n"),
)

_NOUN = r"(?:(?:my|the) )?(?:(?:final|best|chosen) )?(?:move|answer|action|choice|decision)"
_LABEL = re.compile(rf"(?i)(?:- )?(?:(?:{_NOUN}(?: is)?|card|play): ?)+")
_DECLARATION = re.compile(
    r"(?i)(?:(?:so|therefore|thus|ok|okay|well|I think),? )*"
    r"(?:(?:I|I'll|I will|let's) (?:(?:choose to )?play|choose|pick|go with|(?=pass)):? ?"
    rf"|{_NOUN} is |play )"
)
_REASON = re.compile(r"(?i)\b(?:because|since)\b[^?]*")
_RETRACTION = re.compile(r"(?i)\b(?:actually|correction|instead|second thought|wait)\b")
_BRACKETED = re.compile(r"\[([^][]{1,30})\]")
_DOUBTED = re.compile(
    r"(?i)(?:\b(?:not|never|avoid|than|instead|if|later|next)|n['\u2019]t)\b[^,.;:!?\n]*\Z"
)


def move_in(reply: object, legal: Collection[str], *, brackets: bool = False) -> str:
    """The one move that a reply states, or an `IllegalMoveError` that says what is wrong.

    With `brackets`, as in TextArena, a move in square brackets is stated wherever it stands.
    """
    if not isinstance(reply, str) or not reply.strip():
        raise IllegalMoveError("the reply held no text")
    if len(reply) > MOST_CHARACTERS:
        raise IllegalMoveError(f"the reply was over {MOST_CHARACTERS:,} characters long")
    text = _with_json_as_labels(_THOUGHTS.sub("", reply))
    sentences = _sentences(text + _brackets_as_labels(text) if brackets else text)
    labelled = _labelled(sentences)
    last = max(labelled, default=len(sentences) - 1)
    move = labelled[last] if labelled else _conclusion(sentences)
    if not move or _RETRACTION.search("\n".join(sentences[last + 1 :])):
        raise IllegalMoveError("the reply named no move as its choice")
    # Another legal move may be the one that is meant, unless a label comes after it.
    named = _MOVE.finditer("\n".join(sentences[last if labelled else 0 :]))
    rivals = [_spelled(one) for one in named if one[0] not in _ALSO_WORDS]
    stated = [*labelled.values(), *(_declared(one) or _only_move(one) for one in sentences)]
    if move not in legal and not set(stated) & set(legal):
        raise IllegalMoveError(f"{move} is not a legal move now")
    meant = dict.fromkeys([*filter(None, stated), *(one for one in rivals if one in legal)])
    if len(meant) > 1:
        raise IllegalMoveError(f"the reply named several moves: {', '.join(meant)}")
    return move


def _labelled(sentences: list[str]) -> dict[int, str | None]:
    """The move, or the lack of one, after each label such as `Move:`, by its sentence's number."""
    stated = {}
    for number, sentence in enumerate(sentences):
        if label := _LABEL.match(sentence):
            value = sentence[label.end() :]
            stated[number] = _declared(value) or _only_move(_REASON.sub("", value))
    return stated


def _conclusion(sentences: list[str]) -> str | None:
    """The move of a last sentence that declares one, or is only one."""
    *earlier, last = sentences or [""]
    # After a question or an unfinished sentence, it may answer that, end a list or wrap a line.
    if not earlier or earlier[-1].endswith((".", "!")):
        return _declared(last) or _only_move(last)
    return _declared(last) if last[0].isupper() else None


def _declared(sentence: str) -> str | None:
    """The move in a sentence such as "I'll play 7h", which may go on with "because"."""
    opening = _DECLARATION.match(sentence)
    return _only_move(_REASON.sub("", sentence[opening.end() :])) if opening else None


def _only_move(text: str) -> str | None:
    """The move, if the text is one move and nothing else. It may be spelled twice over."""
    moves, rest = set(map(_spelled, _MOVE.finditer(text))), _MOVE.sub("", text)
    return moves.pop() if len(moves) == 1 and rest.strip(" ,.!").lower() in ("", "the") else None


def _spelled(move: re.Match[str]) -> str:
    if move["rank"]:
        return clean_card(_RANK_OF.get(move["rank"].lower(), move["rank"]) + move["suit"][0])
    return "pass" if move[0].lower() == "pass" else clean_card(move[0].replace(" ", ""))


def _with_json_as_labels(text: str) -> str:
    """Replace a JSON object that begins a line with a label for each field that gives a move."""
    if not (opening := re.search(r"(?m)^ *(?=\{)", text)):
        return text
    try:
        fields, end = json.JSONDecoder(object_pairs_hook=list).raw_decode(text, opening.end())
        labels = "".join(f"Move: {value!r}\n" for value in _move_values(fields))
    except (RecursionError, ValueError):
        return text
    return f"{text[: opening.start()]}.\n{labels}{text[end:]}"


def _move_values(fields: list[tuple[str, object]]) -> list[object]:
    """The values that might be the move. If it is in doubt that any is, the last is None."""
    fields = [(name, value) for name, value in fields if not name.lower().startswith("reason")]
    moves = [value for _, value in fields if isinstance(value, str) and _only_move(value)]
    own = [value for name, value in fields if name.lower() in _MOVE_FIELDS and value != "play"]
    denied = any(value is False for _, value in fields)
    sure = own and not denied and all(value in moves for value in own)
    return [*moves] if sure else [*moves, None]


def _brackets_as_labels(text: str) -> str:
    """A label for each move in square brackets that its clause does not deny or put off."""
    return "".join(
        f"\nMove: {found[1]}"
        for found in _BRACKETED.finditer(text)
        if _only_move(found[1]) and not _DOUBTED.search(text[: found.start()][-60:])
    )


def _sentences(text: str) -> list[str]:
    for pattern, replacement in _TIDYING:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE | re.MULTILINE)
    return [line.strip() for line in text.splitlines() if line.strip()]
