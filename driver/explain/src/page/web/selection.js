// Joins the panes: what is selected in one is marked in the others, and told in words.
// IR blocks and machine blocks have only their source lines in common, so all goes through rows.

/** A line may have hundreds of blocks, of which the hottest are named. */
const BLOCKS_NAMED = 12;

/**
 * The indices of the blocks that have code of a row: first those whose main row it is, hottest first.
 * @type {(blocks: (Block | Placed)[], row: number | undefined) => number[]}
 */
function blocksWith(blocks, row) {
  const indices = blocks.flatMap(({ rows }, index) => (rows.includes(row ?? -1) ? [index] : []));
  /** @type {(index: number) => number} */
  const isMain = (index) => Number(blocks[index].rows[0] === row);
  return indices.sort((a, b) => isMain(b) - isMain(a) || blocks[b].runs.times - blocks[a].runs.times);
}

class Panes {
  words = byId("selection");
  source = new SourcePane((row) => this.selectRow(row));
  graph = new GraphPane((block) => this.selectBlock(block));
  order = new OrderPane((place) => this.selectPlaced(place), (rank) => this.selectJump(rank));
  /** @type {Detail} */
  detail = { rows: [], blocks: [], parts: [], order: null };

  /** @param {Detail} detail */
  show(detail) {
    this.detail = detail;
    this.order.show(detail);
    this.source.show(detail.rows);
    this.graph.show(detail);
    this.begin("Click a line, a block or a jump to find it in the other panes.");
    this.say("The graph has the blocks as they were counted, and the strip has them as they were compiled.");
  }

  get placed() {
    return this.detail.order?.blocks ?? [];
  }

  /** @type {(row: number | undefined) => number[]} */
  drawnWith(row) {
    return blocksWith(this.detail.blocks, row).filter((block) => this.detail.blocks[block].shownAt);
  }

  /** @param {number} index */
  selectRow(index) {
    const { line, runs, inlined } = this.detail.rows[index];
    const [blocks, placed] = [this.drawnWith(index), blocksWith(this.placed, index)];
    this.source.mark([index]);
    this.graph.mark(null, blocks);
    this.order.mark({ related: placed });
    this.begin(`${placeOf(line)} ${runs ? `ran ${exactly(runs)}` : "has no code"}.`);
    if (inlined) {
      this.say(`A loop that was inlined here ran ${exactly(inlined.runs)}:`);
      this.sayChain(inlined.chain);
    }
    if (runs && blocks.length === 0) this.say("When the blocks were counted, none had code of this line.");
    this.offer("In the graph: ", blocks, this.detail.blocks, (block) => this.selectBlock(block));
    this.offer("In the order: ", placed, this.placed, (place) => this.selectPlaced(place));
  }

  /** @param {number} index */
  selectBlock(index) {
    const { name, runs, rows, condition, sides } = this.detail.blocks[index];
    this.source.mark(rows);
    this.graph.mark(index, []);
    this.order.mark({ related: blocksWith(this.placed, rows[0]) });
    const first = this.begin(`Block ${name}${this.at(rows[0])} ran ${exactly(runs)}. `);
    add(first, "code", {}, condition);
    const ways = this.say("");
    for (const { label, target } of sides) {
      const { name, rows } = this.detail.blocks[target];
      const line = this.detail.rows[rows[0]]?.line;
      add(ways, "button", {}, `${label} to ${line ? `line ${line.number}` : name}`).onclick = () => this.selectBlock(target);
    }
  }

  /** @param {number} place */
  selectPlaced(place) {
    const { name, bytes, runs, rows, hasLine, chain } = this.placed[place];
    this.source.mark(rows);
    this.graph.mark(null, this.drawnWith(rows[0]));
    this.order.mark({ chosen: place });
    const size = bytes > 0 ? `, ${counted(bytes, "byte")},` : "";
    this.begin(`Block ${name}${hasLine ? this.at(rows[0]) : ""}${size} ran ${exactly(runs)}.`);
    this.sayChain(chain);
    if (!hasLine && rows.length > 0) this.say(`It has no line of its own, and several may share it. It mostly follows the code${this.at(rows[0])}.`);
    if (runs.isEstimate) this.say("That is an estimate: no recorded count belongs to this block alone.");
  }

  /** @param {number} rank */
  selectJump(rank) {
    const { from, to, runs, row } = /** @type {Order} */ (this.detail.order).jumps[rank];
    const rows = [row ?? -1, this.placed[to].rows[0] ?? -1].filter((index) => index >= 0);
    this.source.mark(rows);
    this.graph.mark(null, this.drawnWith(rows[0]));
    this.order.mark({ chosen: from, jump: rank });
    this.begin(`This jump was taken ${exactly(runs)}.`);
    this.offer("From, framed in blue: ", [from], this.placed, (place) => this.selectPlaced(place));
    this.offer("To, framed in green: ", [to], this.placed, (place) => this.selectPlaced(place));
  }

  /** @type {(row: number | undefined) => string} */
  at(row) {
    return row === undefined ? "" : ` at ${placeOf(this.detail.rows[row].line)}`;
  }

  /** @type {(text: string) => Element} */
  begin(text) {
    this.words.replaceChildren();
    return this.say(text);
  }

  /** @type {(text: string) => Element} */
  say(text) {
    return add(this.words, "p", {}, text);
  }

  /**
   * The innermost comes first, since that is where the code was written.
   * @param {Inlined[]} chain
   */
  sayChain(chain) {
    [...chain].reverse().forEach((inlined, depth) => {
      const text = `${depth === 0 ? "Inlined from" : "through"} ${inlinedPlace(inlined)}: `;
      add(add(this.words, "p", { title: inlined.line.file.path }, text), "code", {}, textOf(inlined.line).trim());
    });
  }

  /** @type {(text: string, indices: number[], blocks: (Block | Placed)[], select: (index: number) => void) => void} */
  offer(text, indices, blocks, select) {
    if (indices.length === 0) return;
    const paragraph = this.say(text);
    for (const index of indices.slice(0, BLOCKS_NAMED)) {
      add(paragraph, "button", {}, `${blocks[index].name} (${briefly(blocks[index].runs)})`).onclick = () => select(index);
    }
    if (indices.length > BLOCKS_NAMED) paragraph.append(`and ${indices.length - BLOCKS_NAMED} more`);
  }
}
