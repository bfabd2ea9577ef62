"""Checking what callers give a game: seats, actions, ready-made deals and attributes."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array
from ..core.deal import cards_due, open_cards
from ..core.state import NOBODY, Table, pack
from ..errors import FanTanError, IllegalMoveError, MalformedError, unknown, whole_number
from ..notation import CARDS, PASS, words
from ..rules import RULE_TYPES, Rules, card_names

Class = TypeVar("Class", bound=type)


def checked_seat(name: str, seat: object, rules: Rules) -> int | None:
    return None if seat is None else whole_number(name, seat, 0, rules.players - 1)


def checked_action(action: object, highest: int = PASS) -> int:
    """One action, as a Python int."""
    if (type(action) is int or isinstance(action, np.integer)) and 0 <= action <= highest:
        return int(action)
    return int(checked_actions(action, (), highest))


def checked_move(rules: Rules, move: object) -> int:
    """One action, or its text."""
    return rules.action(move) if isinstance(move, str) else checked_action(move)


def checked_actions(actions: object, shape: tuple[int, ...], highest: int = PASS) -> Array:
    """Actions of the given shape, each from 0 to the highest."""
    array = integer_actions(actions, shape, highest)
    outside = (array < 0) | (array > highest)
    if outside.any():
        raise MalformedError(f"action {array[outside][0]} is outside the range 0 to {highest}")
    return array


def integer_actions(actions: object, shape: tuple[int, ...], highest: int = PASS) -> Array:
    """A fresh int64 array of the given shape."""
    try:
        array = np.asarray(actions)
    except ValueError as error:
        raise MalformedError(f"actions must have shape {shape}: {error}") from None
    if array.dtype.kind not in "iu":
        shown = array.dtype if array.ndim else f"{actions!r:.60}"
        raise MalformedError(f"an action must be an integer from 0 to {highest}, not {shown}")
    if array.shape != shape:
        wanted = f"actions of shape {shape}" if shape else "a single action"
        raise MalformedError(f"expected {wanted}, not an array of shape {array.shape}")
    return array.astype(np.int64)


def illegal_move(rules: Rules, table: Table, action: int) -> IllegalMoveError:
    """The error that explains an illegal move, from what its player can see."""
    seat, hand = table.seat, int(table.hands[table.seat])
    if action == PASS:
        playable = card_names(rules, hand & open_cards(pack(rules), table.layout))
        stalled = table.passes_in_a_row >= rules.players
        reason = "everyone has passed in a row, so " if stalled else ""
        reason += f"{' or '.join(playable.split())} must be played"
        return IllegalMoveError(f"seat {seat} cannot pass: {reason}")
    if not pack(rules).deck >> action & 1:
        return IllegalMoveError(f"seat {seat} cannot play action {action}: it is not in this deck")
    if table.layout >> action & 1:
        reason = "it is already on the table"
    elif not hand >> action & 1:
        reason = "it is in another hand"
    elif rules.opening_card and not table.layout:
        reason = f"the deal must open with {rules.opening_card}"
    else:
        inward = action - 1 if pack(rules).upper >> action & 1 else action + 1
        reason = f"{rules.name(inward)} is not on the table yet"
    return IllegalMoveError(f"seat {seat} cannot play {rules.name(action)}: {reason}")


@dataclasses.dataclass(frozen=True)
class GivenDeal:
    """The parts of a first deal that a caller has fixed."""

    dealer: int = NOBODY
    hands: tuple[int, ...] = ()  # a bitboard for each seat

    def __bool__(self) -> bool:
        return self.dealer != NOBODY or bool(self.hands)


def checked_options(rules: Rules, options: Mapping[str, Any] | None, *others: str) -> GivenDeal:
    """Read the deal in reset options. Other keys pass, as other libraries' checks require."""
    if options is None:
        return GivenDeal()
    if not isinstance(options, Mapping):
        raise MalformedError(f"options must be a dict, not {type(options).__name__}")
    known = ("dealer", "hands", *others)
    for key in options.keys() - known:
        if key in ("seed", "seat", "opponents", *RULE_TYPES):
            where = "to reset" if key == "seed" else "when the environment is made"
            raise MalformedError(f"{key!r} is not an option; pass {key}= {where}")
        if get_close_matches(str(key).lower(), known, n=1, cutoff=0.8):
            raise MalformedError(unknown("option", key, known))
    return checked_deal(rules, options.get("dealer"), options.get("hands"))


