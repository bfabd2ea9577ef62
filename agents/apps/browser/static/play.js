// A game that the person plays: it sends each wish to the server, and shows the replies in turn.

import { address, go } from "./address.js";
import { valueOfPass } from "./advice.js";
import { Coach } from "./coach.js";
import { button, html, update } from "./dom.js";
import { GameView, hasEnded } from "./game.js";
import { forgetPress, isByKeyboard } from "./presses.js";
import { hush, sleep, tell } from "./requests.js";
import { withSigns } from "./words.js";

export class Play extends GameView {
  constructor(page, state, signal) {
    super(page, state, signal);
    this.coach = new Coach(this);
    this.passValue = html("small");
    this.buttons = {
      pass: button(["Pass", this.passValue], (event) => this.choose("pass", event), {
        class: "button pass",
      }),
      back: button("Take back", () => this.takeBack()),
      coach: button("Coach", () => this.coach.toggle()),
      next: button("Next deal", () => this.send("next-deal"), { class: "button primary" }),
    };
    const { pass, back, coach, next } = this.buttons;
    const hasPass = state.setting.voluntary_pass;
    this.setOut({
      // What costs chips, or the game's place in the results, never comes under a waiting finger.
      places: [hasPass && [pass], [back], [coach, this.review], [next, this.again]].filter(Boolean),
      panels: [this.coach.element],
      keys: {
        ArrowLeft: () => this.moveFocus(-1),
        ArrowRight: () => this.moveFocus(1),
        p: (event) => this.choose("pass", event),
        c: () => this.coach.toggle(),
        u: () => this.takeBack(),
      },
    });
    this.follow(state);
  }

  choose(move, event) {
    const { state } = this;
    this.byKeyboard = isByKeyboard(event);
    if (state.status !== "your_move") {
      tell(state.ledger || state.failed ? "The deal is over." : "It is not your turn yet.");
    } else if (this.busy) {
      tell("The server has yet to answer.");
    } else if (!state.legal.includes(move)) {
      forgetPress();
      this.table.refuse(move);
      tell(withSigns(state.refusals[move]));
    } else {
      this.send("move", { move });
    }
  }

  /** Only among the cards, since Enter on Pass would pay a fine. */
  moveFocus(direction) {
    const choices = [...this.table.felt.querySelectorAll(".held.playable")];
    const at = choices.indexOf(document.activeElement);
    choices.at(at < 0 ? Math.min(direction, 0) : (at + direction) % choices.length)?.focus();
  }

  takeBack() {
    if (this.state.can_take_back) this.send("take-back");
  }

  /** Ask for a change, from the position on show. Only one is asked for at a time. */
  async send(action, fields = {}) {
    if (this.busy) return;
    this.busy = true;
    this.buttons.pass.blur();
    if (action !== "go-on") hush();
    this.coach.update();
    const state = await this.change(this.state, action, fields);
    if (state.game === this.state.game) this.follow(state, action === "go-on");
    else go({ ...address, id: state.game }); // A game that has counted goes on under a new number.
  }

  /** Show each frame of an answer in turn, at the chosen pace if they are other players' moves. */
  async follow(state, paced = false) {
    for (const frame of this.pace > 0 ? state.frames : state.frames.slice(-1)) {
      if (paced) await sleep(this.timeLeft(), this.signal);
      this.showFrame(frame, state.moves);
    }
    if (state.ledger && this.state.at !== state.at) await sleep(this.pace, this.signal);
    this.busy = false;
    this.showState(state);
    this.coach.update();
    const first = this.table.felt.querySelector(".held.playable, .primary:not([hidden])");
    if (this.byKeyboard) first?.focus();
    if (state.status === "waiting") this.send("go-on");
  }

  showControls() {
    super.showControls();
    const { state, busy, buttons, coach } = this;
    const dealIsOver = !this.review.hidden;
    update(buttons.pass, { hidden: dealIsOver, disabled: busy || !state.legal.includes("pass") });
    update(this.passValue, {
      textContent: (coach.current && valueOfPass(coach.current, coach.scale)) ?? "",
    });
    update(buttons.back, { disabled: busy || !state.can_take_back });
    update(buttons.coach, { hidden: dealIsOver, ariaPressed: String(coach.on) });
    update(buttons.next, { hidden: state.status !== "between_deals", disabled: busy });
    const counts = state.aids.length === 0 && !hasEnded(state);
    this.table.showHints(
      coach.hint || (counts && "The coach or a take-back makes it practice."),
      !busy && state.price_of_a_pass,
    );
  }
}
