// Draws the function's CFG, one part at a time. The layout is precomputed in the page's data.

const BOX_HEIGHT = 34;
const LABEL_HEIGHT = 14;

class GraphPane {
  pane = byId("graph");
  picker = /** @type {HTMLSelectElement} */ (byId("parts"));
  detail = NO_DETAIL;
  part = -1;
  /** @type {Element[]} One for each box of the part that is shown. */
  elements = [];
  /** @type {Element[]} One for each of its arrows. */
  paths = [];
  /** @type {number | null} */
  chosen = null;
  /** @type {number[]} */
  related = [];

  /** @param {(block: number) => void} select */
  constructor(select) {
    this.select = select;
    this.picker.onchange = () => this.showPart(this.picker.selectedIndex);
    this.onToggle("fit", this.pane, "fitted");
    this.onToggle("enlarge", /** @type {Element} */ (document.querySelector("main")), "enlarged");
    this.pane.onmousemove = ({ buttons, movementX, movementY, target }) => {
      if (buttons === 1 && target instanceof SVGElement) this.pane.scrollBy(-movementX, -movementY);
    };
    const drawn = () => this.detail.parts.flatMap((part) => this.blocksOf(part));
    onArrows(this.pane, () => [drawn().indexOf(this.chosen ?? this.related[0] ?? -1), drawn().length], (index) => select(drawn()[index]));
  }

  /** @type {(button: string, element: Element, name: string) => void} */
  onToggle(button, element, name) {
    byId(button).onclick = () => {
      byId(button).setAttribute("aria-pressed", String(element.classList.toggle(name)));
      reveal(this.pane, this.pane.querySelector(".chosen, .related") ?? this.elements[0]);
    };
  }

  /** @type {(part: Part | null) => number[]} */
  blocksOf(part) {
    return (part?.boxes ?? []).filter(({ kind }) => kind === "block").map(({ block }) => block);
  }

  /** @param {Detail} detail */
  show(detail) {
    [this.detail, this.chosen, this.related] = [detail, null, []];
    this.picker.replaceChildren();
    this.picker.hidden = detail.parts.length < 2;
    detail.parts.forEach((part, index) => {
      const blocks = this.blocksOf(part).map((block) => detail.blocks[block]);
      const hottest = blocks[hottestOf(blocks.map(({ runs }) => runs.times))];
      const line = blocks.map(({ rows }) => detail.rows[rows[0]]?.line).find((line) => line?.file === detail.rows[0]?.line.file);
      const facts = `${line ? `, from line ${line.number}` : ""}${hottest ? `, up to ${briefly(hottest.runs)}` : ""}`;
      add(this.picker, "option", {}, `part ${index + 1} of ${detail.parts.length}${facts}`);
    });
    this.showPart(0);
  }

  /** @param {number} index */
  showPart(index) {
    const part = this.detail.parts[index];
    [this.part, this.picker.selectedIndex, this.elements, this.paths] = [index, index, [], []];
    this.pane.replaceChildren();
    if (!part) {
      const { copy } = this.detail;
      const why = copy?.explanation ?? "It has no blocks: it never ran, or the optimizer left none of its own.";
      add(this.pane, "p", { class: "note" }, part === null ? "This part could not be laid out." : why);
      if (copy?.original) addFunctionLink(add(this.pane, "p", { class: "note" }, "The counts of its lines and branches are included in those of "), copy.original);
      return;
    }
    const { left, width, height } = part;
    const svg = add(this.pane, "svg", { width, height, viewBox: `${left} 0 ${width} ${height}` });
    const size = { markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
    const head = add(svg, "marker", { id: "head", refX: 7, refY: 4, orient: "auto", ...size });
    add(head, "polygon", { points: "0,0 8,4 0,8", fill: "#3c4559" });
    this.paths = part.arrows.map(({ percent, isBackEdge, path }) => {
      const kind = `edge${isBackEdge ? " back" : ""}${percent === 0 ? " untaken" : ""}`;
      return add(svg, "path", { class: kind, d: path, "stroke-width": 0.8 + percent / 50, "marker-end": "url(#head)" });
    });
    for (const { label } of part.arrows) if (label) this.addLabel(svg, label);
    const max = this.detail.blocks.reduce((max, { runs }) => Math.max(max, runs.times), 0);
    this.elements = part.boxes.map((box) => this.addBox(svg, box, max));
    this.markBoxes();
    this.pane.scrollTo(0, 0);
    reveal(this.pane, this.elements[0]);
  }

  /** @type {(svg: Element, label: Spot & {text: string}) => void} */
  addLabel(svg, { text, x, y, width }) {
    const group = add(svg, "g", { class: "label" });
    add(group, "rect", { x: x - width / 2, y: y - LABEL_HEIGHT / 2, width, height: LABEL_HEIGHT });
    add(group, "text", { x, y: y + 4 }, text);
  }

  /** @type {(svg: Element, box: Box, max: number) => Element} */
  addBox(svg, { kind, block, title, subtitle, x, y, width }, max) {
    const { runs, condition } = this.detail.blocks[block];
    const group = add(svg, "g", { class: `node ${kind}` });
    const fill = kind === "link" ? "#fff" : heat(runs, max);
    add(group, "rect", { x: x - width / 2, y: y - BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx: 4, fill });
    const first = add(group, "text", { x, y: subtitle ? y - 3 : y + 4 }, title);
    if (kind === "block") add(first, "tspan", { class: "count" }, ` ${briefly(runs)}`);
    if (subtitle) add(group, "text", { x, y: y + 11 }, subtitle);
    add(group, "title", {}, `${title} ran ${exactly(runs)}${condition ? `\n${condition}` : ""}`);
    group.onclick = () => this.select(block);
    return group;
  }

  /** @type {(block: number | null) => Element | undefined} */
  elementOf(block) {
    const at = block === null ? null : this.detail.blocks[block].shownAt;
    return at?.part === this.part ? this.elements[at.node] : undefined;
  }

  markBoxes() {
    mark(this.pane, "chosen", [this.elementOf(this.chosen)]);
    mark(this.pane, "related", this.related.map((block) => this.elementOf(block)));
    // Long arrows are hard to follow, so those of the marked box stand out.
    const box = this.elementOf(this.chosen ?? this.related[0] ?? null);
    const arrows = this.detail.parts[this.part]?.arrows ?? [];
    /** @type {(index: number) => boolean} */
    const touches = (index) => [arrows[index].from, arrows[index].to].some((end) => this.elements[end] === box);
    mark(this.pane, "traced", this.paths.filter((_, index) => touches(index)));
  }

  /**
   * Highlights blocks, and scrolls to the chosen one, or else to the first related one.
   * @type {(chosen: number | null, related: number[]) => void}
   */
  mark(chosen, related) {
    [this.chosen, this.related] = [chosen, related];
    const main = chosen ?? related[0] ?? null;
    const at = main === null ? null : this.detail.blocks[main].shownAt;
    if (at && at.part !== this.part) this.showPart(at.part);
    this.markBoxes();
    reveal(this.pane, this.elementOf(main));
  }
}
