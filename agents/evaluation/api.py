"""`evaluate`, `compare`, `league` and `suite`: from agents and keywords to a report."""

import contextlib
import dataclasses
import functools
import itertools
import sys
import time
import warnings
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, one_of, unknown, whole_number
from fantan_env.game.keys import Stream
from fantan_env.notation import counted
from fantan_env.rules import RULE_TYPES, Rules, resolve_rules

from ..agent import Player
from ..loading import STAKES
from ..loading.spec import STANDARD_FIELD, Spec, stored_rules
from ..players.populations.population import check_copies
from ..support.console import printable, progress_bar
from ..support.files import can_write_beside, check_outputs, discard
from . import adaptive_suite
from .entrants import (
    Agents,
    Entrant,
    Methods,
    admitted,
    entrant_of,
    entrants_of,
    listed,
    members_of,
)
from .match import LONGEST_SITTING, MOST_DEALS, Match, in_episodes
from .memory import is_tested, require_games_apart
from .precision import deals_for, pilot_for
from .progress import SavedMoves, append_lines, digest, read_progress
from .report import Place, Places, Report, files_by_kind, report_of
from .result import Result, check_luck_free, with_luck_free
from .runner import Runner

USUAL_DEALS, SLOW_DEALS = 20_000, 200
FEWEST_USUAL_SITTINGS = 10

# A change to any of these, or to an opponent's play, makes a new version of the suite.
SUITE = "standard-v1"
SUITE_SIZES = (3, 4, 6)
SUITE_OPPONENTS = ("random-v1", "greedy-v1", "heuristic-v1", "expert-v1")
SUITE_DEALS, SUITE_SEED = 10_000, 1
SUITES = (SUITE, adaptive_suite.NAME)

_SECONDS_BETWEEN_SAVES = 30


def evaluate(
    agent: Any,
    against: Any = "heuristic",
    *,
    deals: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    luck_free: bool = False,
    rules: Rules | None = None,
    sitting: int | None = None,
    **keywords: Any,
) -> Result:
    """Play `deals` shuffles, each from every seat. Agents are anything that `load` takes.

    `against` is one opponent for the whole table, or a list with one for each other seat. `deals`
    is 20,000, or 200 with `luck_free` or if anyone is slow. With `sitting`, so many in a row are
    among the same players, who may learn. The other keywords are the rules, and those of
    `compare`.
    """
    given = {"deals": deals, "seed": seed, "workers": workers, "luck_free": luck_free}
    options = _Keywords.of(keywords | given | {"rules": rules, "sitting": sitting})
    if len(options.sizes or ()) > 1:
        raise FanTanError("evaluate plays one table size; compare takes several")
    entrant = entrant_of(agent)
    (game,) = options.games([entrant] if options.players is None or options.other_stakes else [])
    (entrant,), (table,) = options.admitted([entrant], [_table_of(against)], game)
    match = Match(entrant, table, game, USUAL_DEALS, seed)
    sized = deals is not None or sitting or luck_free or match.slow
    return _played("versus", options.sized([match]) if sized else [match], options).results[0]


def compare(
    agents: Agents = (),
    against: Any = None,
    *,
    tables: Sequence[Any] | None = None,
    methods: Methods | None = None,
    checkpoints: bool = False,
    **keywords: Any,
) -> Report:
    """Play several agents on the same shuffles, and say which is better.

    If it is stopped, by Ctrl-C or by a fault, the exception's `report` has the finished matches.

    Args:
        agents: A list of anything that `load` takes or `train` returns, or a dict that names them.
        against: One opponent for the whole table (by default `heuristic`), or a list with one for
            each other seat.
        tables: Several of those, in place of `against`.
        methods: For each method's name, its runs, which differ in their training seed.
        checkpoints: Enter every checkpoint of each run folder.
        **keywords: The rules, where `players` may be a list, and any of the following.

    Keyword Args:
        deals: Shuffles, each played from every seat.
        sitting: Shuffles in a row among the same players: a population is drawn for so long, and
            a player with `deal_over` remembers for so long. It is the unit of every interval.
        precision: In place of `deals`, play enough for intervals of this margin.
        seed: Chooses the shuffles.
        luck_free: Also give each figure with most of the luck of the cards taken out.
        sample: Whether the agents' networks draw their moves. By default, those that were trained
            with `samples=True` do.
        network: Your own network's class, or `file.py:Net`, for the runs that need one.
        other_stakes: Let networks play for other stakes and fines than they trained on.
        allow_pickle: Admit a Stable-Baselines3 `.zip`, which can run code.
        out: Files to write as `Report.save` does, now and then and at the end.
        progress: A file that keeps the moves of slow agents, and of policies with a `version`. Give
            it again to go on after a stop. `True` chooses a name in this folder if anyone is slow,
            and deletes the file at the end.
        verbose: Show a progress bar.
        workers: Local cores to use.
        batch_size: Shuffles in each chunk of work.
        ray: A Ray cluster to run on, such as `auto` or `local`.
    """
    if against is not None and tables is not None:
        raise FanTanError("give against or tables, not both")
    options, entrants = _Keywords.of(keywords), entrants_of(agents, methods, checkpoints)
    given = list(map(_table_of, listed(tables) or ["heuristic" if against is None else against]))
    games = options.games(itertools.chain(entrants, *given))
    entrants, seated = options.admitted(entrants, given, games[0])
    matches = [
        Match(entrant, table, rules, USUAL_DEALS, options.seed or 0)
        for rules, table, entrant in itertools.product(games, seated, entrants)
    ]
    return _played("versus", options.sized(matches), options)


