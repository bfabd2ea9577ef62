"""`Standings`: who came where, as text, JSON, CSV and a page."""

import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np

from fantan_env import Game, Rules
from fantan_env.arrays import Array
from fantan_env.notation import counted
from fantan_env.render.scene import scene_of
from fantan_env.render.text import as_text
from fantan_env.rules import ENV_VERSION

from ...evaluation.metrics import bounds_of, direction, headline
from ...evaluation.report_sections import figure, from_to, spaced
from ...evaluation.rows import Document, Row, as_csv, as_json, flat, only
from ...support.console import printable
from ...support.files import versions, write_atomically
from ...support.sections import Block, Displayed, Section, as_html
from ...support.statistics import Estimate, estimate, gaps
from .deals import Contest, scored
from .entry_player import EntryPlayer

STANDINGS_FORMAT_VERSION = 2  # In 1, a deal's number counted other entries' deals too.
KINDS = ("csv", "html", "json")  # The last to be written marks a contest as finished.


class Standings(Displayed):
    """What `contest` returns. Print it to see its tables.

    Attributes:
        document: Everything, as the plain values that `standings.json` holds.
    """

    def __init__(self, document: Document) -> None:
        self.document = document

    @property
    def seed(self) -> int:
        """The seed that repeats the contest."""
        return int(self.document["seed"])

    def rows(self) -> list[Row]:
        """A flat dict for each entry, best first. One that is not ranked has no figures."""
        rows, names = [], scored(Rules(**self.document["rules"]))
        for one in self.document["standings"]:
            row = only(one, "rank", "name", "ranked", "best_rank", "worst_rank")
            figures = flat(only(one, *names))
            row |= figures if one["ranked"] else dict.fromkeys(figures)
            row |= only(one, "clear_of_next", "deals", "faults")
            row["first_fault"] = one["fault_details"][0]["message"] if one["faults"] else ""
            rows.append(row)
        return rows

    def text(self) -> str:
        """What the command prints."""
        return str(self)

    def json(self) -> str:
        """Everything, as JSON."""
        return as_json(self.document)

    def csv(self) -> str:
        """The `rows`, for a spreadsheet."""
        return as_csv(self.rows())

    def html(self) -> str:
        """One page, which has no script and fetches nothing."""
        values = {"table": self._table(), "faults_of": _faults_of, "spaced": spaced}
        return as_html("apps/contests/standings.html", **self.document, **values, seen=as_seen)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `standings.json`, `standings.csv` and `standings.html` in a folder."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        for kind in KINDS:
            text = getattr(self, kind)()
            write_atomically(Path(folder, f"standings.{kind}"), text.encode(errors="replace"))

    __repr__ = Displayed.__str__

    def _blocks(self) -> list[Block]:
        faults = [
            printable(f"{one['name']}: {_faults_of(one)}. The first: {details[0]['message']}")
            for one in self.document["standings"]
            if (details := one["fault_details"])
        ]
        ending = f"Figures are means with 95% intervals. The seed was {self.seed}."
        return [self._table(), *["\n".join(faults)] * bool(faults), ending]

    def _table(self) -> Section:
        metric, against = self.document["metric"], self.document["against"]
        rows = self.document["standings"]
        cells = [[*_placing(one, metric), str(one["faults"])] for one in rows]
        where = f"against {', '.join(against)}" if against else "at mixed tables"
        title = f"Standings: {self.document['deals']:,} deals each, {where}"
        header = ["entry", spaced(metric), "could rank", "ahead of the next", "faults"]
        bars = [one[metric] for one in rows if one["ranked"]]
        links = {(at, 4): f"#faults-{at + 1}" for at, one in enumerate(rows) if one["faults"]}
        return Section("standings", title, header, cells, (0, 3), estimates=bars, links=links)


def as_seen(record: str) -> str:
    """The table at the end of a fault's record, as the entry saw it, and its legal moves."""
    game = Game.from_record(record, seed=0)
    legal = " ".join(map(game.rules.name, game.legal_actions()))
    return f"{as_text(scene_of(game, game.seat))}\nThe legal moves were: {legal}"


