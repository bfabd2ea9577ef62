// Showing the values of moves and the guesses at hidden cards, for the coach and the review.

import { moveTag } from "./cards.js";
import { chooser, html } from "./dom.js";
import { intervalText, moveSpoken, moveText } from "./words.js";

const bestFirst = (advice) => Object.entries(advice.values);

const listed = (parts) => new Intl.ListFormat("en-GB").format(parts.map(String));

/** Whom the figures of one seat assume, and what they leave out. */
export function assumptionsOf({ opponents, stand_ins: standIns = [], unit }, viewer, setting) {
  const names = new Set(opponents.filter((_, seat) => seat !== viewer));
  const unknown = standIns.filter((seat) => seat !== viewer);
  const seats = `${unknown.length > 1 ? "seats" : "seat"} ${listed(unknown)}`;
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
  if (!close.length) return `${moveText(best)} is clearly best.`;
  return `Too close to call: ${listed([best, ...close].map(moveText))}.`;
}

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
      html("td", {}, scale.level(mean), html("small", {}, intervalText(value, scale))),
    );
  });
  const caption = html("caption", {}, `Expected ${scale.caption}, with 95% intervals`);
  return html("table.values", {}, caption, html("tbody", {}, rows));
}

/** For each hidden card, the chance of one seat, or of the "likeliest". */
export function guessesOf(advice, whose) {
  if (whose === "none") return {};
  const guess = ([card, chances]) => {
    const seat = whose === "likeliest" ? chances.indexOf(Math.max(...chances)) : whose;
    const each = chances.flatMap((chance, holder) =>
      chance > 0 ? `seat ${holder} ${Math.round(100 * chance)}%` : [],
    );
    return [
      card,
      { seat, chance: chances[seat], title: `${moveSpoken(card)}: ${each.join(", ")}` },
    ];
  };
  return Object.fromEntries(Object.entries(advice.beliefs).map(guess));
}

export function guessChooser(players, viewer, whose, onchange) {
  const seats = [...players.keys()].filter((seat) => seat !== viewer);
  const choices = [
    ["none", "Don't show"],
    ["likeliest", "Likeliest holder"],
    ...seats.map((seat) => [seat, `Seat ${seat}'s chance`]),
  ];
  return chooser("Hidden cards", choices, whose, onchange);
}
