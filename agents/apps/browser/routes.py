"""The addresses that the page calls, and how errors come back from them."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from fantan_env import FanTanError, Game, IllegalMoveError, MalformedError, Rules
from fantan_env.errors import unknown, whole_number
from fantan_env.rules import RULE_TYPES, VARIANTS

from ...analysis.reviews import players_in
from .coach import advice_for, models_of, review_for
from .executor import Executor
from .frames import Json, setting_of
from .guard import MOST_UPLOAD_BYTES, RECORDS
from .replays import STATIC, replay_of
from .results import Results
from .room import NoSuchGameError, Room, StaleError, state_of
from .rule_text import fines_on_offer, summary, variant_title
from .saving import COACH

# The system's own table of these is often wrong on Windows.
_MEDIA = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_STATUSES: dict[type, int] = {NoSuchGameError: 404, StaleError: 409, IllegalMoveError: 409}
_KINDS = {int: "a whole number", str: "text", list: "a list", dict: "an object"}


class Routes:
    """`rules` and `opponent` are what the page suggests first. None is the usual opponent."""

    def __init__(self, room: Room, rules: Rules, opponent: str | None) -> None:
        self._room, self._rules, self._opponent = room, rules, opponent
        self._results = Results(room)
        self._coaching, self._reading, self._reviewing = Executor(2), Executor(2), Executor(1)

    def app(self) -> Starlette:
        game = "/api/games/{game:int}"
        gets = {
            "/api/menu": self.menu,
            "/api/results": self.results,
            "/api/results/luck-free": self.luck_free,
            game: self.state,
            f"{game}/steps/{{step:int}}": self.earlier,
        }
        posts = {
            "/api/offer": self.offer,
            "/api/games": self.start,
            f"{game}/move": self.move,
            f"{game}/go-on": self.go_on,
            f"{game}/next-deal": self.next_deal,
            f"{game}/take-back": self.take_back,
            f"{game}/coach": self.coach,
            f"{RECORDS}retry": self.retry,
            f"{RECORDS}replay": self.replay,
            f"{RECORDS}review": self.review,
        }
        routes = [
            Route("/", _file("index.html")),
            *(
                Route(f"/{one.name}", _file(one.name))
                for one in STATIC.iterdir()
                if one.suffix in _MEDIA
            ),
            Route(f"{game}/record", self.record),
            *(Route(path, _in_json(answer)) for path, answer in gets.items()),
            *(Route(path, _in_json(answer), methods=["POST"]) for path, answer in posts.items()),
        ]
        faults = (FanTanError, OSError, HTTPException, ClientDisconnect)
        return Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, _complaint))

    async def menu(self, request: Request) -> Json:
        named = [Rules(variant=variant) for variant in VARIANTS]
        choices = {variant_title(rules): rules for rules in named}
        # The page has a field for each of these. Any other setting makes a variant of its own.
        fields = {"players", "voluntary_pass", "series_to"}
        first = variant_title(self._rules)
        if self._rules.keywords().keys() - fields - {"variant"}:
            first = summary(self._rules)
        choices[first] = self._rules
        return {
            "variants": [
                {"title": title, "rules": rules.keywords(), "fines": fines_on_offer(rules)}
                for title, rules in choices.items()
            ],
            "first": {"variant": first, "opponent": self._opponent},
            "unfinished": [n for n, entry in self._room.folder.entries.items() if not entry.over],
            "damaged": list(self._room.folder.damaged),
            "most_record_bytes": MOST_UPLOAD_BYTES,
        }

    async def offer(self, request: Request) -> Json:
        rules, roster = _rules_in(await _body(request)), self._room.roster
        agents, usual = await roster.offer(rules), await roster.usual(rules)
        return {"agents": agents, "usual": usual, "setting": setting_of(rules)}

    async def start(self, request: Request) -> Json:
        body = await _body(request, "rules", "players", "seed")
        rules, seed = _rules_in(body), body.get("seed")
        if isinstance(seed, str) and seed.strip().isdecimal() and len(seed) < 40:
            seed = int(seed)
        return await self._room.start(rules, _field(body, "players", list), seed)

    async def state(self, request: Request) -> Json:
        return state_of(await self._room.table(request.path_params["game"]))

    async def earlier(self, request: Request) -> Json:
        return await self._room.earlier(request.path_params["game"], request.path_params["step"])

    async def move(self, request: Request) -> Json:
        move = _field(await _body(request), "move", str)
        return await self._room.play(*await _position(request), move)

    async def go_on(self, request: Request) -> Json:
        return await self._room.go_on(*await _position(request))

    async def next_deal(self, request: Request) -> Json:
        return await self._room.deal_next(*await _position(request))

    async def take_back(self, request: Request) -> Json:
        return await self._room.take_back(*await _position(request))

    async def coach(self, request: Request) -> Json:
        table = await self._room.aid(*await _position(request), COACH)
        game = table.session.game
        models = await models_of(self._room.roster, table.session.players, game.rules)
        seen = game.observe(game.seat)
        advice = await self._coaching.run(advice_for, seen, game.seat, game.rules, models)
        return advice | {"aids": table.entry.aids}

    async def record(self, request: Request) -> Response:
        table = await self._room.table(request.path_params["game"])
        if (text := table.record()) is None:
            raise StaleError("the record shows every hand, so it stays back until the deal ends")
        saved_as = f'attachment; filename="fantan-game-{table.number}.txt"'
        headers = {"Content-Disposition": saved_as}
        return PlainTextResponse(text.encode(errors="replace"), headers=headers)

    async def retry(self, request: Request) -> Json:
        record, deal = await _deal_of_a_record(request)
        turn, seat = (_number_in(request, name, 0) for name in ("turn", "seat"))
        return await self._room.retry(record, deal, turn, seat)

    async def replay(self, request: Request) -> Json:
        return await self._reading.run(replay_of, *await _deal_of_a_record(request))

    async def review(self, request: Request) -> Json:
        record, deal = await _deal_of_a_record(request)
        seat = _number_in(request, "seat", 0) if "seat" in request.query_params else None
        rules = (await self._reading.run(Game.from_record, record)).rules
        models = await models_of(self._room.roster, players_in(record, rules), rules)
        return await self._reviewing.run(review_for, record, deal, seat, models)

    async def results(self, request: Request) -> Json:
        return self._results.plain()

    async def luck_free(self, request: Request) -> Json:
        return await self._results.luck_free()


async def _body(request: Request, *only: str) -> Json:
    try:
        body = await request.json()
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise MalformedError("the request must be a JSON object")
    for name in body.keys() - only if only else ():
        raise MalformedError(unknown("field", name[:40], only))
    return body


def _field(body: Json, name: str, kind: type) -> Any:
    if type(body.get(name)) is not kind:
        raise MalformedError(f"the request needs {name!r}, as {_KINDS[kind]}")
    return body[name]


def _rules_in(body: Json) -> Rules:
    keywords = _field(body, "rules", dict)
    for name in keywords.keys() - RULE_TYPES.keys():
        raise MalformedError(unknown("setting", name[:40], RULE_TYPES))
    return Rules(**keywords)


async def _position(request: Request) -> tuple[int, int]:
    """The game that a request is about, and the position from which it was made."""
    return request.path_params["game"], _field(await _body(request), "at", int)


def _number_in(request: Request, name: str, least: int) -> int:
    """A number in the address, which is the `least` if it is left out."""
    text = request.query_params.get(name, str(least))
    return whole_number(name, int(text) if text.isdecimal() and len(text) < 9 else text, least)


async def _deal_of_a_record(request: Request) -> tuple[str, int]:
    number = _number_in(request, "deal", 1)
    try:
        return (await request.body()).decode("utf-8-sig"), number
    except UnicodeDecodeError:
        raise MalformedError("the record is not UTF-8 text; save it as UTF-8") from None


def _file(name: str) -> Callable[[Request], Awaitable[Response]]:
    path = STATIC / name
    content = path.read_bytes()

    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=_MEDIA.get(path.suffix, "text/html"))

    return endpoint


def _in_json(answer: Callable[[Request], Awaitable[Json]]) -> Callable[..., Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return _json_response(await answer(request))
        except asyncio.CancelledError:  # by Ctrl-C, while an agent thinks
            return _json_response({"error": "the server has stopped"}, 503)

    return endpoint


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
