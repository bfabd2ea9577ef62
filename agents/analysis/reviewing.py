"""`review`: what each choice of a recorded game lost, judged on what its seat knew."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fantan_env import FanTanError, Game, Games, Rules
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.keys import checked_seed, child_key

from .advice import Advice, analyse_each
from .findings import Review, ReviewedMove, ReviewedSeat
from .players import Lineup, loaded, odds_of, require_probabilities, unit_of
from .worlds import check_settings

REVIEW_WORLDS, HUMAN_STRAY = 64, 0.1

_WORLDS_AT_ONCE = 4096
_PAR_DEALS = 256
_CLEAR = 0.01  # of all that could happen in the deal: a mistake surely loses more than this


class _Turn(NamedTuple):
    number: int  # over the record
    before: Game
    action: int


def review(
    record: str | Game,
    *,
    seat: int | None = None,
    deal: int | None = None,
    opponents: Any = None,
    judge: Any = None,
    stray: float = HUMAN_STRAY,
    worlds: int = REVIEW_WORLDS,
    seed: int | None = 0,
    on_progress: Callable[[float], None] | None = None,
) -> Review:
    """Analyse every move that offered a choice, from what its seat knew at the time.

    Args:
        record: A record's text, or a `Game`. It may stop at any move.
        seat: Review this seat alone.
        deal: Review this deal of a series alone, counted from 1.
        opponents: How the other seats are taken to play: one agent, or one for each seat from 0.
        judge: Who makes a seat's later moves, and against whose choices its skill is measured. This
            and `opponents` are by default `expert`, or `heuristic` where `expert` does not play.
        stray: The share of the others' past choices that may have been any legal move.
        worlds: For each move. More take longer, and narrow the intervals.
        seed: The same seed gives the same review.
        on_progress: Is given the share done.
    """
    text = record.record() if isinstance(record, Game) else record
    last, seed = Game.from_record(text, seed=0), checked_seed(seed)
    rules, seats = last.rules, list(range(last.rules.players))
    check_settings(stray, worlds)
    seats = seats if seat is None else [whole_number("seat", seat, 0, seats[-1])]
    deal = None if deal is None else whole_number("deal", deal, 1, last.deal)
    lineups = _lineups(rules, opponents, judge)

    choices, results = [], {}
    for turn, ends_deal in _turns(text):
        if deal in (None, turn.before.deal):
            if turn.before.seat in seats and len(turn.before.legal_actions()) > 1:
                choices.append(turn)
            if ends_deal:
                last_turn = Games.of([turn.before])
                results[turn.before.deal] = last_turn.value_deal("random", turn.action)[0]

    moves: list[ReviewedMove] = []
    for lineup in dict.fromkeys(lineups):
        waiting = (turn for turn in choices if lineups[turn.before.seat] == lineup)
        while turns := list(itertools.islice(waiting, max(1, _WORLDS_AT_ONCE // worlds))):
            seen = [turn.before.observe(turn.before.seat) for turn in turns]
            seeds = [child_key(seed, turn.number) for turn in turns]
            found = analyse_each(seen, seeds, rules, lineup, stray, worlds)
            moves += (_judged(*pair, lineup) for pair in zip(turns, found, strict=True))
            if on_progress:
                on_progress(len(moves) / len(choices))
    moves.sort(key=lambda move: move.turn)

    wanted = {lineups[one] for one in seats} if results else ()
    pars = {lineup: lineup.par(rules, _PAR_DEALS, seed).mean for lineup in wanted}
    return Review(
        rules=rules,
        record=text,
        deal=deal,
        unit=unit_of(rules),
        opponents=tuple(lineups[one - 1].names[0] for one in range(rules.players)),
        judge=lineups[0].own.name,
        stray=float(stray),
        worlds=int(worlds),
        seed=seed,
        moves=tuple(moves),
        seats=tuple(_summed(one, moves, results, pars.get(lineups[one], 0.0)) for one in seats),
    )


def _lineups(rules: Rules, opponents: Any, judge: Any) -> list[Lineup]:
    """The table as each seat sees it."""
    given = list(opponents) if isinstance(opponents, list | tuple) else [opponents]
    if len(given) not in (1, rules.players):
        raise FanTanError(f"give one opponent, or {rules.players} by seat, not {len(given)}")
    own, *seated = loaded(rules, [judge, *given * (rules.players // len(given))])
    require_probabilities(own)
    return [Lineup.of(rules, seated[one + 1 :] + seated[:one], own) for one in range(rules.players)]


def _turns(text: str) -> Iterator[tuple[_Turn, bool]]:
    """Each turn, and whether it ends a deal."""
    moved = (pair for pair in itertools.pairwise(Game.replay(text)) if pair[0].winner is None)
    for number, (before, after) in enumerate(moved):
        yield _Turn(number, before, after.moves[-1][1]), after.winner is not None


def _judged(turn: _Turn, advice: Advice, lineup: Lineup) -> ReviewedMove:
    game, loss, outcomes = turn.before, advice.losses[turn.action], advice.outcomes
    seen = game.observe(game.seat)
    odds = odds_of(lineup.own, seen["observation"][None], seen["action_mask"][None])[0]
    gains = outcomes[turn.action] - sum(odds[action] * outcomes[action] for action in outcomes)
    return ReviewedMove(
        turn=turn.number,
        deal=game.deal,
        seat=game.seat,
        played=turn.action,
        best=advice.best,
        loss=loss,
        mistake=bool(loss.low > _CLEAR * np.ptp(list(outcomes.values()))),
        skill=advice.worlds.estimate(gains),
        values=advice.values,
        beliefs=np.roll(advice.beliefs, game.seat, axis=0),
    )


def _summed(
    seat: int, moves: list[ReviewedMove], results: dict[int, Array], par: float
) -> ReviewedSeat:
    own = [move for move in moves if move.seat == seat]
    counted = [move.skill for move in own if move.deal in results or not results]
    skill, lost = float(sum(one.mean for one in counted)), sum(move.loss.mean for move in own)
    found = ReviewedSeat(
        seat=seat,
        choices=len(own),
        mistakes=sum(move.mistake for move in own),
        total_loss=float(lost),
        mean_loss=lost / max(1, len(own)),
        skill=skill,
        skill_margin=float(np.linalg.norm([one.margin for one in counted])),
    )
    if not results:
        return found
    result, par = float(sum(one[seat] for one in results.values())), par * len(results)
    return dataclasses.replace(found, result=result, par=par, luck=result - par - skill)
