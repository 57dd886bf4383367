// Building elements. Strings become text nodes only, so nothing that a builder wrote is ever read as markup.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(3).filter((child) => child || child === 0);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, ...children) {
  element.replaceChildren();
  return build(element, {}, children);
}

function icon(look) {
  return svg("svg", { class: `icon ${look}`, role: "img", "aria-label": LOOKS[look] }, svg("use", { href: `#i-${look}` }));
}

const drawnFrom = new WeakMap();

/** Refills an element only if its data changed, which spares the reader's focus, selection and scroll position. */
function redraw(element, data, children) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, children());
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
}

const ruler = document.createElement("canvas").getContext("2d");
const FONT = getComputedStyle(document.body).fontFamily;

function textWidth(text, font) {
  ruler.font = `${font} ${FONT}`;
  return ruler.measureText(text).width;
}

/** SVG has no ellipsis of its own. */
function fitText(text, width, font) {
  const full = textWidth(text, font);
  if (full <= width) return text;
  const letters = [...text].slice(0, Math.ceil((text.length * width) / full) + 2);
  while (letters.length && textWidth(`${letters.join("")}…`, font) > width) letters.pop();
  return `${letters.join("").trimEnd()}…`;
}

/** Ids often differ only at the end, so a long one loses its middle. */
function fitId(id, width, font) {
  if (textWidth(id, font) <= width) return id;
  const letters = [...id];
  const ends = (kept) => `${letters.slice(0, Math.floor(kept / 2)).join("")}…${letters.slice(-Math.ceil(kept / 2)).join("")}`;
  let kept = Math.max(1, Math.min(letters.length - 1, Math.ceil((letters.length * width) / textWidth(id, font))));
  while (kept > 1 && textWidth(ends(kept), font) > width) kept--;
  return ends(kept);
}

/** A label for each id. Those that would look alike are shown from the word in which they differ. */
function fitIds(ids, width, font) {
  const labels = new Map();
  for (const [label, alike] of Map.groupBy(ids, (id) => fitId(id, width, font))) {
    let shared = 0;
    while (alike.length > 1 && alike.every((id) => id[shared] === alike[0][shared])) shared++;
    const start = Math.max(shared - 6, alike[0].slice(0, shared).search(/[\p{L}\p{N}]*$/u));
    for (const id of alike) labels.set(id, alike.length > 1 ? fitText(`…${id.slice(start)}`, width, font) : label);
  }
  return labels;
}

/** While the pointer is over an element that matches, shows what `describe` returns for it. */
function explainOnHover(container, selector, describe) {
  const tip = byId("tip");
  let shown;
  container.addEventListener("pointermove", (event) => {
    const target = event.buttons ? null : event.target.closest(selector);
    if (target && target !== shown) fill(tip, describe(target));
    shown = target;
    tip.hidden = !target;
    if (!target) return;
    const x = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
    const fitsBelow = event.clientY + 24 + tip.offsetHeight < innerHeight;
    tip.style.translate = `${x}px ${fitsBelow ? event.clientY + 18 : event.clientY - tip.offsetHeight - 10}px`;
  });
  container.addEventListener("pointerleave", () => (tip.hidden = true));
}
