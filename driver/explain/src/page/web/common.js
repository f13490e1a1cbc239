// Helpers for all panes: creating elements, formatting numbers, highlighting and arrow key
// navigation.

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Appends an element. A program's text only ever enters the page through `text` and attributes.
 * @type {(parent: Element, tag: string, attributes?: Record<string, string | number>, text?: string) => HTMLElement | SVGElement}
 */
function add(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const child = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, String(value));
  child.textContent = text;
  return parent.appendChild(child);
}

/**
 * Sets text that may be cut off, and so is also a tooltip.
 * @type {(id: string, text: string) => void}
 */
function setText(id, text) {
  byId(id).textContent = byId(id).title = text;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const grouped = new Intl.NumberFormat("en").format;

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(runs: Runs) => string} */
function briefly({ times, most, isEstimate }) {
  if (times === most) return `${isEstimate ? "~" : ""}${compact(times)}`;
  if (times > 0) return `≥${compact(times)}`;
  return most < Infinity ? `≤${compact(most)}` : "?";
}

/** @type {(runs: Runs) => string} */
function exactly({ times, most, isEstimate }) {
  if (times === most) return `${isEstimate ? "~" : ""}${counted(times, "time")}`;
  if (most < Infinity) return `${times > 0 ? `${grouped(times)} to` : "at most"} ${counted(most, "time")}`;
  return times > 0 ? `at least ${counted(times, "time")}` : "an unknown number of times";
}

/** @type {(entry: Entry) => string} */
const addressOf = ({ id }) => `#${encodeURIComponent(id).replaceAll("%3A", ":")}`;

/** @type {(parent: Element, entry: Entry, text?: string) => Element} */
const addFunctionLink = (parent, entry, text = entry.short) => add(parent, "a", { href: addressOf(entry), title: entry.name }, text);

/** @type {(file: SourceFile) => string} */
const fileName = (file) => file.path.slice(file.path.lastIndexOf("/") + 1);

/** @type {(line: Line) => string} */
const placeOf = ({ file, number }) => `${fileName(file)}:${number}`;

/** @type {(line: Line) => string} */
const textOf = ({ file, number }) => file.lines[number] ?? "";

/** @type {(inlined: Inlined) => string} */
const inlinedPlace = ({ name, line }) => `${name} at ${placeOf(line)}`;

/**
 * The index of the first maximum, or -1 if there are no counts.
 * @type {(counts: number[]) => number}
 */
const hottestOf = (counts) => counts.reduce((best, count, index) => (best < 0 || count > counts[best] ? index : best), -1);

/**
 * The heat map colour for a count. The darkest still has a contrast of 6:1 with the text.
 * @type {(runs: Runs, max: number) => string}
 */
function heat({ times, most }, max) {
  if (times === 0) return most === 0 ? "var(--never)" : "#fff";
  const warmth = Math.min(1, times / max) ** 0.4;
  return `hsl(${48 - 36 * warmth} 100% ${90 - 22 * warmth}%)`;
}

/**
 * Adds the class to these elements, and removes it from all others in the pane.
 * @type {(pane: Element, name: string, elements: (Element | undefined)[]) => void}
 */
function mark(pane, name, elements) {
  for (const marked of pane.querySelectorAll(`.${name}`)) marked.classList.remove(name);
  for (const element of elements) element?.classList.add(name);
}

/**
 * Scrolls an element that is out of sight to the pane's middle. Nothing but the pane moves.
 * @type {(pane: Element, element: Element | undefined) => void}
 */
function reveal(pane, element) {
  if (!element) return;
  const [frame, box] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  const [top, left] = [box.top - frame.top, box.left - frame.left];
  if (top < 0 || top + box.height > pane.clientHeight + 1) pane.scrollTop += top + (box.height - pane.clientHeight) / 2;
  const isAside = left < 0 || left + box.width > pane.clientWidth + 1;
  if (isAside && box.width < pane.clientWidth) pane.scrollLeft += left + (box.width - pane.clientWidth) / 2;
}

/**
 * Lets the arrow keys move among a pane's items, so that the pane is a single stop for Tab.
 * @param {HTMLElement} pane
 * @param {() => [current: number, count: number]} position The current item is -1 if there is none.
 * @param {(index: number, event: KeyboardEvent) => void} go
 * @param {boolean} isHorizontal Whether left and right move too, and do not scroll.
 */
function onArrows(pane, position, go, isHorizontal = false) {
  const PAGE = 15;
  /** @type {Record<string, number>} */
  const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE, PageDown: PAGE, Home: -Infinity, End: Infinity };
  if (isHorizontal) Object.assign(steps, { ArrowLeft: -1, ArrowRight: 1 });
  pane.addEventListener("keydown", (event) => {
    const [current, count] = position();
    if (!(event.key in steps) || count === 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go(Math.max(0, Math.min(count - 1, current + steps[event.key])), event);
  });
}
