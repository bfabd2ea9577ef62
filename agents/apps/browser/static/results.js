// The running result against each lineup, and the list of games.

import { address, amend, linkTo } from "./address.js";
import { button, fill, html } from "./dom.js";
import { Scale } from "./figures.js";
import { ask } from "./requests.js";
import { counted, withStop } from "./words.js";

/** The plain figures come at once, and the luck-free ones when they are ready. */
export async function showResults(request) {
  const [trouble, matchups, games] = [html("div.trouble"), html("div"), html("div")];
  fill(document.querySelector("#results .body"), trouble, matchups, games);

  const showFigures = ({ rows, damaged }) => {
    fill(
      trouble,
      damaged.map((why) => html("p", {}, `${withStop(why)} That game is left out.`)),
    );
    const none = html("p", {}, "You have not finished a game yet.");
    fill(matchups, rows.length ? rows.map(matchup) : none);
  };
  const showGames = async (control) => {
    const path = control || address.games === "all" ? "results/every-game" : "results";
    const found = await ask(path, { ...request, control, failure: "The games were not listed" });
    if (!found) return null;
    if (control) amend({ games: "all" });
    const showAll = ({ currentTarget }) => showGames(currentTarget);
    fill(
      games,
      found.games > 0 && html("h3", {}, "Games"),
      html("ul.games", {}, found.recent.map(gameRow)),
      found.recent.length < found.games && button(`Show all ${found.games} games`, showAll),
    );
    return found;
  };

  showFigures(await showGames());
  const failure = "The luck-free figures were not worked out";
  showFigures(await ask("results/luck-free", { ...request, failure }));
}

/** The luck-free mean of a few games may stray past a bound, as its interval never does. */
const possible = ({ mean, low = mean, high = mean }) => Math.min(Math.max(mean, low), high);

function matchup(row) {
  const scale = new Scale(row.unit, row.players);
  const figure = (name, found, note) =>
    html(
      "div",
      {},
      html("dt", {}, name),
      html(
        "dd",
        {},
        found ? scale.level(possible(found)) : "–",
        found?.low !== undefined && [" ", html("small", {}, scale.interval(found))],
      ),
      html("dd.note", {}, note),
    );
  const lacking = row.luck_free_note
    ? withStop(row.luck_free_note)
    : html("span.waiting", {}, "Working it out…");
  const left = [
    row.unfinished > 0 && `; ${counted(row.unfinished, "game")} unfinished`,
    row.ended_early > 0 && `; ${counted(row.ended_early, "game")} ended early by an agent`,
  ];
  return html(
    "section.matchup",
    {},
    html("h3", {}, `Against ${row.against}`),
    html("p.note", {}, row.rules, left, `. Figures are ${scale.captionOfMean}.`),
    html(
      "dl.split",
      {},
      figure("Result", row.plain, counted(row.games, "game")),
      figure("Luck-free", row.luck_free, row.luck_free ? counted(row.games, "game") : lacking),
      figure("Practice", row.practice, counted(row.practice_games, "game")),
    ),
  );
}

function outcome({ over, failed, watched, unit, reward }) {
  if (!over) return "unfinished";
  if (failed) return "ended early";
  if (watched) return "watched";
  if (unit === "win") return reward > 0 ? "won" : "lost";
  return new Scale(unit, null, 0).worded("level", reward);
}

function gameRow(one) {
  const href = linkTo({ place: one.over ? "review" : "game", id: one.game });
  return html(
    "li",
    {},
    html(
      "div",
      {},
      html("b", {}, `Game ${one.game}: ${outcome(one)}`),
      html("p.note", {}, `${one.agents}; ${one.rules}`, one.aids.length > 0 && "; practice"),
    ),
    html("a.button", { href }, one.over ? "Review" : "Continue"),
  );
}
