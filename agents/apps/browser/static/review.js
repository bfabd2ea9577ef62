// Stepping through a record, with the value of each choice.

import { assumptionsOf, guessChooser, guessesOf, marksOf, valuesTable } from "./advice.js";
import { moveTag } from "./cards.js";
import { dealChart } from "./chart.js";
import { button, chooser, fill, html, onKeys, panel } from "./dom.js";
import { ledgerHeading, ledgerTable } from "./ledger.js";
import { Table } from "./table.js";
import { counted, scaleOf, seatName, sentence } from "./words.js";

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
   * `source.replay(deal)` gives a replay of one deal, and `source.review(deal, seat)` a review
   * that covers it. Either may take a while. `source.tryAgain`, if there is one, plays on from a turn.
   */
  constructor({ felt, side }, source, { seat = null, tools = [] } = {}) {
    Object.assign(this, { felt, side, source, seat, tools, whose: "none", conceal: false });
    this.closing = new AbortController();
    const keys = {
      ArrowLeft: () => this.goTo(this.turn - 1),
      ArrowRight: () => this.goTo(this.turn + 1),
      ArrowUp: () => this.goToChoice(-1),
      ArrowDown: () => this.goToChoice(1),
      Home: () => this.goTo(0),
      End: () => this.goTo(Number.POSITIVE_INFINITY),
    };
    onKeys(keys, this.closing.signal);
  }

  close() {
    this.closing.abort();
  }

  /** Show a deal's replay at once, and its review when that comes. */
  async open(replay) {
    const [deal] = replay.deals;
    Object.assign(this, { replay, deal, turn: 0 });
    this.seat ??= Math.max(0, replay.players.indexOf(null));
    await this.judgeSeat();
  }

  /** Go to the seat's costliest mistake when its review comes, unless the reader has moved on. */
  async judgeSeat() {
    const { deal, seat, turn } = this;
    Object.assign(this, { review: null, trouble: null });
    this.build();
    const [outcome] = await Promise.allSettled([this.source.review(deal.number, seat)]);
    if (this.deal !== deal || this.seat !== seat || this.closing.signal.aborted) return;
    if (outcome.reason) this.trouble = outcome.reason.message;
    else this.review = withinDeal(outcome.value, deal);
    if (this.turn === turn) this.turn = costliestOf(this.choices)?.turn ?? turn;
    this.showVerdict();
    this.show();
  }

  get scale() {
    return scaleOf(this.review.unit, this.replay.setting.players);
  }

  get choices() {
    return this.review?.moves.filter((move) => move.seat === this.seat) ?? [];
  }

  build() {
    const { setting, players, comment } = this.replay;
    this.table = new Table(this.felt, { setting, players, near: this.seat });
    const step = (label, name, action) =>
      button(label, action, { "aria-label": name, title: name });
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
    this.now = html("div.now");
    this.verdict = html("div");
    this.again = button("Try again from here", ({ detail: clicks }) => {
      const position = { deal: this.deal.number, turn: this.turn, seat: this.seat };
      if (clicks < 2) this.source.tryAgain(position);
    });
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
    const deals = numbers.map((number) => [number, `${number} of ${numbers.length}`]);
    const seats = players.map((name, seat) => [
      seat,
      [seatName(players, seat), name].filter(Boolean).join(": "),
    ]);
    const setting = (name, then) => (value) => {
      this[name] = value;
      then.call(this);
    };
    const openDeal = async (number) => {
      const replay = await this.source.replay(number);
      if (replay && !this.closing.signal.aborted) this.open(replay);
    };
    const hands = [
      [false, "Face up"],
      [true, "Face down"],
    ];
    return [
      deals.length > 1 && chooser("Deal", deals, this.deal.number, openDeal),
      chooser("Seat", seats, this.seat, setting("seat", this.judgeSeat)),
      chooser("Other hands", hands, this.conceal, setting("conceal", this.show)),
      guessChooser(players, null, this.whose, setting("whose", this.show)),
    ];
  }

  goTo(turn) {
    const from = this.turn;
    this.turn = Math.max(0, Math.min(turn, this.deal.moves.length));
    this.show(this.turn === from + 1);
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
      conceal: this.conceal,
      marks: choice ? marksOf(choice, this.scale) : {},
      guesses: choice ? guessesOf(choice, this.whose) : {},
    });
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
    const { cost, size, least } = this.scale;
    const gap = `${cost(Math.abs(loss))} (±${size(Math.max((high - low) / 2, least))})`;
    return html("p.note", {}, `On the same hidden cards, this move and ★ differ by ${gap}.`);
  }

  judgement(choice) {
    const { seat, played, best, loss, mistake, close } = choice;
    const chose = [`${seatName(this.replay.players, seat)} chose `, moveTag(played)];
    if (played === best) return [chose, close.length ? " (★, in a close call)" : " (★ best)"];
    if (!mistake) return [chose, " (too close to call)"];
    const kind = choice === costliestOf(this.choices) ? "the costliest mistake" : "a mistake";
    return [chose, ` (${kind}, costing ${this.scale.cost(loss)})`];
  }

  headline() {
    const worst = costliestOf(this.choices);
    if (!worst) return html("p.headline", {}, "No move was a clear mistake.");
    return html(
      "p.headline",
      {},
      "The costliest mistake was ",
      moveTag(worst.played),
      ` at turn ${worst.turn + 1}. Against `,
      moveTag(worst.best),
      `, it cost ${this.scale.cost(worst.loss)}.`,
    );
  }

  showVerdict() {
    const total = this.review?.seats.find((one) => one.seat === this.seat);
    this.chart = null;
    if (!total) {
      const waiting = this.review ? "This seat was not reviewed." : "Weighing every choice…";
      fill(this.verdict, html("p.note", {}, this.trouble ? sentence(this.trouble) : waiting));
      return;
    }
    const { choices, scale, review } = this;
    const onTurn = (turn) => this.goTo(turn);
    const result = this.deal.ledger?.seats[this.seat].worth[review.unit] ?? null;
    this.chart = dealChart({ choices, turns: this.deal.moves.length, result, scale, onTurn });
    const mistakes = choices.filter((choice) => choice.mistake).length;
    fill(
      this.verdict,
      this.headline(),
      total.result !== null && this.split(total),
      this.chart.element,
      html(
        "p.note",
        {},
        `${counted(choices.length, "choice")}, ${counted(mistakes, "clear mistake")}. `,
        "Slopes are luck, and drops are what a choice cost. Each is judged on what the seat knew. ",
        assumptionsOf(review, this.seat, this.replay.setting),
      ),
      html(
        "div.choices",
        {},
        choices.map((choice) => this.choiceRow(choice)),
      ),
    );
  }

  /** The result of all the deals that the review covers, as par, skill and luck. */
  split({ result, par, skill, luck, skill_margin: margin }) {
    const { scale } = this;
    const { finished_deals: deals = 1, judge } = this.review;
    const figure = (name, text) => html("div", {}, html("dt", {}, name), html("dd", {}, text));
    return [
      html(
        "dl.split",
        {},
        figure(deals > 1 ? `${deals} deals` : "Result", scale.level(result)),
        figure("Par", scale.level(par)),
        figure("Skill", [scale.change(skill), " ", html("small", {}, `±${scale.size(margin)}`)]),
        figure("Luck", scale.change(luck)),
      ),
      html(
        "p.note",
        {},
        `Figures are ${scale.caption}. Par is what ${judge} expects before the cards are dealt. `,
        "Skill is what the choices changed, against its own. Luck is the rest.",
      ),
    ];
  }

  choiceRow(choice) {
    const { turn, played, best, loss, mistake } = choice;
    const verdict = mistake ? html("b", {}, "Mistake. ") : "Too close to call. ";
    return html(
      mistake ? "button.mistake" : "button",
      { type: "button", "data-turn": turn, onclick: () => this.goTo(turn) },
      html("span.turn", {}, turn + 1),
      moveTag(played),
      html("span", {}, played === best ? "★" : [verdict, "★ ", moveTag(best)]),
      html("span.loss", {}, mistake && this.scale.cost(loss)),
    );
  }
}
