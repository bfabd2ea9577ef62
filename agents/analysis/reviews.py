"""`review`: what each choice of a recorded game lost, judged on what its seat knew."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fantan_env import FanTanError, Game, Games, Rules, draw
from fantan_env.arrays import Array
from fantan_env.errors import whole_number
from fantan_env.game.driver import for_each_place
from fantan_env.game.keys import checked_seed
from fantan_env.notation import counted
from fantan_env.render.ledger import listed_seats

from ..agent import Player
from ..inference.opponent_model import OpponentModel
from ..inference.rollouts import par, unit_of
from ..loading import load
from ..loading.spec import parse
from ..players.bots import BOTS
from ..support.sections import Block, Displayed, Folded, Section, as_paragraphs
from ..support.statistics import Estimate
from .advice import (
    WHY_NOT_A_PASS,
    Advice,
    check_settings,
    players_or_strongest,
    require_probabilities,
    value_moves,
)
from .units import Scale, scale_of

REVIEW_WORLDS, HUMAN_STRAY = 64, 0.1
REVIEW_FORMAT, REVIEW_VERSION = "fantan review", 3

_PAR_DEALS = 256


@dataclasses.dataclass(frozen=True, eq=False)
class ReviewedMove:
    """A move that offered a choice. Moves are actions, and figures are in the review's unit."""

    turn: int  # from 0, over the whole record
    deal: int  # from 1
    seat: int
    played: int
    best: int
    loss: Estimate  # the best move's value, less that of the move played
    mistake: bool  # whether the move played is neither the best nor close to it
    skill: Estimate  # the value of the move played, less that of the judge's own choice
    values: dict[int, Estimate]  # the deal's reward after each legal move, best first
    beliefs: Array = dataclasses.field(repr=False)  # [seat, 52], with seats as in the record
    close: tuple[int, ...] = ()  # the moves that the advice could not tell from the best
    turn_of_deal: int = 0  # from 1, as the page and the text count


@dataclasses.dataclass(frozen=True)
class ReviewedSeat:
    """A seat's totals. `result` is `par + skill + luck` over the finished deals, if there are any.

    `par` is what the judge expects in that seat before the cards are dealt. `skill` is what the
    seat's choices gain over the judge's, give or take `skill_margin`. `luck` is the rest.
    """

    seat: int
    choices: int
    mistakes: int
    total_loss: float
    mean_loss: float
    skill: float
    skill_margin: float
    result: float | None = None
    par: float | None = None
    luck: float | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Review(Displayed):
    """What `review` found. Printed, it is the text of `fantan review`."""

    rules: Rules
    record: str = dataclasses.field(repr=False)
    deal: int | None  # the only one reviewed, if one was asked for
    unit: str  # chips, win or points
    opponents: tuple[str, ...]  # how each seat was taken to play, when it was an opponent
    judge: str
    stray: float
    worlds: int
    seed: int
    moves: tuple[ReviewedMove, ...] = dataclasses.field(repr=False)
    seats: tuple[ReviewedSeat, ...]
    stand_ins: tuple[int, ...] = ()  # the seats whose own players could not be modelled

    @property
    def costliest(self) -> ReviewedMove | None:
        """The mistake that lost most, if there was one."""
        mistakes = (move for move in self.moves if move.mistake)
        return max(mistakes, key=lambda move: move.loss.mean, default=None)

    def to_dict(self) -> dict[str, Any]:
        """The review as `fantan review --json` writes it, with cards as text."""
        plain = {
            "rules": self.rules.keywords(),
            "opponents": list(self.opponents),
            "stand_ins": list(self.stand_ins),
            "moves": [self._move(move) for move in self.moves],
            "seats": [dataclasses.asdict(seat) for seat in self.seats],
        }
        return {"format": REVIEW_FORMAT, "version": REVIEW_VERSION} | vars(self) | plain

    def __str__(self) -> str:
        opening, verdict, moves, totals, note = _parts_of(self)
        return as_paragraphs([opening, verdict, *[moves] * bool(self.moves), totals, note])

    def _blocks(self) -> list[Block]:
        """For a notebook: the moves are folded away, with the position in which most was lost."""
        opening, verdict, moves, totals, note = _parts_of(self)
        folded = [Folded("Every choice", moves)] * bool(self.moves)
        if move := self.costliest:
            turn = next(itertools.islice(_turns(self.record), move.turn, None))
            label = f"What seat {move.seat} saw before the costliest mistake"
            folded.insert(0, Folded(label, draw(turn.before, move.seat)))
        return [opening, verdict, totals, note, *folded]

    def _move(self, move: ReviewedMove) -> dict[str, Any]:
        name = self.rules.name
        return {
            "turn": move.turn,
            "deal": move.deal,
            "seat": move.seat,
            "played": name(move.played),
            "loss": move.loss.mean,
            "loss_low": move.loss.low,
            "loss_high": move.loss.high,
            "mistake": move.mistake,
            "skill": move.skill.mean,
        } | advice_as_dict(move, move.beliefs, move.seat, self.rules)


