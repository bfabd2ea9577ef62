"""Checking what callers give an environment: seeds, actions and ready-made deals."""

import dataclasses
import secrets
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .core.deal import begin_deal, cards_due, open_cards
from .core.episode import begin_episode
from .core.state import NOBODY, Array, Table, pack
from .errors import IllegalMoveError, MalformedError, one_of, whole_number
from .notation import PASS, cards_in, words
from .rules import Rules


def checked_seed(seed: object) -> int:
    """A seed as a 63-bit key; a fresh one for `None`."""
    return secrets.randbits(63) if seed is None else whole_number("seed", seed, 0) % 2**63


def checked_on_illegal(on_illegal: object) -> str:
    return one_of("on_illegal", on_illegal, ("forfeit", "raise"))


def checked_seat(name: str, seat: object, rules: Rules) -> int | None:
    return None if seat is None else whole_number(name, seat, 0, rules.players - 1)


def checked_action(action: object) -> int:
    """One action, as a Python int."""
    if (type(action) is int or isinstance(action, np.integer)) and 0 <= action <= PASS:
        return int(action)
    return int(checked_actions(action, ()))


def checked_actions(actions: object, shape: tuple[int, ...]) -> Array:
    """Actions of the given shape, each from 0 to 52."""
    array = integer_actions(actions, shape)
    outside = (array < 0) | (array > PASS)
    if outside.any():
        raise MalformedError(f"action {array[outside][0]} is outside the range 0 to {PASS}")
    return array


def integer_actions(actions: object, shape: tuple[int, ...]) -> Array:
    """A fresh int64 array of the given shape."""
    try:
        array = np.asarray(actions)
    except ValueError as error:
        raise MalformedError(f"actions must have shape {shape}: {error}") from None
    if array.dtype.kind not in "iu":
        shown = array.dtype if array.ndim else f"{actions!r:.60}"
        raise MalformedError(f"an action must be an integer from 0 to {PASS}, not {shown}")
    if array.shape != shape:
        wanted = f"actions of shape {shape}" if shape else "a single action"
        raise MalformedError(f"expected {wanted}, not an array of shape {array.shape}")
    return array.astype(np.int64)


def illegal_move(rules: Rules, table: Table, action: int) -> IllegalMoveError:
    """The error that explains an illegal move, from what its player can see."""
    seat, hand = table.seat, int(table.hands[table.seat])
    playable = " ".join(map(rules.name, cards_in(hand & open_cards(pack(rules), table.layout))))
    if action == PASS:
        stalled = table.passes_in_a_row >= rules.players
        reason = "everyone has passed in a row, so " if stalled else ""
        return IllegalMoveError(f"seat {seat} cannot pass: {reason}it must play one of {playable}")
    if not pack(rules).deck >> action & 1:
        return IllegalMoveError(f"seat {seat} cannot play action {action}: it is not in this deck")
    if table.layout >> action & 1:
        reason = "it is already on the table"
    elif not hand >> action & 1:
        reason = "it is not in that hand"
    elif rules.opening_card and not table.layout:
        reason = f"the deal must open with {rules.opening_card}"
    else:
        inward = action - 1 if pack(rules).upper >> action & 1 else action + 1
        reason = f"{rules.name(inward)} is not on the table yet"
    return IllegalMoveError(f"seat {seat} cannot play {rules.name(action)}: {reason}")


def raise_or_warn(error: IllegalMoveError, on_illegal: str) -> None:
    if on_illegal == "raise":
        raise error
    # One fixed text, which Python shows once however many moves a learner gets wrong.
    warnings.warn(
        "An illegal move forfeited the episode. Use the action mask, "
        "or on_illegal='raise' to see the move.",
        stacklevel=3,
    )


@dataclasses.dataclass(frozen=True)
class GivenDeal:
    """The parts of a first deal that a caller has fixed."""

    dealer: int = NOBODY
    hands: tuple[int, ...] = ()

    def begin(self, rules: Rules, table: Table, key: int) -> None:
        begin_episode(pack(rules), table, key, self.dealer)
        self.replace_hands(rules, table)

    def replace_hands(self, rules: Rules, table: Table) -> None:
        if self.hands:
            table.hands[: rules.players] = self.hands
            begin_deal(pack(rules), table)


def checked_deal(rules: Rules, options: Mapping[str, Any] | None) -> GivenDeal:
    """Read the `dealer` and `hands` of reset options, ignoring other keys."""
    if options is None:
        return GivenDeal()
    if not isinstance(options, Mapping):
        raise MalformedError(f"options must be a dict, not {type(options).__name__}")
    named, given = checked_seat("dealer", options.get("dealer"), rules), options.get("hands")
    dealer = NOBODY if named is None else named
    if given is None:
        return GivenDeal(dealer)
    if isinstance(given, str) or not isinstance(given, Sequence) or len(given) != rules.players:
        raise MalformedError(f"hands must be a list of {rules.players} hands, one for each seat")

    hands: list[int] = []
    for hand in given:
        hands.append(read_hand(rules, hand, taken=sum(hands)))
    if missing := cards_in(pack(rules).deck & ~sum(hands)):
        raise MalformedError(f"the deal is missing {' '.join(map(rules.name, missing))}")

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
    """A hand, given as text or as a list of cards, none of which may be already `taken`."""
    cards = words(hand) if isinstance(hand, str) else hand
    if not isinstance(cards, Sequence | np.ndarray):
        raise MalformedError(f"a hand must be text such as '7h Td', not {hand!r:.60}")
    held = 0
    for card in cards:
        action = rules.action(card if isinstance(card, str) else rules.name(card))
        if action == PASS:
            raise MalformedError("a pass is not a card")
        if (held | taken) >> action & 1:
            raise MalformedError(f"{rules.name(action)} is repeated in the deal")
        held |= 1 << action
    return held
