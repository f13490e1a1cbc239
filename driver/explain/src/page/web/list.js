// The searchable and sortable list of functions.

/** @typedef {"short" | "work" | "calls" | "bytes"} Column */

/** Rows are created lazily as the list is scrolled, this many at a time. */
const ROWS_AT_A_TIME = 400;

/** @type {(entry: Entry) => string} */
function workOf({ work, is_estimate }) {
  return work < 0.05 ? "<0.1%" : `${is_estimate ? "~" : ""}${work.toFixed(1)}%`;
}

/**
 * Removes the template arguments and parameters from a name that was typed or pasted.
 * @type {(name: string) => string}
 */
function withoutArguments(name) {
  const shorter = name.replace(/<[^<>]*>|\([^()]*\)( const)?/g, "");
  return shorter === name ? name : withoutArguments(shorter);
}

/** @type {(query: string, textOf: (entry: Entry) => string) => Entry[]} */
function withAllWords(query, textOf) {
  const words = query.toLowerCase().split(/\s+/);
  return summary.functions.filter((entry) => {
    const text = textOf(entry).toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/**
 * Full names contain many other names as template arguments, so they are searched only if neither a
 * path nor the words below a name match.
 * @type {(query: string) => Entry[]}
 */
function search(query) {
  const byPath = withAllWords(query, ({ path }) => path);
  if (byPath.length > 0) return byPath;
  const byDifference = withAllWords(query, ({ path, difference }) => `${path} ${difference}`);
  if (byDifference.length > 0) return byDifference;
  const byFullName = withAllWords(query, ({ path, name, symbol }) => `${path} ${name} ${symbol}`);
  const bare = withoutArguments(query).trim();
  return byFullName.length > 0 || bare === "" ? byFullName : withAllWords(bare, ({ path }) => path);
}

class FunctionList {
  pane = byId("functions");
  input = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {Entry[]} */
  found = [];
  /** @type {Entry | null} */
  current = null;
  /** @type {Column} */
  column = "work";
  isAscending = false;

  /** @param {(entry: Entry, key?: KeyboardEvent) => void} open `key` is set for arrow key navigation. */
  constructor(open) {
    this.open = open;
    this.input.oninput = () => this.fill();
    this.input.onkeydown = ({ key }) => {
      if ((key !== "Enter" && key !== "ArrowDown") || this.found.length === 0) return;
      open(this.found[0]);
      this.pane.focus();
    };
    for (const button of byId("columns").querySelectorAll("button")) {
      button.onclick = () => this.sortBy(/** @type {Column} */ (button.dataset.key));
    }
    this.pane.onscroll = () => {
      const { scrollTop, clientHeight, scrollHeight, childElementCount } = this.pane;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.growTo(childElementCount + ROWS_AT_A_TIME);
    };
    onArrows(this.pane, () => [this.position(), this.found.length], (index, key) => open(this.found[index], key));
    this.fill();
  }

  position() {
    return this.current ? this.found.indexOf(this.current) : -1;
  }

  /** @param {Column} column */
  sortBy(column) {
    this.isAscending = column === this.column ? !this.isAscending : column === "short";
    this.column = column;
    this.fill();
  }

  fill() {
    const [query, { column, isAscending }] = [this.input.value.trim(), this];
    const collator = new Intl.Collator("en");
    /** @type {(entry: Entry) => number} */
    const figure = (entry) => (column === "calls" ? entry.calls.times : Number(entry[column]));
    /** @type {(a: Entry, b: Entry) => number} */
    const compare = (a, b) => (column === "short" ? collator.compare(a.short, b.short) : figure(a) - figure(b));
    this.found = search(query).sort((a, b) => (isAscending ? compare(a, b) : compare(b, a)));
    for (const button of byId("columns").querySelectorAll("button")) {
      button.dataset.order = button.dataset.key !== column ? "" : isAscending ? "ascending" : "descending";
    }
    byId("no-match").hidden = this.found.length > 0 || query === "";
    byId("no-match").textContent = `No function matches “${query}”. The page lists those that ran in training, except inlined ones of the standard library and those that left no trace.`;
    this.pane.replaceChildren();
    this.pane.scrollTop = 0;
    this.growTo(ROWS_AT_A_TIME);
    this.markCurrent();
  }

  /** @param {number} count */
  growTo(count) {
    for (let index = this.pane.childElementCount; index < Math.min(count, this.found.length); index++) {
      const entry = this.found[index];
      const row = add(this.pane, "div", { id: `row-${index}`, role: "option", title: entry.name });
      const name = add(row, "span", { class: entry.is_library ? "name library" : "name" });
      // A long name breaks after a scope or an underscore.
      for (const piece of entry.short.split(/(?<=::|_)/)) name.append(piece, document.createElement("wbr"));
      add(row, "span", {}, workOf(entry));
      add(row, "span", {}, briefly(entry.calls));
      add(row, "span", {}, entry.bytes > 0 ? compact(entry.bytes) : "–");
      if (entry.difference) add(row, "span", { class: "difference" }, entry.difference);
      row.onclick = () => this.open(entry);
      if (entry === this.current) this.markCurrent();
    }
  }

  markCurrent() {
    const row = this.pane.children[this.position()];
    this.pane.querySelector(".chosen")?.removeAttribute("aria-selected");
    mark(this.pane, "chosen", [row]);
    row?.setAttribute("aria-selected", "true");
    this.pane.setAttribute("aria-activedescendant", row?.id ?? "");
  }

  /** @param {Entry | null} entry */
  show(entry) {
    this.current = entry;
    this.growTo(this.position() + ROWS_AT_A_TIME / 10);
    this.markCurrent();
    this.pane.children[this.position()]?.scrollIntoView({ block: "nearest" });
  }
}
