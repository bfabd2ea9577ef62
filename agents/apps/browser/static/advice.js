// Showing the values of moves and the guesses at hidden cards, for the coach and the review.

import { address, amend } from "./address.js";
import { moveTag } from "./cards.js";
import { chooser, html } from "./dom.js";
import { percentOf } from "./figures.js";
import { listed, moveSpoken, moveText, seatsOwn, seatWithin } from "./words.js";

const bestFirst = (advice) => Object.entries(advice.values);

/** Whom the figures of one seat assume, and what they leave out. */
export function assumptionsOf(advice, viewer, { setting, players }) {
  const { opponents, stand_ins: standIns = [], unit } = advice;
  const names = new Set(opponents.filter((_, seat) => seat !== viewer));
  const unknown = standIns.filter((seat) => seat !== viewer);
  const seats = listed(unknown.map((seat) => seatWithin(players, seat)));
  return [
    unit === "points" &&
      setting.has_chips &&
      "Only points count in this game, so chips and fines are left out. ",
    `The others are taken to play like ${listed([...names])}. `,
    unknown.length > 0 &&
      `${opponents[unknown[0]]} stands in for ${seats}, whose play is unknown or cannot be modelled. `,
  ];
}

/** How sure the star is. */
export function verdictOf({ best, close, values }) {
  if (Object.keys(values).length === 1) return `${moveText(best)} is your only legal move.`;
  if (!close.length) return `${best === "pass" ? "A pass" : moveText(best)} is clearly best.`;
  return `Too close to call: ${listed([best, ...close].map(moveText))}.`;
}

/** Whether a pass has the best figure and yet not the star. */
export const passLacksStar = ({ best, values }) => values.pass?.mean > values[best].mean;

export const valueOfPass = ({ best, values }, scale) =>
  values.pass && `${best === "pass" ? "★ " : ""}${scale.worded("level", values.pass.mean)}`;

/** A label for each card that can be played. */
export function marksOf(advice, scale) {
  const mark = ([move, value]) => {
    const best = move === advice.best;
    const text = `${best ? "★" : ""}${scale.level(value.mean)}`;
    return [move, { kind: best ? "best" : "other", text }];
  };
  return Object.fromEntries(bestFirst(advice).map(mark));
}

/** Each move's value, as a dot on a bar that spans its 95% interval. */
export function valuesTable(advice, scale) {
  const values = bestFirst(advice);
  const least = Math.min(...values.map(([, value]) => value.low));
  const span = Math.max(...values.map(([, value]) => value.high)) - least || 1;
  const along = (value) => `${(100 * (value - least)) / span}%`;
  const rows = values.map(([move, value]) => {
    const { mean, low, high } = value;
    const notes = [
      move === advice.best && (advice.close.length ? "★" : "★ best"),
      move === advice.played && "played",
      advice.close.includes(move) && "close",
    ];
    const range = { "--low": along(low), "--mean": along(mean), "--high": along(high) };
    return html(
      move === advice.best ? "tr.best" : "tr",
      {},
      html("th", { scope: "row" }, moveTag(move)),
      html("td.notes", {}, notes.filter(Boolean).join(", ")),
      html("td.range", {}, html("div", range)),
      html("td", {}, scale.level(mean), " ", html("small", {}, scale.interval(value))),
    );
  });
  const caption = html(
    "caption",
    {},
    `Expected ${scale.caption}, with 95% intervals. `,
    passLacksStar(advice) && "A pass gets the ★ only if it is clearly better than every card.",
  );
  return html("table.values", {}, caption, html("tbody", {}, rows));
}

/** Whose chance of holding each hidden card is shown: one seat's, the "likeliest", or "none". */
export class GuessChooser {
  constructor(players, viewer, usual, onchange) {
    const seats = [...players.keys()].filter((seat) => seat !== viewer);
    const choices = [
      ["none", "Don't show"],
      ["likeliest", "Likeliest holder"],
      ...seats.map((seat) => [seat, `${seatsOwn(players, seat)} chance`]),
    ];
    this.players = players;
    this.whose = choices.some(([whose]) => whose === address.guess) ? address.guess : usual;
    this.element = chooser("Hidden cards", choices, this.whose, (whose) => {
      this.whose = whose;
      amend({ guess: whose });
      onchange();
    });
  }

  guessesOf(advice) {
    const { whose, players } = this;
    if (whose === "none") return {};
    const guess = ([card, chances]) => {
      const seat = whose === "likeliest" ? chances.indexOf(Math.max(...chances)) : whose;
      const each = chances.flatMap((chance, holder) =>
        chance > 0 ? `${seatWithin(players, holder)} ${percentOf(chance)}%` : [],
      );
      const title = `${moveSpoken(card)}: ${each.join(", ")}`;
      return [card, { seat, chance: chances[seat], title }];
    };
    return Object.fromEntries(Object.entries(advice.beliefs).map(guess));
  }
}
