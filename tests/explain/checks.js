// Runs inside the page, and looks only at what is drawn. Each check returns the faults that it finds.

/** @type {(selector: string) => any[]} */
const all = (selector) => [...document.querySelectorAll(selector)];
/** @type {(selector: string) => string[]} */
const texts = (selector) => all(selector).map((element) => element.textContent);
/** @type {(element: Element) => boolean} */
const press = (element) => element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
/** @type {(number: number) => any} */
const sourceLine = (number) => all("#source .line").find((line) => line.firstChild.textContent === String(number));

/** @type {(a: DOMRect, b: DOMRect) => boolean} */
const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;

/** @type {(selector: string) => boolean} Whether the first such element can be seen in its pane. */
function isInSight(selector) {
  const [element] = all(selector);
  return Boolean(element) && overlap(element.getBoundingClientRect(), element.closest("[tabindex]").getBoundingClientRect());
}

/** @type {(check: () => string[]) => {faults: string[], functions: number}} */
function inEveryFunction(check) {
  const faults = summary.functions.flatMap((entry) => {
    showFunction(entry);
    return check().map((fault) => `${entry.short}: ${fault}`);
  });
  return { faults: faults.slice(0, 20), functions: summary.functions.length };
}

/** @type {(check: () => string[]) => string[]} */
function inEveryPart(check) {
  const [picker] = all("#parts");
  return [...picker.options].flatMap((_, index) => {
    picker.selectedIndex = index;
    if (index > 0) picker.dispatchEvent(new Event("change"));
    return all("#graph svg").length === 1 ? check() : ["a part is not drawn"];
  });
}

/** @type {(path: SVGPathElement) => DOMRect[]} Points along an arrow, from its start to its end. */
function pointsOf(path) {
  const [length, toScreen] = [path.getTotalLength(), path.getScreenCTM() ?? undefined];
  const steps = Math.min(40, Math.ceil(length / 20));
  return Array.from({ length: steps + 1 }, (_, step) => {
    const { x, y } = path.getPointAtLength((length * step) / steps).matrixTransform(toScreen);
    return new DOMRect(x, y, 0, 0);
  });
}

/** No text covers another, leaves its box or the drawing, and no arrow passes behind a box. */
function overlaps() {
  const faults = [];
  const frame = all("#graph svg")[0].getBoundingClientRect();
  const things = all("#graph .label text, #graph .node").map((thing) => ({ text: thing.textContent, box: thing.getBoundingClientRect() }));
  things.forEach(({ text, box }, index) => {
    for (const other of things.slice(0, index)) if (overlap(box, other.box)) faults.push(`${text} covers ${other.text}`);
    if (box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom) faults.push(`${text} is cut off`);
  });
  for (const text of all("#graph .node text")) {
    if (text.getBBox().width > text.parentNode.firstChild.getBBox().width) faults.push(`${text.textContent} is too wide`);
  }
  const boxes = all("#graph .node rect").map((box) => box.getBoundingClientRect());
  for (const path of all("#graph .edge")) {
    if (pointsOf(path).some((point) => boxes.some((box) => overlap(point, box)))) faults.push("an arrow passes behind a box");
  }
  return faults;
}

/** Every side of a branch has a name and a figure, and a branch's figures add up to 100. */
function sides() {
  const labels = texts("#graph .label");
  const { arrows, boxes } = /** @type {Part} */ (panes.detail.parts[all("#parts")[0].selectedIndex]);
  return [...Map.groupBy(arrows, ({ from }) => from).values()].flatMap((ways) => {
    if (ways.length === 1) return [];
    const shown = ways.map(({ label }) => label?.text ?? "");
    if (shown.every((text) => labels.includes(text) && text.endsWith("?"))) return [];
    // The ways out of an inlined call, and out of the end of a scope, may have no names.
    const isNamed = !/^(in \S+\(\)|the \? operator|drop check|end of scope)$/.test(panes.detail.blocks[boxes[ways[0].from].block].condition);
    if (isNamed && !shown.some((text) => text.includes(": "))) return [`${shown.join(" and ")} have no names`];
    const form = /^(.+: )?(~?)([<>]?)([\d.]+)%$/;
    const matches = shown.map((text) => (labels.includes(text) ? form.exec(text) : null));
    const tenths = matches.map((match) => (!match ? NaN : { "<": 0, ">": 1000 }[match[3]] ?? Math.round(10 * Number(match[4]))));
    return tenths.reduce((sum, part) => sum + part) === 1000 ? [] : [shown.join(" and ")];
  });
}

function crushedPanes() {
  /** @type {(id: string) => boolean} */
  const isCrushed = (id) => byId(id).clientHeight < 300 || byId(id).clientWidth < 400;
  const faults = ["graph", "source"].filter(isCrushed);
  return document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : faults;
}

/** Every block of the strip that has a line leads there, and says where inlined code was written. */
function deadBlocks() {
  return all("#order > div").flatMap((block) => {
    press(block);
    const isInlined = block.title.includes("\ninlined");
    const isTold = !isInlined || /Inlined from \S.* at \S+:\d+/.test(byId("selection").textContent ?? "");
    const lines = /\n\S+:\d+/.test(block.title) ? 1 : 0;
    return block.matches(".chosen") && all("#source .chosen").length === lines && isTold ? [] : [block.title];
  });
}

/** A block of the strip has at most the count of its line, unless it is inlined code. */
function blocksAboveTheirLines() {
  const { rows, order } = panes.detail;
  return (order?.blocks ?? []).flatMap(({ name, runs, rows: [own], chain }) => {
    const most = rows[own]?.runs?.most ?? Infinity;
    const isInlined = chain.length > 0 || list.current?.is_library;
    return !isInlined && runs.times > 1.05 * most + 1 ? [`${name} has ${runs.times}, and its line ${most}`] : [];
  });
}

/** For each function but the copies, its calls and its lines as they are drawn, where they are exact. */
function exactFigures() {
  /** @type {(text: string) => number | null} */
  const exact = (text) => (/^[\d,]+ times?/.test(text) ? Number(text.split(" ")[0].replaceAll(",", "")) : null);
  return summary.functions.flatMap((entry) => {
    showFunction(entry);
    const lines = all("#source .line").map(({ children }) => [Number(children[0].textContent), exact(children[1].title)]);
    const known = lines.filter(([, count]) => count !== null).sort((a, b) => Number(a[0]) - Number(b[0]) || Number(a[1]) - Number(b[1]));
    return panes.detail.copy ? [] : [[exact(texts("#facts")[0].split("called ")[1]), known]];
  });
}

/** @type {(colour: string) => number} */
function luminance(colour) {
  const channels = (colour.match(/[\d.]+/g) ?? []).map((channel) => Number(channel) / 255);
  const [red, green, blue] = channels.map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/** @type {(element: Element) => string} */
function backgroundOf(element) {
  const box = element.closest("svg g")?.firstElementChild;
  const own = box ? getComputedStyle(box).fill : getComputedStyle(element).backgroundColor;
  return own.startsWith("rgb(") || !element.parentElement ? own : backgroundOf(element.parentElement);
}

function lowestContrast() {
  /** @type {(element: Element) => boolean} */
  const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim() !== "");
  const contrasts = all("body *:not(script, title, noscript, option)").filter(hasText).map((element) => {
    const style = getComputedStyle(element);
    const both = [element instanceof SVGElement ? style.fill : style.color, backgroundOf(element)].map(luminance);
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  });
  return Math.min(...contrasts);
}
