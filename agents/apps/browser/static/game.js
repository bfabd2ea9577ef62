// What playing and watching share: asking the server for a change, and showing what comes back.

import { get, post, RETRY_MS, Refusal, sleep, tell } from "./api.js";
import { moveTag, seatBadge } from "./cards.js";
import { button, chooser, fill, html, onKeys, panel, update } from "./dom.js";
import { ledgerHeading, ledgerTable } from "./ledger.js";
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
  /** `again(state)` starts a game like this one. */
  constructor({ felt, side }, state, again) {
    Object.assign(this, { side, state, again, busy: false, stuck: false });
    this.closing = new AbortController();
    this.path = `games/${state.game}`;
    this.pace = Number(localStorage.getItem("pace") ?? PACES[1][0]);
    this.shownAt = performance.now();
    const { setting, players, you } = state;
    const onCard = you === null ? null : (card, event) => this.choose(card, event);
    this.table = new Table(felt, { setting, players, near: you ?? 0, onCard });
    this.log = html("div.log", { "--seats": players.length, tabindex: 0 });
    this.about = html("div");
    this.review = html("a.button", { hidden: true }, "Review");
    this.download = html("a.button", { href: `api/${this.path}/record`, download: "" }, "Download");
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
    onKeys(keys, this.closing.signal);
    this.showControls();
  }

  close() {
    this.closing.abort();
  }

  get closed() {
    return this.closing.signal.aborted;
  }

  /** A setting of this game in this tab, which outlasts a reload. */
  remember(name, value, game = this.state.game) {
    sessionStorage.setItem(`${game}/${name}`, JSON.stringify(value));
  }

  recall(name) {
    return JSON.parse(sessionStorage.getItem(`${this.state.game}/${name}`));
  }

  /** Ask for a change from a state, and give the state that the game is then in. */
  async change(from, action, fields = {}) {
    let slow = false;
    const thinking = setTimeout(() => {
      slow = true;
      this.table.say("Thinking…");
    }, THINKING_MS);
    const state = await post(`${this.path}/${action}`, { at: from.at, ...fields }).catch((error) =>
      this.recover(from, error),
    );
    clearTimeout(thinking);
    if (slow) this.table.say(this.table.whatNext()); // After a pause, the answer is not shown.
    return state;
  }

  /** After a failure, find out how the game stands, as soon as the server can say. */
  async recover(from, error) {
    while (!this.closed) {
      tell(error.message);
      const state = await get(this.path).catch((next) => next instanceof Refusal && from);
      if (state) {
        this.stuck = error instanceof Refusal && state.at === from.at;
        if (!(error instanceof Refusal)) await sleep(RETRY_MS);
        return state;
      }
      await sleep(RETRY_MS);
    }
    return from;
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
      const more = "Its record is saved, and the server's terminal gives the cause.";
      fill(overlay, sheet("The game has ended early", html("p", {}, `${failed} failed. ${more}`)));
      this.table.say("The game has ended early.");
    } else {
      const accounts = ledger && ledgerTable(ledger, players, setting);
      fill(overlay, ledger && sheet(ledgerHeading(ledger, players), accounts));
    }
    overlay.firstChild?.scrollIntoView({ block: "nearest" });
  }

  showControls() {
    const { game, frames, ledger, failed, status } = this.state;
    this.review.href = `#review/${game}/${frames.at(-1).deal}`;
    update(this.review, { hidden: !ledger && !failed });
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
