"""A record for the page: its replay, and its review as one HTML file. It needs no extra."""

import base64
import hashlib
import itertools
import json
import re
from collections.abc import Sized
from pathlib import Path

from fantan_env import FanTanError, Game

from ...analysis.reviews import comment_in, players_in
from .page_data import Json, frame_of, ledger_of, moves_of, setting_of

STATIC = Path(__file__).with_name("static")

_MOST_COMMENT, _MOST_NAME = 2000, 80  # characters
# Each comes after those that it imports. They share one scope in the page.
_MODULES = (
    *("dom", "presses", "address", "words", "figures", "cards", "table"),
    *("ledger", "advice", "chart", "review", "review-file"),
)
_STYLES = ("page", "cards", "table", "seats", "narrow", "panels")
_IMPORT = re.compile(r'^import [^;]+ from "\./[\w-]+\.js";\n', re.MULTILINE)


def replay_of(record: str, only: int | None = None) -> Json:
    """Every position of each deal, or of `only` one deal, as a spectator sees it."""
    deals, turns = [], 0
    for number, group in itertools.groupby(Game.replay(record), lambda game: game.deal):
        positions = list(group)
        last = positions[-1]
        if only in (None, number):
            deals.append(
                {
                    "number": number,
                    "first_turn": turns,
                    "frames": [frame_of(game, None) for game in positions],
                    "moves": moves_of(last),
                    "ledger": ledger_of(last),
                }
            )
        turns += len(positions) - 1
    _require_deal(deals, only)
    names = players_in(record, last.rules)
    return {
        "setting": setting_of(last.rules),
        "players": [None if name == "you" else name[:_MOST_NAME] for name in names],
        "comment": comment_in(record)[:_MOST_COMMENT],
        "deal_numbers": list(range(1, last.deal + 1)),
        "deals": deals,
    }


def positions_of(record: str, deal: int) -> list[Game]:
    positions = [game for game in Game.replay(record) if game.deal == deal]
    _require_deal(positions, deal)
    return positions


def _require_deal(found: Sized, deal: int | None) -> None:
    if not found:
        raise FanTanError(f"the record has no deal {deal}")


def review_page(review: Json) -> str:
    """The page for `Review.to_dict()`. It fetches nothing, and runs no script but its own."""
    replay = replay_of(review["record"], review["deal"])
    data = {"replay": replay, "review": review | {"record": None}}
    script = "".join(_IMPORT.sub("", _text_of(f"{name}.js")) for name in _MODULES)
    style = "".join(_text_of(f"{name}.css") for name in _STYLES)
    return _text_of("review.html").format(
        policy=f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}",
        style=style,
        script=script,
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
    )


def _text_of(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