def league(
    agents: Agents = (),
    *,
    methods: Methods | None = None,
    checkpoints: bool = False,
    **keywords: Any,
) -> Report:
    """Play each agent against a table of each other one, and rate them. See `compare`."""
    options, entrants = _Keywords.of(keywords), entrants_of(agents, methods, checkpoints)
    games = options.games(entrants)
    entrants, _ = options.admitted(entrants, [], games[0])
    if len(entrants) < 2:
        raise FanTanError("a league needs at least two agents")
    matches = [
        Match(entrant, (other,), rules, USUAL_DEALS, options.seed or 0)
        for rules in games
        for entrant, other in itertools.permutations(entrants, 2)
    ]
    return _played("league", options.sized(matches), options)


def suite(
    agents: Agents = (),
    *,
    methods: Methods | None = None,
    checkpoints: bool = False,
    name: str = SUITE,
    **keywords: Any,
) -> Report:
    """Play a suite, by default with the built-in agents that do not learn. See `compare`.

    It fixes the rules and the shuffles. `players` picks table sizes, and `deals` plays the first so
    many shuffles. The suite `adaptive-v1` is for players that learn: it has sittings of 100 against
    `population-test-v1`, and then against the member that the agent does worst with.
    """
    options = _Keywords.of(keywords)
    fixed = {options.rules, options.seed, options.precision, options.sitting}
    if options.rule_keywords or fixed != {None}:
        raise FanTanError("the suite fixes the rules, the seed, the precision and the sitting")
    is_standard = one_of("suite", name, SUITES) == SUITE
    field = STANDARD_FIELD if is_standard else adaptive_suite.FIELD
    entrants = entrants_of(agents or (() if methods else field), methods, checkpoints)
    entrants, _ = options.admitted(entrants, [], None)
    matches_for = suite_matches if is_standard else adaptive_suite.matches_for
    matches = matches_for(entrants, options.sizes, options.deals, options.luck_free)
    return _played("suite", matches, options, name)


def suite_matches(
    entrants: Sequence[Entrant],
    sizes: Sequence[int] | None,
    prefix: int | None,
    luck_free: bool = False,
) -> list[Match]:
    """The standard suite, or its first shuffles. By default a checkpoint plays its own size."""
    if prefix is not None:
        whole_number("deals, in the suite,", prefix, 2, SUITE_DEALS)
    tables = [(Entrant(name, name),) for name in SUITE_OPPONENTS]
    matches = []
    for entrant in entrants:
        made_for = stored_rules(entrant.source)
        for players in sizes or ([made_for.players] if made_for else SUITE_SIZES):
            if players not in SUITE_SIZES:
                raise FanTanError(f"the suite has tables of {SUITE_SIZES} players, not {players}")
            rules = Rules(players=players)
            slow = luck_free or entrant.agent(rules).slow
            deals = prefix or (SLOW_DEALS if slow else SUITE_DEALS)
            matches += [
                Match(entrant, one, rules, deals, SUITE_SEED, Stream.SUITE, luck_free)
                for one in tables
            ]
    return matches


def _check_sittings(deals: int, sitting: int) -> None:
    if whole_number("deals", deals, 2, MOST_DEALS) < 2 * sitting:
        raise FanTanError(
            f"an interval needs at least two sittings, and deals counts every shuffle: with "
            f"sittings of {sitting}, give {2 * sitting} or more, not {deals}"
        )


def _warn_of_learners(kind: str, matches: Sequence[Match]) -> None:
    everyone = (one for match in matches if not match.sitting for one in match.lineup())
    if learner := next((one for one in everyone if one.learns), None):
        route = "give sitting=100 (--sitting 100)" if kind != "suite" else "use suite adaptive-v1"
        warnings.warn(
            f"{learner.name} learns, but here it starts afresh for every shuffle; "
            f"to let it remember, {route}",
            stacklevel=4,
        )


