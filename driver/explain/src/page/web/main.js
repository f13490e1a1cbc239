// Starts the page, and shows the function that the list or the URL fragment selects.

const panes = new Panes();
const fragment = new UrlFragment();
const list = new FunctionList((entry, key) => {
  fragment.record(entry, key);
  if (entry !== list.current) showFunction(entry);
});

/** @param {Entry} entry */
function showHeading(entry) {
  byId("name").textContent = entry.short;
  byId("name").title = entry.path;
  if (entry.difference) add(byId("name"), "small", {}, entry.difference);
  const facts = [`${workOf(entry)} of the work`, `called ${exactly(entry.calls)}`];
  if (entry.bytes > 0) facts.push(counted(entry.bytes, "byte"));
  setText("facts", facts.join(" · "));
  byId("full").hidden = entry.name === entry.short;
  byId("full-summary").textContent = `Full name: ${entry.name}`;
  byId("full-name").replaceChildren();
  add(byId("full-name"), "p", {}, entry.name);
  add(add(byId("full-name"), "p", {}, "In the profile: "), "code", {}, entry.symbol);
}

/**
 * Shows a message instead of the panes, or the panes again if the text is empty.
 * @param {string} text
 */
function showMessage(text) {
  byId("message").textContent = text;
  byId("message").hidden = text === "";
  document.querySelector("main")?.classList.toggle("empty", text !== "");
}

/** @param {Entry} entry */
function showFunction(entry) {
  const detail = readDetail(entry);
  document.title = `${entry.short} in ${summary.subject}: pgokit explain`;
  list.show(entry);
  showHeading(entry);
  showMessage(detail ? "" : "The page had no room for this function’s blocks. Write one for it with --function.");
  if (detail) panes.show(entry, detail);
}

function followFragment() {
  const entry = fragment.entry();
  if (entry) return showFunction(entry);
  document.title = `${summary.subject}: pgokit explain`;
  list.show(null);
  byId("name").textContent = byId("facts").textContent = "";
  const unknown = `No function here is called “${fragment.name()}”. Choose one from the list, which has those that ran in training.`;
  showMessage(summary.functions.length > 0 ? unknown : "No function of this program ran in training.");
}

function showTotals() {
  const { subject, applied, code, functions } = summary;
  const totals = [counted(functions.length, "function")];
  if (applied !== null) totals.push(`${applied.toFixed(1)}% of the profile applied`);
  if (code) totals.push(`${compact(code.hot_bytes)} bytes hot, ${compact(code.warm_bytes)} warm, ${compact(code.cold_bytes)} cold`);
  setText("subject", subject);
  setText("totals", totals.join(" · "));
}

/** @param {KeyboardEvent} event */
function closeFullName({ key }) {
  const full = /** @type {HTMLDetailsElement} */ (byId("full"));
  if (key !== "Escape" || !full.open) return;
  if (full.contains(document.activeElement)) byId("full-summary").focus();
  full.open = false;
}

showTotals();
addEventListener("keydown", closeFullName);
addEventListener("hashchange", followFragment);
followFragment();
