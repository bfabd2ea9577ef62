// Cards, seats and figures as the page writes them.

const SUIT_NAMES = { c: "clubs", d: "diamonds", h: "hearts", s: "spades" };
const SUIT_SIGNS = { c: "♣", d: "♦", h: "♥", s: "♠" };
const RANK_NAMES = { A: "ace", J: "jack", Q: "queen", K: "king" };

export const rankText = (card) => card[0].replace("T", "10");

/** The selector after the sign keeps phones from drawing an emoji. */
export const moveText = (move) =>
  move === "pass" ? "pass" : `${rankText(move)}${SUIT_SIGNS[move[1]]}\ufe0e`;

export const moveSpoken = (move) =>
  move === "pass" ? "pass" : `${RANK_NAMES[move[0]] ?? rankText(move)} of ${SUIT_NAMES[move[1]]}`;

/** One of the server's sentences, with its cards in signs. */
export function sentence(text) {
  const signed = text.replace(/\b[2-9ATJQK][cdhs]\b/g, moveText);
  return `${signed.charAt(0).toUpperCase()}${signed.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}

export function counted(number, noun) {
  if (number === 1) return `1 ${noun}`;
  return `${number} ${noun}${noun.endsWith("s") ? "es" : "s"}`;
}

export function signed(number, places = 0) {
  const size = Math.abs(number).toFixed(places);
  return Number(size) === 0 ? size : `${number < 0 ? "−" : "+"}${size}`;
}

/** `players` has a name for each seat, or null for the person's. */
export const seatName = (players, seat) => (players[seat] === null ? "You" : `Seat ${seat}`);

/** What follows a mean: its margin, or both ends if a bound has cut the interval short. */
export function intervalText({ mean, low, high }, scale) {
  if (Math.abs(low + high - 2 * mean) > 1e-9) {
    const ends = scale.falls ? [high, low] : [low, high];
    return ` (${ends.map(scale.level).join(" to ")})`;
  }
  return ` ±${scale.size(high > low ? Math.max((high - low) / 2, scale.least) : 0)}`;
}

/**
 * How to show rewards of a unit: `level` for a reward, `change` for a difference between two, and
 * `size` for a difference without its sign, of which `least` is the smallest that shows. The
 * reward for winning is shown as a chance, and points have the ledger's sign, so their level
 * `falls` as the reward rises. `cost` is a size with its unit.
 */
export function scaleOf(unit, players) {
  if (unit !== "win") {
    const falls = unit === "points";
    return {
      caption: falls ? "points left (fewer is better)" : "net chips",
      level: (value) => (falls ? signed(-value, 1).replace("+", "") : signed(value, 1)),
      change: (value) => signed(falls ? -value : value, 1),
      size: (value) => value.toFixed(1),
      cost: (value) => `${value.toFixed(1)} ${unit}`,
      least: 0.1,
      falls,
    };
  }
  const percent = (value) => (100 * value * (players - 1)) / players;
  return {
    caption: "chance of winning",
    level: (value) => `${Math.round(percent(value) + 100 / players)}%`,
    change: (value) => `${signed(percent(value))}%`,
    size: (value) => `${Math.round(percent(value))}%`,
    cost: (value) => `${Math.round(percent(value))}% of a win`,
    least: 1 / percent(1),
  };
}
