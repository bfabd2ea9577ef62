"""The folder of games: each one's state as `game-N.json`, and its record as `game-N.txt`."""

import contextlib
import dataclasses
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fantan_env import FanTanError, MalformedError, Rules
from fantan_env.settings import read_text

from ...support.files import discard, write_atomically
from ..hosted_game import HostedGame
from .rule_text import keywords_of, names_under
from .threads import DaemonThreads

FORMAT, VERSION = "fantan table", 2
MOST_GAMES = 20_000
COACH, TAKE_BACK, SEED, RETRY = "coach", "take-back", "chosen seed", "retry"
CHANGED_AGENT = "changed agent"  # Two versions played the game, so it counts for neither.

_NAME = re.compile(r"game-([1-9][0-9]{0,8})\.(json|txt)")


@dataclasses.dataclass(frozen=True)
class GameHeader:
    """All that is kept about a game but its moves, and all that a list of games needs."""

    rules: Rules
    players: tuple[str | None, ...]  # None for the person
    sha256: tuple[str | None, ...]  # of each agent's files, if the command line named it
    seed: int
    revision: int = 0  # grows with every change that the page can see
    aids: tuple[str, ...] = ()  # with any of these, it is a practice game
    failed: str | None = None  # the agent whose fault ended it
    over: bool = False
    reward: float | None = None  # the person's, once it is over


class SavedGame(NamedTuple):
    """A game at the browser table. It is replaced, never changed."""

    number: int
    header: GameHeader
    hosted: HostedGame

    @property
    def status(self) -> str:
        if self.header.over:
            return "failed" if self.header.failed else "over"
        if self.hosted.between_deals:
            return "between_deals"
        return "your_move" if self.hosted.awaits_person else "waiting"

    def at(self, hosted: HostedGame, failed: str | None = None) -> "SavedGame":
        """The same game after a change of position."""
        over, person = hosted.game.over, hosted.person
        return self._replace(hosted=hosted).with_header(
            revision=self.header.revision + 1,
            failed=failed,
            over=over or failed is not None,
            reward=hosted.game.returns()[person] if over and person is not None else None,
        )

    def aided(self, aid: str) -> "SavedGame":
        return self.with_header(aids=tuple(sorted({*self.header.aids, aid})))

    def with_header(self, **changes: Any) -> "SavedGame":
        return self._replace(header=dataclasses.replace(self.header, **changes))

    def record(self) -> str | None:
        """As much of the record as the page may have now."""
        if not self.header.over and self.hosted.person is not None:
            return self.hosted.record_of_finished_deals()
        remarks = [f"Practice: {', '.join(self.header.aids)}"] if self.header.aids else []
        if self.header.failed:
            remarks.append(f"Ended early: {self.header.failed} failed")
        return self.hosted.record(*remarks)


