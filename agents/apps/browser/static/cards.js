// Playing cards, drawn in a box of 70 by 98.

import { html, svg } from "./dom.js";
import { moveSpoken, rankText } from "./words.js";

const SUIT_PATHS = {
  c: "M-2.9-2A4.4 4.4 0 1 1 2.9-2A4.4 4.4 0 1 1 .8 3.4Q1.1 8 3.8 10H-3.8Q-1.1 8-.8 3.4A4.4 4.4 0 1 1-2.9-2Z",
  d: "M0-10.5Q3.3-4.7 7.8 0Q3.3 4.7 0 10.5Q-3.3 4.7-7.8 0Q-3.3-4.7 0-10.5Z",
  h: "M0 10C-2.5 5-9.2 1-9.2-4C-9.2-10.8-1.2-11.2 0-5C1.2-11.2 9.2-10.8 9.2-4C9.2 1 2.5 5 0 10Z",
  s: "M0-10.4C2.4-6.2 8.8-2.8 8.8 1.4C8.8 6.6 2.6 7.2.7 3.4Q1 8 3.8 10H-3.8Q-1 8-.7 3.4C-2.6 7.2-8.8 6.6-8.8 1.4C-8.8-2.8-2.4-6.2 0-10.4Z",
};
const HEADGEAR = {
  K: "M-10 6-12-6-5.5 0 0-10 5.5 0 12-6 10 6Z",
  Q: "M-9 6-12-3-6.5 1-6-7-2 0 0-9 2 0 6-7 6.5 1 12-3 9 6Z",
  J: "M-10 6Q-12-3-2-4Q4-4 11-10Q11-4 8-1Q11 2 10 6Z",
};

// For each rank, the heights of its pairs of pips, and of its pips down the middle.
const PIP_ROWS = {
  2: [[], [-1, 1]],
  3: [[], [-1, 0, 1]],
  4: [[-1, 1], []],
  5: [[-1, 1], [0]],
  6: [[-1, 0, 1], []],
  7: [[-1, 0, 1], [-0.5]],
  8: [
    [-1, 0, 1],
    [-0.5, 0.5],
  ],
  9: [[-1, -1 / 3, 1 / 3, 1], [0]],
  T: [
    [-1, -1 / 3, 1 / 3, 1],
    [-2 / 3, 2 / 3],
  ],
};

function pip(suit, x, y, radius, upsideDown = false) {
  const scale = radius / 10;
  const transform = `translate(${x} ${y}) scale(${scale} ${upsideDown ? -scale : scale})`;
  return svg("path", { d: SUIT_PATHS[suit], transform });
}

function cornerIndex(card, x, size) {
  const squeezed = card[0] === "T" && { textLength: size * 0.9, lengthAdjust: "spacingAndGlyphs" };
  return [
    svg("text", { x, y: size * 0.95, "font-size": size, ...squeezed }, rankText(card)),
    pip(card[1], x, size * 1.45, size * 0.33),
  ];
}

function centrepiece([rank, suit]) {
  if (rank === "A") return pip(suit, 35, 49, 17);
  if (rank in HEADGEAR) {
    const half = () => [
      svg("path", { class: "gold", d: HEADGEAR[rank], transform: "translate(35 24)" }),
      svg("rect", { x: 25, y: 31, width: 20, height: 2.5 }),
    ];
    return [
      svg("rect", { class: "court", x: 20, y: 9, width: 30, height: 80, rx: 3 }),
      half(),
      pip(suit, 35, 49, 10),
      svg("g", { transform: "rotate(180 35 49)" }, half()),
    ];
  }
  const [pairs, middle] = PIP_ROWS[rank];
  const at = (x, row) => pip(suit, x, 49 + 30 * row, 6.4, row > 0);
  return [pairs.map((row) => [at(25.5, row), at(44.5, row)]), middle.map((row) => at(35, row))];
}

/** A card's face. The style sheet shows its bold design when it is small, and else its fine one. */
export function cardFace(card, indexOnRight = false) {
  const across = (x) => (indexOnRight ? 70 - x : x);
  const fine = svg(
    "g",
    { class: "fine" },
    cornerIndex(card, across(10), 18),
    svg("g", { class: "foot", transform: "rotate(180 35 49)" }, cornerIndex(card, across(10), 18)),
    centrepiece(card),
  );
  const bold = svg(
    "g",
    { class: "bold" },
    cornerIndex(card, across(16), 30),
    pip(card[1], across(50), 77, 15),
  );
  const drawing = svg("svg", { viewBox: "0 0 70 98", "aria-hidden": "true" }, fine, bold);
  return html(`span.card.suit-${card[1]}`, {}, drawing);
}

export function suitIcon(suit) {
  const box = { class: "suit", viewBox: "-10 -11 20 22", "aria-hidden": "true" };
  return svg("svg", box, svg("path", { d: SUIT_PATHS[suit] }));
}

/** A move, small enough for a line of text. */
export function moveTag(move) {
  if (move === "pass") return html("span.tag.passed", {}, "Pass");
  const label = { role: "img", "aria-label": moveSpoken(move) };
  return html(`span.tag.suit-${move[1]}`, label, rankText(move), suitIcon(move[1]));
}

export const seatBadge = (seat) => html(`span.badge.seat-${seat}`, {}, seat);
