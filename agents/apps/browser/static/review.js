// Stepping through a record, with the value of each choice.

import { address, amend, go, within } from "./address.js";
import {
  assumptionsOf,
  GuessChooser,
  marksOf,
  passLacksStar,
  valueOfPass,
  valuesTable,
} from "./advice.js";
import { moveTag } from "./cards.js";
import { dealChart } from "./chart.js";
import { button, chooser, fill, html, panel } from "./dom.js";
import { Scale } from "./figures.js";
import { ledgerHeading, ledgerTable } from "./ledger.js";
import { forgetPress, onKeys } from "./presses.js";
import { Table } from "./table.js";
import { counted, seatName, seatsOwn } from "./words.js";

/** Only this deal's choices, with turns counted from its start. */
function withinDeal(review, deal) {
  const moves = review.moves.filter((move) => move.deal === deal.number);
  return { ...review, moves: moves.map((one) => ({ ...one, turn: one.turn - deal.first_turn })) };
}

/** The mistake that lost most, if there was one. */
export const costliestOf = (choices) =>
  choices.filter((one) => one.mistake).sort((a, b) => b.loss - a.loss)[0];

export class Review {
  /**
   * The `replay` is of one deal. `source.review(seat, signal)` gives a review that covers it, and
   * may take a while. `source.tryAgain`, if there is one, plays on from a turn.
   */
  constructor({ felt, side }, replay, source, { signal, firstSeat, back, tools }) {
    const { players, deals } = replay;
    Object.assign(this, { felt, side, replay, deal: deals[0], source, signal, back, tools });
    const seat = address.seat in players ? address.seat : firstSeat;
    this.seat = seat ?? Math.max(0, players.indexOf(null));
    this.turn = this.turnNearest((address.turn ?? 1) - 1);
    this.guesses = new GuessChooser(players, null, "none", () => this.show());
    const keys = {
      ArrowLeft: () => this.goTo(this.turn - 1),
      ArrowRight: () => this.goTo(this.turn + 1),
      ArrowUp: () => this.goToChoice(-1),
      ArrowDown: () => this.goToChoice(1),
      Home: () => this.goTo(0),
      End: () => this.goTo(Number.POSITIVE_INFINITY),
    };
    onKeys(keys, signal);
    this.judgeSeat();
  }

  /** Show the replay at once. Its review goes to the costliest mistake, if no turn is chosen. */
  async judgeSeat() {
    this.judging?.abort();
    Object.assign(this, { judging: within(this.signal), review: null });
    this.build();
    this.review = withinDeal(await this.source.review(this.seat, this.judging.signal), this.deal);
    this.showVerdict();
    this.goTo(address.turn ? this.turn : (costliestOf(this.choices)?.turn ?? this.turn));
  }

  get scale() {
    return new Scale(this.review.unit, this.replay.setting.players);
  }

  get choices() {
    return this.review?.moves.filter((move) => move.seat === this.seat) ?? [];
  }

  build() {
    const { setting, players, comment } = this.replay;
    this.table = new Table(this.felt, { setting, players, near: this.seat });
    const step = (label, name, action) =>
      button(label, action, { "aria-label": name, title: name, "data-press": "step" });
    this.slider = html("input", {
      type: "range",
      min: 0,
      max: this.deal.moves.length,
      "aria-label": "Turn",
      oninput: (event) => this.goTo(event.target.valueAsNumber),
    });
    fill(
      this.table.controls,
      step("«", "Previous choice", () => this.goToChoice(-1)),
      step("‹", "Previous turn", () => this.goTo(this.turn - 1)),
      this.slider,
      step("›", "Next turn", () => this.goTo(this.turn + 1)),
      step("»", "Next choice", () => this.goToChoice(1)),
    );
    const back = ["Back", html("span.wide", {}, "\u00a0to the game")];
    this.headline = html("p.headline");
    fill(
      this.table.lead,
      this.back && html("a.button", { href: this.back, "aria-label": "Back to the game" }, back),
      this.headline,
    );
    this.now = html("div.now");
    this.verdict = html("div");
    this.again = button("Try again from here", () =>
      this.source.tryAgain(this.seat, this.turn, this.again),
    );
    const { ledger } = this.deal;
    fill(
      this.side,
      panel("This turn", this.now, this.source.tryAgain && this.again),
      panel("Review", this.verdict),
      panel("View", this.viewFields(), html("div.buttons", {}, this.tools)),
      ledger && panel(ledgerHeading(ledger, players), ledgerTable(ledger, players, setting)),
      comment && panel("Comment", html("p.comment", {}, comment)),
    );
    this.showVerdict();
    this.show();
  }

