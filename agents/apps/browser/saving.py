"""The folder of games: each one's state as `game-N.json`, and its record as `game-N.txt`."""

import contextlib
import dataclasses
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from fantan_env import FanTanError, MalformedError, Rules
from fantan_env.settings import read_text

from ...support.files import write_atomically
from ..hosted_game import Session
from .rule_text import keywords_of, names_under

FORMAT, VERSION = "fantan table", 2  # Version 1 has no opening.
MOST_GAMES = 20_000
COACH, TAKE_BACK, SEED, RETRY = "coach", "take-back", "chosen seed", "retry"
CHANGED_AGENT = "changed agent"  # Two versions played the game, so it counts for neither.


@dataclasses.dataclass(frozen=True)
class Entry:
    """All that is kept about a game but its moves, and all that a list of games needs."""

    rules: Rules
    players: tuple[str | None, ...]  # None for the person
    sha256: tuple[str | None, ...]  # of each agent's file, if the command line named it
    revision: int = 0  # grows with every change that the page can see
    aids: tuple[str, ...] = ()  # with any of these, it is a practice game
    failed: str | None = None  # the agent whose fault ended it
    over: bool = False
    reward: float | None = None  # the person's, once it is over

    @property
    def opponents(self) -> list[tuple[str, str | None]]:
        """Each agent's name and digest, leftward from the person. Empty if there is no person."""
        if None not in self.players:
            return []
        seats, person = [*zip(self.players, self.sha256, strict=True)], self.players.index(None)
        return [(str(name), digest) for name, digest in seats[person + 1 :] + seats[:person]]


@dataclasses.dataclass(frozen=True)
class SavedGame:
    """A game at the browser table. It is replaced, never changed."""

    number: int
    entry: Entry
    session: Session

    def at(self, session: Session, failed: str | None = None) -> "SavedGame":
        """The table after a change of position."""
        over, person = session.game.over, session.person
        entry = dataclasses.replace(
            self.entry,
            revision=self.entry.revision + 1,
            failed=failed,
            over=over or failed is not None,
            reward=session.game.returns()[person] if over and person is not None else None,
        )
        return SavedGame(self.number, entry, session)

    def aided(self, aid: str) -> "SavedGame":
        aids = tuple(sorted({*self.entry.aids, aid}))
        return dataclasses.replace(self, entry=dataclasses.replace(self.entry, aids=aids))

    def record(self) -> str | None:
        """As much of the record as the page may have now."""
        entry, session = self.entry, self.session
        if not entry.over and session.person is not None:
            return session.record_of_finished_deals()
        notes = [f"Practice: {', '.join(entry.aids)}"] if entry.aids else []
        if entry.failed:
            notes.append(f"Ended early: {entry.failed} failed")
        return session.record(*notes)


class Folder:
    """Nothing in it is ever deleted. It takes no more games once it has `MOST_GAMES`."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.entries: dict[int, Entry] = {}
        self.damaged: dict[int, str] = {}  # why each of these games cannot be opened
        self._highest = 0
        for file in path.iterdir():
            if named := re.fullmatch(r"game-([1-9][0-9]{0,8})\.(json|txt)", file.name):
                self._highest = max(self._highest, int(named[1]))
                if named[2] == "json":
                    self._index(int(named[1]))

    def claim(self) -> int:
        """A number for a new game, which not even another server in this folder will use."""
        if len(self.entries) >= MOST_GAMES:
            raise FanTanError(f"the folder of games is full, with {MOST_GAMES:,}; move some away")
        while True:
            self._highest += 1
            with contextlib.suppress(FileExistsError):
                self._file(self._highest).touch(exist_ok=False)
                return self._highest

    def save(self, table: SavedGame) -> None:
        session, file = table.session, self._file(table.number)
        if table.entry.over:
            text = table.record() or ""
            write_atomically(file.with_suffix(".txt"), text.encode(errors="replace"))
        state = {"format": FORMAT, "version": VERSION, **vars(table.entry)} | {
            "rules": keywords_of(session.rules),
            "seed": session.seed,
            "opening": session.opening,
            "moves": " ".join(map(names_under(session.rules).__getitem__, session.moves)),
            "between_deals": session.between_deals,
        }
        write_atomically(file, json.dumps(state, indent=1).encode() + b"\n")

    def open(self, number: int) -> SavedGame:
        with self._reading(number):
            state = self._state(number)
            entry = _entry_in(state)
            moves = map(entry.rules.action, state["moves"].split())
            seed, opening = int(state["seed"]), state.get("opening")
            session = Session(entry.rules, entry.players, seed, moves, opening)
            if session.between_deals and not state["between_deals"]:
                session.deal_next()
        return SavedGame(number, entry, session)

    def _index(self, number: int) -> None:
        try:
            with self._reading(number):
                self.entries[number] = _entry_in(self._state(number))
        except (FanTanError, OSError) as error:
            self.damaged[number] = str(error)
            warnings.warn(f"{error}; it is left out", stacklevel=1)

    def _state(self, number: int) -> dict:
        state = json.loads(read_text(self._file(number)))
        if state["format"] != FORMAT or state["version"] not in range(1, VERSION + 1):
            raise FanTanError(
                f"it is {state['format']} version {state['version']}, but this Fan Tan reads "
                f"{FORMAT} version {VERSION}; upgrade fantan-env"
            )
        return state

    @contextlib.contextmanager
    def _reading(self, number: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, FanTanError) else "it is damaged"
            raise MalformedError(f"cannot open {self._file(number).name}: {cause}") from None

    def _file(self, number: int) -> Path:
        return self.path / f"game-{number}.json"


def _entry_in(state: dict) -> Entry:
    rules, reward = Rules(**state["rules"]), state["reward"]
    seats = list(zip(range(rules.players), state["players"], state["sha256"], strict=True))
    return Entry(
        rules=rules,
        players=tuple(name and str(name) for _, name, _ in seats),
        sha256=tuple(digest and str(digest) for _, _, digest in seats),
        revision=int(state["revision"]),
        aids=tuple(map(str, state["aids"])),
        failed=state["failed"],
        over=bool(state["over"]),
        reward=None if reward is None else float(reward),
    )
