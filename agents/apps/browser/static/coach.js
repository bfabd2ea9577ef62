// The coach's panel. It asks the server for nothing until it is switched on.

import { address, amend, within } from "./address.js";
import {
  assumptionsOf,
  GuessChooser,
  marksOf,
  passLacksStar,
  valuesTable,
  verdictOf,
} from "./advice.js";
import { fill, html, panel } from "./dom.js";
import { Scale } from "./figures.js";

const OFFER =
  "The coach values each of your moves, and guesses who holds each card. It sees only what you " +
  "see. Using it makes this a practice game.";

const thinking = () => html("span.waiting", {}, "The coach is thinking…");

export class Coach {
  constructor(play) {
    const { players, you, aids } = play.state;
    // Only a switch may turn a game into practice, never an address.
    Object.assign(this, { play, on: aids.length > 0 && address.coach === "on", advice: null });
    this.body = html("div");
    this.chooser = new GuessChooser(players, you, "likeliest", () => this.show());
    this.element = panel("Coach", this.body, this.chooser.element);
  }

  get isWanted() {
    return this.on && !this.play.busy && this.play.state.status === "your_move";
  }

  /** The advice, if it is about the position on show. */
  get current() {
    return this.isWanted && this.advice?.at === this.play.state.at ? this.advice : null;
  }

  get scale() {
    return new Scale(this.advice.unit, this.play.state.players.length);
  }

  /** A line for under the hand, since a phone has the panel below the screen. */
  get hint() {
    return this.current ? this.scale.hint : this.isWanted && thinking();
  }

  toggle() {
    this.on = !this.on;
    this.update();
  }

  async update() {
    const { play } = this;
    const { at } = play.state;
    amend({ coach: this.on ? "on" : null });
    this.asking?.abort();
    this.asking = within(play.signal);
    this.show();
    if (!this.isWanted || this.current) return;
    const request = { signal: this.asking.signal, failure: "The coach has no advice" };
    this.advice = { ...(await play.post("coach", { at }, request)), at };
    play.state.aids = this.advice.aids;
    play.showAbout();
    this.show();
  }

  show() {
    const { table, state, busy } = this.play;
    const advice = this.current;
    this.chooser.element.hidden = !this.on;
    this.body.classList.toggle("now", this.on);
    this.play.showControls();
    if (!advice) {
      const waiting = this.isWanted ? thinking() : "Advice comes on your turn.";
      fill(this.body, html("p.note", {}, this.on ? waiting : OFFER));
      if (!busy && state.status === "your_move") table.show(table.frame);
      return;
    }
    fill(
      this.body,
      html("p", {}, verdictOf(advice)),
      valuesTable(advice, this.scale),
      html("p.note", {}, assumptionsOf(advice, state.you, state)),
    );
    const guesses = this.chooser.guessesOf(advice);
    table.show(table.frame, { marks: marksOf(advice, this.scale), guesses });
    if (passLacksStar(advice)) table.say("Your turn. Pass is not clearly better than ★.");
    else if (advice.close.length) table.say("Your turn: a close call.");
  }
}