def _table_of(against: Any) -> list[Entrant]:
    return list(map(entrant_of, against if isinstance(against, list | tuple) else [against]))


@dataclasses.dataclass(frozen=True)
class _Keywords:
    """What every kind of evaluation takes. `compare` says what each one means."""

    deals: int | None = None
    sitting: int | None = None
    precision: float | None = None
    seed: int | None = None
    luck_free: bool = False
    sample: bool | None = None
    allow_pickle: bool = False
    network: Any = None
    other_stakes: bool = False
    out: Places = ()
    progress: Place | bool | None = None
    verbose: bool = False
    workers: int | None = None
    batch_size: int | None = None
    ray: str | None = None
    rules: Rules | None = None
    players: int | Iterable[int] | None = None
    rule_keywords: dict[str, Any] = dataclasses.field(default_factory=dict)  # but for `players`

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "_Keywords":
        own = [field.name for field in dataclasses.fields(cls)][:-1]
        for name in keywords.keys() - {*own, *RULE_TYPES}:
            raise FanTanError(unknown("setting", name, dict.fromkeys([*own, *RULE_TYPES])))
        rule_keywords = {name: keywords.pop(name) for name in list(keywords) if name not in own}
        options = cls(**keywords, rule_keywords=rule_keywords)
        if options.deals is not None and options.precision is not None:
            raise FanTanError("give deals or precision, not both")
        if options.sitting is None:
            return options
        sitting = whole_number("sitting", options.sitting, 1, LONGEST_SITTING)
        if options.deals is not None:
            _check_sittings(options.deals, sitting)
        return dataclasses.replace(options, sitting=sitting)

    @property
    def sizes(self) -> list[int] | None:
        many = isinstance(self.players, Iterable) and not isinstance(self.players, str)
        given: Any = self.players if many or self.players is None else [self.players]
        return None if given is None else list(dict.fromkeys(given))

    def games(self, everyone: Iterable[Entrant]) -> list[Rules]:
        """The rules at each table size. With no other keyword, they are the first checkpoint's."""
        base, changed = self.rules, self.rule_keywords.keys()
        if base is None and changed <= set(STAKES if self.other_stakes else ()):
            base = next(filter(None, (stored_rules(one.source) for one in everyone)), None)
        sizes = [{"players": players} for players in self.sizes or ()]
        return [resolve_rules(base, self.rule_keywords | size) for size in sizes or [{}]]

    def admitted(
        self, entrants: list[Entrant], tables: list[list[Entrant]], rules: Rules | None
    ) -> tuple[list[Entrant], list[tuple[Entrant, ...]]]:
        names = ("network", "sample", "allow_pickle", "other_stakes")
        return admitted(entrants, tables, rules, **{name: getattr(self, name) for name in names})

    def sized(self, matches: list[Match]) -> list[Match]:
        """The matches at the length asked for, or at the usual one."""
        deals, slow = self.deals, self.luck_free or any(match.slow for match in matches)
        if deals is None:
            deals = in_episodes(SLOW_DEALS if slow else USUAL_DEALS, matches[0].rules)
            if self.sitting:
                deals = self.sitting * max(FEWEST_USUAL_SITTINGS, deals // self.sitting)
        given: dict[str, Any] = {"luck_free": self.luck_free, "sitting": self.sitting}
        return [dataclasses.replace(one, deals=deals, **given) for one in matches]

    def bar(self, label: str) -> contextlib.AbstractContextManager[Callable[[float], None]]:
        return progress_bar(label) if self.verbose else contextlib.nullcontext(lambda share: None)


def _played(
    kind: str, matches: list[Match], options: _Keywords, suite: str | None = None
) -> Report:
    """Play the matches to their end, and keep what is done if they do not get there."""
    runner = Runner(options.workers, options.batch_size, options.ray)
    files, path = files_by_kind(options.out), _progress_file(matches, options)
    check_copies(dict.fromkeys(one for match in matches for one in match.lineup()))
    check_luck_free(matches)
    _warn_of_learners(kind, matches)
    sources = [one.source for match in matches for one in (match.entrant, *match.opponents)]
    check_outputs(
        {**files, "progress": path}, [one.text for one in sources if isinstance(one, Spec)]
    )
    candidates = adaptive_suite.candidates_for(matches) if suite == adaptive_suite.NAME else {}
    if path:
        possible = [*matches, *pilot_for(matches), *candidates, *candidates.values()]
        saved = _saved_moves(path, possible, options)
        runner = dataclasses.replace(runner, saved=saved)
    finished = _Finished()

    def so_far() -> Report:
        return report_of(kind, matches, finished.results, suite)

    try:
        if options.precision is not None:
            with options.bar("Pilot") as show:
                deals = deals_for(options.precision, runner.results(pilot_for(matches), show))
            matches = [dataclasses.replace(match, deals=deals) for match in matches]
            check_luck_free(matches)
        if candidates:
            with options.bar("Trying each member") as show:
                matches = [*matches, *adaptive_suite.worst_of(candidates, runner, show)]
        saved_at = time.monotonic()
        with (
            options.bar("Playing") as show,
            contextlib.closing(runner.finished(matches, show)) as new,
        ):
            for match, result in new:
                finished.add(match, result, to_come=matches[len(finished.played) + 1 :])
                if time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                    so_far().save(**files)
                    saved_at = time.monotonic()
        finished.test()
        if wanting := [n for n, (_, result) in enumerate(finished.played) if result._games]:
            so_far().save(**files)
            for number in wanting:
                match, result = finished.played[number]
                with options.bar(f"Luck-free, {number + 1} of {len(matches)}") as show:
                    finished.played[number] = match, with_luck_free(match, result, show)
        report = so_far()
        report.save(**files)
    except BaseException as error:
        finished.test_quietly()
        error.report = so_far() if finished.results else None  # type: ignore[attr-defined]
        if path and path.exists():
            error.add_note(f"The moves so far are in {path}: run this again to go on")
        if finished.results:
            with contextlib.suppress(OSError, FanTanError):  # The first fault has the report.
                so_far().save(**files)
        raise
    if path and options.progress is True:
        discard(path)
    return report


class _Finished:
    """Matches that have been played. One has a result only once its policies have been tested."""

    def __init__(self) -> None:
        self.played: list[tuple[Match, Result]] = []
        self._passed: dict[Player, bool] = {}

    @property
    def results(self) -> list[Result]:
        return [
            result for match, result in self.played if all(map(self._passed.get, _to_test(match)))
        ]

    def add(self, match: Match, result: Result, to_come: Sequence[Match]) -> None:
        """A policy is tested after its last match, so that the test can change no figure."""
        self.played.append((match, result))
        if _to_test(match):
            self.test(but={one for later in to_come for one in _to_test(later)})

    def test(self, but: Container[Player] = ()) -> None:
        for match, _ in self.played:
            for player in _to_test(match):
                if player not in self._passed and player not in but:
                    self._passed[player] = False
                    require_games_apart([player], match.deals)
                    self._passed[player] = True

    def test_quietly(self) -> None:
        """After a fault, which is the one to report. Another Ctrl-C skips one policy's test."""
        while any(one not in self._passed for match, _ in self.played for one in _to_test(match)):
            with contextlib.suppress(Exception, KeyboardInterrupt):
                self.test()


def _to_test(match: Match) -> list[Player]:
    return list(filter(is_tested, members_of(*match.lineup())))


def _progress_file(matches: Sequence[Match], options: _Keywords) -> Path | None:
    if not isinstance(options.progress, bool | None):
        return Path(options.progress)
    if options.progress and any(match.slow for match in matches):
        path = Path(f"fantan-progress-{digest(map(Match.digest, matches))[:8]}.jsonl")
        return path if can_write_beside(path) else None
    return None


def _saved_moves(path: Path, matches: Sequence[Match], options: _Keywords) -> dict[str, SavedMoves]:
    """The file must be empty, or hold some of these matches."""
    known, by_digest = read_progress(path), {match.digest(): match for match in matches}
    if known and not known.keys() & by_digest.keys():
        raise FanTanError(
            f"{path} was saved with other agents, rules or seed; delete it or name another file"
        )
    if known and options.verbose:
        moves = sum(len(turns) for games in known.values() for turns in games.values())
        where = f"the {counted(moves, 'move')} in {printable(str(path))}"
        print(f"Going on from {where}. Delete it to start afresh.", file=sys.stderr)
    saved, save = {}, functools.partial(append_lines, path.absolute())
    for name, match in by_digest.items():
        everyone = list(dict.fromkeys(members_of(*match.lineup())))
        fixed = all(
            "{position}" in one.settings().get("prompt", "")
            for one in everyone
            if one.runs_users_code
        )
        versions = tuple(agent.version for agent in everyone if agent.runs_users_code)
        saved[name] = SavedMoves(path.absolute(), name, known.get(name, {}), fixed, save, versions)
        for agent in everyone:
            if (
                agent.runs_users_code
                and agent.version is None
                and (agent.slow or options.progress is not True)
            ):
                route = "a name" if agent.replies else 'a version, such as version = "1"'
                warnings.warn(
                    f"to have the moves of {agent.name} saved, give it {route}", stacklevel=4
                )
    return saved
