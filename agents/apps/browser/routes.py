"""The addresses that the page calls, what is read from each request, and how errors come back."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from fantan_env import FanTanError, IllegalMoveError, MalformedError, Rules
from fantan_env.errors import unknown, whole_number
from fantan_env.rules import RULE_TYPES, VARIANTS

from .coach import Coach
from .live_games import LiveGames, NoSuchGameError
from .page_data import Json
from .replays import STATIC, replay_of
from .results import Results
from .rule_text import fines_on_offer, summary, variant_title
from .server import MOST_RECORD_UPLOAD
from .threads import DaemonThreads

# The system's own table of these is often wrong on Windows.
_MEDIA = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUSES: dict[type, int] = {NoSuchGameError: 404, IllegalMoveError: 409}
_FIELDS: dict[str, Any] = {"at": int, "move": str, "players": list, "rules": dict}
_KINDS = {int: "a whole number", str: "text", list: "a list", dict: "an object"}


def app_for(games: LiveGames, rules: Rules, opponent: str | None) -> Starlette:
    """`rules` and `opponent` are what the page suggests first. None is the usual opponent."""
    coach, results, reading = Coach(games), Results(games), DaemonThreads(2)

    async def replay(record: str, deal: int = 1) -> Json:
        return await reading.run(replay_of, record, deal)

    game = "/api/games/{number:int}"
    routes = [
        _file("/", STATIC / "index.html"),
        *(_file(f"/{file.name}", file) for file in STATIC.iterdir() if file.suffix in _MEDIA),
        _route("/api/menu", partial(_menu, games, rules, opponent)),
        _route("/api/offer", games.agents.offer, "rules"),
        _route("/api/games", games.start, "rules", "players", "seed"),
        _route(game, games.state),
        _route(game + "/steps/{step:int}", games.state),
        _route(game + "/move", games.play, "at", "move"),
        _route(game + "/go-on", games.go_on, "at"),
        _route(game + "/next-deal", games.deal_next, "at"),
        _route(game + "/take-back", games.take_back, "at"),
        _route(game + "/coach", coach.advise, "at"),
        Route(game + "/record", partial(_download, games)),
        _route("/api/records/replay", replay, "record", "deal"),
        _route("/api/records/review", coach.review, "record", "deal", "seat"),
        _route("/api/records/retry", games.retry, "record", "deal", "turn", "seat"),
        _route("/api/results", results.listed),
        _route("/api/results/every-game", partial(results.listed, every_game=True)),
        _route("/api/results/luck-free", partial(results.listed, without_luck=True)),
    ]
    faults = (FanTanError, OSError, HTTPException, ClientDisconnect)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, _complaint))


async def _menu(games: LiveGames, suggested: Rules, opponent: str | None) -> Json:
    choices = {variant_title(rules): rules for rules in (Rules(variant=one) for one in VARIANTS)}
    # The page has a field for each of these. Any other setting makes a variant of its own.
    is_own = suggested.keywords().keys() - {"variant", "players", "voluntary_pass", "series_to"}
    first = summary(suggested) if is_own else variant_title(suggested)
    return {
        "variants": [
            {"title": title, "rules": rules.keywords(), "fines": fines_on_offer(rules)}
            for title, rules in (choices | {first: suggested}).items()
        ],
        "first": {"variant": first, "opponent": opponent},
        "unfinished": [number for number, one in games.folder.headers.items() if not one.over],
        "damaged": list(games.folder.damaged),
        "most_record_bytes": MOST_RECORD_UPLOAD,
    }


async def _download(games: LiveGames, request: Request) -> Response:
    saved = await games.find(request.path_params["number"])
    if (text := saved.record()) is None:
        raise HTTPException(
            409, "the record shows every hand, so it stays back until the deal ends"
        )
    return PlainTextResponse(text.encode(errors="replace"))


def _file(path: str, file: Path) -> Route:
    content = file.read_bytes()

    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=_MEDIA.get(file.suffix, "text/html"))

    return Route(path, endpoint)


def _route(path: str, answer: Callable[..., Awaitable[Json]], *fields: str) -> Route:
    """A GET, or a POST of these fields. They and the path's numbers are `answer`'s keywords."""
    read = _record_and_query if "record" in fields else _json_fields

    async def endpoint(request: Request) -> Response:
        try:
            given = await read(request, fields) if fields else {}
            return _json_response(await answer(**request.path_params, **given))
        except asyncio.CancelledError:  # by Ctrl-C, while an agent thinks
            return _json_response({"error": "the server has stopped"}, 503)

    return Route(path, endpoint, methods=["POST" if fields else "GET"])


async def _json_fields(request: Request, fields: Sequence[str]) -> Json:
    try:
        body = await request.json()
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise MalformedError("the request must be a JSON object")
    for name in body.keys() - fields:
        raise MalformedError(unknown("field", name[:40], fields))
    return {name: _checked(name, body.get(name)) for name in fields}


def _checked(field: str, value: Any) -> Any:
    if field == "seed":  # It may come as text, since JavaScript would round a number.
        is_digits = isinstance(value, str) and value.strip().isdecimal() and len(value) < 40
        return int(value) if is_digits else value
    if type(value) is not _FIELDS[field]:
        raise MalformedError(f"the request needs {field!r}, as {_KINDS[_FIELDS[field]]}")
    if field != "rules":
        return value
    for name in value.keys() - RULE_TYPES.keys():
        raise MalformedError(unknown("setting", name[:40], RULE_TYPES))
    return Rules(**value)


async def _record_and_query(request: Request, fields: Sequence[str]) -> Json:
    """The body is a record, and the other fields are numbers in the address, if they are given."""
    given = {}
    for name, text in request.query_params.items():
        if name in fields[1:]:
            number = int(text) if text.isdecimal() and len(text) < 9 else text
            given[name] = whole_number(name, number, 1 if name == "deal" else 0)
    try:
        return given | {"record": (await request.body()).decode("utf-8-sig")}
    except UnicodeDecodeError:
        raise MalformedError("the record is not UTF-8 text; save it as UTF-8") from None


def _json_response(content: Json, status: int = 200) -> Response:
    # In ASCII, since a name may hold characters that UTF-8 cannot.
    return Response(json.dumps(content), status, media_type="application/json")


async def _complaint(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json_response({"error": error.detail}, error.status_code)
    if isinstance(error, OSError):
        cause = f"the folder of games cannot be used ({error.strerror}), so nothing was changed"
        return _json_response({"error": cause}, 507)
    return _json_response({"error": str(error)[:500]}, _STATUSES.get(type(error), 400))
