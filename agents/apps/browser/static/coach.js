// The coach's panel. It asks the server for nothing until it is switched on.

import {
  assumptionsOf,
  guessChooser,
  guessesOf,
  marksOf,
  valuesTable,
  verdictOf,
} from "./advice.js";
import { patiently, post } from "./api.js";
import { button, fill, html, panel } from "./dom.js";
import { scaleOf, sentence } from "./words.js";

const OFFER =
  "The coach values each of your moves, guesses who holds each card, and lets you take a move " +
  "back. It sees only what you see. Using it makes this a practice game.";

export class Coach {
  constructor(play) {
    const { players, you, aids } = play.state;
    // Only a switch may turn a game into practice, never a reload.
    const on = aids.length > 0 && Boolean(play.recall("coach"));
    Object.assign(this, { play, on, whose: "likeliest", advice: null, trouble: null });
    this.body = html("div");
    this.chooser = guessChooser(players, you, this.whose, (whose) => {
      this.whose = whose;
      this.show();
    });
    this.element = panel("Coach", this.body, this.chooser);
  }

  /** The advice, if it is about the position on show. */
  get current() {
    const { state, busy } = this.play;
    return this.on && !busy && this.advice?.at === state.at ? this.advice : null;
  }

  get scale() {
    return scaleOf(this.advice.unit, this.play.state.players.length);
  }

  toggle() {
    this.on = !this.on;
    this.play.remember("coach", this.on);
    this.play.showControls();
    this.update();
  }

  async update() {
    const { play } = this;
    const { at, status } = play.state;
    this.show();
    if (!this.on || play.busy || status !== "your_move" || this.askedAt === at) return;
    Object.assign(this, { askedAt: at, trouble: null });
    this.show();
    const wanted = () => this.on && !play.closed && at === play.state.at;
    const complain = (error, final = false) => {
      if (!wanted()) return false;
      this.trouble = { at, final, text: sentence(error.message) };
      this.show();
      return true;
    };
    try {
      const advice = await patiently(() => post(`${play.path}/coach`, { at }), complain);
      play.state.aids = [...new Set([...play.state.aids, ...advice.aids])];
      if (play.closed || at !== play.state.at) return;
      this.advice = { ...advice, at };
      this.show();
      play.showControls();
      play.showAbout();
    } catch (error) {
      if (this.askedAt === at) this.askedAt = null;
      complain(error, true);
    }
  }

  valueOfPass() {
    const mark = this.current && marksOf(this.current, this.scale).pass;
    return mark && ` ${mark.text}`;
  }

  show() {
    const { table, state, busy } = this.play;
    const advice = this.current;
    this.chooser.hidden = !this.on;
    this.body.classList.toggle("now", this.on);
    if (!advice) {
      const waiting = state.status === "your_move" ? "Thinking…" : "Advice comes on your turn.";
      const trouble = this.on && this.trouble?.at === state.at ? this.trouble : null;
      fill(
        this.body,
        html("p.note", {}, trouble?.text ?? (this.on ? waiting : OFFER)),
        trouble?.final && button("Ask again", () => this.update()),
      );
      if (!busy && state.status === "your_move") table.show(table.frame);
      return;
    }
    fill(
      this.body,
      html("p", {}, verdictOf(advice)),
      valuesTable(advice, this.scale),
      html("p.note", {}, assumptionsOf(advice, state.you, state.setting)),
    );
    const guesses = guessesOf(advice, this.whose);
    table.show(table.frame, { marks: marksOf(advice, this.scale), guesses });
    if (advice.close.length) table.say("Your turn: a close call.");
  }
}
