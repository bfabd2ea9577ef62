// A seat's prospects through a deal. A slope is luck, and a drop is what a choice cost.

import { svg } from "./dom.js";
import { moveText } from "./words.js";

const PLOT = { width: 320, height: 150, left: 42, right: 310, top: 14, bottom: 126 };

/** `result` is null for an unfinished deal. The chart's `point(turn)` moves its cursor. */
export function dealChart({ choices, turns, result, scale, onTurn }) {
  const worth = (choice, move) => choice.values[move].mean;
  const points = choices.flatMap((one) => [
    [one.turn, worth(one, one.best)],
    [one.turn, worth(one, one.played)],
  ]);
  if (result !== null) points.push([turns, result]);
  const levels = points.map(([, level]) => level);
  const [least, most] = [Math.min(0, ...levels), Math.max(0, ...levels)];
  const x = (turn) => PLOT.left + ((PLOT.right - PLOT.left) * turn) / (turns || 1);
  const y = (level) =>
    PLOT.bottom - ((PLOT.bottom - PLOT.top) * (level - least)) / (most - least || 1);

  const rule = (level) => [
    svg("line", { class: "rule", x1: PLOT.left, x2: PLOT.right, y1: y(level), y2: y(level) }),
    svg("text", { x: PLOT.left - 6, y: y(level) + 4, "text-anchor": "end" }, scale.level(level)),
  ];
  const ticks = [0, ...[least, most].filter((level) => Math.abs(y(level) - y(0)) > 14)];
  const dot = (one) => {
    const [cx, cy] = [x(one.turn), y(worth(one, one.played))];
    const kind = one.mistake ? "mistake" : "choice";
    return svg(
      "g",
      { class: kind },
      svg("title", {}, `Turn ${one.turn + 1}: ${moveText(one.played)}`),
      svg("line", { x1: cx, x2: cx, y1: y(worth(one, one.best)), y2: cy }),
      svg("circle", { cx, cy, r: one.mistake ? 6.5 : 3 }),
      one.mistake && svg("text", { x: cx, y: cy + 3.6, "text-anchor": "middle" }, "?"),
    );
  };
  const onclick = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const at = ((event.clientX - box.left) * PLOT.width) / box.width;
    const nearest = (a, b) => (Math.abs(x(a) - at) <= Math.abs(x(b) - at) ? a : b);
    onTurn([0, ...choices.map((one) => one.turn), turns].reduce(nearest));
  };

  const cursor = svg("line", { class: "cursor", y1: PLOT.top - 8, y2: PLOT.bottom + 8 });
  const element = svg(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
      role: "img",
      "aria-label": `Expected ${scale.caption} at each choice of the deal`,
      onclick,
    },
    ticks.map(rule),
    svg("text", { x: PLOT.left, y: PLOT.height - 3 }, "start"),
    svg("text", { x: PLOT.right, y: PLOT.height - 3, "text-anchor": "end" }, `turn ${turns}`),
    cursor,
    svg("polyline", { points: points.map(([turn, level]) => `${x(turn)},${y(level)}`).join(" ") }),
    choices.map(dot),
    result !== null && svg("rect", { x: x(turns) - 4, y: y(result) - 4, width: 8, height: 8 }),
  );
  const point = (turn) => {
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(turn));
  };
  return { element, point };
}
