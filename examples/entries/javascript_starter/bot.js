// A starter entry. Copy this folder as YOUR_NAME, and try it with `fantan check YOUR_NAME`.
// Only moves may go to console.log. Use console.error for anything else.
const readline = require("node:readline");

// Play in the suit of which I hold the most. A card is its rank and then its suit, as in "7h".
function choose({ legal, hand }) {
  const held = (move) => (move === "pass" ? 0 : hand.filter((card) => card[1] === move[1]).length);
  return legal.reduce((best, move) => (held(move) > held(best) ? move : best));
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const message = JSON.parse(line);
  if (message.type === "move") console.log(choose(message));
});
