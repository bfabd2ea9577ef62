"""A report's findings as sections, each a titled table, for the terminal and the page alike."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..support.console import printable
from ..support.sections import Block, Section
from ..support.statistics import Estimate, written
from .metrics import METRICS, direction
from .rows import Document, Row

_FORMS = {"rating": (1, 0, ""), "win_rate": (100, 1, "%"), "series_won": (100, 1, "%")}
_FORMS["payoff"] = (1, 3, "")
_STAGES = ("early", "middle", "late")
_ALL_PAIRS_UP_TO = 4  # agents; past that, only neighbours in the ranking are shown
_PRINTED = {
    "versus": {"matches", "differences", "methods"},
    "league": {"leaderboard", "matrix", "methods", "differences"},
    "suite": {"leaderboard", "matrix", "methods", "differences"},
}


def figure(estimate: Row, metric: str, signed: bool = False) -> str:
    scale, digits, unit = _FORMS.get(metric, (1, 2, ""))
    found = Estimate(*(scale * estimate[part] for part in ("mean", "low", "high")))
    return written(found, digits, "+" if signed or metric in ("chips", "rating") else "", unit)


def gain_verdict(gain: Row) -> str:
    """Playing as the agent does gains 0, so a response that does worse has found nothing."""
    return "a gain" if gain["low"] > 0 else "no clear gain" if gain["mean"] > 0 else "no gain"


def spaced(name: str) -> str:
    return name.replace("_", " ")


def split_by(rows: Iterable[Row], *keys: str) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def printed(document: Document, *also: str) -> list[Block]:
    """The chief sections, with those of the kinds in `also`, and a note on how to read them."""
    shown = _PRINTED[document["kind"]] | {"replies", "losses", "stretches", *also}
    shown |= {"matches"} if any("luck_free" in row for row in document["results"]) else set()
    if len(document["leaderboard"]) > 2 * len({row["players"] for row in document["results"]}):
        shown |= {"leaderboard"}
    sections = [one for one in sections_of(document) if one.kind in shown]
    sections.sort(key=lambda one: one.kind != "matches")
    notes = [f"Suite {document['suite']}."] if document["suite"] else []
    notes += ["Figures are means with 95% intervals."]
    if sitting := document["results"][0].get("sitting"):
        notes += [f"The unit of each is a sitting of {sitting:,}."]
    notes += [] if document["complete"] else ["Not every match was finished."]
    return [*sections, " ".join([*notes, *stand_ins(document)])]


def stand_ins(document: Document) -> Iterator[str]:
    """A sentence for each network that played rules which it did not train on."""
    for name, agent in document.get("agents", {}).items():
        for players, rules in agent.get("trained_on", {}).items():
            yield printable(
                f"At {players} players, {name} played with the network "
                f"{agent['networks'][players]}, which was trained on other rules: {rules}."
            )


def sections_of(document: Document) -> Iterator[Section]:
    """Every section, the most telling first."""
    if "gain_method" in document:
        yield _gain(document)
    yield from map(_ratings, split_by(document["ratings"], "players"))
    yield from map(_leaderboard, split_by(document["leaderboard"], "players"))
    yield from map(_methods, split_by(document["methods"], "players", "against"))
    for rows in split_by(document["method_comparisons"], "players", "against"):
        yield _differences("Differences between methods", rows)
    for rows in split_by(document["comparisons"], "players", "against"):
        yield _differences("Paired differences", _worth_showing(rows))
    if not any("worst" in row for row in document["leaderboard"]):
        yield from map(_matrix, split_by(document["results"], "players"))
    yield _matches(document["results"])
    yield from map(_stretches, tables_in_sittings(document))
    yield from (_losses(row) for row in document["results"] if row.get("losses"))
    yield from _replies(document)
    yield from map(seat_effects, split_by(document["results"], "players"))


def tables_in_sittings(document: Document) -> list[list[Row]]:
    """The results at each table. An agent's worst table has too few sittings to show a trend."""
    worst = {row.get("worst_against") for row in document["leaderboard"]}
    sat = [row for row in document["results"] if "stretches" in row and row["against"] not in worst]
    return split_by(sat, "players", "against")


def _where(row: Row) -> str:
    return f"{row['players']} players, against {row['against']}"


