// The page: it shows the view and the dialog that the address names.

import { address, amend, followAddress } from "./address.js";
import { cardFace } from "./cards.js";
import { button, fill, html } from "./dom.js";
import { NewGame } from "./new-game.js";
import { Play } from "./play.js";
import { onKeys, onTooSoon } from "./presses.js";
import { openRecord, reviewGame, reviewOpenedRecord } from "./records.js";
import { ask, hush, tell } from "./requests.js";
import { showResults } from "./results.js";
import { Watch } from "./watch.js";
import { withSigns } from "./words.js";

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
const page = { felt: byId("felt"), side: byId("side") };

const menu = await ask("menu", { failure: "The table was not opened" });
const newGame = new NewGame(menu);

// Dialogs. One is open at a time, and the rules lead back to the form if they came `from` it.

const DIALOGS = {
  "new-game": (request) => newGame.open(request),
  rules: showRules,
  results: showResults,
};
let closing = new AbortController();
let tableSetting = null;

function showDialog() {
  closing.abort();
  closing = new AbortController();
  for (const name of Object.keys(DIALOGS)) if (name !== address.dialog) byId(name).close();
  if (!Object.hasOwn(DIALOGS, address.dialog)) return;
  const dialog = byId(address.dialog);
  if (!dialog.open) dialog.showModal();
  DIALOGS[address.dialog]({ signal: closing.signal, notices: dialog.querySelector(".notices") });
}

function setDialog(dialog, from = null) {
  amend({ dialog, from, games: null });
  showDialog();
}

async function showRules(request) {
  fill(byId("lesson"));
  const setting = (!address.from && tableSetting) || (await newGame.offerFor(request)).setting;
  const start = setting.ranks.indexOf(setting.start_rank);
  const ranks = [...setting.ranks.slice(Math.max(0, start - 2), start + 3)].reverse();
  const row = ranks.map((rank) => cardFace(rank + setting.suits.at(-1)));
  const rules = setting.lesson.map((rule) => html("li", {}, withSigns(rule)));
  byId("rules-title").textContent = `How to play ${setting.title}`;
  fill(byId("lesson"), html("div.example", {}, row), html("ul", {}, rules));
}

// Views.

async function openGame(onto, signal) {
  const { id } = address;
  const state = await ask(`games/${id}`, { signal, failure: `Game ${id} was not opened` });
  localStorage.setItem("game", id);
  return new (state.you === null ? Watch : Play)(onto, state, signal);
}

function welcome() {
  const cards = ["7c", "7d", "7h", "7s"].map((card) => cardFace(card));
  const deal = button("New game", actions["new-game"], { class: "button primary" });
  fill(page.felt, html("div.welcome", {}, html("div.sevens", {}, cards), deal));
  fill(page.side);
}

const VIEWS = { game: openGame, review: reviewGame, record: reviewOpenedRecord };
let viewSignal;

async function showView(signal) {
  const isKnown = Object.hasOwn(VIEWS, address.place) && "id" in address;
  [viewSignal, tableSetting, main.inert] = [signal, null, true];
  delete page.felt.dataset.status;
  if (address.place && !isKnown) tell("That address names no game or record.");
  showDialog();
  const view = isKnown && (await VIEWS[address.place](page, signal));
  if (!view) welcome();
  [tableSetting, main.inert] = [view?.table?.setting, false];
  if (view && address.dialog === "rules") showDialog();
  scrollTo(0, 0);
}

const actions = {
  "new-game": () => setDialog("new-game"),
  rules: () => setDialog("rules"),
  "form-rules": () => newGame.isValid() && setDialog("rules", "new-game"),
  results: () => setDialog("results"),
  "open-record": () => byId("file").click(),
  close: () => setDialog(address.from),
};
for (const control of document.querySelectorAll("[data-action]")) {
  control.addEventListener("click", actions[control.dataset.action]);
}
for (const name of Object.keys(DIALOGS)) {
  byId(name).addEventListener("close", ({ target }) => {
    if (address.dialog === name && !target.open) actions.close(); // by Escape
  });
}
byId("file").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  const control = document.querySelector("[data-action=open-record]");
  hush();
  if (file) openRecord(file, menu.most_record_bytes, { signal: viewSignal, control });
  target.value = "";
});
onKeys({ n: actions["new-game"], "?": actions.rules });
onTooSoon(() => tell("That press came too soon after the last. Wait a second, and press again."));

if (!location.hash) {
  const id = Number(localStorage.getItem("game"));
  const goesOn = [...menu.unfinished, ...menu.damaged].includes(id);
  amend(goesOn ? { place: "game", id } : { dialog: "new-game" });
}
followAddress(showView);
document.querySelector("nav").inert = false;
