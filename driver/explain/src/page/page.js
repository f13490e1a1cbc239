"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const MOST_ROWS = 2000;

function add(parent, tag, attributes = {}, text = null) {
  const isDrawn = tag === "svg" || parent instanceof SVGElement;
  const child = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  if (text !== null) child.textContent = text;
  return parent.appendChild(child);
}

const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 1);

function heat(count, most) {
  if (!count) return "#e6ecf5";
  const share = (count / most) ** 0.4;
  return `hsl(${48 - 36 * share} 100% ${93 - 25 * share}%)`;
}

function showLine(line) {
  byId("source").querySelector(".chosen")?.classList.remove("chosen");
  const row = byId(`line-${line}`);
  row?.classList.add("chosen");
  if (row) byId("source").scrollTop += row.getBoundingClientRect().top - byId("source").getBoundingClientRect().top - 120;
}

function drawSource(chosen) {
  const absent = chosen.file ? `Source: ${chosen.file} is not included` : "Source: build with -g to see it";
  byId("source-title").textContent = chosen.source.length ? `Source by heat: ${chosen.file.split("/").pop()}` : absent;
  const most = largest(chosen.source.map(([, count]) => count));
  chosen.source.forEach(([line, count, text], index) => {
    const row = add(byId("source"), "div", { id: `line-${line}` });
    row.classList.toggle("gap", index > 0 && chosen.source[index - 1][0] !== line - 1);
    if (count !== null) row.style.background = heat(count, most);
    add(row, "span", {}, line);
    add(row, "span", {}, count === null ? "" : short(count));
    row.append(text);
  });
  byId("source").scrollTop = 0;
}

function drawGraph({ nodes, edges, folded }) {
  byId("graph-title").textContent = `IR blocks, with edges sized by probability${folded ? `; ${folded} colder blocks are folded into ⋯` : ""}`;
  const [width, height] = [3, 4].map((axis) => largest(nodes.map((node) => node[axis])));
  const svg = add(byId("graph"), "svg", { width: width + 200, height: height + 70, viewBox: `-90 -28 ${width + 200} ${height + 70}` });
  const arrow = add(svg, "marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" });
  add(arrow, "polygon", { points: "0,0 8,4 0,8", fill: "#59647a" });
  const labels = [];
  for (const [from, to, percent] of edges) {
    const [[, , , x, y], [, , , toX, toY] = []] = [nodes[from], nodes[to]];
    const style = { "stroke-width": 0.6 + percent / 32, "marker-end": "url(#arrow)" };
    const bend = 62 + Math.min(40, Math.abs(toY - y) / 10);
    if (toX === undefined) {
      add(add(svg, "text", { x: x - 52, y: y + 4 }, "⋯"), "title", {}, `${percent}% to folded blocks`);
    } else if (toY <= y) {
      add(svg, "path", { ...style, class: "back", d: `M${x + 42} ${y + 6}C${x + bend} ${y + 20} ${toX + bend} ${toY - 20} ${toX + 42} ${toY - 6}` });
      if (percent < 100) labels.push([x + 64, y + 20, percent]);
    } else {
      // An edge that skips layers swings out, so that it does not run through their blocks.
      const swing = toY - y > 90 && Math.abs(toX - x) < 50 ? -bend - 20 : 0;
      add(svg, "path", { ...style, d: `M${x} ${y + 16}C${x + swing} ${y + 40} ${toX + swing} ${toY - 40} ${toX} ${toY - 17}` });
      if (percent < 100) labels.push([x + (swing ? -34 : Math.max(-44, Math.min(44, (toX - x) / 2)) || 20), y + 33, percent]);
    }
  }
  const most = largest(nodes.map(([, count]) => count));
  for (const [name, count, line, x, y] of nodes) {
    const group = add(svg, "g");
    add(group, "rect", { x: x - 42, y: y - 16, width: 84, height: 32, rx: 4, fill: heat(count, most) });
    add(group, "text", { x, y: y - 3 }, line ? `line ${line}` : name.slice(0, 13));
    add(group, "text", { x, y: y + 11 }, short(count));
    add(group, "title", {}, `${name}, run ${count} times`);
    group.onclick = () => showLine(line);
  }
  for (const [x, y, percent] of labels) add(svg, "text", { x, y, class: "chance" }, `${percent.toFixed(percent < 1 || percent > 99 ? 1 : 0)}%`);
  byId("graph").scrollTo(nodes[0][3] + 90 - byId("graph").clientWidth / 2, 0);
}