  viewFields() {
    const { players, deal_numbers: numbers } = this.replay;
    const deals = numbers.map((number) => [number, `${number} of ${numbers.at(-1)}`]);
    const seats = players.map((name, seat) => [
      seat,
      [seatName(players, seat), name].filter(Boolean).join(": "),
    ]);
    const hands = [
      [null, "Face up"],
      ["down", "Face down"],
    ];
    const setDeal = (deal) => go({ ...address, deal, turn: null }, { inPlace: true });
    const setSeat = (seat) => {
      this.seat = seat;
      amend({ seat, turn: null });
      this.judgeSeat();
      scrollTo(0, 0);
    };
    const setHands = (way) => {
      amend({ hands: way });
      this.show();
    };
    return [
      deals.length > 1 && chooser("Deal", deals, this.deal.number, setDeal),
      chooser("Seat", seats, this.seat, setSeat),
      chooser("Other hands", hands, address.hands, setHands),
      this.guesses.element,
    ];
  }

  turnNearest(turn) {
    return Math.max(0, Math.min(turn, this.deal.moves.length));
  }

  goTo(turn) {
    const from = this.turn;
    this.turn = this.turnNearest(turn);
    amend({ deal: this.deal.number, seat: this.seat, turn: this.turn + 1 });
    this.show(this.turn === from + 1);
  }

  /** On a phone, the table is far above the chart and the list. */
  goToOnTable(turn) {
    this.goTo(turn);
    if (scrollY) scrollTo(0, 0);
    else forgetPress();
  }

  goToChoice(direction) {
    const turns = [0, ...this.choices.map((choice) => choice.turn), this.deal.moves.length];
    const beyond = turns.filter((turn) => direction * (turn - this.turn) > 0);
    this.goTo(beyond.at(direction > 0 ? 0 : -1) ?? this.turn);
  }

  show(animate = false) {
    const { turn } = this;
    const choice = this.review?.moves.find((move) => move.turn === turn);
    this.table.show(this.deal.frames[turn], {
      animate,
      conceal: address.hands === "down",
      marks: choice ? marksOf(choice, this.scale) : {},
      guesses: choice ? this.guesses.guessesOf(choice) : {},
    });
    const pass = choice && valueOfPass(choice, this.scale);
    const why = pass && passLacksStar(choice) ? ", not clearly better than ★" : "";
    this.table.showHints(choice && this.scale.hint, pass && `Pass: ${pass}${why}.`);
    this.slider.value = turn;
    this.chart?.point(turn);
    for (const row of this.verdict.querySelectorAll("[data-turn]")) {
      row.ariaCurrent = Number(row.dataset.turn) === turn;
    }
    fill(this.now, this.aboutTurn(choice));
    this.again.disabled = !this.deal.moves[turn];
    if (choice) this.table.say(this.judgement(choice));
  }

  aboutTurn(choice) {
    const { moves, ledger } = this.deal;
    const next = moves[this.turn];
    if (!next) {
      const { players } = this.replay;
      return html("p", {}, ledger ? `${ledgerHeading(ledger, players)}.` : "The record ends here.");
    }
    const who = `Turn ${this.turn + 1}: ${seatName(this.replay.players, next.seat)} `;
    const did = next.move === "pass" ? "passed." : ["played ", moveTag(next.move)];
    const judged = this.review?.seats.some((one) => one.seat === next.seat);
    return [
      html("p", {}, who, did),
      choice
        ? [valuesTable(choice, this.scale), this.aboutLoss(choice)]
        : judged && html("p.note", {}, "It was the only legal move."),
    ];
  }

  /** The interval that decides the verdict. It is narrower than those of the values. */
  aboutLoss({ played, best, loss, loss_low: low, loss_high: high }) {
    if (played === best) return null;
    const gap = `${this.scale.worded("size", loss)} (${this.scale.margin((high - low) / 2)})`;
    return html("p.note", {}, `On the same hidden cards, this move and ★ differ by ${gap}.`);
  }

