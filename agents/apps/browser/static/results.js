// The running result against each lineup, and the latest games.

import { get, patiently } from "./api.js";
import { fill, html } from "./dom.js";
import { counted, intervalText, scaleOf, sentence, signed } from "./words.js";

const UNITS = { chips: "chips a game", points: "points a game", win: "games won" };

/** The plain figures come at once, and the luck-free ones when they are ready. */
export async function showResults(dialog) {
  const [trouble, matchups, games] = [html("p.trouble"), html("div"), html("div")];
  const complain = (error) => {
    fill(trouble, sentence(error.message));
    return dialog.open && trouble.isConnected;
  };
  fill(dialog.querySelector(".body"), trouble, matchups, games);
  dialog.showModal();
  try {
    for (const path of ["results", "results/luck-free"]) {
      const { rows, recent, damaged } = await patiently(() => get(path), complain);
      fill(
        trouble,
        damaged.map((why) => `${sentence(why)} `),
      );
      if (path === "results") fill(games, recentGames(recent));
      fill(
        matchups,
        rows.length ? rows.map(matchup) : html("p", {}, "You have not finished a game yet."),
      );
    }
  } catch (error) {
    complain(error);
  }
}

/** The luck-free mean of a few games may stray past a bound, as its interval never does. */
const possible = ({ mean, low = mean, high = mean }) => Math.min(Math.max(mean, low), high);

function matchup(row) {
  const scale = scaleOf(row.unit, row.players);
  const figure = (name, found, note) =>
    html(
      "div",
      {},
      html("dt", {}, name),
      html(
        "dd",
        {},
        found ? scale.level(possible(found)) : "–",
        found?.low !== undefined && html("small", {}, intervalText(found, scale)),
      ),
      html("dd.note", {}, note),
    );
  const waiting = row.luck_free_note ? sentence(row.luck_free_note) : "Working it out…";
  const left = [
    row.unfinished > 0 && `; ${counted(row.unfinished, "game")} unfinished`,
    row.ended_early > 0 && `; ${counted(row.ended_early, "game")} ended early by an agent`,
  ];
  return html(
    "section.matchup",
    {},
    html("h3", {}, `Against ${row.against}`),
    html("p.note", {}, `${row.rules}; ${UNITS[row.unit]}`, left),
    html(
      "dl.split",
      {},
      figure("Result", row.plain, counted(row.games, "game")),
      figure("Luck-free", row.luck_free, row.luck_free ? counted(row.games, "game") : waiting),
      figure("Practice", row.practice, counted(row.practice_games, "game")),
    ),
  );
}

function outcome({ over, failed, watched, unit, reward }) {
  if (!over) return "unfinished";
  if (failed) return "ended early";
  if (watched) return "watched";
  if (unit === "win") return reward > 0 ? "won" : "lost";
  return unit === "chips" ? signed(reward) : counted(-reward, "point");
}

function recentGames(games) {
  const row = (one) =>
    html(
      "li",
      {},
      html(
        "div",
        {},
        html("b", {}, `Game ${one.game}: ${outcome(one)}`),
        html("p.note", {}, `${one.agents}; ${one.rules}`, one.aids.length > 0 && "; practice"),
      ),
      one.over
        ? html("a.button", { href: `#review/${one.game}/1` }, "Review")
        : html("a.button", { href: `#game/${one.game}` }, "Continue"),
    );
  const heading = html("h3", {}, "Latest and unfinished games");
  return games.length > 0 && [heading, html("ul.games", {}, games.map(row))];
}
