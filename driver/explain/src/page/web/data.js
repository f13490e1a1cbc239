// Reads the page's JSON data. Most of it is stored as arrays to save space, and is converted here
// to objects with named fields. The layouts must match the Rust code in `page/`.

/**
 * @typedef {object} Runs How often something ran.
 * @property {number} times The count, or its lower bound.
 * @property {number} most Its upper bound, which equals `times` if there is one figure for it.
 * @property {boolean} isEstimate
 *
 * @typedef {object} Entry A function in the list.
 * @property {string} id Its name in the URL fragment.
 * @property {string} name
 * @property {string} symbol
 * @property {string} path Its name with all scopes, and without template arguments and parameters.
 * @property {string} short
 * @property {string} difference What distinguishes it from others with the same short name.
 * @property {number} work Its share of all block executions, in percent.
 * @property {Runs} calls
 * @property {boolean} is_library
 * @property {boolean} is_estimate
 * @property {number} bytes
 *
 * @typedef {{path: string, is_found: boolean, lines: Record<number, string>}} SourceFile
 * @typedef {{file: SourceFile, number: number}} Line
 * @typedef {{name: string, line: Line, isLibrary: boolean, entry: Entry | undefined}} Inlined A line of a function that was inlined.
 *
 * @typedef {object} Summary
 * @property {string} subject
 * @property {number | null} applied
 * @property {{hot_bytes: number, warm_bytes: number, cold_bytes: number} | null} code
 * @property {Entry[]} functions
 * @property {[name: string, file: number, line: number, isLibrary: number, entry: number | null][]} inlined
 * @property {SourceFile[]} files
 *
 * @typedef {object} Row A line of the function's source.
 * @property {Line} line
 * @property {Runs | null} runs
 *
 * @typedef {object} Block A block of the source.
 * @property {string} name Empty if it has rows.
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
 * @property {boolean} isSharedDispatch
 * @property {Inlined[]} chain What was inlined at the main row, outermost first.
 *
 * @typedef {{from: number, to: number | null, runs: Runs}} Jump A tail call leads to no block.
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
 * @typedef {object} Detail
 * @property {Row[]} rows
 * @property {Block[]} blocks
 * @property {(Part | null)[]} parts
 * @property {Order | null} order
 * @property {Entry[]} hosts The functions that it was inlined into.
 * @property {{explanation: string, original: Entry | undefined} | null} copy
 */

/** @type {(id: string) => any} */
const stored = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

/** @type {(runs: number | [figure: number] | [least: number, most: number | null]) => Runs} */
function readRuns(runs) {
  if (typeof runs === "number") return { times: runs, most: runs, isEstimate: false };
  return { times: runs[0], most: runs.at(-1) ?? Infinity, isEstimate: true };
}

/** @type {Summary} */
const summary = stored("summary");
for (const entry of summary.functions) {
  entry.calls = readRuns(/** @type {any} */ (entry.calls));
  // These are stored only where they differ from the name.
  for (const key of /** @type {const} */ (["id", "symbol", "path", "short"])) entry[key] ??= entry.name;
}

/** @type {Detail} */
const NO_DETAIL = { rows: [], blocks: [], parts: [], order: null, hosts: [], copy: null };

/** @type {(indices: number[]) => Inlined[]} */
const readChain = (indices) =>
  indices.map((index) => {
    const [name, file, number, isLibrary, entry] = summary.inlined[index];
    return { name, line: { file: summary.files[file], number }, isLibrary: Boolean(isLibrary), entry: summary.functions[entry ?? -1] };
  });

/** @type {(row: any[]) => Row} */
const readRow = ([file, number, runs]) => ({
  line: { file: summary.files[file], number },
  runs: runs === undefined ? null : readRuns(runs),
});

/** @type {(block: any[]) => Block} */
const readBlock = ([name, runs, rows, shownAt, condition = "", successors = []]) => ({
  name,
  runs: readRuns(runs),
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
  const readOrderedBlock = ([name, bytes, runs, rows, chain = [], isSharedDispatch]) => ({
    name,
    bytes,
    runs: readRuns(runs),
    rows,
    isSharedDispatch: Boolean(isSharedDispatch),
    chain: readChain(chain),
  });
  /** @type {(jump: any[]) => Jump} */
  const readJump = ([from, to, runs]) => ({ from, to, runs: readRuns(runs) });
  return {
    isReal: order.is_real,
    taken: readRuns(order.taken),
    takenIfSimple: readRuns(order.taken_if_simple),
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
    blocks: graph.blocks.map(readBlock),
    parts: graph.parts.map(readPart),
    order: detail.order && readOrder(detail.order),
    hosts: detail.hosts.map((/** @type {number} */ host) => summary.functions[host]),
    copy: detail.copy && { explanation: detail.copy[0], original: summary.functions[detail.copy[1] ?? -1] },
  };
}