  better({ best, loss }) {
    return [moveTag(best), ` was better by ${this.scale.worded("size", loss)}.`];
  }

  judgement(choice) {
    const { seat, played, best, mistake, close } = choice;
    const chose = [`${seatName(this.replay.players, seat)} chose `, moveTag(played)];
    if (played === best) return [chose, close.length ? " (★, in a close call)" : " (★ best)"];
    return mistake ? [chose, ", but ", this.better(choice)] : [chose, " (too close to call)"];
  }

  showVerdict() {
    const total = this.review?.seats.find((one) => one.seat === this.seat);
    this.chart = null;
    this.verdict.parentNode.hidden = !total;
    if (!total) {
      const waiting = html("span.waiting", {}, "Weighing every choice…");
      fill(this.headline, this.review ? "This seat was not reviewed." : waiting);
      return;
    }
    const { choices, scale, review } = this;
    const worst = costliestOf(choices);
    fill(
      this.headline,
      worst
        ? [
            "The costliest clear mistake was ",
            moveTag(worst.played),
            ` at turn ${worst.turn + 1}: `,
            this.better(worst),
          ]
        : "No move was a clear mistake.",
    );
    const onTurn = (turn) => this.goToOnTable(turn);
    const result = this.deal.ledger?.seats[this.seat].worth[review.unit] ?? null;
    this.chart = dealChart({ choices, turns: this.deal.moves.length, result, scale, onTurn });
    const mistakes = choices.filter((choice) => choice.mistake).length;
    fill(
      this.verdict,
      total.result !== null && this.split(total),
      this.chart.element,
      html(
        "p.note",
        {},
        `The chart shows the expected ${scale.caption}. `,
        "Slopes are luck, and drops are what a choice cost. Each is judged on what the seat knew. ",
        assumptionsOf(review, this.seat, this.replay),
      ),
      html("h3", {}, `${counted(choices.length, "choice")}, ${counted(mistakes, "clear mistake")}`),
      mistakes > 0 && html("p.note", {}, "Beside each mistake are the best move, and the cost."),
      html(
        "div.choices",
        {},
        choices.map((choice) => this.choiceRow(choice)),
      ),
    );
  }

  /** The result of all the deals that the review covers, as par, skill and luck. */
  split({ choices, result, par, skill, luck, skill_margin: margin }) {
    const { scale } = this;
    const { finished_deals: deals = 1, judge, unit } = this.review;
    // Changes of a chance can add up to more than any chance, so those are given for one choice.
    const [isWin, shares] = unit === "win" ? [true, Math.max(1, choices)] : [false, 1];
    const whose = seatsOwn(this.replay.players, this.seat);
    const strong = (text) => html("b", {}, text);
    return [
      html(
        "p.outcome",
        {},
        deals > 1 ? `Over ${deals} deals, the result was ` : "The result was ",
        strong(isWin ? (result > 0 ? "a win" : "a loss") : scale.worded("level", result)),
        `, and par was ${isWin ? "a " : ""}${scale.worded("level", par)}. `,
        isWin ? `On average, each of ${whose.toLowerCase()} choices ` : `${whose} choices `,
        strong(scale.worded("effect", skill / shares)),
        ` (${scale.margin(margin / shares)}). Luck `,
        strong(isWin ? (luck < 0 ? "hurt" : "helped") : scale.worded("effect", luck)),
        ".",
      ),
      html(
        "p.note",
        {},
        `Par is what ${judge} expects before the cards are dealt. `,
        "The choices are measured against its own, and luck is the rest.",
      ),
    ];
  }

  choiceRow(choice) {
    const { turn, played, best, loss, mistake } = choice;
    const verdict = mistake ? html("b", {}, "Mistake. ") : "Too close to call. ";
    const onclick = () => this.goToOnTable(turn);
    return html(
      mistake ? "button.mistake" : "button",
      { type: "button", "data-turn": turn, onclick },
      html("span.turn", {}, turn + 1),
      moveTag(played),
      html("span", {}, played === best ? "★" : [verdict, "★ ", moveTag(best)]),
      html("span.loss", {}, mistake && this.scale.worded("size", loss)),
    );
  }
}
