// The table, as the game and the review both draw it. It shows a frame, and decides nothing.

import { cardFace, moveTag, seatBadge, suitIcon } from "./cards.js";
import { fill, html } from "./dom.js";
import { percentOf } from "./figures.js";
import { counted, moveSpoken, rankText, seatName } from "./words.js";

const FLIGHT = { duration: 320, easing: "cubic-bezier(.2, .7, .3, 1)" };
const MOST_IN_A_ROW = 14;
// The widths of the centre column, of those beside it, and of those whose cards pile on them.
const COLUMNS = [
  "calc(var(--card) + 2 * var(--aisle))",
  "var(--card)",
  "minmax(0, max(var(--card) * 0.8, 24px))",
];

const wantsStillness = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

export class Table {
  /** `near` is the seat at the bottom. `onCard` makes its cards buttons. */
  constructor(felt, { setting, players, near, onCard = null }) {
    Object.assign(this, { felt, setting, players, near, onCard });
    this.ranks = [...setting.ranks].reverse();
    this.deck = [...setting.suits].flatMap((suit) => this.ranks.map((rank) => rank + suit));
    this.plates = players.map((_, seat) => html("div.plate", { "data-seat": seat }));
    this.slots = new Map(this.deck.map((card) => [card, this.makeSlot(card)]));
    this.inSlots = new Map();
    this.held = new Map();
    this.hand = html("div.hand", { role: "group", "aria-label": "Hand" });
    this.lead = html("div.lead");
    this.pot = html("div.pot");
    this.message = html("p.message", { role: "status" });
    this.progress = html("div.progress");
    this.overlay = html("div.overlay");
    this.controls = html("div.controls");
    this.hint = html("p.hint");
    const others = [...this.plates.slice(near + 1), ...this.plates.slice(0, near)];
    const columns = others.length > 4 ? Math.ceil(others.length / 2) : others.length;
    fill(
      felt,
      this.lead,
      html("div.others", { "--count": others.length, "--narrow-count": columns }, others),
      html("div.centre", {}, this.makeLayout()),
      html("div.status", {}, this.pot, this.message, this.progress),
      this.hand,
      this.overlay,
      html("div.near", {}, this.plates[near], this.hint, this.controls),
    );
    felt.classList.toggle("long-hand", setting.largest_hand > MOST_IN_A_ROW);
    felt.style.setProperty("--rows", setting.suits.length);
    felt.style.setProperty("--largest-hand", setting.largest_hand);
    felt.classList.toggle("crowded", others.length > 3);
  }

  /**
   * `marks` are labels for cards in the near hand, `guesses` say who may hold each hidden card,
   * and `conceal` turns the other hands face down.
   */
  show(frame, { animate = false, marks = {}, guesses = {}, conceal = false } = {}) {
    const moving = animate && !wantsStillness() && frame.last;
    const source = moving ? (this.held.get(frame.last.move) ?? this.plates[frame.last.seat]) : null;
    const from = source?.getBoundingClientRect();
    this.frame = frame;
    for (const seat of frame.seats.keys()) this.showPlate(seat, conceal);
    for (const card of this.deck) this.showSlot(card, guesses[card]);
    this.showHand(marks);
    this.showStatus();
    if (from) this.fly(frame.last.move, from);
  }

  /** Replace what the status line says is to happen next. */
  say(next) {
    fill(this.message, html("span", {}, this.whatHappened()), " ", html("strong", {}, next));
  }

  /** Lines under the hand, on what the controls cost and what the figures mean. */
  showHints(...hints) {
    this.hint.style.setProperty("--lines", this.setting.voluntary_pass ? 2 : 1);
    fill(
      this.hint,
      hints.map((hint) => hint && html("span", {}, hint)),
    );
  }

  /** The near hand's cards arrive one after another. */
  deal() {
    if (wantsStillness()) return;
    const arrival = { opacity: [0, 1], transform: ["translateY(-70px)", "none"] };
    for (const [place, holder] of [...this.held.values()].entries()) {
      holder.animate(arrival, { ...FLIGHT, delay: 25 * place, fill: "backwards" });
    }
  }

