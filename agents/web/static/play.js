// A game being played or watched: it sends each wish to the server, and shows what comes back.

import { get, hush, post, Refusal, sleep, tell } from "./api.js";
import { moveTag, seatBadge } from "./cards.js";
import { Coach } from "./coach.js";
import { button, chooser, fill, html, onKeys, panel } from "./dom.js";
import { ledgerHeading, ledgerTable } from "./ledger.js";
import { Table } from "./table.js";

const PACES = [
  [1200, "Relaxed"],
  [650, "Steady"],
  [340, "Brisk"],
  [0, "Instant"],
];
const RETRY_MS = 1500;
const THINKING_MS = 1500;
const LEDGER_BEATS = 6;

export class Play {
  /** `again(state)` starts a game like this one. */
  constructor({ felt, side }, state, again) {
    Object.assign(this, { state, again, busy: false, paused: false, shownAt: performance.now() });
    this.closing = new AbortController();
    this.path = `games/${state.game}`;
    this.watching = state.you === null;
    this.pace = Number(localStorage.getItem("pace") ?? PACES[1][0]);
    const { setting, players } = state;
    const onCard = this.watching ? null : (card, event) => this.choose(card, event);
    this.table = new Table(felt, { setting, players, near: state.you ?? 0, onCard });
    this.coach = this.watching ? null : new Coach(this);
    this.log = html("div.log", { "--seats": players.length, tabindex: 0 });
    this.about = html("div");
    const setPace = (pace) => {
      this.pace = pace;
      localStorage.setItem("pace", pace);
    };
    fill(
      side,
      this.coach?.element,
      panel("Moves", this.log),
      panel(`Game ${state.game}`, this.about, chooser("Pace", PACES, this.pace, setPace)),
    );
    onKeys(this.keys(), this.closing.signal);
    this.follow(state);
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

  keys() {
    if (this.watching) return { " ": () => this.togglePause(), ArrowRight: () => this.step() };
    return {
      ArrowLeft: () => this.moveFocus(-1),
      ArrowRight: () => this.moveFocus(1),
      p: () => this.choose("pass", { detail: 0 }),
      c: () => this.coach.toggle(),
      u: () => this.takeBack(),
    };
  }

  choose(move, event) {
    const { state } = this;
    // The second click of a double click may land on a card that has slid under the pointer.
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

  togglePause() {
    this.paused = !this.paused;
    this.showControls();
    this.goOn();
  }

  step() {
    this.paused = true;
    this.showControls();
    const action = { waiting: "go-on", between_deals: "next-deal" }[this.state.status];
    if (action) this.send(action);
  }

  /** Ask for a change, from the position on show. Only one is asked for at a time. */
  async send(action, fields = {}) {
    if (this.busy || this.closed) return;
    Object.assign(this, { busy: true, stuck: false });
    if (action !== "go-on") hush();
    this.showControls();
    const thinking = setTimeout(() => this.table.say("Thinking…"), THINKING_MS);
    const state = await post(`${this.path}/${action}`, { at: this.state.at, ...fields }).catch(
      (error) => this.recover(error),
    );
    clearTimeout(thinking);
    if (state) await this.follow(state, action === "go-on");
  }

  /** After a failure, find out how the game stands, as soon as the server can say. */
  async recover(error) {
    while (!this.closed) {
      tell(error.message);
      const state = await get(this.path).catch((next) => next instanceof Refusal && this.state);
      if (state) {
        this.stuck = error instanceof Refusal && state.at === this.state.at;
        if (!(error instanceof Refusal)) await sleep(RETRY_MS);
        return state;
      }
      await sleep(RETRY_MS);
    }
    return null;
  }

  /** Show each frame of an answer in turn, at the chosen pace if they are other players' moves. */
  async follow(state, paced = false) {
    for (const frame of this.pace > 0 ? state.frames : state.frames.slice(-1)) {
      const wait = this.shownAt + this.pace - performance.now();
      if (paced && !this.paused && wait > 0) await sleep(wait);
      if (this.closed) return;
      const before = this.table.frame;
      const animate =
        this.pace > 0 && frame.deal === before?.deal && frame.turn === before.turn + 1;
      this.table.show(frame, { animate });
      if (this.pace > 0 && frame.turn === 0 && frame.deal !== before?.deal) this.table.deal();
      this.showLog(state.moves.slice(0, frame.turn));
      this.shownAt = performance.now();
    }
    if (state.ledger && this.state.at !== state.at) await sleep(this.pace);
    if (this.closed) return;
    Object.assign(this, { state, busy: false });
    this.showEnding();
    this.showControls();
    this.showAbout();
    this.coach?.update();
    if (this.byKeyboard && state.status === "your_move") this.moveFocus(1);
    if (this.byKeyboard) this.table.controls.querySelector(".primary")?.focus();
    this.goOn();
  }

  async goOn() {
    const { at, status } = this.state;
    if (this.paused || this.stuck) return;
    if (status === "waiting") this.send("go-on");
    if (status === "between_deals" && this.watching) {
      await sleep(LEDGER_BEATS * this.pace);
      if (!this.paused && this.state.at === at) this.send("next-deal");
    }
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
  }

  /** A button that had the focus keeps it, though it is made afresh. */
  showControls() {
    const { controls } = this.table;
    const focused = [...controls.children].indexOf(document.activeElement);
    fill(controls, this.controlsNow());
    controls.children[focused]?.focus();
    this.table.felt.dataset.status = this.busy ? "busy" : this.state.status;
  }

  controlsNow() {
    const { state, busy } = this;
    const primary = { class: "button primary", disabled: busy };
    const review = html(
      "a.button",
      { href: `#review/${state.game}/${state.frames.at(-1).deal}` },
      "Review",
    );
    if (this.stuck && state.status === "waiting") {
      return button("Try again", () => this.send("go-on"), primary);
    }
    if (state.status === "over" || state.status === "failed") {
      return [review, button("Deal again", () => this.again(state), primary)];
    }
    if (this.watching) {
      return [
        state.ledger && review,
        button(this.paused ? "Play on" : "Pause", () => this.togglePause()),
        button("Step", () => this.step()),
      ];
    }
    if (state.status === "between_deals") {
      return [review, button("Next deal", () => this.send("next-deal"), primary)];
    }
    const { on } = this.coach;
    return [
      button("Coach", () => this.coach.toggle(), { "aria-pressed": String(on) }),
      on && button("Take back", () => this.takeBack(), { disabled: busy || !state.can_take_back }),
      state.rules.voluntary_pass &&
        button(["Pass", this.coach.valueOfPass()], (event) => this.choose("pass", event), {
          class: "button pass",
          title: state.price_of_a_pass,
          disabled: busy || !state.legal.includes("pass"),
        }),
    ];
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
    const {
      summary,
      aids,
      seed,
      ledger,
      has_record: hasRecord,
      price_of_a_pass: price,
    } = this.state;
    const practice = `A practice game (${aids.join(", ")}), kept apart from your results.`;
    fill(
      this.about,
      html("p", {}, `${summary}.`, seed && ` The seed was ${seed}.`),
      aids.length > 0 && !this.watching && html("p.note.practice", {}, practice),
      price && html("p.note", {}, price),
      html(
        "div.buttons",
        {},
        hasRecord &&
          html("a.button", { href: `api/${this.path}/record`, download: "" }, "Download"),
        ledger && button("Ledger", () => this.showEnding()),
      ),
    );
  }
}
