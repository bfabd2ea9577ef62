// A game that the person plays: it sends each wish to the server, and shows the replies in turn.

import { hush, sleep, tell } from "./api.js";
import { Coach } from "./coach.js";
import { button, fill, html, update } from "./dom.js";
import { GameView, hasEnded } from "./game.js";

export class Play extends GameView {
  constructor(page, state, again) {
    super(page, state, again);
    this.coach = new Coach(this);
    this.buttons = {
      back: button("Take back", () => this.takeBack()),
      coach: button("Coach", () => this.coach.toggle()),
      pass: button("Pass", (event) => this.choose("pass", event), { class: "button pass" }),
      next: button("", () => this.next?.action(), { class: "button primary" }),
    };
    const { back, coach, pass, next } = this.buttons;
    this.table.hint.style.setProperty("--lines", state.rules.voluntary_pass ? 2 : 1);
    this.setOut({
      places: [[back], [coach, this.review], [pass, next]],
      panels: [this.coach.element],
      keys: {
        ArrowLeft: () => this.moveFocus(-1),
        ArrowRight: () => this.moveFocus(1),
        p: () => this.choose("pass", { detail: 0 }),
        c: () => this.coach.toggle(),
        u: () => this.takeBack(),
      },
    });
    this.follow(state);
  }

  /** What the game is waiting to be told, if that is not a move. */
  get next() {
    const { state } = this;
    if (hasEnded(state)) return { label: "Deal again", action: () => this.again(state) };
    if (state.status === "between_deals") {
      return { label: "Next deal", action: () => this.send("next-deal") };
    }
    const stuck = this.stuck && state.status === "waiting";
    return stuck ? { label: "Try again", action: () => this.send("go-on") } : null;
  }

  choose(move, event) {
    const { state } = this;
    if (event.detail > 1) return;
    this.byKeyboard = event.detail === 0 && !event.pointerType;
    if (this.busy || state.status !== "your_move") {
      tell(state.ledger || state.failed ? "the deal is over" : "it is not your turn yet");
    } else if (!state.legal.includes(move)) {
      this.table.refuse(move);
      tell(state.refusals[move]);
    } else {
      this.send("move", { move });
    }
  }

  moveFocus(direction) {
    const choices = [...this.table.felt.querySelectorAll(".held.playable, .pass:enabled")];
    const at = choices.indexOf(document.activeElement);
    choices.at(at < 0 ? Math.min(direction, 0) : (at + direction) % choices.length)?.focus();
  }

  takeBack() {
    if (this.state.can_take_back && this.coach.on) this.send("take-back");
  }

  /** Ask for a change, from the position on show. Only one is asked for at a time. */
  async send(action, fields = {}) {
    if (this.busy || this.closed) return;
    Object.assign(this, { busy: true, stuck: false });
    if (action !== "go-on") hush();
    this.showControls();
    const state = await this.change(this.state, action, fields);
    if (this.closed) return;
    if (state.game === this.state.game) {
      await this.follow(state, action === "go-on");
    } else {
      // A game that has been counted goes on under a new number.
      this.remember("coach", this.coach.on, state.game);
      location.hash = `#game/${state.game}`;
    }
  }

  /** Show each frame of an answer in turn, at the chosen pace if they are other players' moves. */
  async follow(state, paced = false) {
    for (const frame of this.pace > 0 ? state.frames : state.frames.slice(-1)) {
      if (paced) await sleep(this.timeLeft());
      if (this.closed) return;
      this.showFrame(frame, state.moves);
    }
    if (state.ledger && this.state.at !== state.at) await sleep(this.pace);
    if (this.closed) return;
    this.busy = false;
    this.showState(state);
    this.coach.update();
    if (this.byKeyboard && state.status === "your_move") this.moveFocus(1);
    if (this.byKeyboard && this.next) this.buttons.next.focus();
    if (state.status === "waiting" && !this.stuck) this.send("go-on");
  }

  showControls() {
    super.showControls();
    const { state, busy, next, buttons } = this;
    const { on } = this.coach;
    update(buttons.back, { hidden: !on, disabled: busy || !state.can_take_back });
    update(buttons.coach, { hidden: !this.review.hidden, ariaPressed: String(on) });
    update(buttons.pass, {
      hidden: !state.rules.voluntary_pass || Boolean(next),
      disabled: busy || !state.legal.includes("pass"),
      textContent: `Pass${this.coach.valueOfPass() || ""}`,
    });
    update(buttons.next, { hidden: !next, disabled: busy, textContent: next?.label ?? "" });
    this.showHints();
  }

  /** What the controls cost, and what the coach's figures mean. */
  showHints() {
    const { state, coach } = this;
    const counts = state.aids.length === 0 && this.review.hidden;
    const hints = [
      counts && "The coach makes this a practice game.",
      coach.current && `Figures: expected ${coach.scale.caption}.`,
      !this.busy && state.price_of_a_pass,
    ];
    fill(
      this.table.hint,
      hints.map((hint) => hint && html("span", {}, hint)),
    );
  }
}
