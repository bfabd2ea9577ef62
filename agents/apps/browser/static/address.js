// The address holds the whole view, as in `#review/3?deal=2&seat=1&turn=14&dialog=rules`.

const WHOLE_NUMBERS = ["deal", "seat", "turn", "step"];
// Safari refuses a page that rewrites its address ten times a second, as a dragged slider would.
const WRITES_A_SECOND = 8;

function addressNow() {
  const [path, query] = location.hash.slice(1).split("?");
  const [place, id] = path.split("/");
  const parts = [...new URLSearchParams(query), ["id", id]].flatMap(([name, text]) => {
    if (/^\d{1,15}$/.test(text)) return [[name, Number(text)]];
    return name === "id" || WHOLE_NUMBERS.includes(name) ? [] : [[name, text]];
  });
  return { ...Object.fromEntries(parts), place };
}

export let address = addressNow();

/** Parts that are null are left out. */
export function linkTo({ place, id, ...parts }) {
  const given = Object.entries(parts).filter(([, value]) => (value ?? null) !== null);
  const path = [place, id].filter(Boolean).join("/");
  return `#${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

let writtenAt = [];
let unwritten = null;
let leaving = new AbortController();
let showView;

function writeAddress(method = "replaceState") {
  clearTimeout(unwritten);
  unwritten = null;
  writtenAt = [...writtenAt, performance.now()].slice(-WRITES_A_SECOND);
  history[method](null, "", new URL(linkTo(address), location.href));
}

/** Note a change that the view on show has made to itself. It is no step for Back to undo. */
export function amend(parts) {
  const before = linkTo(address);
  address = { ...address, ...parts };
  if (linkTo(address) === before) return;
  const wait = (writtenAt.at(-WRITES_A_SECOND) ?? Number.NEGATIVE_INFINITY) + 1000;
  if (wait > performance.now()) unwritten ??= setTimeout(writeAddress, wait - performance.now());
  else writeAddress();
}

function arrive() {
  clearTimeout(unwritten);
  unwritten = null;
  address = addressNow();
  leaving.abort();
  leaving = new AbortController();
  showView(leaving.signal);
}

/** Show another view, as a new step in the history or in place of this one. */
export function go(next, { inPlace = false } = {}) {
  if (unwritten) writeAddress();
  address = next;
  writeAddress(inPlace ? "replaceState" : "pushState");
  arrive();
}

/** Call `show(signal)` for this address and each later one. The signal aborts when it is left. */
export function followAddress(show) {
  showView = show;
  addEventListener("popstate", arrive);
  arrive();
}

/** A controller for one part of a view's work, which also aborts when `signal` does. */
export function within(signal) {
  const inner = new AbortController();
  signal?.addEventListener("abort", () => inner.abort(), { signal: inner.signal });
  return inner;
}
