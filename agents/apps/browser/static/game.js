// What playing and watching share: asking the server for a change, and showing what comes back.

import { address, go, linkTo } from "./address.js";
import { moveTag, seatBadge } from "./cards.js";
import { button, chooser, fill, html, panel, update } from "./dom.js";
import { ledgerHeading, ledgerTable } from "./ledger.js";
import { onKeys } from "./presses.js";
import { downloadButton } from "./records.js";
import { ask, begin, tell } from "./requests.js";
import { Table } from "./table.js";

const PACES = [
  [1200, "Relaxed"],
  [650, "Steady"],
  [340, "Brisk"],
  [0, "Instant"],
];
const THINKING_MS = 1500;

export const hasEnded = ({ status }) => status === "over" || status === "failed";

export class GameView {
  /** The `signal` aborts when the view is left. */
  constructor({ felt, side }, state, signal) {
    Object.assign(this, { side, state, signal, busy: false });
    this.path = `games/${state.game}`;
    this.pace = Number(localStorage.getItem("pace") ?? PACES[1][0]);
    this.shownAt = performance.now();
    const { setting, rules, players, you } = state;
    const onCard = you === null ? null : (card, event) => this.choose(card, event);
    this.table = new Table(felt, { setting, players, near: you ?? 0, onCard });
    this.log = html("div.log", { "--seats": players.length, tabindex: 0 });
    this.about = html("div");
    this.review = html("a.button", { hidden: true }, "Review");
    this.download = downloadButton(state.game, signal);
    const dealAgain = () =>
      begin("games", { body: { rules, players }, signal, control: this.again });
    this.again = button("Deal again", dealAgain, { class: "button primary" });
    this.ledger = button("Ledger", () => this.showEnding());
  }

  /** Each of the `places` has controls that take turns in it, so none moves or is made again. */
  setOut({ places, keys, panels = [] }) {
    const setPace = (pace) => {
      this.pace = pace;
      localStorage.setItem("pace", pace);
    };
    fill(
      this.table.controls,
      places.map((controls) => html("div.place", {}, controls)),
    );
    fill(
      this.side,
      panels,
      panel("Moves", this.log),
      panel(
        `Game ${this.state.game}`,
        this.about,
        chooser("Pace", PACES, this.pace, setPace),
        html("div.buttons", {}, this.download, this.ledger),
      ),
    );
    onKeys(keys, this.signal);
    this.showControls();
  }

  /** Ask about the game as it stood `at` some revision. If it has moved on, show how it stands. */
  post(action, body, request = {}) {
    const ifStale = () => {
      tell("The game had moved on, so here is how it stands now.");
      go(address, { inPlace: true });
    };
    const usual = { signal: this.signal, failure: "The game cannot go on yet" };
    return ask(`${this.path}/${action}`, { ...usual, ...request, body, ifStale });
  }

  /** Ask for a change from a state, and give the state that the game is then in. */
  async change(from, action, fields = {}) {
    const waiting = html("span.waiting", {}, "Thinking…");
    const thinking = setTimeout(() => this.table.say(waiting), THINKING_MS);
    const state = await this.post(action, { at: from.at, ...fields });
    clearTimeout(thinking);
    // After a pause, the answer is not shown.
    if (waiting.isConnected) this.table.say(this.table.whatNext());
    return state;
  }

  /** The time that is left of some beats of the pace, counted from the frame on show. */
  timeLeft(beats = 1) {
    return Math.max(0, this.shownAt + beats * this.pace - performance.now());
  }

  showFrame(frame, moves) {
    const before = this.table.frame;
    const animate = this.pace > 0 && frame.deal === before?.deal && frame.turn === before.turn + 1;
    this.table.show(frame, { animate });
    if (this.pace > 0 && frame.turn === 0 && frame.deal !== before?.deal) this.table.deal();
    this.showLog(moves.slice(0, frame.turn));
    this.shownAt = performance.now();
  }

  /** Show all but the frame. */
  showState(state) {
    this.state = state;
    this.showEnding();
    this.showControls();
    this.showAbout();
  }

  showEnding() {
    const { ledger, failed, players, setting } = this.state;
    const { overlay } = this.table;
    const hide = button("×", () => fill(overlay), { "aria-label": "Hide the ledger" });
    const sheet = (heading, body) =>
      html("section.sheet", {}, html("header", {}, html("h2", {}, heading), hide), body);
    if (failed) {
      const why = `It was stopped by a fault in ${failed}. Its record is saved, and the server's `;
      const body = html("p", {}, why, "terminal gives the cause.");
      fill(overlay, sheet("The game has ended early", body));
      this.table.say("The game has ended early.");
    } else {
      const accounts = ledger && ledgerTable(ledger, players, setting);
      fill(overlay, ledger && sheet(ledgerHeading(ledger, players), accounts));
    }
    overlay.firstChild?.scrollIntoView({ block: "nearest" });
  }

  showControls() {
    const { game, frames, ledger, failed, status } = this.state;
    const { coach, step } = address;
    this.review.href = linkTo({ place: "review", id: game, deal: frames.at(-1).deal, coach, step });
    update(this.review, { hidden: !ledger && !failed });
    update(this.again, { hidden: !hasEnded(this.state) });
    this.table.felt.dataset.status = this.busy ? "busy" : status;
  }

  /** A column for each seat, from the one that began. */
  showLog(moves) {
    const { length } = this.state.players;
    const first = moves[0]?.seat ?? this.table.frame.to_move;
    const seats = Array.from({ length }, (_, place) => (first + place) % length);
    const heads = seats.map((seat) => html("span.head", {}, seatBadge(seat)));
    fill(
      this.log,
      heads,
      moves.map(({ move }) => moveTag(move)),
    );
    this.log.scrollTop = this.log.scrollHeight;
  }

  showAbout() {
    const { summary, aids, seed, you, ledger, has_record: hasRecord } = this.state;
    const practice = `A practice game (${aids.join(", ")}), kept apart from your results.`;
    fill(
      this.about,
      html("p", {}, `${summary}.`, seed && ` The seed was ${seed}.`),
      aids.length > 0 && you !== null && html("p.note.practice", {}, practice),
    );
    update(this.download, { hidden: !hasRecord });
    update(this.ledger, { disabled: !ledger });
  }
}
