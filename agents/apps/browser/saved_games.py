"""The folder of games: each one's state as `game-N.json`, and its record as `game-N.txt`."""

import contextlib
import dataclasses
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fantan_env import FanTanError, MalformedError, Rules
from fantan_env.settings import read_text

from ...support.files import write_atomically
from ..hosted_game import HostedGame
from .rule_text import keywords_of, names_under

FORMAT, VERSION = "fantan table", 2
MOST_GAMES = 20_000
COACH, TAKE_BACK, SEED, RETRY = "coach", "take-back", "chosen seed", "retry"
CHANGED_AGENT = "changed agent"  # Two versions played the game, so it counts for neither.


@dataclasses.dataclass(frozen=True)
class GameHeader:
    """All that is kept about a game but its seed and moves, and all that a list of games needs."""

    rules: Rules
    players: tuple[str | None, ...]  # None for the person
    sha256: tuple[str | None, ...]  # of each agent's files, if the command line named it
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
    """Nothing in it is ever deleted. It takes no more games once it has `MOST_GAMES`."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._path, self._highest = path, 0
        self.headers: dict[int, GameHeader] = {}
        self.damaged: dict[int, str] = {}  # why each of these games cannot be opened
        for file in path.iterdir():
            if named := re.fullmatch(r"game-([1-9][0-9]{0,8})\.(json|txt)", file.name):
                self._highest = max(self._highest, int(named[1]))
                if named[2] == "json":
                    self._index(int(named[1]))

    def claim(self) -> int:
        """A number for a new game, which not even another server in this folder will use."""
        if len(self.headers) >= MOST_GAMES:
            raise FanTanError(f"the folder of games is full, with {MOST_GAMES:,}; move some away")
        while True:
            self._highest += 1
            with contextlib.suppress(FileExistsError):
                self._file(self._highest).touch(exist_ok=False)
                return self._highest

    def save(self, saved: SavedGame) -> None:
        hosted, file = saved.hosted, self._file(saved.number)
        if saved.header.over:
            text = saved.record() or ""
            write_atomically(file.with_suffix(".txt"), text.encode(errors="replace"))
        state = {"format": FORMAT, "version": VERSION, **vars(saved.header)} | {
            "rules": keywords_of(hosted.rules),
            "seed": hosted.seed,
            "opening": hosted.opening,
            "moves": " ".join(map(names_under(hosted.rules).__getitem__, hosted.moves)),
            "between_deals": hosted.between_deals,
        }
        write_atomically(file, json.dumps(state, indent=1).encode() + b"\n")

    def open(self, number: int) -> SavedGame:
        with self._reading(number) as state:
            header = _header_in(state)
            moves, seed = map(header.rules.action, state["moves"].split()), int(state["seed"])
            hosted = HostedGame(header.rules, header.players, seed, moves, state["opening"])
            if hosted.between_deals and not state["between_deals"]:
                hosted.deal_next()
        return SavedGame(number, header, hosted)

    def _index(self, number: int) -> None:
        try:
            with self._reading(number) as state:
                self.headers[number] = _header_in(state)
        except (FanTanError, OSError) as error:
            self.damaged[number] = str(error)
            warnings.warn(f"{error}; it is left out", stacklevel=1)

    @contextlib.contextmanager
    def _reading(self, number: int) -> Iterator[dict[str, Any]]:
        """Gives a game's state. Any fault in making use of it is put down to the file."""
        try:
            yield _migrated(json.loads(read_text(self._file(number))))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, FanTanError) else "it is damaged"
            raise MalformedError(f"cannot open {self._file(number).name}: {cause}") from None

    def _file(self, number: int) -> Path:
        return self._path / f"game-{number}.json"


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
        revision=int(state["revision"]),
        aids=tuple(map(str, state["aids"])),
        failed=state["failed"],
        over=bool(state["over"]),
        reward=None if reward is None else float(reward),
    )
