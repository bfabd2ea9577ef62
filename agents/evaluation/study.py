"""A study is a set of matches. Its document holds all that was found, and how to find it again."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError
from fantan_env.rules import ENV_VERSION, Rules

from ..files import versions
from ..language.agent import TextAgent
from . import comparison, curves
from .comparison import Row, at_each_size, at_each_table
from .match import Entrant, Match
from .metrics import headline, metrics
from .plans import SUITE
from .result import Result

RESULT_FORMAT_VERSION = 1
MOST_BYTES = 100_000_000

Document = dict[str, Any]

_ONLY_IF_PRESENT = ("luck_free", "judge", "losses", "replies", "opponent_replies")


@dataclasses.dataclass(frozen=True)
class Study:
    kind: str  # versus, league or suite
    matches: Sequence[Match]
    methods: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    checkpoints: curves.Checkpoints = dataclasses.field(default_factory=dict)
    validation: Sequence[Row] = ()  # the curves of runs that were given as objects

    def document(self, results: Sequence[Result]) -> Document:
        """Plain JSON values, from the results of some matches or of all."""
        agents = self._agents()
        found = self._ratings(results) if self.kind == "league" else self._rankings(results)
        document = {
            "format_version": RESULT_FORMAT_VERSION,
            "env_version": ENV_VERSION,
            "versions": versions("scipy", "choix", *self._libraries()),
            "kind": self.kind,
            "suite": SUITE if self.kind == "suite" else None,
            "complete": len(results) == len(self.matches)
            and not any(one._games for one in results),
            "agents": agents,
            "results": list(map(_result_row, results)),
            **{key: [] for key in ("leaderboard", "comparisons", "ratings")},
            **found,
            **self._methods(results),
        }
        document["curves"] = [
            *self.validation,
            *curves.validation_curves({label: one["source"] for label, one in agents.items()}),
            *curves.checkpoint_curves(
                self.checkpoints, found.get("leaderboard", []), found.get("ratings", [])
            ),
        ]
        return json.loads(json.dumps(document, default=_plain))

    def _agents(self) -> dict[str, Row]:
        agents: dict[str, Row] = {}
        for match in self.matches:
            for entrant in (match.entrant, *match.opponents):
                hashes = agents.setdefault(entrant.label, _agent_row(entrant, match.rules))[
                    "sha256"
                ]
                if digest := entrant.agent(match.rules).sha256:
                    hashes[str(match.rules.players)] = digest
        return agents

    def _libraries(self) -> list[str]:
        agents = (agent for match in self.matches for agent in match.lineup())
        return sorted({name for agent in agents for name in getattr(agent, "libraries", ())})

    def _rankings(self, results: Sequence[Result]) -> dict[str, list[Row]]:
        sizes = at_each_size(results)
        compared = sizes if self.kind == "suite" else at_each_table(results)
        return {
            "leaderboard": [row for size in sizes for row in comparison.leaderboard(size)],
            "comparisons": [row for one in compared for row in comparison.paired_differences(one)],
        }

    def _ratings(self, results: Sequence[Result]) -> dict[str, list[Row]]:
        from .ratings import ratings  # Its library is slow to import.

        played = at_each_size(results)
        planned = len(self.matches) // len({match.rules for match in self.matches})
        return {
            "ratings": [row for size in played if len(size) == planned for row in ratings(size)]
        }

    def _methods(self, results: Sequence[Result]) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {"methods": [], "method_comparisons": []}
        for table in at_each_table(results):
            found["methods"] += comparison.across_seeds(table, self.methods)
            found["method_comparisons"] += comparison.method_differences(table, self.methods)
        return found


def _plain(value: Any) -> object:
    return dataclasses.asdict(value) if hasattr(value, "__dataclass_fields__") else str(value)


def read_document(path: Path) -> Document:
    if path.stat().st_size > MOST_BYTES:
        raise FanTanError(f"{path} is over the limit of {MOST_BYTES:,} bytes")
    try:
        document: Document = json.loads(path.read_bytes())
        version = document["format_version"]
    except (KeyError, RecursionError, TypeError, ValueError):
        raise FanTanError(f"{path} is not a result file from --json") from None
    if version != RESULT_FORMAT_VERSION:
        raise FanTanError(f"{path} has result format {version}, which this release cannot read")
    return document


def _agent_row(entrant: Entrant, rules: Rules) -> Row:
    agent, source = (
        entrant.agent(rules),
        entrant.source if isinstance(entrant.source, str) else None,
    )
    row: Row = {"source": source, "sample": "sample" in entrant.options, "sha256": {}}
    if network := entrant.options.get("network"):
        row["network"] = network if isinstance(network, str) else getattr(network, "__name__", None)
    if "other_stakes" in entrant.options:
        row["other_stakes"] = True
    return row | ({"text": agent.settings()} if isinstance(agent, TextAgent) else {})


def _result_row(result: Result) -> Row:
    extras = {name: getattr(result, name) for name in _ONLY_IF_PRESENT}
    return {
        "agent": result.agent,
        "against": result.against,
        "players": result.rules.players,
        "rules": result.rules.keywords(),
        "deals": int(result.deals),
        "seed": int(result.seed),
        "stream": result.stream.name.lower(),
        "metric": headline(result.rules),
        **{name: getattr(result, name) for name in metrics(result.rules)},
        "by_seat": result.by_seat,
        **{name: value for name, value in extras.items() if value is not None},
    }
