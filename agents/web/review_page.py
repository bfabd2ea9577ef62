"""A review as one HTML file, drawn by the browser table's own modules. It needs no extra."""

import base64
import hashlib
import json
import re
from pathlib import Path

from .frames import Json
from .replays import replay_of

STATIC = Path(__file__).with_name("static")

# Each comes after those that it imports. They share one scope in the page.
_MODULES = ("dom", "words", "cards", "table", "ledger", "advice", "chart", "review", "review-file")
_STYLES = ("page", "cards", "table", "seats", "narrow", "panels")
_IMPORT = re.compile(r'^import [^;]+ from "\./[\w-]+\.js";\n', re.MULTILINE)


def review_page(review: Json) -> str:
    """The page for `Review.to_dict()`. It fetches nothing, and runs no script but its own."""
    replay = replay_of(review["record"], review.get("deal"))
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
