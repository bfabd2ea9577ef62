// The page: its menu, and which game or review is on the table. The address says which.

import { explain, get, getText, persistently, post, tell, tryAgain } from "./api.js";
import { cardFace } from "./cards.js";
import { button, fill, html, onKeys } from "./dom.js";
import { NewGame } from "./new-game.js";
import { Play } from "./play.js";
import { showResults } from "./results.js";
import { Review } from "./review.js";
import { Watch } from "./watch.js";
import { sentence } from "./words.js";

const byId = (id) => document.getElementById(id);
const page = { felt: byId("felt"), side: byId("side") };
const telling = (promise) => promise.catch((error) => tell(error.message));

const menu = await persistently(() => get("menu"));
let view = null;
let tableSetting = null;

const newGame = new NewGame(menu, start);

/** Whether the address is still what it is now. */
function whileHere() {
  const { hash } = location;
  return () => location.hash === hash;
}

/** Clear the table for a new view. */
function makeWay(setting, address) {
  view?.close();
  tableSetting = setting;
  if (location.hash !== address) history.pushState(null, "", address || location.pathname);
  byId("results").close();
  scrollTo(0, 0);
}

function sitAt(state) {
  makeWay(state.setting, `#game/${state.game}`);
  localStorage.setItem("game", state.game);
  const View = state.you === null ? Watch : Play;
  view = new View(page, state, ({ rules, players }) => telling(start({ rules, players })));
}

let starting = null;

/** A double click starts one game. */
function start(request) {
  starting ??= post("games", request)
    .then(sitAt)
    .finally(() => {
      starting = null;
    });
  return starting;
}

async function review(record, deal, address, tools = []) {
  const here = whileHere();
  const ask = (what, number) =>
    persistently(() => post(`records/${what}?deal=${number}`, record), whileHere());
  const replay = await ask("replay", deal);
  if (!here()) return;
  const source = {
    replay: (number) => telling(ask("replay", number)),
    review: (number, seat) => ask("review", `${number}&seat=${seat}`),
    tryAgain: (position) => telling(tryAgain(record, position)),
  };
  makeWay(replay.setting, address);
  view = new Review(page, source, { tools });
  view.open(replay);
}

async function openGame(game, here) {
  const state = await persistently(() => get(`games/${game}`), here);
  if (here()) sitAt(state);
}

async function reviewGame(game, deal, here) {
  const path = `games/${game}/record`;
  const record = await persistently(() => getText(path), here);
  if (!here()) return;
  await review(record, deal, `#review/${game}/${deal}`, [
    html("a.button", { href: `#game/${game}` }, "Back to the game"),
    html("a.button", { href: `api/${path}`, download: "" }, "Download"),
  ]);
}

async function openRecord(file) {
  const most = menu.most_record_bytes;
  if (file.size > most) {
    const limit = `${most.toLocaleString("en")} bytes`;
    throw new Error(`that file is over the limit of ${limit}; try the command fantan review`);
  }
  await review(file, 1, "#record");
  sessionStorage.setItem("record", await file.text());
}

function welcome() {
  makeWay(null, "");
  const cards = ["7c", "7d", "7h", "7s"].map((card) => cardFace(card));
  const deal = button("New game", () => newGame.open(), { class: "button primary" });
  fill(page.felt, html("div.welcome", {}, html("div.sevens", {}, cards), deal));
  fill(page.side);
  newGame.open();
}

async function followAddress() {
  const [place, ...numbers] = location.hash.slice(1).split("/");
  const [game, deal] = numbers.map(Number);
  const record = sessionStorage.getItem("record");
  const here = whileHere();
  try {
    if (place === "game") await openGame(game, here);
    else if (place === "review") await reviewGame(game, deal ?? 1, here);
    else if (place === "record" && record) await review(record, 1, "#record");
    else welcome();
  } catch (error) {
    if (!here()) return;
    if (!view) welcome();
    explain("That game cannot be opened", error);
  }
}

async function showRules() {
  const setting = (!newGame.dialog.open && tableSetting) || (await newGame.setting());
  if (!setting) return;
  const start = setting.ranks.indexOf(setting.start_rank);
  const ranks = [...setting.ranks.slice(Math.max(0, start - 2), start + 3)].reverse();
  const row = ranks.map((rank) => cardFace(rank + setting.suits.at(-1)));
  byId("rules-title").textContent = `How to play ${setting.title}`;
  fill(
    byId("lesson"),
    html("div.example", {}, row),
    html(
      "ul",
      {},
      setting.lesson.map((rule) => html("li", {}, sentence(rule))),
    ),
  );
  byId("rules").showModal();
}

const actions = {
  "new-game": () => newGame.open(),
  rules: showRules,
  results: () => showResults(byId("results")),
  "open-record": () => byId("file").click(),
  close: (event) => event.target.closest("dialog").close(),
};
for (const control of document.querySelectorAll("[data-action]")) {
  control.addEventListener("click", actions[control.dataset.action]);
}
byId("file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  if (file) await openRecord(file).catch((error) => explain("That record cannot be opened", error));
  target.value = "";
});
byId("results").addEventListener("click", ({ target }) => {
  if (target.closest("a")) byId("results").close();
});
onKeys({ n: actions["new-game"], "?": showRules });
addEventListener("hashchange", followAddress);

const latest = Number(localStorage.getItem("game"));
if (!location.hash && [...menu.unfinished, ...menu.damaged].includes(latest)) {
  history.replaceState(null, "", `#game/${latest}`);
}
await followAddress();
// Any sooner, a click would be lost, or the first view would close the dialog that it opened.
document.querySelector("nav").inert = false;
