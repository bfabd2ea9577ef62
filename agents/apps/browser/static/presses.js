// Clicks, taps and keys, and the one guard against a press that only repeats the last.

const REPEAT_MS = 1000;
const FINGER_PX = 24;

let lastPress = {};

/**
 * A press repeats the last if it comes soon and in the same place, or from a double click or a held
 * key. A "step" is meant to be repeated, and one "card" may follow another as fast as a hand can.
 */
function isRepeat(press) {
  const { kind, key, x, y, at, isRunOn } = press;
  const samePlace = key
    ? key === lastPress.key
    : !lastPress.key && Math.hypot(x - lastPress.x, y - lastPress.y) < FINGER_PX;
  const mayFollow = kind === lastPress.kind && (kind === "step" || (kind === "card" && !isRunOn));
  if (!mayFollow && (isRunOn || (samePlace && at - lastPress.at < REPEAT_MS))) return true;
  lastPress = press;
  return false;
}

let keyIsHeld = false;
// A control that was clicked has the focus, but nobody means it to have the keys.
let focusIsByPointer = false;

addEventListener("pointerdown", () => {
  focusIsByPointer = true;
});
addEventListener("keydown", ({ key, repeat }) => {
  keyIsHeld = repeat;
  if (key === "Tab") [focusIsByPointer, lastPress] = [false, {}];
});
addEventListener("keyup", () => {
  keyIsHeld = false;
});

export const isByKeyboard = (event) => event.detail === 0 && !event.pointerType;

addEventListener(
  "click",
  (event) => {
    const control = event.target.closest("button, a, [data-press]");
    if (!control) return;
    const place = isByKeyboard(event)
      ? { key: "Enter", isRunOn: keyIsHeld }
      : { x: event.clientX, y: event.clientY, isRunOn: event.detail > 1 };
    if (isRepeat({ ...place, kind: control.dataset.press, at: performance.now() })) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

/**
 * Call `actions[key]` for a bare key press, unless a dialog or a field has the keyboard. Keys such
 * as the arrows are steps.
 */
export function onKeys(actions, signal) {
  const listen = (event) => {
    const isLetter = /^\S$/.test(event.key);
    const key = isLetter ? event.key.toLowerCase() : event.key;
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    const control = event.target.closest(
      key === " " ? "select, input, button, summary" : "select, input",
    );
    const taken = (control && !focusIsByPointer) || document.querySelector("dialog[open]");
    if (!actions[key] || modified || taken) return;
    control?.blur();
    event.preventDefault();
    const press = { key, isRunOn: event.repeat, at: performance.now() };
    if (!isRepeat(isLetter ? press : { ...press, kind: "step" })) actions[key](event);
  };
  document.addEventListener("keydown", listen, { signal });
}
