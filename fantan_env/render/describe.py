"""A position and its rules in words, for people and language models. All of it is ASCII."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..errors import whole_number
from ..notation import ROW, SUITS, counted
from ..observation.layout import Observation, layout_of
from ..observation.reading import masks_of
from ..observation.view import View, decode
from ..rules import Rules, resolve_rules

SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")


def describe(
    observation: Observation, rules: Rules | None = None, *, seat: int = 0, **rule_keywords: Any
) -> str:
    """All that a seat knows of a position, ending with its legal moves if it is to move.

    An observation does not say whose it is, so its viewer is called seat 0, or `seat`.
    """
    rules = resolve_rules(rules, rule_keywords)
    seat, view = whole_number("seat", seat, 0, rules.players - 1), decode(observation, rules)
    seats = [f"seat {(seat + place) % rules.players}" for place in range(rules.players)]
    parts = [
        [f"You are {seats[0]}, of {rules.players} players. The dealer is {seats[view.dealer]}."],
        ["Moves so far:" if view.moves else "Nobody has moved yet.", *_rounds(view, rules, seats)],
        ["On the table:", *_rows(view, rules)],
        ["Players, in turn from you:", *_players(view, rules, seats)],
        [f"The pot holds {counted(view.pot, 'chip')}."] if rules.has_chips else [],
        [f"Open to whoever holds them: {_listed(view.open, rules)}"],
        [f"Your hand: {_listed(view.hand, rules)}"],
    ]
    if view.to_move is None:
        parts += [["The game is over."]]
    elif view.to_move:
        parts += [[f"It is the turn of {seats[view.to_move]}."]]
    else:
        parts += [[f"It is your turn. Legal moves: {_listed(_legal(observation, rules), rules)}"]]
    return "\n".join(line for part in parts for line in part)


def describe_rules(rules: Rules | None = None, **rule_keywords: Any) -> str:
    """The rules in force, one to a line."""
    rules = resolve_rules(rules, rule_keywords)
    return "\n".join([*_play(rules), *_stakes(rules), *_scoring(rules), _aim(rules)])


def _listed(actions: Iterable[int], rules: Rules) -> str:
    return ", ".join(map(rules.name, actions)) or "none"


def _legal(observation: Observation, rules: Rules) -> list[int]:
    (mask,) = masks_of(rules, layout_of(rules).checked(observation, rows=False)[None])
    given = observation.get("action_mask", mask) if isinstance(observation, Mapping) else mask
    return np.intersect1d(np.flatnonzero(mask), np.flatnonzero(given)).tolist()


def _rounds(view: View, rules: Rules, seats: list[str]) -> Iterator[str]:
    turns = [f"{seats[seat]} {rules.name(action)}" for seat, action in view.moves]
    for start in range(0, len(turns), rules.players):
        yield "  " + ", ".join(turns[start : start + rules.players])


def _rows(view: View, rules: Rules) -> Iterator[str]:
    for suit, name in enumerate(SUIT_NAMES[: rules.suits]):
        yield f"  {name}: {_listed((card for card in view.table if card // ROW == suit), rules)}"


def _players(view: View, rules: Rules, seats: list[str]) -> Iterator[str]:
    for place, name in enumerate(seats):
        notes = [counted(view.hand_sizes[place], "card"), counted(view.passes[place], "pass")]
        if rules.series_to:
            notes += [counted(view.scores[place], "point")]
        refused = [card for card in view.passed_on[place] if card not in view.table]
        if refused and place:
            notes += [f"passed on {' '.join(map(rules.name, refused))}"]
        yield f"  {name}{'' if place else ' (you)'}: {', '.join(notes)}"


def _play(rules: Rules) -> Iterator[str]:
    suits = ", ".join(f"{SUITS[suit]} for {SUIT_NAMES[suit]}" for suit in range(rules.suits))
    ten = " T is the ten." if "T" in rules.ranks else ""
    yield f"All {rules.deck_size} cards are dealt among {rules.players} players, who hide them."
    yield f"Each suit runs {' '.join(rules.ranks)}, and does not wrap round.{ten}"
    yield f"A card is written as its rank, then its suit: {suits}."
    if rules.opening_card:
        yield f"Whoever holds the {rules.opening_card} begins, and it must be the first card."
    else:
        yield "The seat after the dealer begins."
    yield (
        f"Each seat in turn plays one card: any {rules.start_rank}, or a card next in rank to one "
        "of its own suit on the table."
    )
    if rules.voluntary_pass:
        yield (
            "A player who cannot play must pass, and one who can play may still "
            "pass. But once everyone has passed in a row, whoever can play must."
        )
    else:
        yield "A player who can play must. One who cannot passes."
    yield "The first player with no cards left wins the deal, which ends at once."


def _stakes(rules: Rules) -> Iterator[str]:
    short = rules.short_hand_ante if rules.deck_size % rules.players else 0
    for chips, sentence in (
        (rules.ante, "Each player antes {} to the pot."),
        (short, "Each player with the smaller hand also antes {}."),
        (rules.pass_stake, "A pass costs {}, paid to the pot."),
        (
            rules.fine * rules.voluntary_pass,
            "A pass with a playable card costs {} in all. It looks like any other pass, and is "
            "settled when the deal ends.",
        ),
        (
            rules.seven_fine * rules.voluntary_pass,
            f"For each {rules.start_rank} held on such a pass, the player also pays {{}} to the "
            "holder of each card next to it in its suit.",
        ),
        (rules.card_stake, "When the deal ends, each card left in a hand costs {} to the pot."),
    ):
        if chips:
            yield sentence.format(counted(chips, "chip"))
    if rules.has_chips:
        yield "The winner of the deal takes the pot."


def _scoring(rules: Rules) -> Iterator[str]:
    if rules.series_to or rules.reward_mode == "points":
        worth = "its pips (A is 1, J 11, Q 12, K 13)" if rules.scoring == "pips" else "1 point"
        yield f"Each card left in a hand scores {worth} against its holder."
    if rules.series_to:
        yield (
            f"Deals go on, with the next seat dealing, until a total reaches {rules.series_to} "
            "points. The lowest total then wins the series."
        )


def _aim(rules: Rules) -> str:
    win = "win the series" if rules.series_to else "be the first out"
    aims = {"chips": "win as many chips as you can", "points": "score as few points as you can"}
    return f"Your aim is to {aims.get(rules.reward_mode, win)}."
