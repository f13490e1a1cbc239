// The function's source, each line with how often it ran.

const MAX_INDENTATION = 40;

/** @type {(text: string) => number} */
const indentation = (text) => text.replaceAll("\t", "    ").search(/\S|$/);

class SourcePane {
  pane = byId("source");
  /** @type {Row[]} */
  rows = [];
  /** @type {Element[]} One for each row. */
  elements = [];
  current = -1;

  /** @param {(row: number) => void} select */
  constructor(select) {
    this.select = select;
    byId("hottest").onclick = () => select(this.hottest());
    onArrows(this.pane, () => [this.current, this.rows.length], select);
  }

  hottest() {
    return hottestOf(this.rows.map(({ runs }) => runs?.times ?? 0));
  }

  /** @param {Row[]} rows */
  show(rows) {
    [this.rows, this.current] = [rows, -1];
    const file = rows[0]?.line.file;
    byId("source-title").textContent = file ? `Source: ${fileName(file)}` : "Source";
    byId("source-title").title = file?.path ?? "";
    byId("hottest").hidden = !file;
    this.pane.replaceChildren();
    this.pane.scrollTo(0, 0);
    if (!file) add(this.pane, "p", { class: "note" }, "It has no source lines. Build with -g to see them.");
    if (file && !file.is_found) {
      add(this.pane, "p", { class: "note" }, `${file.path} could not be read when this page was written.`);
    }
    const listing = add(this.pane, "div");
    const max = rows[this.hottest()]?.runs?.times ?? 0;
    this.elements = rows.map((_, index) => this.addRow(listing, index, max));
  }

  /** @type {(listing: Element, index: number, max: number) => Element} */
  addRow(listing, index, max) {
    const [{ line, runs }, before] = [this.rows[index], this.rows[index - 1]?.line];
    if (before && before.file !== line.file) add(listing, "div", { class: "file", title: line.file.path }, fileName(line.file));
    const element = add(listing, "div", { class: "line" });
    element.classList.toggle("gap", before?.file === line.file && before.number + 1 !== line.number);
    if (runs) element.style.background = heat(runs, max);
    add(element, "span", { class: "number" }, String(line.number));
    add(element, "span", { class: "count", title: runs ? exactly(runs) : "" }, runs ? briefly(runs) : "");
    // Indentation gets half its width, since the pane is narrow.
    const depth = Math.min(MAX_INDENTATION, indentation(textOf(line)));
    add(element, "span", { class: "text" }, textOf(line).trimStart()).style.paddingLeft = `${depth / 2}ch`;
    element.onclick = () => this.select(index);
    return element;
  }

  /** @param {number[]} rows The main one first. */
  mark(rows) {
    const [main, ...others] = rows.map((row) => this.elements[row]);
    this.current = rows[0] ?? -1;
    mark(this.pane, "chosen", [main]);
    mark(this.pane, "related", others);
    reveal(this.pane, main);
  }
}
