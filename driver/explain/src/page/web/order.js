// Shows the final block order as a horizontal strip, and lists the most frequently taken jumps.

/** Narrower blocks could not be clicked, so a strip with many blocks wraps onto several lines. */
const MIN_BLOCK_WIDTH = 6;
const CHAR_WIDTH = 7.5;

class OrderPane {
  strip = byId("order");
  list = byId("jumps");
  /** @type {Order | null} */
  order = null;
  /** @type {Row[]} */
  rows = [];
  /** @type {(HTMLElement | SVGElement)[]} One for each block. */
  elements = [];
  isLibrary = false;
  /** The chosen block, or else the first related one. */
  currentBlock = -1;
  chosenJump = -1;

  /**
   * @param {(position: number) => void} selectBlock
   * @param {(rank: number) => void} selectJump
   */
  constructor(selectBlock, selectJump) {
    this.selectBlock = selectBlock;
    this.selectJump = selectJump;
    onArrows(this.strip, () => [this.currentBlock, this.elements.length], selectBlock, true);
    onArrows(this.list, () => [this.chosenJump, this.order?.jumps.length ?? 0], selectJump);
    // Observe the enclosing bar, because `fit` changes the size of the strip itself.
    new ResizeObserver(() => this.fit()).observe(byId("order-title").parentElement ?? document.body);
  }

  /** @type {(entry: Entry, detail: Detail) => void} */
  show({ is_library }, { order, rows, hosts }) {
    this.isLibrary = is_library;
    [this.order, this.rows, this.elements, this.currentBlock, this.chosenJump] = [order, rows, [], -1, -1];
    this.strip.replaceChildren();
    this.list.replaceChildren();
    byId("order-title").textContent = order?.isReal === false ? "Blocks with the likeliest successor first" : "Block order in the binary";
    setText("order-facts", order ? this.facts(order) : "");
    if (order) this.fillStrip(order);
    const why = order ? "It was also inlined" : "It has no code of its own: it was inlined";
    byId("hosts").hidden = Boolean(order) && hosts.length === 0;
    byId("hosts").textContent = `${why} into ${hosts.length > 0 ? "" : "its callers."}`;
    for (const host of hosts) addFunctionLink(byId("hosts"), host);
    this.strip.hidden = !order;
    this.fillList(order);
  }

  /** @type {(order: Order) => string} */
  facts({ blocks, taken, entriesLeft }) {
    const facts = [counted(blocks.length, "block"), `jumps taken: ${briefly(taken)}`];
    if (entriesLeft !== null) facts.push(`this copy gets ~${compact(entriesLeft)} of the calls, as the rest were inlined`);
    return facts.join(" · ");
  }

  /** @param {Order} order */
  fillStrip({ blocks }) {
    const max = blocks.reduce((max, { runs }) => Math.max(max, runs.times), 0);
    this.elements = blocks.map(({ name, bytes, runs, rows, isSharedDispatch, chain }, position) => {
      const tooltip = [`${name} ran ${exactly(runs)}`];
      if (bytes > 0) tooltip.push(counted(bytes, "byte"));
      if (rows.length > 0) tooltip.push(placeOf(this.rows[rows[0]].line));
      if (isSharedDispatch) tooltip.push("shared dispatch");
      tooltip.push(...chain.map((inlined) => `inlined ${inlinedPlace(inlined)}`));
      const element = add(this.strip, "div", { class: runs.isEstimate ? "estimate" : "", title: tooltip.join("\n") });
      element.style.backgroundColor = heat(runs, max);
      element.onclick = () => this.selectBlock(position);
      return element;
    });
    this.strip.scrollTop = 0;
    this.fit();
  }

  /** Gives each block the minimum width, plus a share of the rest in proportion to its size. */
  fit() {
    const blocks = this.order?.blocks ?? [];
    const width = this.strip.clientWidth - 1;
    if (width <= 0) return;
    const minTotal = MIN_BLOCK_WIDTH * blocks.length;
    const lines = Math.ceil((1.25 * minTotal) / width);
    // Wrapping leaves the end of each line unused.
    const spare = (lines > 1 ? 0.95 : 1) * lines * width - minTotal;
    const total = blocks.reduce((sum, { bytes }) => sum + Math.max(1, bytes), 0);
    const height = lines === 1 ? 26 : Math.max(10, Math.min(18, Math.floor(52 / lines)));
    this.strip.style.setProperty("--height", `${height}px`);
    blocks.forEach(({ name, bytes }, position) => {
      const pixels = Math.min(width, MIN_BLOCK_WIDTH + (spare * Math.max(1, bytes)) / total);
      this.elements[position].style.width = `${pixels}px`;
      this.elements[position].textContent = height > 14 && pixels > 4 + CHAR_WIDTH * name.length ? name : "";
    });
  }

  /** @param {Order | null} order */
  fillList(order) {
    const { jumps = [], blocks = [], jumpCount = 0 } = order ?? {};
    byId("jumps-title").textContent = `Most taken jumps${jumpCount > jumps.length ? `: ${jumps.length} of ${grouped(jumpCount)}` : ""}`;
    this.list.scrollTop = 0;
    if (jumps.length === 0) add(this.list, "p", { class: "note" }, order ? "None: all that ran fell through." : "None of its own.");
    jumps.forEach(({ from, to, runs }, rank) => {
      const ends = `${blocks[from].name} ${to === null ? "tail call" : `${to > from ? "on" : "back"} to ${blocks[to].name}`}`;
      const element = add(this.list, "div", { title: `${ends}, taken ${exactly(runs)}` });
      add(element, "span", { class: "count" }, briefly(runs));
      add(element, "span", {}, ends);
      add(element, "span", {}, this.linesOf(blocks[from], blocks[to ?? from]));
      element.onclick = () => this.selectJump(rank);
    });
    if (!order?.isReal || jumps.length === 0) return;
    const simple = `It would be ${briefly(order.takenIfSimple)} if each block’s likeliest successor came next.`;
    add(this.list, "p", { class: "note" }, `This order takes ${briefly(order.taken)} in all. ${simple}`);
  }

  /**
   * Names the innermost of the user's lines that a block has code from.
   * @type {(block: OrderedBlock) => string}
   */
  lineOf({ rows, isSharedDispatch, chain }) {
    const inlined = chain.findLast(({ isLibrary }) => !isLibrary);
    if (inlined) return `line ${inlined.line.number} of ${inlined.name}`;
    if (rows.length === 0) return isSharedDispatch ? "shared dispatch" : "no line";
    return this.isLibrary ? placeOf(this.rows[rows[0]].line) : `line ${this.rows[rows[0]].line.number}`;
  }

  /** @type {(from: OrderedBlock, to: OrderedBlock) => string} */
  linesOf(from, to) {
    if (this.rows.length === 0) return "";
    const [start, end] = [this.lineOf(from), this.lineOf(to)];
    return start === end ? start : `${start} to ${end}`;
  }

  /** @param {{chosen?: number, related?: number[], jump?: number}} marks */
  mark({ chosen = -1, related = [], jump = -1 }) {
    [this.currentBlock, this.chosenJump] = [chosen >= 0 ? chosen : (related[0] ?? -1), jump];
    const [target, listed] = [this.order?.jumps[jump]?.to ?? -1, this.list.children[jump]];
    mark(this.strip, "chosen", [this.elements[chosen]]);
    mark(this.strip, "target", [this.elements[target]]);
    mark(this.strip, "related", related.map((position) => this.elements[position]));
    mark(this.list, "chosen", [listed]);
    reveal(this.strip, this.elements[this.currentBlock]);
    reveal(this.list, listed);
  }
}