function drawOrder({ real, taken, ours, blocks }, left) {
  const copy = left === null ? "" : `. This copy takes ${short(left)} of the entries; the other calls were inlined.`;
  byId("order-title").textContent = real
    ? `Block order in the binary, with its jumps: ${short(taken)} taken, against ${short(ours)} in our own placement${copy}`
    : `Block order by our placement, with its jumps: ${short(taken)} taken`;
  const sizes = blocks.map(([, bytes, count]) => Math.sqrt(bytes + 4) * (count || blocks.length < 60 ? 1 : 0.15));
  const scale = Math.max(1, (byId("order").clientWidth - 16) / sizes.reduce((sum, size) => sum + size));
  let end = 6;
  const middles = sizes.map((size) => (end += size * scale) - (size * scale) / 2);
  const svg = add(byId("order"), "svg", { width: end + 6, height: 124 });
  const most = largest(blocks.map(([, , count]) => count));
  blocks.forEach(([id, bytes, count, line, jumps], index) => {
    const [group, width, x] = [add(svg, "g"), sizes[index] * scale, middles[index]];
    add(group, "rect", { x: x - width / 2, y: 50, width, height: 24, fill: heat(count, most), "stroke-width": width > 3 ? 0.7 : 0 });
    if (width > 30) add(group, "text", { x, y: 66 }, `#${id}`);
    add(group, "title", {}, `#${id}: ${bytes} bytes, run ${count} times${line ? `, line ${line}` : ""}`);
    group.onclick = () => showLine(line);
    // Forward jumps go above the strip, and backward ones below.
    for (const [to, times] of jumps) {
      const [y, side] = to > index ? [50, -1] : [74, 1];
      const top = y + side * Math.min(62, 14 + Math.abs(middles[to] - x) / 6);
      const [start, stop] = to === index ? [x + width / 4, x - width / 4] : [x, middles[to]];
      const style = { class: to > index ? "" : "back", "stroke-width": 0.4 + 3 * Math.sqrt(times / most), opacity: 0.25 + 0.7 * (times / most) ** 0.3 };
      add(add(svg, "path", { ...style, d: `M${start} ${y}C${start} ${top} ${stop} ${top} ${stop} ${y}` }), "title", {}, `#${id} to #${blocks[to][0]}, ${times} times`);
    }
  });
}

let current = null;
let sorting = { key: "share", sign: -1 };

function choose(chosen) {
  current = chosen;
  byId("name").textContent = chosen.name;
  for (const pane of ["order", "graph", "source"]) byId(pane).replaceChildren();
  byId("order-title").textContent = chosen.bytes ? "For its blocks, run pgokit explain with --function" : "It has no code of its own: it was inlined into all its callers";
  byId("graph-title").textContent = "No graph";
  if (chosen.order) drawOrder(chosen.order, chosen.left);
  if (chosen.graph) drawGraph(chosen.graph);
  drawSource(chosen);
}

function drawTable() {
  const [wanted, { key, sign }] = [byId("search").value.toLowerCase(), sorting];
  const found = data.functions.filter(({ name }) => name.toLowerCase().includes(wanted));
  found.sort((a, b) => sign * (a[key] < b[key] ? -1 : Number(a[key] > b[key])));
  byId("functions").replaceChildren();
  for (const each of found.slice(0, MOST_ROWS)) {
    const row = add(byId("functions"), "tr", { tabindex: 0, title: each.name, class: each === current ? "chosen" : "" });
    for (const text of [each.name, `${each.share.toFixed(1)}%`, short(each.entries), each.bytes || "–"]) add(row, "td", {}, text);
    row.onclick = row.onfocus = () => {
      byId("functions").querySelector(".chosen")?.classList.remove("chosen");
      row.classList.add("chosen");
      if (each !== current) choose(each);
    };
  }
  if (found.length > MOST_ROWS) add(add(byId("functions"), "tr"), "td", { colspan: 4 }, `${found.length - MOST_ROWS} more: search to find them`);
  for (const head of document.querySelectorAll("th")) head.ariaSort = head.dataset.key !== key ? "none" : sign < 0 ? "descending" : "ascending";
}

for (const head of document.querySelectorAll("th")) {
  head.onclick = () => {
    const { key } = head.dataset;
    sorting = { key, sign: key === sorting.key ? -sorting.sign : key === "name" ? 1 : -1 };
    drawTable();
  };
}
byId("search").oninput = drawTable;
byId("subject").textContent = data.subject;
document.title = `${data.subject}: pgokit explain`;
byId("totals").textContent = [
  data.applied === null ? "" : `${data.applied.toFixed(1)}% of the profile applied`,
  data.code ? `code: ${short(data.code.hot_bytes)} bytes hot, ${short(data.code.warm_bytes)} warm, ${short(data.code.cold_bytes)} cold` : "",
  `${data.functions.length} functions`,
].filter(Boolean).join(" · ");
const linked = data.functions.find(({ name }) => `#${encodeURIComponent(name)}` === location.hash) ?? data.functions[0];
if (linked) choose(linked);
drawTable();