class GamesFolder:
    """No game in it is ever deleted. It takes no more once it has `MOST_GAMES`.

    A game whose file is found to be missing or spoilt is set aside, until the file opens again.
    """

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._path, self._disk = path, DaemonThreads(4)
        self.headers: dict[int, GameHeader] = {}
        self.damaged: dict[int, str] = {}  # why each of these games cannot be opened
        self._modified: dict[int, int | None] = {}  # each file's time, when last read or written
        named = (_NAME.fullmatch(file.name) for file in path.iterdir())
        numbers = sorted({int(one[1]) for one in named if one})
        self._highest = max(numbers, default=0)
        for number in numbers:
            self._index(number)

    def claim(self) -> int:
        """A number for a new game, which not even another server in this folder will use."""
        if len(self.headers) >= MOST_GAMES:
            raise FanTanError(f"the folder of games is full, with {MOST_GAMES:,}; move some away")
        while True:
            self._highest += 1
            with contextlib.suppress(FileExistsError):
                self._file(self._highest).touch(exist_ok=False)
                return self._highest

    async def save(self, saved: SavedGame) -> None:
        await self._disk.run(self._write, saved)
        self._admit(saved)

    async def open(self, number: int) -> SavedGame:
        known = self.headers.get(number)
        try:
            saved = await self._disk.run(self._read, number)
        except MalformedError as error:
            self._set_aside(number, error)
            raise
        if self.headers.get(number) is known:  # or else it has been saved meanwhile
            self._admit(saved)
        return saved

    async def open_all(self, numbers: Iterable[int]) -> list[SavedGame]:
        """Those that can be opened."""
        opened = []
        for number in numbers:
            with contextlib.suppress(MalformedError):
                opened.append(await self.open(number))
        return opened

    async def look_again(self) -> None:
        """Open each game that was set aside, or whose file has changed behind the server."""
        seen = list(self._modified.items())
        changed = await self._disk.run(
            lambda: [number for number, then in seen if _modified(self._file(number)) != then]
        )
        await self.open_all({*self.damaged, *changed})

    def _admit(self, saved: SavedGame) -> None:
        self.headers[saved.number] = saved.header
        self.damaged.pop(saved.number, None)

    def _set_aside(self, number: int, error: MalformedError) -> None:
        self.headers.pop(number, None)
        self.damaged[number] = str(error)

    def _write(self, saved: SavedGame) -> None:
        hosted, file = saved.hosted, self._file(saved.number)
        state = {"format": FORMAT, "version": VERSION, **vars(saved.header)} | {
            "rules": keywords_of(hosted.rules),
            "opening": hosted.opening,
            "moves": " ".join(map(names_under(hosted.rules).__getitem__, hosted.moves)),
            "between_deals": hosted.between_deals,
        }
        try:
            if saved.header.over:
                text = saved.record() or ""
                write_atomically(file.with_suffix(".txt"), text.encode(errors="replace"))
            write_atomically(file, json.dumps(state, indent=1).encode() + b"\n")
        except OSError:
            if not file.stat().st_size:  # It was only claimed, and would be taken for damaged.
                discard(file)
            raise
        self._modified[saved.number] = _modified(file)

    def _read(self, number: int) -> SavedGame:
        with self._reading(number) as state:
            header = _header_in(state)
            moves = map(header.rules.action, state["moves"].split())
            hosted = HostedGame(header.rules, header.players, header.seed, moves, state["opening"])
            if hosted.between_deals and not state["between_deals"]:
                hosted.deal_next()
            saved = SavedGame(number, header, hosted)
            reached = saved.at(hosted, header.failed).header
            error = abs((reached.reward or 0) - (header.reward or 0))
            if reached.over != header.over or not error < 1e-6:
                raise FanTanError("its moves do not lead to its result")
        return saved

    def _index(self, number: int) -> None:
        try:
            with self._reading(number) as state:
                self.headers[number] = _header_in(state)
        except MalformedError as error:
            self._set_aside(number, error)
            warnings.warn(f"{error}; it is left out", stacklevel=1)

    @contextlib.contextmanager
    def _reading(self, number: int) -> Iterator[dict[str, Any]]:
        """Gives a game's state. Any fault in making use of it is put down to the file."""
        file = self._file(number)
        self._modified[number] = _modified(file)
        try:
            yield _migrated(json.loads(read_text(file)))
        except OSError as error:
            raise MalformedError(f"{file.name} cannot be read: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, FanTanError) else "it is damaged"
            raise MalformedError(f"{file.name} cannot be read: {cause}") from None

    def _file(self, number: int) -> Path:
        return self._path / f"game-{number}.json"


def _modified(file: Path) -> int | None:
    with contextlib.suppress(OSError):
        return file.stat().st_mtime_ns
    return None


def _migrated(state: dict[str, Any]) -> dict[str, Any]:
    if state["format"] != FORMAT or state["version"] not in range(1, VERSION + 1):
        raise FanTanError(
            f"it is {state['format']} version {state['version']}, but this Fan Tan reads "
            f"{FORMAT} version {VERSION}; upgrade fantan-env"
        )
    return {"opening": None} | state  # Version 1 has no opening.


def _header_in(state: dict[str, Any]) -> GameHeader:
    rules, reward = Rules(**state["rules"]), state["reward"]
    seats = list(zip(range(rules.players), state["players"], state["sha256"], strict=True))
    return GameHeader(
        rules=rules,
        players=tuple(name and str(name) for _, name, _ in seats),
        sha256=tuple(digest and str(digest) for _, _, digest in seats),
        seed=int(state["seed"]),
        revision=int(state["revision"]),
        aids=tuple(map(str, state["aids"])),
        failed=state["failed"],
        over=bool(state["over"]),
        reward=None if reward is None else float(reward),
    )
