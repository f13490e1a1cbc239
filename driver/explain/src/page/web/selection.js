// Links the panes: a selection in one is highlighted in the others, and described in words. IR
// blocks and machine blocks share only their source lines, so every lookup goes through source
// rows.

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
  /** @type {Detail} */
  detail = { rows: [], blocks: [], parts: [], order: null };

  /** @param {Detail} detail */
  show(detail) {
    this.detail = detail;
    this.order.show(detail);
    this.source.show(detail.rows);
    this.graph.show(detail);
    this.startDescription("Click a line, a block or a jump to find it in the other panes.");
    this.addParagraph("The graph has the blocks as they were counted, and the strip has them as they were compiled.");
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
    const { line, runs, inlined } = this.detail.rows[index];
    const [blocks, ordered] = [this.drawnWith(index), blocksWith(this.ordered, index)];
    this.source.mark([index]);
    this.graph.mark(null, blocks);
    this.order.mark({ related: ordered });
    this.startDescription(`${placeOf(line)} ${runs ? `ran ${exactly(runs)}` : "has no code"}.`);
    if (inlined) {
      this.addParagraph(`A loop that was inlined here ran ${exactly(inlined.runs)}:`);
      this.addInliningChain(inlined.chain);
    }
    if (runs && blocks.length === 0) this.addParagraph("When the blocks were counted, none had code of this line.");
    this.addBlockLinks("In the graph: ", blocks, this.detail.blocks, (block) => this.selectBlock(block));
    this.addBlockLinks("In the order: ", ordered, this.ordered, (position) => this.selectOrdered(position));
  }

  /** @param {number} index */
  selectBlock(index) {
    const { name, runs, rows, condition, successors } = this.detail.blocks[index];
    this.source.mark(rows);
    this.graph.mark(index, []);
    this.order.mark({ related: blocksWith(this.ordered, rows[0]) });
    const first = this.startDescription(`Block ${name}${this.at(rows[0])} ran ${exactly(runs)}. `);
    add(first, "code", {}, condition);
    const links = this.addParagraph("");
    for (const { label, target } of successors) {
      const { name, rows } = this.detail.blocks[target];
      const line = this.detail.rows[rows[0]]?.line;
      add(links, "button", {}, `${label} to ${line ? `line ${line.number}` : name}`).onclick = () => this.selectBlock(target);
    }
  }

  /** @param {number} position */
  selectOrdered(position) {
    const { name, bytes, runs, rows, hasLine, chain } = this.ordered[position];
    this.source.mark(rows);
    this.graph.mark(null, this.drawnWith(rows[0]));
    this.order.mark({ chosen: position });
    const size = bytes > 0 ? `, ${counted(bytes, "byte")},` : "";
    this.startDescription(`Block ${name}${hasLine ? this.at(rows[0]) : ""}${size} ran ${exactly(runs)}.`);
    this.addInliningChain(chain);
    if (!hasLine && rows.length > 0) this.addParagraph(`It has no line of its own, and several may share it. It mostly follows the code${this.at(rows[0])}.`);
    if (runs.isEstimate) this.addParagraph("That is an estimate: no recorded count belongs to this block alone.");
  }

  /** @param {number} rank */
  selectJump(rank) {
    const { from, to, runs, row } = /** @type {Order} */ (this.detail.order).jumps[rank];
    const rows = [row ?? -1, this.ordered[to].rows[0] ?? -1].filter((index) => index >= 0);
    this.source.mark(rows);
    this.graph.mark(null, this.drawnWith(rows[0]));
    this.order.mark({ chosen: from, jump: rank });
    this.startDescription(`This jump was taken ${exactly(runs)}.`);
    this.addBlockLinks("From, framed in blue: ", [from], this.ordered, (position) => this.selectOrdered(position));
    this.addBlockLinks("To, framed in green: ", [to], this.ordered, (position) => this.selectOrdered(position));
  }

  /** @type {(row: number | undefined) => string} */
  at(row) {
    return row === undefined ? "" : ` at ${placeOf(this.detail.rows[row].line)}`;
  }

  /** @type {(text: string) => Element} */
  startDescription(text) {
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
    [...chain].reverse().forEach((inlined, depth) => {
      const text = `${depth === 0 ? "Inlined from" : "through"} ${inlinedPlace(inlined)}: `;
      add(add(this.description, "p", { title: inlined.line.file.path }, text), "code", {}, textOf(inlined.line).trim());
    });
  }

  /** @type {(text: string, indices: number[], blocks: (Block | OrderedBlock)[], select: (index: number) => void) => void} */
  addBlockLinks(text, indices, blocks, select) {
    if (indices.length === 0) return;
    const paragraph = this.addParagraph(text);
    for (const index of indices.slice(0, BLOCKS_LISTED)) {
      add(paragraph, "button", {}, `${blocks[index].name} (${briefly(blocks[index].runs)})`).onclick = () => select(index);
    }
    if (indices.length > BLOCKS_LISTED) paragraph.append(`and ${indices.length - BLOCKS_LISTED} more`);
  }
}
