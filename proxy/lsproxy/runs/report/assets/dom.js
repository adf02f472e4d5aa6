// Elements. The scripts are joined into one module, in the order that page.py lists them.
// All text enters the page through `put`, as text nodes: nothing is ever parsed as HTML.

const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]/gu;

const $ = (id) => document.getElementById(id);

/** Spells out what would be invisible, or would reorder the text around it. */
function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(CONTROLS, (control) => {
    const code = control.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** Replaces an element's children. Lists are flattened, and null and false are left out. */
function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child != null && child !== false) element.append(printable(String(child)));
  }
  return element;
}

/** h("p.note", {title, onclick, "--variable"}, ...children). The attributes are optional. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  return put(element, children);
}

/** Where a key press moves the selection among `count` options, if it does. */
function moved(event, index, count, page = 10) {
  if (event.ctrlKey || event.metaKey || event.altKey || !count) return undefined;
  const steps = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page };
  const step = { ...steps, Home: -count, End: count }[event.key];
  if (step === undefined) return undefined;
  event.preventDefault();
  return Math.max(0, Math.min(count - 1, index + step));
}
