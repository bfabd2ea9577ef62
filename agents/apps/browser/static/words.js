// Cards, seats and sentences as the page writes them.

const SUIT_NAMES = { c: "clubs", d: "diamonds", h: "hearts", s: "spades" };
const SUIT_SIGNS = { c: "♣", d: "♦", h: "♥", s: "♠" };
const RANK_NAMES = { A: "ace", J: "jack", Q: "queen", K: "king" };

export const rankText = (card) => card[0].replace("T", "10");

/** The selector after the sign keeps phones from drawing an emoji. */
export const moveText = (move) =>
  move === "pass" ? "pass" : `${rankText(move)}${SUIT_SIGNS[move[1]]}\ufe0e`;

export const moveSpoken = (move) =>
  move === "pass" ? "pass" : `${RANK_NAMES[move[0]] ?? rankText(move)} of ${SUIT_NAMES[move[1]]}`;

/** One of the server's sentences about the game, with its cards in signs. */
export const withSigns = (text) => text.replace(/\b[2-9ATJQK][cdhs]\b/g, moveText);

/** The end of a sentence, with no other change, since it may hold a name or quote a file. */
export const withStop = (text) => (/[.?]$/.test(text) ? text : `${text}.`);

export const listed = (parts) => new Intl.ListFormat("en-GB").format(parts);

export function counted(number, noun) {
  if (number === 1) return `1 ${noun}`;
  return `${number} ${noun}${noun.endsWith("s") ? "es" : "s"}`;
}

/** `players` has a name for each seat, or null for the person's. */
export const seatName = (players, seat) => (players[seat] === null ? "You" : `Seat ${seat}`);

/** The same, in the middle of a sentence. */
export const seatWithin = (players, seat) => seatName(players, seat).toLowerCase();

export const seatsOwn = (players, seat) => (players[seat] === null ? "Your" : `Seat ${seat}'s`);