def _placing(row: Row, metric: str) -> list[str]:
    if not row["ranked"]:
        return [row["name"], "", "put out", ""]
    return [
        f"{row['rank']}. {row['name']}",
        figure(row[metric], metric),
        from_to(row["best_rank"], row["worst_rank"]),
        {True: "clearly", False: "too close to tell", None: ""}[row["clear_of_next"]],
    ]


def _faults_of(row: Row) -> str:
    kinds = ", ".join(dict.fromkeys(fault["kind"] for fault in row["fault_details"]))
    return f"{counted(row['faults'], 'fault')} ({kinds}){'' if row['ranked'] else ', put out'}"


def standings_of(contest: Contest, terms: dict[str, Any]) -> Standings:
    rules, opponents = contest.rules, [one.name for one in contest.opponents]
    metric, rows = headline(rules), {one: _row(one, contest) for one in contest.players}
    merit = {one: direction(metric) * row[metric]["mean"] for one, row in rows.items()}
    order = sorted(rows, key=lambda one: (one.is_out, -merit[one]))
    ranked = [one for one in order if not one.is_out]
    values = {one: _values(one, contest.deals)[:, 0] * direction(metric) for one in ranked}
    clear = {pair for pair in itertools.combinations(ranked, 2) if _lead(*pair, values).low > 0}
    for one, below in itertools.zip_longest(ranked, ranked[1:]):
        rows[one] |= {
            "rank": 1 + sum(merit[other] > merit[one] for other in ranked),
            "best_rank": 1 + sum((other, one) in clear for other in ranked),
            "worst_rank": len(ranked) - sum((one, other) in clear for other in ranked),
            "clear_of_next": below and (one, below) in clear,
        }
    document = {
        "format_version": STANDINGS_FORMAT_VERSION,
        "env_version": ENV_VERSION,
        "versions": versions(),
        "seed": contest.journal.seed,
        **only(terms, "rules", "deals", "limits"),
        "against": opponents[:1] if len(set(contest.opponents)) == 1 else opponents,
        "metric": metric,
        "forfeit": _forfeit(rules, metric),
        "standings": [rows[one] for one in order],
    }
    return Standings(document)


def _forfeit(rules: Rules, metric: str) -> float:
    """What a deal with a fault counts for. No way of playing on could have done worse."""
    return float(bounds_of(rules, metric)[direction(metric) < 0])


def _values(one: EntryPlayer, deals: int) -> Array:
    """Its scores as [deal, metric]. A deal that it did not finish is forfeited."""
    lost = [_forfeit(one.rules, name) for name in scored(one.rules)]
    return np.array([one.scores.get(deal, lost) for deal in one.dealt or range(deals)], float)


def _row(one: EntryPlayer, contest: Contest) -> Row:
    names, about = scored(one.rules), f"{one.name} is seat 0."
    values = zip(names, _values(one, contest.deals).T, strict=True)
    return {
        "name": one.name,
        "ranked": not one.is_out,
        **dict.fromkeys(("rank", "best_rank", "worst_rank", "clear_of_next")),
        **{name: vars(estimate(own, bounds_of(one.rules, name))) for name, own in values},
        "deals": len(one.scores),
        "faults": len(one.faults),
        "fault_details": one.faults,
        "worst_deals": [
            {
                "deal": one.dealt.index(deal) + 1,
                names[0]: one.scores[deal][0],
                "record": game.record(about),
            }
            for _, deal, game in one.worst
        ],
        "sha256": None if one.entry.problem else contest.journal.hashes.get(one.entry.path.name),
    }


def _lead(ours: EntryPlayer, theirs: EntryPlayer, values: dict[EntryPlayer, Array]) -> Estimate:
    """The difference of two means, paired in those deals that both had, which may be all or none.

    Each deal adds its pull on the one mean less its pull on the other, and deals are independent.
    """
    deals = np.union1d(ours.dealt, theirs.dealt)
    pulls = np.zeros(len(deals))
    for sign, one in ((1, ours), (-1, theirs)):
        own = values[one]
        pulls += sign * own.mean()
        pulls[deals.searchsorted(one.dealt)] += sign * (own - own.mean()) * len(deals) / len(own)
    return estimate(pulls, gaps(bounds_of(ours.rules)))