  /** Shake a card that cannot be played. */
  refuse(card) {
    const shake = [0, -5, 5, -3, 0].map((x) => ({ transform: `translateX(${x}px)` }));
    this.held.get(card)?.animate(shake, 240);
  }

  makeLayout() {
    const higher = this.ranks.indexOf(this.setting.start_rank);
    const columns = this.ranks.map((_, at) => COLUMNS[Math.min(Math.abs(at - higher), 2)]);
    const shape = {
      role: "group",
      "aria-label": "Cards on the table",
      "--columns": columns.join(" "),
      "--span": 3.3 + 0.48 * Math.max(0, this.ranks.length - 3),
    };
    return html("div.layout", shape, [...this.slots.values()]);
  }

  makeSlot(card) {
    const out = this.ranks.indexOf(card[0]) - this.ranks.indexOf(this.setting.start_rank);
    const side = ["left", "middle", "right"][Math.sign(out) + 1];
    const onclick = (event) => event.currentTarget.matches(".ready") && this.onCard?.(card, event);
    const place = { "data-slot": card, "data-press": "card", "--depth": Math.abs(out) };
    return html(`div.slot.${side}`, { ...place, onclick });
  }

  showSlot(card, guess) {
    const { frame } = this;
    const slot = this.slots.get(card);
    const played = frame.layout.includes(card);
    const mine = Boolean(frame.seats[this.near].hand?.includes(card));
    slot.classList.toggle("open", frame.open.includes(card));
    slot.classList.toggle("mine", mine);
    slot.classList.toggle("ready", mine && frame.playable.includes(card));
    slot.classList.toggle("latest", frame.last?.move === card);
    const content = played ? "card" : JSON.stringify(guess ?? null);
    if (this.inSlots.get(card) === content) return;
    this.inSlots.set(card, content);
    slot.title = guess?.title ?? "";
    if (played) {
      const face = cardFace(card, slot.classList.contains("left"));
      Object.assign(face, { role: "img", ariaLabel: moveSpoken(card) });
      fill(slot, face);
      return;
    }
    const label = guess
      ? { role: "img", "aria-label": guess.title, "--chance": guess.chance }
      : { "aria-hidden": "true" };
    const holder = guess && [
      seatBadge(guess.seat),
      html("span.chance", {}, percentOf(guess.chance), html("small", {}, "%")),
    ];
    const name = html("span.name", {}, rankText(card), suitIcon(card[1]));
    fill(slot, html(guess ? "span.space.guess" : "span.space", label, name, holder));
  }

  showPlate(seat, conceal) {
    const { frame, setting } = this;
    const { cards, passes, score, hand, last } = frame.seats[seat];
    const plate = this.plates[seat];
    const tally = (number, noun) =>
      html("span", {}, html("b", {}, number), counted(number, noun).replace(/^\d+/, ""));
    const far = seat !== this.near;
    const faceUp = far && hand && !conceal;
    const agent = this.players[seat];
    plate.classList.toggle("to-move", frame.to_move === seat);
    plate.classList.toggle("winner", frame.starred.includes(seat));
    plate.classList.toggle("face-up", Boolean(faceUp));
    fill(
      plate,
      html(
        "div.who",
        { title: agent ?? "" },
        seatBadge(seat),
        html("span.agent", {}, agent || seatName(this.players, seat)),
        frame.dealer === seat && html("abbr.dealer", { title: "Dealer" }, "D"),
      ),
      far &&
        !faceUp &&
        html(
          "div.backs",
          {},
          Array.from({ length: cards }, () => html("i")),
        ),
      html(
        "div.tallies",
        {},
        tally(cards, "card"),
        setting.about_points && tally(score, "point"),
        tally(passes, "pass"),
      ),
      faceUp && this.openHand(hand),
      far && last && html("div.did", {}, moveTag(last)),
    );
  }

