// The one way to ask the server for something, and to offer it again if that fails.

import { amend, go, within } from "./address.js";
import { button, html, update } from "./dom.js";
import { withStop } from "./words.js";

const RETRY_MS = 1500;
const UNREACHABLE = 503;

/** Like an answer, the end of a sleep never comes once the signal has aborted. */
export const sleep = (ms, signal) =>
  new Promise((wake) => setTimeout(() => signal.aborted || wake(), ms));

/** A record goes as it is, and any other body as JSON. */
async function attempt(path, body, signal) {
  const isRecord = typeof body === "string" || body instanceof ArrayBuffer;
  const post = body !== undefined && {
    method: "POST",
    headers: { "Content-Type": isRecord ? "text/plain" : "application/json" },
    body: isRecord ? body : JSON.stringify(body),
  };
  try {
    const response = await fetch(`api/${path}`, { signal, ...post });
    const { status, headers } = response;
    const isJson = headers.get("Content-Type") === "application/json";
    const answer = await (isJson ? response.json() : response.text());
    if (response.ok) return { status, answer };
    return { status, why: answer.error ?? `the server failed, with status ${status}` };
  } catch {
    return { status: UNREACHABLE, why: "the server is not answering" };
  }
}

const latestOfControl = new WeakMap();

/**
 * The server's answer, which never comes once `signal` has aborted. If the request fails, one of
 * the `notices` says `failure` and the cause, and offers it again.
 *
 * The page needs most answers, so it keeps trying while the server is away. But the player can do
 * without what a `control` asks for, and that answer is null if it is refused or dismissed.
 * `ifStale` is called in place of an answer if the game has moved on.
 */
export function ask(path, { body, signal, failure, notices, control, ifStale }) {
  return new Promise((resolve) => {
    if (signal?.aborted || control?.ariaBusy) return;
    const asking = within(signal);
    latestOfControl.get(control)?.abort();
    if (control) latestOfControl.set(control, asking);

    const finish = (answer) => {
      asking.abort();
      resolve(answer);
    };
    const sendAgain = () => {
      notice.remove();
      send();
    };
    const again = button("Try again", sendAgain, { "data-press": "step" });
    const dismiss = control && button("×", () => finish(null), { "aria-label": "Dismiss" });
    const notice = html("div.failure", { role: "alert" }, html("p"), again, dismiss);
    notice.classList.toggle("needed", !control);
    let isSending = false;
    const setSending = (value) => {
      isSending = value;
      if (control) control.ariaBusy = value ? "true" : null;
    };
    asking.signal.onabort = () => {
      notice.remove();
      setSending(false);
    };

    async function send() {
      if (isSending) return;
      setSending(true);
      const { status, answer, why } = await attempt(path, body, asking.signal);
      if (asking.signal.aborted) return;
      setSending(false);
      if (!why) return finish(answer);
      if (status === 409 && ifStale) return ifStale();
      update(notice.firstChild, { textContent: `${failure}: ${withStop(why)}` });
      if (!notice.isConnected) (notices ?? document.getElementById("notices")).append(notice);
      again.hidden = Boolean(control) && status < 500;
      if (again.hidden) resolve(null);
      if (status === UNREACHABLE && !control) sleep(RETRY_MS, asking.signal).then(send);
    }
    send();
  });
}

/** Start a game, by a request that a control makes, and go to it. Gives whether it began. */
export async function begin(path, request) {
  const state = await ask(path, { failure: "The game was not dealt", ...request });
  if (!state) return false;
  amend({ dialog: null }); // The form has done its work, so Back does not lead to it.
  go({ place: "game", id: state.game });
  return true;
}

let hiding;

/** A remark that goes away by itself. */
export function tell(text) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  toast.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(hush, 2500 + 45 * text.length);
}

export function hush() {
  document.getElementById("toast").hidden = true;
}
