"""Finding the move in a chatty reply. A reply that leaves doubt is refused, never guessed at."""

import re
from collections.abc import Collection, Iterator

from fantan_env.errors import IllegalMoveError
from fantan_env.notation import RANKS, SUITS, clean_card
from fantan_env.render.describe import SUIT_NAMES

MOST_CHARACTERS = 100_000

_RANK_NAMES = "ace two three four five six seven eight nine ten jack queen king"
_RANK_OF = dict(zip(_RANK_NAMES.split(), RANKS, strict=True))
_RANK = f"10|[{RANKS}]"
_MOVE = re.compile(
    rf"""(?<![^\W_])(?<!\w['\u2019])(?:
        (?P<rank>{"|".join(_RANK_OF)}|{_RANK})\ (?:of\ )?(?P<suit>{"|".join(SUIT_NAMES)})
        | (?:{_RANK})(?:[{SUITS}]|\ ?[♣♦♥♠♧♢♡♤])
        | pass
    )(?![^\W_])""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_ALSO_WORDS = {"as", "ad", "ah"}  # unless nothing follows them, or they are written like AS
_THOUGHTS = re.compile(r"(?is)^.*</think(?:ing)?>|<think(?:ing)?>.*")

# Each of these is matched against the text just before a move.
_NEAR = 60
_FILL = r"(?:[^\w,.;?]|_|\b(?:the|my|to|card|play|text)\b)*\Z"
_LABELLED = re.compile(
    rf"(?i)(?:\b(?:move|answer|action|choice|decision)\W{{0,3}}(?:[:=>]|\bis\b)|\\boxed){_FILL}"
)
_DECLARED = re.compile(rf"(?i)\b(?:play(?:ing)?|choose|pick|select|go(?:ing)? with){_FILL}")
_OWN_PASS = re.compile(r"(?i)\b(?:I|I.ll|I will|let.s) \Z")
_IN_ONE_CLAUSE = r"\b(?:(?!\b(?:but|so|and)\b)[^,.;:!?\n]){0,24}\Z"
_DENIED = re.compile(
    rf"(?i)(?:\b(?:not|cannot|never|no|avoid|illegal|than|instead of)|n['\u2019]t){_IN_ONE_CLAUSE}"
)
_SUPPOSED = re.compile(rf"(?i)\b(?:if|could|might|may|later|next|after){_IN_ONE_CLAUSE}")
_CORRECTED = re.compile(r"(?i)\b(?:wait|actually|final(?:ly)?|second thought)\b")


def move_in(reply: object, legal: Collection[str]) -> str:
    """The move that a reply makes, as text, or an `IllegalMoveError` that says what is wrong.

    In order: a line that is only a move and ends the reply; the last labelled move, as in
    `Move: 7h` or `[7h]`; a declared one, as in "I'll play the seven of hearts"; the only legal one
    that it names. Text within `<think>` tags is not read.
    """
    if not isinstance(reply, str) or not reply.strip():
        raise IllegalMoveError("the reply held no text")
    if len(reply) > MOST_CHARACTERS:
        raise IllegalMoveError(f"the reply was over {MOST_CHARACTERS:,} characters long")
    meant = _meant(_THOUGHTS.sub("", reply).strip(), legal)
    if not meant:
        raise IllegalMoveError("the reply named no move")
    allowed = [move for move in meant if move in legal]
    if len(allowed) > 1:
        raise IllegalMoveError(f"the reply named several moves: {', '.join(allowed)}")
    if not allowed:
        raise IllegalMoveError(f"{meant[0]} is not a legal move now")
    return allowed[0]


def _meant(text: str, legal: Collection[str]) -> list[str]:
    """The moves that the reply puts forward in the plainest way that it uses."""
    declared: list[str] = []
    labelled, named, alone = [], [], []
    for move, before, after in _mentions(text):
        line = before.rpartition("\n")[2] + after.partition("\n")[0]
        if not re.search(r"[^\W_]|-", line):
            alone.append((move, after))
        if _DENIED.search(before):
            continue
        listed = _MOVE.match(re.sub(r"^\W*(or\W+)?", "", after.partition("\n")[0]))
        if not listed and (_LABELLED.search(before) or (before[-1:], after[:1]) == ("[", "]")):
            labelled.append(move)
        says = _DECLARED.search(before) or (move == "pass" and _OWN_PASS.search(before))
        if says and not listed and not _SUPPOSED.search(before):
            declared = [move] if _CORRECTED.search(before) else [*declared, move]
        if move != "pass" or not re.match(r" \w", after) or "pass" not in legal:
            named.append(move)
    ending = [move for move, after in alone if len(alone) == 1 and not re.search(r"\w", after)]
    return list(dict.fromkeys(ending or labelled[-1:] or declared or named))


def _mentions(text: str) -> Iterator[tuple[str, str, str]]:
    """Each move named, with the text on either side of it."""
    for found in _MOVE.finditer(text):
        word, (start, end) = found[0], found.span()
        before, after = text[max(0, start - _NEAR) : start], text[end : end + _NEAR]
        if found["rank"]:
            word = _RANK_OF.get(found["rank"].lower(), found["rank"]) + found["suit"][0]
        elif word.lower() in _ALSO_WORDS and not word.isupper():
            begins_sentence = not re.search(r"[\w,:\[] ?\W?\Z", before)
            if (word.islower() or begins_sentence) and re.match(r"[,!]? +\w", after):
                continue
        yield "pass" if word.lower() == "pass" else clean_card(word.replace(" ", "")), before, after
