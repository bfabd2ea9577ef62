"""Games as JSON, for the page to draw. The page knows no rules. A *frame* is one position."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fantan_env import PASS, POT, Game, Rules, slices
from fantan_env.notation import SUITS
from fantan_env.render.ledger import net_chips
from fantan_env.render.scene import scene_of

from ..hosted_game import price_of_a_pass, refusal_of
from .rule_text import about_points, keywords_of, lesson, names_under, summary, variant_title
from .saved_games import SavedGame

Json = dict[str, Any]


def state_of(saved: SavedGame, on_the_way: Sequence[Json] = ()) -> Json:
    """All that the page is told of a game. Until a deal ends, it is what the person can see."""
    hosted, header, rules = saved.hosted, saved.header, saved.hosted.rules
    game, yours = hosted.game, saved.status == "your_move"
    legal = game.legal_actions() if yours else []
    has_ended_a_deal = game.deal > 1 or hosted.between_deals
    return {
        "game": saved.number,
        "at": header.revision,
        "step": hosted.step,
        "status": saved.status,
        "setting": setting_of(rules),
        "rules": keywords_of(rules),
        "summary": summary(rules),
        "players": hosted.players,
        "you": hosted.person,
        "frames": [*on_the_way, frame_of(game, hosted.person)],
        "moves": moves_of(game),
        "legal": [rules.name(action) for action in legal],
        "refusals": _refusals(game) if yours else {},
        "price_of_a_pass": price_of_a_pass(game) if yours else None,
        "can_take_back": hosted.can_take_back and not header.failed,
        "has_record": header.over or hosted.person is None or has_ended_a_deal,
        "aids": header.aids,
        "ledger": ledger_of(game),
        "failed": header.failed,
        # JavaScript would round a number.
        "seed": str(hosted.seed) if header.over and not hosted.opening else None,
    }


def setting_of(rules: Rules) -> Json:
    """What stays the same through a game."""
    return {
        "title": variant_title(rules),
        "players": rules.players,
        "ranks": rules.ranks,
        "start_rank": rules.start_rank,
        "suits": SUITS[: rules.suits],
        "largest_hand": rules.largest_hand,
        "has_chips": rules.has_chips,
        "voluntary_pass": rules.voluntary_pass,
        "about_points": about_points(rules),
        "series_to": rules.series_to,
        "lesson": lesson(rules),
    }


def frame_of(game: Game, viewer: int | None) -> Json:
    """A position as one seat sees it, or a spectator. Once a deal has ended, all is shown."""
    rules, moves, ended = game.rules, game.moves, game.winner is not None
    scene = scene_of(game, None if ended else viewer)
    open_cards = np.flatnonzero(game.observe(0)["observation"][slices(rules)["open"]])
    names = names_under(rules)
    latest = {seat: names[action] for seat, action in moves[-rules.players :]}

    def named(cards: Iterable[int]) -> list[str]:
        return [names[card] for card in sorted(cards)]

    last = scene.last_move
    return {
        "deal": scene.deal,
        "turn": len(moves),
        "dealer": scene.dealer,
        "to_move": scene.to_move,
        "winner": scene.winner,
        "starred": _starred(game),
        "pot": scene.pot,
        "layout": named(scene.layout),
        "open": [] if ended else named(open_cards),
        "playable": named(scene.playable),
        "last": last
        and {"seat": last.seat, "move": names[last.action], "by_choice": last.by_choice},
        "seats": [
            {
                "cards": seat.hand_size,
                "passes": seat.passes,
                "score": seat.score,
                "hand": None if seat.hand is None else named(seat.hand),
                "last": latest.get(number),
            }
            for number, seat in enumerate(scene.seats)
        ],
    }


def _starred(game: Game) -> list[int]:
    """The winners of a series that has ended, or else whoever has gone out."""
    if game.winner is None:
        return []
    return game.winners() if game.rules.series_to and game.over else [game.winner]


def moves_of(game: Game) -> list[Json]:
    """Each turn of the deal on the table."""
    names = names_under(game.rules)
    return [{"seat": seat, "move": names[action]} for seat, action in game.moves]


def ledger_of(game: Game) -> Json | None:
    """The accounts of the deal on the table, if it has ended."""
    if game.winner is None:
        return None
    paid = game.payments()

    def items(seat: int) -> list[Json]:
        return [
            {
                "chips": net_chips([one], seat),
                # A payment's reason speaks of the seat that is paid.
                "reason": one.reason.replace("blocked by", "fine for")
                if seat == one.payer
                else one.reason,
                "other": None if POT in (one.payer, one.payee) else one.payer + one.payee - seat,
            }
            for one in paid
            if seat in (one.payer, one.payee)
        ]

    return {
        "winner": game.winner,
        "series_winners": game.winners() if game.rules.series_to else [],
        "starred": _starred(game),
        "seats": [
            {
                "items": items(seat),
                "chips": net_chips(paid, seat),
                "total_chips": game.chips[seat],
                "cards": len(game.hand(seat)),
                "points": game.points(seat),
                "total_points": game.scores[seat],
                # In each unit that a review may use. A deal of a series is never valued as a win.
                "worth": {
                    "chips": net_chips(paid, seat),
                    "points": -game.points(seat),
                    "win": game.returns()[seat],
                },
            }
            for seat in range(game.rules.players)
        ],
    }


def _refusals(game: Game) -> dict[str, str | None]:
    """Why the person may not play each of their other cards, or pass."""
    illegal = {*game.hand(game.seat), PASS} - {*game.legal_actions()}
    return {game.rules.name(action): refusal_of(game, action) for action in sorted(illegal)}
