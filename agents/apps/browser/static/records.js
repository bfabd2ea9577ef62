// Records: reviewing a game's or a file's, and downloading one.

import { address, go, linkTo } from "./address.js";
import { button, html } from "./dom.js";
import { ask, begin, tell } from "./requests.js";
import { Review } from "./review.js";

export function downloadButton(game, signal) {
  return button("Download", async ({ currentTarget: control }) => {
    const failure = "The record was not downloaded";
    const record = await ask(`games/${game}/record`, { signal, control, failure });
    if (!record) return;
    const href = URL.createObjectURL(new Blob([record], { type: "text/plain" }));
    html("a", { href, download: `fantan-game-${game}.txt` }).click();
  });
}

async function review(page, record, { signal, back, tools }) {
  const deal = address.deal ?? 1;
  const failure = `Deal ${deal} was not opened`;
  const replay = await ask(`records/replay?deal=${deal}`, { body: record, signal, failure });
  const source = {
    review: (seat, wanted) =>
      ask(`records/review?deal=${deal}&seat=${seat}`, {
        body: record,
        signal: wanted,
        failure: "The choices were not reviewed",
      }),
    tryAgain: (seat, turn, control) =>
      begin(`records/retry?deal=${deal}&turn=${turn}&seat=${seat}`, {
        body: record,
        signal,
        control,
      }),
  };
  return new Review(page, replay, source, { signal, back, tools });
}

export async function reviewGame(page, signal) {
  const { id, coach, step } = address;
  const record = await ask(`games/${id}/record`, { signal, failure: `Game ${id} was not opened` });
  const back = linkTo({ place: "game", id, coach, step });
  return review(page, record, { signal, back, tools: downloadButton(id, signal) });
}

/** Each file that is opened has an address of its own, which holds good in this tab. */
export function reviewOpenedRecord(page, signal) {
  const record = sessionStorage.getItem(address.id);
  if (record) return review(page, record, { signal });
  tell("This tab does not hold that record. Open its file again.");
  return null;
}

export async function openRecord(file, mostBytes, request) {
  const failure = `${file.name} was not opened`;
  if (file.size > mostBytes) {
    const limit = `${mostBytes.toLocaleString("en")} bytes`;
    tell(`${failure}: it is over the limit of ${limit}. Try the command fantan review.`);
    return;
  }
  const body = await file.arrayBuffer();
  if (!(await ask("records/replay", { ...request, body, failure }))) return;
  const id = Date.now();
  const record = new TextDecoder().decode(body);
  // A tab has little room, so the oldest make way.
  let room = 2 * mostBytes - record.length;
  for (const older of Object.keys(sessionStorage).sort().reverse()) {
    room -= sessionStorage.getItem(older).length;
    if (room < 0) sessionStorage.removeItem(older);
  }
  sessionStorage.setItem(id, record);
  go({ place: "record", id });
}
