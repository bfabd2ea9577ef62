// Clicks, taps and keys, and the one guard against a press that only repeats the last.

const REPEAT_MS = 1000;
const FINGER_PX = 24;

let lastPress = {};
let whenTooSoon = null;

/** A press that moved nothing under the finger leaves the next one free. */
export function forgetPress() {
  lastPress = {};
}

/** Call `action` when a press is dropped that may have been meant. */
export function onTooSoon(action) {
  whenTooSoon = action;
}

/** Whether a press comes soon after the last, and in its place. */
function followsLast({ key, x, y }) {
  const samePlace = key
    ? key === lastPress.key
    : Math.hypot(x - lastPress.x, y - lastPress.y) < FINGER_PX;
  const follows = samePlace && performance.now() - lastPress.at < REPEAT_MS;
  // A run of presses counts once, however long it is. But a run of cards is how a hand is played.
  if (follows && lastPress.kind !== "card") lastPress.at = performance.now();
  return follows;
}

/**
 * A press is a repeat if it follows the last, or runs on from it as a double click or a held key
 * does. But a "step" is meant to be repeated, and Enter may play one "card" after another.
 */
function isRepeat(press) {
  const { kind, key, isRunOn } = press;
  const isMeant = kind === "step" || (kind === "card" && key && !isRunOn);
  if (!(isMeant && kind === lastPress.kind) && (followsLast(press) || isRunOn)) {
    if (!isRunOn) whenTooSoon?.();
    return true;
  }
  lastPress = { ...press, at: performance.now() };
  return false;
}

let keyIsHeld = false;
// A control that was clicked has the focus, but nobody means it to have the keys.
let focusIsByPointer = false;
let heldSlider = null;

// A disabled control gives no click, and a slider has moved before it gives one.
addEventListener("pointerdown", ({ target, clientX: x, clientY: y }) => {
  focusIsByPointer = true;
  heldSlider = followsLast({ x, y }) && target.type === "range" ? [target, target.value] : null;
});
addEventListener(
  "input",
  (event) => {
    if (event.target !== heldSlider?.[0]) return;
    event.target.value = heldSlider[1];
    event.stopPropagation();
  },
  { capture: true },
);
addEventListener("keydown", ({ key, repeat }) => {
  [keyIsHeld, heldSlider] = [repeat, null];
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
    if (isRepeat({ ...place, kind: control.dataset.press })) {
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
    const press = { key, isRunOn: event.repeat };
    if (!isRepeat(isLetter ? press : { ...press, kind: "step" })) actions[key](event);
  };
  document.addEventListener("keydown", listen, { signal });
}
