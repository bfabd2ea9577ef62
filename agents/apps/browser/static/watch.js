// A game between agents. The step on show may be behind the server's, which only goes forward.

import { address, amend } from "./address.js";
import { button, update } from "./dom.js";
import { GameView, hasEnded } from "./game.js";
import { ask, sleep } from "./requests.js";

const LEDGER_BEATS = 6;

export class Watch extends GameView {
  constructor(page, state, signal) {
    super(page, state, signal);
    this.latest = state;
    const repeatable = { "data-press": "step" };
    this.buttons = {
      back: button("Back", () => this.stepBy(-1), repeatable),
      pause: button("Pause", () => this.togglePause(), repeatable),
      step: button("Step", () => this.stepBy(1), repeatable),
    };
    const { back, pause, step } = this.buttons;
    this.setOut({
      places: [[this.review], [back], [pause], [step, this.again]],
      keys: {
        " ": () => this.togglePause(),
        ArrowLeft: () => this.stepBy(-1),
        ArrowRight: () => this.stepBy(1),
      },
    });
    if (!this.paused || this.pausedAt >= state.step) this.show(state);
    this.pauseAt(this.paused ? Math.min(this.pausedAt, state.step) : null);
  }

  get pausedAt() {
    return address.step ?? null;
  }

  get paused() {
    return this.pausedAt !== null;
  }

  togglePause() {
    this.pauseAt(this.paused ? null : this.state.step);
  }

  stepBy(steps) {
    const last = hasEnded(this.latest) ? this.latest.step : Number.POSITIVE_INFINITY;
    this.pauseAt(Math.max(0, Math.min((this.pausedAt ?? this.state.step) + steps, last)));
  }

  /** Go to a step and stay there, or play on if it is null. */
  pauseAt(step) {
    amend({ step });
    this.showControls();
    this.interrupt?.();
    if (!this.busy) this.goOn();
  }

  /** The step to show next, or null if the one on show stays. */
  get wanted() {
    const { step } = this.state;
    if (this.signal.aborted || this.pausedAt === step) return null;
    if (this.paused && this.pausedAt < step) return this.pausedAt;
    return hasEnded(this.state) ? null : step + 1;
  }

  async goOn() {
    this.busy = true;
    for (let step = this.wanted; step !== null; step = this.wanted) {
      this.showControls();
      const state = await this.stateAt(step);
      if (!this.paused) await this.rest();
      if (step === this.wanted) this.show(state);
    }
    this.busy = false;
    if (this.signal.aborted) return;
    if (this.pausedAt > this.state.step) this.pauseAt(this.state.step);
    this.showControls();
  }

  async stateAt(step) {
    if (step > this.latest.step) {
      const action = this.latest.status === "between_deals" ? "next-deal" : "go-on";
      this.latest = await this.change(this.latest, action);
    }
    if (step >= this.latest.step) return this.latest;
    const failure = "That move was not shown";
    return ask(`${this.path}/steps/${step}`, { signal: this.signal, failure });
  }

  /** Leave the frame on show for its time, unless a control is used. */
  rest() {
    return new Promise((wake) => {
      this.interrupt = wake;
      sleep(this.timeLeft(this.state.ledger ? LEDGER_BEATS : 1), this.signal).then(wake);
    });
  }

  show(state) {
    this.showFrame(state.frames.at(-1), state.moves);
    this.showState(state);
  }

  showControls() {
    super.showControls();
    const { back, pause, step } = this.buttons;
    const ended = hasEnded(this.state);
    update(back, { disabled: this.state.step === 0 });
    update(pause, { hidden: ended, textContent: this.paused ? "Play on" : "Pause" });
    update(step, { hidden: ended });
  }
}
