// Calls to the server, and the line that tells the player when one fails.

import { sentence } from "./words.js";

export const RETRY_MS = 1500;

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** The server's considered answer, which asking again would not change. */
export class Refusal extends Error {}

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the server is not answering");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const Failure = response.status === 503 ? Error : Refusal;
  throw new Failure(body.error ?? `the server answered with status ${response.status}`);
}

export const get = async (path) => (await call(path)).json();

export const getText = async (path) => (await call(path)).text();

/** A record goes as it is, and anything else as JSON. */
export async function post(path, content) {
  const asText = typeof content === "string" || content instanceof Blob;
  const headers = { "Content-Type": asText ? "text/plain" : "application/json" };
  const body = asText ? content : JSON.stringify(content);
  return (await call(path, { method: "POST", headers, body })).json();
}

/** The answer to `ask()`, which is repeated after each failure for as long as `again(error)`. */
export async function patiently(ask, again) {
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      if (error instanceof Refusal || !again(error)) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** Start a practice game from a record, after `turn` moves of that `deal`, and go to it. */
export async function tryAgain(record, { deal, turn, seat }) {
  const { game } = await post(`records/retry?deal=${deal}&turn=${turn}&seat=${seat}`, record);
  location.hash = `#game/${game}`;
}

/** `patiently`, telling the player of each failure. */
export function persistently(ask, wanted = () => true) {
  return patiently(ask, (error) => {
    if (wanted()) tell(error.message);
    return wanted();
  });
}

let hiding;

export function tell(text) {
  const toast = document.getElementById("toast");
  toast.textContent = sentence(text);
  toast.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(hush, 2500 + 45 * text.length);
}

/** An error that stays until it is closed, word for word, since it may quote a file. */
export function explain(heading, error) {
  const dialog = document.getElementById("trouble");
  dialog.querySelector("h2").textContent = heading;
  dialog.querySelector(".body").textContent = error.message;
  if (!dialog.open) dialog.showModal();
}

export function hush() {
  document.getElementById("toast").hidden = true;
}