  /** A hand in little room, written suit by suit. */
  openHand(hand) {
    const written = (card) =>
      html(
        this.frame.playable.includes(card) ? "b.can" : "b",
        { role: "img", "aria-label": moveSpoken(card) },
        rankText(card),
      );
    const suits = [...this.setting.suits].map((suit) => {
      const cards = this.deck.filter((card) => card[1] === suit && hand.includes(card));
      return cards.length > 0 && html(`span.suit-${suit}`, {}, suitIcon(suit), cards.map(written));
    });
    return html("div.open-hand", {}, hand.length ? suits : html("span", {}, "Out"));
  }

  showHand(marks) {
    const { frame } = this;
    const cards = this.deck.filter((card) => frame.seats[this.near].hand?.includes(card));
    // The same elements stay while the hand does, so that they keep the focus and can slide.
    if (cards.join() !== [...this.held.keys()].join()) {
      this.held = new Map(cards.map((card) => [card, this.held.get(card) ?? this.makeHeld(card)]));
      const held = [...this.held.values()];
      const half = this.felt.classList.contains("long-hand") ? Math.ceil(held.length / 2) : 99;
      const rows = [held.slice(0, half), held.slice(half)].filter((row) => row.length);
      fill(
        this.hand,
        rows.map((row) => html("div.fan", {}, row)),
      );
    }
    this.hand.classList.toggle("to-move", frame.to_move === this.near);
    for (const [card, holder] of this.held) {
      const playable = frame.playable.includes(card);
      const mark = marks[card];
      holder.classList.toggle("playable", playable);
      holder.ariaLabel = [moveSpoken(card), mark?.text].filter(Boolean).join(", ");
      if (this.onCard) Object.assign(holder, { ariaDisabled: !playable, tabIndex: playable - 1 });
      holder.querySelector(".mark")?.remove();
      if (mark) holder.append(html(`span.mark.${mark.kind}`, {}, mark.text));
    }
  }

  makeHeld(card) {
    if (!this.onCard) return html("span.held", { role: "img", "data-card": card }, cardFace(card));
    const onclick = (event) => this.onCard(card, event);
    const attributes = { type: "button", "data-card": card, "data-press": "card", onclick };
    return html("button.held", attributes, cardFace(card));
  }

  showStatus() {
    const { frame, setting } = this;
    const chips = html("span.chips", { "--stack": Math.min(6, 1 + Math.floor(frame.pot / 5)) });
    fill(
      this.pot,
      setting.has_chips && [chips, html("span", {}, "Pot ", html("b", {}, frame.pot))],
    );
    const limit = setting.series_to && `Limit: ${counted(setting.series_to, "point")}`;
    fill(
      this.progress,
      limit && [html("b", {}, `Deal ${frame.deal}`), " ", html("span.wide", {}, limit)],
    );
    this.say(this.whatNext());
  }

  whatHappened() {
    const { last, dealer } = this.frame;
    if (!last) return `${seatName(this.players, dealer)} dealt.`;
    const who = seatName(this.players, last.seat);
    if (last.move !== "pass") return [`${who} played `, moveTag(last.move)];
    return `${who} passed${last.by_choice ? " by choice" : ""}.`;
  }

  whatNext() {
    const { winner, to_move: mover, playable } = this.frame;
    if (winner !== null) return `${seatName(this.players, winner)} went out.`;
    if (this.players[mover] !== null) return `Seat ${mover} to play.`;
    return playable.length ? "Your turn." : "You have no card to play.";
  }

  /** A card flies from its player to its place. A pass sends a chip to the pot. */
  fly(move, from) {
    const flier =
      move === "pass"
        ? this.setting.has_chips && this.pot.appendChild(html("span.chips.flying"))
        : this.slots.get(move).firstChild;
    if (!flier) return;
    const to = flier.getBoundingClientRect();
    const x = from.left + from.width / 2 - (to.left + to.width / 2);
    const y = from.top + from.height / 2 - (to.top + to.height / 2);
    const path = [`translate(${x}px, ${y}px)`, "none"];
    const flight = flier.animate({ transform: path, zIndex: [30, 30] }, FLIGHT);
    if (move === "pass") flight.onfinish = () => flier.remove();
  }
}