def checked_scores(rules: Rules, scores: Any) -> tuple[int, ...]:
    """The totals from which a series goes on."""
    if rules.series_to is None:
        raise MalformedError("scores carry over only in a series; give series_to too")
    if not _is_list(scores) or len(scores) != rules.players:
        found = len(scores) if _is_list(scores) else repr(scores)
        raise MalformedError(f"expected {rules.players} scores, not {found}")
    return tuple(whole_number("score", score, 0, rules.series_to - 1) for score in scores)


def checked_deal(rules: Rules, named_dealer: object, given: Any) -> GivenDeal:
    """Read a dealer and hands, either of which may be None."""
    named = checked_seat("dealer", named_dealer, rules)
    dealer = NOBODY if named is None else named
    if given is None:
        return GivenDeal(dealer)
    if not _is_list(given) or len(given) != rules.players:
        raise MalformedError(f"hands must be a list of {rules.players} hands, one for each seat")

    hands: list[int] = []
    for hand in given:
        hands.append(read_hand(rules, hand, taken=sum(hands)))
    return whole_deal(rules, dealer, hands)


def whole_deal(rules: Rules, dealer: int, hands: list[int]) -> GivenDeal:
    """Check that these bitboards hold the deck, in shares that the dealer, if any, would deal."""
    if missing := pack(rules).deck & ~sum(hands):
        raise MalformedError(f"the deal is missing {card_names(rules, missing)}")

    sizes = [hand.bit_count() for hand in hands]
    seats = range(rules.players)
    due = {one: [int(cards_due(pack(rules), one, seat)) for seat in seats] for one in seats}
    fitting = [one for one in seats if due[one] == sizes and dealer in (one, NOBODY)]
    if not fitting:
        one = seats[dealer]
        raise MalformedError(
            f"the hands hold {sizes} cards, but dealer {one} would deal {due[one]}"
        )
    # Unequal hands show who dealt.
    return GivenDeal(fitting[0] if len(fitting) == 1 else dealer, tuple(hands))


def read_hand(rules: Rules, hand: object, taken: int) -> int:
    """A hand as text, a list of cards or 52 zeros and ones. No card may be already `taken`."""
    cards: Any = words(hand) if isinstance(hand, str) else hand
    if not _is_list(cards):
        raise MalformedError(f"a hand must be text such as '7h Td', not {hand!r:.60}")
    if len(cards) == CARDS and all(np.ndim(flag) == 0 and flag in (0, 1) for flag in cards):
        cards = np.flatnonzero(cards)
    held = 0
    for card in cards:
        action = rules.action(card if isinstance(card, str) else rules.name(card))
        if action == PASS:
            raise MalformedError("a pass is not a card")
        if (held | taken) >> action & 1:
            raise MalformedError(f"{rules.name(action)} is repeated in the deal")
        held |= 1 << action
    return held


def _is_list(given: object) -> bool:
    if isinstance(given, np.ndarray):
        return given.ndim > 0
    return isinstance(given, Sequence) and not isinstance(given, str | bytes)


def fixed_when_made(*names: str) -> Callable[[Class], Class]:
    """Refuse to set these attributes, or a rule setting, where the new value would be ignored.

    One that the class annotates is set once, as it is made. Unlike a `__setattr__`, this costs the
    other attributes nothing.
    """

    def decorate(cls: Class) -> Class:
        for name in (*names, *RULE_TYPES):
            setattr(cls, name, _SetOnce(name) if name in cls.__annotations__ else _NeverSet(name))
        return cls

    return decorate


@dataclasses.dataclass(frozen=True)
class _SetOnce:
    name: str

    def __set__(self, owner: object, value: object) -> None:
        if self.name in vars(owner):
            raise self._refusal(owner)
        vars(owner)[self.name] = value

    def _refusal(self, owner: object) -> FanTanError:
        kind = type(owner).__name__
        return FanTanError(f"{self.name} cannot be set on a {kind}; pass it when you make one")


class _NeverSet(_SetOnce):
    """A user's subclass may still have an attribute of its own by this name."""

    def __set__(self, owner: object, value: object) -> None:
        if self.name in vars(type(owner)):
            raise self._refusal(owner)
        vars(owner)[self.name] = value

    def __get__(self, owner: object, cls: type) -> Any:
        if owner is None or self.name not in vars(owner):
            raise AttributeError(f"{cls.__name__!r} object has no attribute {self.name!r}")
        return vars(owner)[self.name]