class _RecordedTurn(NamedTuple):
    number: int  # over the record
    before: Game
    action: int
    ends_deal: bool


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
            By default they are the bots and experts that the record names. The default judge
            stands in for any other player.
        judge: Who makes a seat's later moves, and against whose choices its skill is measured. By
            default it is `expert`, or `heuristic` where `expert` does not play.
        stray: The share of the others' past choices that may have been any legal move.
        worlds: For a move that is clear. A close one gets up to 16 times as many, and one with
            much left to play gets fewer.
        seed: The same seed gives the same review.
        on_progress: Is given the share done.
    """
    text = record.record() if isinstance(record, Game) else record
    last, seed = Game.from_record(text, seed=0), checked_seed(seed)
    rules, seats = last.rules, list(range(last.rules.players))
    check_settings(stray, worlds)
    seats = seats if seat is None else [whole_number("seat", seat, 0, seats[-1])]
    deal = None if deal is None else whole_number("deal", deal, 1, last.deal)
    named = zip(for_each_place(opponents, rules.players), players_in(text, rules), strict=True)
    given = [modelled(name, rules) if agent is None else agent for agent, name in named]
    policy, *seated = players_or_strongest(rules, [judge, *given])
    require_probabilities(policy, *seated)
    models = {one: OpponentModel(tuple(leftward(seated, one)), float(stray)) for one in seats}

    choices, results = [], {}
    for turn in _turns(text):
        if deal in (None, turn.before.deal):
            if turn.before.seat in seats and len(turn.before.legal_actions()) > 1:
                choices.append(turn)
            if turn.ends_deal:
                last_turn = Games.of([turn.before])
                results[turn.before.deal] = last_turn.value_deal("random", turn.action)[0]

    moves: list[ReviewedMove] = []
    for turn in choices:
        mover = turn.before.seat
        advice = value_moves(turn.before.observe(mover), rules, models[mover], policy, worlds, seed)
        moves.append(_judged(turn, advice, policy))
        if on_progress:
            on_progress(len(moves) / len(choices))

    wanted = set(models.values()) if results else ()
    pars = {model: par(rules, model, policy, _PAR_DEALS, seed).mean for model in wanted}
    return Review(
        rules=rules,
        record=text,
        deal=deal,
        unit=unit_of(rules),
        opponents=tuple(agent.name for agent in seated),
        judge=policy.name,
        stray=float(stray),
        worlds=int(worlds),
        seed=seed,
        moves=tuple(moves),
        seats=tuple(_summed(one, moves, results, pars.get(models[one], 0.0)) for one in seats),
        stand_ins=tuple(one for one, agent in enumerate(given) if agent is None),
    )


def comment_in(record: str) -> str:
    return "\n".join(map(str.strip, re.findall(r"(?m)^[ \t]*#(.*)", record)))


def players_in(record: str, rules: Rules) -> list[str]:
    """The names that a game's record gives its seats in its comment, with '' for none."""
    named = dict(re.findall(r"(?m)seat (\d): (.*?)(?=, seat \d: |$)", comment_in(record)))
    return [named.get(str(seat), "") for seat in range(rules.players)]


def modelled(name: str, rules: Rules) -> str | None:
    """A name from a record, if it is a bot or an expert that plays these rules.

    No other name is loaded, so a record never runs code.
    """
    with contextlib.suppress(FanTanError):
        spec = parse(name)
        if spec.name == spec.built_in and spec.name.partition("-")[0] in (*BOTS, "expert"):
            return load(spec.name, rules=rules).name
    return None


def leftward(seats: list[Any], viewer: int) -> list[Any]:
    """What belongs to each of the other seats, from the one on the viewer's left."""
    return [*seats[viewer + 1 :], *seats[:viewer]]


def advice_as_dict(
    advice: Advice | ReviewedMove, beliefs: Array, seat: int, rules: Rules
) -> dict[str, Any]:
    """What the coach and a review both say of a position. `beliefs` counts seats from 0."""
    name, hidden = rules.name, np.flatnonzero(beliefs.any(axis=0) & (beliefs[seat] == 0)).tolist()
    return {
        "best": name(advice.best),
        "close": [name(move) for move in advice.close],
        "values": {name(move): dataclasses.asdict(value) for move, value in advice.values.items()},
        "beliefs": {name(card): beliefs[:, card].round(3).tolist() for card in hidden},
    }


def _turns(text: str) -> Iterator[_RecordedTurn]:
    moved = (pair for pair in itertools.pairwise(Game.replay(text)) if pair[0].winner is None)
    for number, (before, after) in enumerate(moved):
        yield _RecordedTurn(number, before, after.moves[-1][1], after.winner is not None)


