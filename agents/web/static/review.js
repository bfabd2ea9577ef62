// Stepping through a record, with the value of each choice.

import { guessChooser, guessesOf, marksOf, valuesTable } from "./advice.js";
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

export class Review {
  /**
   * `source.replay(deal)` gives a replay of one deal, and `source.review(deal)` a review that
   * covers it. Either may take a while.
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
    Object.assign(this, { replay, deal, review: null, trouble: null, turn: 0 });
    this.seat ??= Math.max(0, replay.players.indexOf(null));
    this.build();
    const [outcome] = await Promise.allSettled([this.source.review(deal.number)]);
    if (this.deal !== deal || this.closing.signal.aborted) return;
    if (outcome.reason) this.trouble = outcome.reason.message;
    else this.review = withinDeal(outcome.value, deal);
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
    const { ledger } = this.deal;
    fill(
      this.side,
      panel("This turn", this.now),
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
      chooser("Seat", seats, this.seat, setting("seat", this.build)),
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
        ? valuesTable(choice, this.scale)
        : judged && html("p.note", {}, "It was the only legal move."),
    ];
  }

  judgement({ seat, played, best, loss, mistake }) {
    const who = `${seatName(this.replay.players, seat)} chose `;
    if (played === best) return [who, moveTag(played), " (the best move)"];
    const cost = this.scale.size(loss);
    return [
      who,
      moveTag(played),
      mistake ? ` (a mistake, costing ${cost})` : ` (${cost} below the best)`,
    ];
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
      total.result !== null && this.split(total),
      this.chart.element,
      html(
        "p.note",
        {},
        `${counted(choices.length, "choice")}, ${counted(mistakes, "clear mistake")}. `,
        "Slopes are luck; drops are what a choice cost. Each is judged on what the seat knew, ",
        `taking the others to play like ${[...new Set(review.opponents)].join(", ")}. `,
        `Skill is the gain over the choices of ${review.judge}.`,
      ),
      html(
        "div.choices",
        {},
        choices.map((choice) => this.choiceRow(choice)),
      ),
    );
  }

  /** The result as skill and luck: for a deal, on average, if the review covers several. */
  split({ result, par, skill, luck, skill_margin: margin }) {
    const { scale } = this;
    const deals = this.review.finished_deals;
    const figure = (name, text) => html("div", {}, html("dt", {}, name), html("dd", {}, text));
    return html(
      "dl.split",
      {},
      figure(deals > 1 ? `Mean of ${deals} deals` : "Result", scale.level(result / deals)),
      (par !== 0 || this.review.unit !== "chips") && figure("Par", scale.level(par / deals)),
      figure("Skill", [
        scale.change(skill / deals),
        html("small", {}, ` ±${scale.size(margin / deals)}`),
      ]),
      figure("Luck", scale.change(luck / deals)),
    );
  }

  choiceRow({ turn, played, best, loss, mistake }) {
    return html(
      mistake ? "button.mistake" : "button",
      { type: "button", "data-turn": turn, onclick: () => this.goTo(turn) },
      html("span.turn", {}, turn + 1),
      moveTag(played),
      played === best
        ? html("span", {}, "★ best")
        : html("span", {}, mistake && html("b", {}, "Mistake. "), "Best was ", moveTag(best)),
      html("span.loss", {}, played !== best && this.scale.change(-loss)),
    );
  }
}