def _gain(document: Document) -> Section:
    match, gain = document["results"][0], document["gain"]
    metric = document.get("gain_metric", match["metric"])
    title = f"It found {gain_verdict(gain)}: {_where(match)}"
    cells = [document["gain_method"], f"{document['gain_deals']:,}", figure(gain, metric, True)]
    return Section("gain", title, ["method", "shuffles", spaced(metric)], [cells], estimates=[gain])


def _ratings(rows: list[Row]) -> Section:
    cells = [[row["agent"], figure(row["rating"], "rating")] for row in rows]
    title = f"Ratings: {rows[0]['players']} players"
    bars = [row["rating"] for row in rows]
    return Section("leaderboard", title, ["agent", "Elo"], cells, estimates=bars)


def _leaderboard(rows: list[Row]) -> Section:
    metric = rows[0]["metric"]
    cells = [[row["agent"], f"{row['deals']:,}", figure(row["score"], metric)] for row in rows]
    header, bars = ["agent", "shuffles", spaced(metric)], [row["score"] for row in rows]
    if any("worst" in row for row in rows):
        header += ["at its worst table", "of"]
        for line, row in zip(cells, rows, strict=True):
            member = row.get("worst_against", "").removeprefix(f"{row['against']}/")
            line += [figure(row["worst"], metric) if member else "", member]
    title = f"Leaderboard: {_where(rows[0])}"
    return Section("leaderboard", title, header, cells, words=(0, 4), estimates=bars)


def _methods(rows: list[Row]) -> Section:
    shown = [name for name in METRICS if name in rows[0]]
    cells = [
        [row["method"], str(len(row["runs"])), *(figure(row[name], name) for name in shown)]
        for row in rows
    ]
    title, bars = f"Across training seeds: {_where(rows[0])}", [r[r["metric"]] for r in rows]
    return Section("methods", title, ["method", "runs", *map(spaced, shown)], cells, estimates=bars)


def _worth_showing(pairs: list[Row]) -> list[Row]:
    by_agent = split_by(pairs, "agent")
    return pairs if len(by_agent) < _ALL_PAIRS_UP_TO else [own[0] for own in by_agent]


def _differences(title: str, rows: list[Row]) -> Section:
    metric, more = rows[0]["metric"], _luck_free_header(rows)
    cells = [
        [row["agent"], row["other"], figure(row["difference"], metric, True)]
        + [_luck_free(row, signed=True) for _ in more]
        + [row["verdict"]]
        for row in rows
    ]
    header, title = (
        ["agent", "minus", spaced(metric), *more, "verdict"],
        f"{title}: {_where(rows[0])}",
    )
    return Section("differences", title, header, cells, words=(0, 1, len(header) - 1))


def _luck_free_header(rows: list[Row]) -> list[str]:
    return ["luck-free"] if any("luck_free" in row for row in rows) else []


def _luck_free(row: Row, signed: bool = False) -> str:
    return figure(row["luck_free"], row["metric"], signed) if "luck_free" in row else ""


def _matrix(rows: list[Row]) -> Section:
    metric = rows[0]["metric"]
    found = {(row["agent"], row["against"]): figure(row[metric], metric) for row in rows}
    agents, tables = (list(dict.fromkeys(names)) for names in zip(*found, strict=True))
    tables = agents if set(tables) == set(agents) else tables
    cells = [[agent, *(found.get((agent, table), "") for table in tables)] for agent in agents]
    title = f"Matrix: {spaced(metric)} against a table of each, {rows[0]['players']} players"
    return Section("matrix", title, ["agent", *tables], cells)


def _matches(rows: list[Row]) -> Section:
    shown = [name for name in METRICS if name in rows[0]]
    header = ["agent", "against", "players", "shuffles", *map(spaced, shown)]
    beside, more = header.index(spaced(rows[0]["metric"])) + 1, _luck_free_header(rows)
    header[beside:beside] = more
    cells = []
    for row in rows:
        line = [row["agent"], row["against"], str(row["players"]), f"{row['deals']:,}"]
        line += [figure(row[name], name) for name in shown]
        line[beside:beside] = [_luck_free(row) for _ in more]
        cells.append(line)
    return Section("matches", "Matches", header, cells, words=(0, 1))