def _judged(turn: _RecordedTurn, advice: Advice, judge: Player) -> ReviewedMove:
    game, outcomes = turn.before, advice.outcomes
    seen = game.observe(game.seat)
    chances = judge.chances(seen["observation"][None], seen["action_mask"][None])[0]
    usual = sum(chances[move] * outcome for move, outcome in outcomes.items())
    return ReviewedMove(
        turn=turn.number,
        deal=game.deal,
        seat=game.seat,
        played=turn.action,
        best=advice.best,
        loss=advice.losses[turn.action],
        mistake=turn.action not in (advice.best, *advice.close),
        skill=advice.worlds.estimate(outcomes[turn.action] - usual),
        values=advice.values,
        beliefs=np.roll(advice.beliefs, game.seat, axis=0),
        close=advice.close,
        turn_of_deal=len(game.moves) + 1,
    )


def _summed(
    seat: int, moves: list[ReviewedMove], results: dict[int, Array], deal_par: float
) -> ReviewedSeat:
    own = [move for move in moves if move.seat == seat]
    skills = [move.skill for move in own if move.deal in results or not results]
    skill, lost = float(sum(one.mean for one in skills)), sum(move.loss.mean for move in own)
    found = ReviewedSeat(
        seat=seat,
        choices=len(own),
        mistakes=sum(move.mistake for move in own),
        total_loss=float(lost),
        mean_loss=lost / max(1, len(own)),
        skill=skill,
        skill_margin=float(np.linalg.norm([one.margin for one in skills])),
    )
    if not results:
        return found
    result, due = float(sum(one[seat] for one in results.values())), deal_par * len(results)
    return dataclasses.replace(found, result=result, par=due, luck=result - due - skill)


# A review as text.


def _parts_of(review: Review) -> tuple[str, str, Section, Section, str]:
    rules, scale = review.rules, scale_of(review.rules)
    series = bool(rules.series_to)
    moves = [(*[str(move.deal)] * series, *_row(move, rules, scale)) for move in review.moves]
    heads = (*["deal"] * series, "turn", "seat", "played", "value", "best", "value", "loss", "")
    totals = ("seat", "choices", "mistakes", "mean loss", "result", "par", "skill", "luck")
    shades = [[-0.5 * move.mistake] * len(heads) for move in review.moves]
    notes = [
        f"Par is what {review.judge} expects before the cards are dealt. Skill is what the choices",
        "gained or cost, against its own. Luck is the rest of the result.",
        *[WHY_NOT_A_PASS] * any(move.loss.mean < 0 for move in review.moves),
    ]
    return (
        f"{counted(len(review.moves), 'choice')}, each judged on what its seat knew. "
        f"{_opponents(review)}\nFigures are {scale.caption}",
        _costliest(review, scale),
        Section("moves", "", heads, moves, words=(), shades=shades),
        Section("totals", "", totals, [_totals(one, review) for one in review.seats], words=()),
        "\n".join(notes),
    )


def _row(move: ReviewedMove, rules: Rules, scale: Scale) -> tuple[str, ...]:
    def valued(action: int) -> tuple[str, str]:
        return rules.name(action), scale.mean(move.values[action].mean)

    played = (str(move.turn_of_deal), str(move.seat), *valued(move.played))
    if move.played == move.best:
        return (*played, "", "", "", "")
    verdict = "mistake" if move.mistake else "too close to call"
    return (*played, *valued(move.best), scale.loss(move.loss), verdict)


def _costliest(review: Review, scale: Scale) -> str:
    if not (move := review.costliest):
        return "No move was a clear mistake."
    name, deal = review.rules.name, f" of deal {move.deal}" * bool(review.rules.series_to)
    return (
        f"The costliest clear mistake was seat {move.seat}'s {name(move.played)} at turn "
        f"{move.turn_of_deal}{deal},\nwhere {name(move.best)} was better by "
        f"{scale.loss(move.loss)}{scale.noun}."
    )


def _opponents(review: Review) -> str:
    reviewed = {seat.seat for seat in review.seats}
    others = [seat for seat in range(review.rules.players) if reviewed - {seat}]
    names = ", ".join(dict.fromkeys(review.opponents[seat] for seat in others))
    text = f"The others are taken to play like {names}."
    if unknown := [seat for seat in review.stand_ins if seat in others]:
        stand_in = review.opponents[unknown[0]]
        text += f"\n{stand_in} stands in for {listed_seats(unknown)}, "
        text += "whose play is unknown or cannot be modelled."
    return text


def _totals(seat: ReviewedSeat, review: Review) -> tuple[str, ...]:
    scale, is_win = scale_of(review.rules), review.unit == "win"
    # Changes of a chance can add up to more than any chance, so those are given for one choice.
    shares, each = (max(1, seat.choices), " a choice") if is_win else (1, "")
    skill = f"{scale.effect(seat.skill / shares)} ± {scale.size(seat.skill_margin / shares)}{each}"
    counts = *map(str, (seat.seat, seat.choices, seat.mistakes)), scale.size(seat.mean_loss)
    if seat.result is None or seat.par is None or seat.luck is None:
        return (*counts, "", "", skill, "")
    luck = ("hurt" if seat.luck < 0 else "helped") if is_win else scale.effect(seat.luck)
    return (*counts, scale.mean(seat.result), scale.mean(seat.par), skill, luck)
