// Making elements. Text only ever goes in as text nodes, so nobody's name can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replace an element's children. Lists are flattened, and null and false are left out. */
export function fill(element, ...children) {
  const kept = children.flat(Number.POSITIVE_INFINITY).filter((child) => child || child === 0);
  element.replaceChildren(...kept);
  return element;
}

/** An element, from a tag with any classes: `html("p.note", {}, "text")`. */
export function html(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  return filled(element, attributes, children);
}

export function svg(name, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

export function button(label, onclick, attributes = {}) {
  return html("button.button", { type: "button", onclick, ...attributes }, label);
}

/** A labelled list of `[value, text]` choices. */
export function chooser(label, choices, chosen, onchange) {
  const options = choices.map(([value, text]) =>
    html("option", { value, selected: value === chosen }, text),
  );
  const choose = (event) => onchange(choices[event.target.selectedIndex][0]);
  return html("label.field", {}, label, html("select", { onchange: choose }, options));
}

export function panel(heading, ...children) {
  return html("section.panel", { "aria-label": heading }, html("h2", {}, heading), children);
}

/** Change a control in place. One that is made afresh loses the focus, and a click under way. */
export function update(control, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (control[name] !== value) control[name] = value;
  }
}
