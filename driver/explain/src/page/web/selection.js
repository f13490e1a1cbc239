// Links the panes: a selection in one is highlighted in the others, and described in words.
// Source blocks and machine blocks share only their lines, so every lookup goes through rows.

/** A line may have hundreds of blocks, so only this many of the hottest are listed. */
const BLOCKS_LISTED = 12;

/**
 * The indices of the blocks that have code from a row. Those whose main row it is come first, and
 * then hotter blocks come first.
 * @type {(blocks: (Block | OrderedBlock)[], row: number | undefined) => number[]}
 */
function blocksWith(blocks, row) {
  const indices = blocks.flatMap(({ rows }, index) => (rows.includes(row ?? -1) ? [index] : []));
  /** @type {(index: number) => number} */
  const isMain = (index) => Number(blocks[index].rows[0] === row);
  return indices.sort((a, b) => isMain(b) - isMain(a) || blocks[b].runs.times - blocks[a].runs.times);
}

class Panes {
  description = byId("selection");
  source = new SourcePane((row) => this.selectRow(row));
  graph = new GraphPane((block) => this.selectBlock(block));
  order = new OrderPane((position) => this.selectOrdered(position), (rank) => this.selectJump(rank));
  detail = NO_DETAIL;

  /** @type {(entry: Entry, detail: Detail) => void} */
  show(entry, detail) {
    // A link that led here is about to be removed.
    if (byId("hosts").contains(document.activeElement) || this.graph.pane.contains(document.activeElement)) this.graph.pane.focus();
    this.detail = detail;
    this.order.show(entry, detail);
    this.source.show(detail.rows);
    this.graph.show(detail);
    this.startDescription("Click a line, a block or a jump to find it in the other panes.");
    this.addParagraph("The graph has the blocks as they were written, and the strip has them as they were compiled.");
  }

  get ordered() {
    return this.detail.order?.blocks ?? [];
  }

  /** @type {(row: number | undefined) => number[]} */
  drawnWith(row) {
    return blocksWith(this.detail.blocks, row).filter((block) => this.detail.blocks[block].shownAt);
  }

  /** @param {number} index */
  selectRow(index) {
    const { line, runs } = this.detail.rows[index];
    const [blocks, ordered] = [this.drawnWith(index), blocksWith(this.ordered, index)];
    this.source.mark([index]);
    this.graph.mark(null, blocks);
    this.order.mark({ related: ordered });
    this.startDescription(`${placeOf(line)} ${runs ? `ran ${exactly(runs)}` : "has no count"}.`);
    this.explainBounds(runs);
    this.addBlockLinks("In the graph: ", blocks, this.detail.blocks, (block) => this.selectBlock(block));
    this.addBlockLinks("In the order: ", ordered, this.ordered, (position) => this.selectOrdered(position));
  }

  /** @param {number} index */
  selectBlock(index) {
    const { name, runs, rows, condition, successors } = this.detail.blocks[index];
    this.source.mark(rows);
    this.graph.mark(index, []);
    this.order.mark({ related: blocksWith(this.ordered, rows[0]) });
    const first = this.startDescription(`${name ? `Block ${name}` : "The block"}${this.at(rows[0])} ran ${exactly(runs)}. `);
    add(first, "code", {}, condition);
    const links = this.addParagraph("");
    for (const { label, target } of successors) {
      add(links, "button", {}, `${label} to ${this.nameOf(this.detail.blocks[target])}`).onclick = () => this.selectBlock(target);
    }
    this.explainBounds(successors.map(({ target }) => this.detail.blocks[target].runs).find(({ times, most }) => times !== most) ?? runs);
  }

  /** @param {number} position */
  selectOrdered(position) {
    const { name, bytes, runs, rows, isSharedDispatch, chain } = this.ordered[position];
    this.source.mark(rows);
    this.graph.mark(null, this.drawnWith(rows[0]));
    this.order.mark({ chosen: position });
    const size = bytes > 0 ? `, ${counted(bytes, "byte")},` : "";
    this.startDescription(`Block ${name}${this.at(rows[0])}${size} ran ${exactly(runs)}.`);
    this.addInliningChain(chain);
    if (isSharedDispatch) this.addParagraph("This is dispatch code that several lines share, and it belongs to none of them.");
    else if (rows.length === 0 && this.detail.rows.length > 0) this.addParagraph("No line accounts for it: the optimizer made it, or merged it from several.");
    if (runs.isEstimate) this.addParagraph("That is an estimate: no recorded count belongs to this block alone.");
  }

  /** @param {number} rank */
  selectJump(rank) {
    const { from, to, runs } = /** @type {Order} */ (this.detail.order).jumps[rank];
    const rows = [from, to ?? from].flatMap((end) => this.ordered[end].rows.slice(0, 1));
    this.source.mark(rows);
    this.graph.mark(null, this.drawnWith(rows[0]));
    this.order.mark({ chosen: from, jump: rank });
    this.startDescription(`This ${to === null ? "conditional tail call" : "jump"} was taken ${exactly(runs)}.`);
    this.addBlockLinks("From, framed in blue: ", [from], this.ordered, (position) => this.selectOrdered(position));
    this.addBlockLinks("To, framed in green: ", to === null ? [] : [to], this.ordered, (position) => this.selectOrdered(position));
  }

  /** @param {Runs | null} runs */
  explainBounds(runs) {
    if (runs && runs.times !== runs.most) this.addParagraph("LLVM removed or merged a branch here before it was counted, so only bounds are known.");
  }

  /** @type {(block: Block | OrderedBlock) => string} */
  nameOf({ name, rows }) {
    return name || `line ${this.detail.rows[rows[0]].line.number}`;
  }

  /** @type {(row: number | undefined) => string} */
  at(row) {
    return row === undefined ? "" : ` at ${placeOf(this.detail.rows[row].line)}`;
  }

  /** @type {(text: string) => Element} */
  startDescription(text) {
    // The link that was pressed is about to be removed, and the focus would be lost with it.
    if (this.description.contains(document.activeElement)) this.description.focus();
    this.description.replaceChildren();
    return this.addParagraph(text);
  }

  /** @type {(text: string) => Element} */
  addParagraph(text) {
    return add(this.description, "p", {}, text);
  }

  /**
   * The innermost comes first, since that is where the code was written.
   * @param {Inlined[]} chain
   */
  addInliningChain(chain) {
    [...chain].reverse().forEach(({ name, line, entry }, depth) => {
      const paragraph = add(this.description, "p", { title: line.file.path }, depth === 0 ? "Inlined from " : "through ");
      if (entry) addFunctionLink(paragraph, entry, name);
      paragraph.append(`${entry ? "" : name} at ${placeOf(line)}${textOf(line) ? ": " : ""}`);
      add(paragraph, "code", {}, textOf(line).trim());
    });
  }

  /** @type {(text: string, indices: number[], blocks: (Block | OrderedBlock)[], select: (index: number) => void) => void} */
  addBlockLinks(text, indices, blocks, select) {
    if (indices.length === 0) return;
    const paragraph = this.addParagraph(text);
    for (const index of indices.slice(0, BLOCKS_LISTED)) {
      add(paragraph, "button", {}, `${this.nameOf(blocks[index])} (${briefly(blocks[index].runs)})`).onclick = () => select(index);
    }
    if (indices.length > BLOCKS_LISTED) paragraph.append(`and ${indices.length - BLOCKS_LISTED} more`);
  }
}