def _stretches(rows: list[Row]) -> Section:
    """A line for each stretch of the sitting, and a column for each agent at this table."""
    metric, (key, kind) = rows[0]["metric"], best_figure(rows[0])
    cells = [
        [deals_in(alike[0]), *(figure(one[key], metric) for one in alike)]
        for alike in zip(*(row["stretches"] for row in rows), strict=True)
    ]
    title = f"By deal of the sitting: {kind}, {_where(rows[0])}"
    return Section("stretches", title, ["deals", *(row["agent"] for row in rows)], cells)


def best_figure(result: Row) -> tuple[str, str]:
    """Which figure of a result's stretches is the least noisy, and what to call it."""
    metric = spaced(result["metric"])
    return ("luck_free", f"luck-free {metric}") if "luck_free" in result else ("score", metric)


def deals_in(stretch: Row) -> str:
    return " to ".join(dict.fromkeys(str(stretch[end]) for end in ("first", "last")))


def _losses(row: Row) -> Section:
    """Kinds of move by stages of the deal, with the costliest kind first."""
    metric, kinds = row["metric"], split_by(row["losses"], "kind")
    kinds.sort(key=lambda own: -sum(one["loss"]["mean"] for one in own))
    cells, clear = [], []
    for own in kinds:
        by_stage = {one["stage"]: one["loss"] for one in own}
        losses, often = (
            [by_stage.get(stage) for stage in _STAGES],
            sum(one["departures"] for one in own),
        )
        figures = [figure(loss, metric, signed=True) if loss else "" for loss in losses]
        cells += [[own[0]["kind"], f"{often:.2f}", *figures]]
        clear += [
            [0, 0, *(-one["mean"] if one and one["low"] * one["high"] > 0 else 0 for one in losses)]
        ]
    title = f"Where {row['agent']} loses to {row['judge']}'s moves: {spaced(metric)}, {_where(row)}"
    header = ["its move", "times a deal", *_STAGES]
    return Section("losses", title, header, cells, shades=_scaled(clear))


def _replies(document: Document) -> Iterator[Section]:
    counts, examples = [], []
    for row in document["results"]:
        for key, whose in (("replies", "the agent's"), ("opponent_replies", "the opponents'")):
            if replies := row.get(key):
                match, share = [row["agent"], row["against"], whose], max(1, replies["moves"])
                fallbacks = f"{replies['fallbacks']:,} ({replies['fallbacks'] / share:.0%})"
                illegal = f"{replies['illegal']:,}"
                if cut := replies.get("cut_off"):
                    illegal += f", of which {cut:,} hit the token limit ({replies['token_limit']})"
                counts += [[*match, f"{replies['moves']:,}", illegal, fallbacks]]
                name = row["agent" if key == "replies" else "against"]
                examples += [(name, example or "(empty)") for example in replies["examples"]]
    if counts:
        header = ["agent", "against", "whose", "moves", "illegal replies", "fallbacks"]
        yield Section("replies", "Replies of text agents", header, counts, words=(0, 1, 2))
    if examples:
        header, cells = ["agent", "how it began"], list(dict.fromkeys(examples))
        yield Section("examples", "Some illegal replies", header, cells, words=(0, 1))


def seat_effects(rows: list[Row]) -> Section:
    metric, players = rows[0]["metric"], rows[0]["players"]
    cells, leads = [], []
    for row in rows:
        seats, usual = [seat[metric] for seat in row["by_seat"]], row[metric]["mean"]
        cells += [[row["agent"], row["against"], *(figure(seat, metric) for seat in seats)]]
        clear = [0 if one["low"] <= usual <= one["high"] else one["mean"] - usual for one in seats]
        leads += [[0, 0, *(direction(metric) * lead for lead in clear)]]
    header = ["agent", "against", *(f"seat {seat}" for seat in range(players - 1)), "dealer"]
    title = f"By seat, from the dealer's left: {spaced(metric)}, {players} players"
    return Section("seats", title, header, cells, words=(0, 1), shades=_scaled(leads))


def _scaled(rows: Sequence[Sequence[float]]) -> list[list[float]]:
    most = max(abs(value) for row in rows for value in row) or 1
    return [[value / most for value in row] for row in rows]
