// Reads the page's JSON data. Most of it is stored as arrays to save space, and is converted here
// to objects with named fields. The layouts must match the Rust code in `page/`.

/**
 * @typedef {{times: number, isEstimate: boolean}} Runs
 *
 * @typedef {object} Entry A function in the list.
 * @property {string} id Its name in the URL fragment.
 * @property {string} name
 * @property {string} symbol
 * @property {string} path Its name with all scopes, and without template arguments and parameters.
 * @property {string} short
 * @property {string} difference What distinguishes it from others with the same short name.
 * @property {number} work Its share of all block executions, in percent.
 * @property {number} entries
 * @property {boolean} is_estimate
 * @property {number} bytes
 *
 * @typedef {{path: string, is_found: boolean, lines: Record<number, string>}} SourceFile
 * @typedef {{file: SourceFile, number: number}} Line
 * @typedef {{name: string | null, line: Line}} Inlined A line of a function that was inlined.
 *
 * @typedef {object} Summary
 * @property {string} subject
 * @property {number | null} applied
 * @property {{hot_bytes: number, warm_bytes: number, cold_bytes: number} | null} code
 * @property {Entry[]} functions
 * @property {[name: string | null, file: number, line: number][]} inlined
 * @property {SourceFile[]} files
 *
 * @typedef {object} Row A line of the function's source.
 * @property {Line} line
 * @property {Runs | null} runs
 * @property {{runs: Runs, chain: Inlined[]} | null} inlined Code that ran more often than the line.
 *
 * @typedef {object} Block A block of the IR.
 * @property {string} name
 * @property {Runs} runs
 * @property {number[]} rows The rows that it has code from, with the main one first.
 * @property {{part: number, node: number} | null} shownAt
 * @property {string} condition
 * @property {{label: string, target: number}[]} successors
 *
 * @typedef {{x: number, y: number, width: number}} Spot The centre of a box or label, and its width.
 * @typedef {Spot & {kind: "block" | "cold" | "link", block: number, title: string, subtitle: string}} Box
 * @typedef {{from: number, to: number, percent: number, isBackEdge: boolean, path: string, label: (Spot & {text: string}) | null}} Arrow
 * @typedef {{left: number, width: number, height: number, boxes: Box[], arrows: Arrow[]}} Part
 *
 * @typedef {object} OrderedBlock A block in the final block order.
 * @property {string} name
 * @property {number} bytes
 * @property {Runs} runs
 * @property {number[]} rows The rows that it has code from, with the main one first.
 * @property {boolean} hasLine If false, its only row is borrowed from a predecessor.
 * @property {Inlined[]} chain What was inlined at the main row, outermost first.
 *
 * @typedef {{from: number, to: number, runs: Runs, row: number | null}} Jump
 *
 * @typedef {object} Order
 * @property {boolean} isReal Whether these are the program's machine blocks.
 * @property {Runs} taken
 * @property {Runs} takenIfSimple
 * @property {number | null} entriesLeft How many calls were not inlined, if some were.
 * @property {OrderedBlock[]} blocks
 * @property {Jump[]} jumps The most frequently taken jumps.
 * @property {number} jumpCount
 *
 * @typedef {{rows: Row[], blocks: Block[], parts: (Part | null)[], order: Order | null}} Detail
 */

/** @type {(id: string) => any} */
const stored = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

/** @type {Summary} */
const summary = stored("summary");

/** @type {(times: number, isEstimate: number | boolean) => Runs} */
const runsOf = (times, isEstimate) => ({ times, isEstimate: Boolean(isEstimate) });

/** @type {(indices: number[]) => Inlined[]} */
const readChain = (indices) =>
  indices.map((index) => {
    const [name, file, number] = summary.inlined[index];
    return { name, line: { file: summary.files[file], number } };
  });

/** @type {(row: any[]) => Row} */
const readRow = ([file, number, times, isEstimate, inlined]) => ({
  line: { file: summary.files[file], number },
  runs: times === undefined ? null : runsOf(times, isEstimate),
  inlined: inlined ? { runs: runsOf(inlined[0], inlined[1]), chain: readChain(inlined[2]) } : null,
});

/** @type {(block: any[], isEstimate: boolean) => Block} */
const readBlock = ([name, times, rows, shownAt, condition = "", successors = []], isEstimate) => ({
  name,
  runs: runsOf(times, isEstimate),
  rows,
  shownAt: shownAt && { part: shownAt[0], node: shownAt[1] },
  condition,
  successors: successors.map((/** @type {[string, number]} */ [label, target]) => ({ label, target })),
});

/** @type {(box: any[]) => Box} */
const readBox = ([kind, block, title, subtitle, x, y, width]) => ({ kind, block, title, subtitle, x, y, width });

/** @type {(arrow: any[]) => Arrow} */
const readArrow = ([from, to, percent, isBackEdge, path, text, x, y, width]) => ({
  from,
  to,
  percent,
  isBackEdge: Boolean(isBackEdge),
  path,
  label: text ? { text, x, y, width } : null,
});

/** @type {(part: any) => Part | null} */
const readPart = (part) => part && { ...part, boxes: part.boxes.map(readBox), arrows: part.arrows.map(readArrow) };

/** @type {(order: any) => Order} */
function readOrder(order) {
  /** @type {(block: any[]) => OrderedBlock} */
  const readOrderedBlock = ([name, bytes, times, isEstimate, rows, chain]) => ({
    name,
    bytes,
    runs: runsOf(times, isEstimate),
    rows,
    hasLine: chain !== null,
    chain: readChain(chain ?? []),
  });
  /** @type {(jump: any[]) => Jump} */
  const readJump = ([from, to, times, isEstimate, row]) => ({ from, to, runs: runsOf(times, isEstimate), row });
  return {
    isReal: order.is_real,
    taken: runsOf(order.taken, order.is_estimate),
    takenIfSimple: runsOf(order.taken_if_simple, order.is_estimate),
    entriesLeft: order.entries_left,
    blocks: order.blocks.map(readOrderedBlock),
    jumps: order.jumps.map(readJump),
    jumpCount: order.jump_count,
  };
}

/**
 * Returns null for a function that was too cold to fit within the page's size limit.
 * @type {(entry: Entry) => Detail | null}
 */
function readDetail(entry) {
  const detail = stored(`function-${summary.functions.indexOf(entry)}`);
  if (!detail) return null;
  /** @type {{blocks: any[], parts: any[]}} */
  const graph = detail.graph ?? { blocks: [], parts: [] };
  return {
    rows: detail.rows.map(readRow),
    blocks: graph.blocks.map((block) => readBlock(block, entry.is_estimate)),
    parts: graph.parts.map(readPart),
    order: detail.order && readOrder(detail.order),
  };
}
