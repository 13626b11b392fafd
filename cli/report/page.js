// Draws the report. Its text is the user's, so it reaches the page only as text nodes, never as markup.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const ROWS_PER_PAGE = 100;
const MOST_POINTS = 1500; // More would only hide one another, and slow the page.
const MOST_NEIGHBOURS = 8; // On each side of a kernel.
const COLOURS = ["#2f7ed8", "#e0752d", "#2e9e6b", "#c2457d", "#8a63d2", "#a38a00", "#1fa2b3", "#7d8590"];

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.addEventListener("click", value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("roofline").namespaceURI, tag), attributes, children);

function bytes(count) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; count >= 999.95 && unit + 1 < units.length; ++unit) count /= 1000;
  return `${count.toFixed(unit === 0 ? 0 : 1)} ${units[unit]}`;
}
const tenths = (number) => number.toFixed(1);
const totalUs = (row) => row.runs * row.time_us;
const totalBytes = (row) => row.runs * row.bytes;
const abridge = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}\u2026` : text);
const colourOf = (emitter) => COLOURS[report.emitters.findIndex((each) => each.name === emitter) % COLOURS.length];
const describe = (pairs) => pairs.flatMap(([term, text]) => [html("dt", {}, term), html("dd", {}, text)]);

// A name need only be unique in its computation.
const kernels = new Map(report.kernels.map((each) => [`${each.computation} ${each.name}`, each]));
const kernelNamed = (row, name) => kernels.get(`${row.computation} ${name}`);

function link(row, name) {
  const kernel = kernelNamed(row, name);
  return kernel ? html("button", { class: "link", onclick: () => showKernel(kernel) }, name) : name;
}

function drawSummary() {
  const { totals, device } = report;
  const cost = (each) => `${each.launches} launches, ${bytes(each.bytes)}, an estimated ${tenths(each.time_us)} \u00b5s`;
  const share = (each) => `${each.name} ${((100 * each.time_us) / (totals.time_us || 1)).toFixed(0)}%`;
  const times = totals.bytes / totals.floor_bytes;
  const ratio = totals.floor_bytes ? `; the kernels move ${times < 0.95 ? "less" : `${tenths(times)} times that`}` : "";
  document.title = `${report.module}: hlofuse report`;
  byId("title").textContent = report.title;
  byId("subtitle").textContent = `${device.name}. Times and memory are a model's estimates, not measurements.`;
  byId("summary").append(
    ...describe([
      ...report.notes.map((each) => ["Note", each]),
      ["Kernels", `${totals.kernels}: ${cost(totals)}`],
      ["Time", report.emitters.map(share).join(", ")],
      ["Floor", `each input read and each output written once is ${bytes(totals.floor_bytes)}${ratio}`],
      ["Others", `${totals.library_calls} library calls and collectives`],
      ["Memory", report.memory],
      ...report.alternatives.map((each) => ["What if", `${each.label}: ${cost(each)}`]),
    ]),
  );
}

// Both axes are logarithmic. A kernel that only moves data stands at the left edge.
function drawRoofline() {
  const [width, height, left, bottom] = [620, 250, 58, 34];
  const { peak_flops_per_s: peak, bandwidth_bytes_per_s: bandwidth } = report.device;
  const xs = [-2, 4];
  const ys = [Math.ceil(Math.log10(peak)) - 6, Math.ceil(Math.log10(peak))];
  const along = (value, [low, high]) => Math.min(1, Math.max(0, (Math.log10(value) - low) / (high - low)));
  const x = (value) => left + along(value, xs) * (width - left - 20);
  const y = (value) => height - bottom - along(value, ys) * (height - bottom - 10);
  const plot = fill(byId("roofline"), { viewBox: `0 0 ${width} ${height}` }, []);
  for (let power = xs[0]; power <= xs[1]; ++power) {
    const at = x(10 ** power);
    plot.append(
      svg("line", { class: "grid", x1: at, x2: at, y1: y(Infinity), y2: y(0) }),
      svg("text", { x: at, y: y(0) + 14, "text-anchor": "middle" }, `${Number(`1e${power}`)}`),
    );
  }
  for (let power = ys[0]; power <= ys[1]; ++power) {
    const at = y(10 ** power);
    plot.append(
      svg("line", { class: "grid", x1: x(0), x2: x(Infinity), y1: at, y2: at }),
      svg("text", { x: left - 4, y: at + 4, "text-anchor": "end" }, `${Number(`1e${power - 12}`)}`),
    );
  }
  const roof = [10 ** xs[0], peak / bandwidth, 10 ** xs[1]].map((at) => `${x(at)},${y(Math.min(peak, at * bandwidth))}`);
  plot.append(
    svg("polyline", { class: "roof", points: roof.join(" ") }),
    svg("text", { x: width / 2, y: height - 3, "text-anchor": "middle" }, "operations per byte, weighted by latency"),
    svg("text", { transform: `translate(10 ${height / 2}) rotate(-90)`, "text-anchor": "middle" }, "est. Top/s"),
  );
  const shown = report.kernels.filter((each) => each.modelled && each.bytes > 0).slice(0, MOST_POINTS);
  for (const kernel of shown) {
    const intensity = Math.max(kernel.flops / kernel.bytes, 10 ** xs[0]);
    const point = {
      cx: x(intensity),
      cy: y((intensity * kernel.bytes) / (kernel.time_us * 1e-6)),
      r: 2.5 + 7 * Math.sqrt(totalUs(kernel) / (totalUs(shown[0]) || 1)),
      fill: colourOf(kernel.emitter),
      onclick: () => showKernel(kernel),
    };
    plot.append(svg("circle", point, svg("title", {}, `${kernel.name}: est. ${tenths(totalUs(kernel))} \u00b5s`)));
  }
  for (const { name } of report.emitters) {
    byId("legend").append(html("span", {}, html("b", { style: `color: ${colourOf(name)}` }, "\u25cf "), name));
  }
  byId("legend").append(html("span", {}, `${shown.length} kernels; larger is costlier`));
}

// A column sorts by its value, and shows that unless it has a `show`.
const number = (title, value, format = String) => ({ title, value, show: (row) => format(value(row)), numeric: true });
const text = (title, field) => ({ title, value: (row) => row[field] });
const linked = (title, field) => ({ ...text(title, field), show: (row) => link(row, row[field]) });
const costs = [number("est. \u00b5s", totalUs, tenths), number("bytes", totalBytes, bytes), number("runs", (row) => row.runs)];
const sums = [
  number("est. \u00b5s", (row) => row.time_us ?? 0, tenths),
  number("bytes", (row) => row.bytes ?? 0, bytes),
  number("launches", (row) => row.launches ?? 0),
];
const grid = (row) => (row.modelled ? `${row.blocks}\u00d7${row.threads_per_block}` : "not modelled");

// `model.py:12,14 loss.py:3`
function shortLines(row) {
  const lines = row.sources.map((each) => each.split("/").pop());
  const file = (line) => line?.slice(0, line.lastIndexOf(":") + 1);
  const parts = lines.map((each, at) => (file(each) === file(lines[at - 1]) ? `,${each.slice(file(each).length)}` : ` ${each}`));
  return abridge(parts.join("").trim(), 30);
}

const tables = [
  {
    title: "Kernels",
    rows: report.kernels,
    columns: [
      ...costs,
      { ...number("grid", (row) => row.blocks * row.threads_per_block), show: grid },
      text("bound", "bound"),
      text("emitter", "emitter"),
      linked("kernel", "name"),
      { title: "source", value: shortLines },
      { title: "op", value: (row) => abridge((row.op_names[0] ?? "").split("/").pop(), 60) },
    ],
  },
  {
    title: "Boundaries",
    rows: report.boundaries,
    columns: [
      { ...costs[0], title: "est. \u00b5s saved" },
      ...costs.slice(1),
      linked("producer", "producer"),
      linked("consumer", "consumer"),
      text("reason", "reason"),
      { ...text("why", "message"), show: (row) => html("span", { title: report.remedies[row.reason] }, row.message) },
    ],
  },
  { title: "Warnings", rows: report.warnings, columns: [text("kind", "kind"), linked("kernel", "kernel"), text("what", "message")] },
  { title: "Groups", rows: report.groups, columns: [...sums, text("group", "name")], optional: true },
  {
    title: "Modules",
    rows: report.modules,
    columns: [...sums, text("module", "name"), { title: "file", value: (row) => row.error ?? row.file }],
    optional: true,
  },
].filter((each) => !each.optional || each.rows.length > 0);
const view = { table: tables[0], column: null, descending: false, limit: ROWS_PER_PAGE };

function searchable(row) {
  const ends = [row.producer, row.consumer, row.kernel].flatMap((name) => kernelNamed(row, name)?.sources ?? []);
  const own = Object.entries(row).filter(([field]) => field !== "hlo").flatMap(([, value]) => value);
  return [...own, ...ends].filter((each) => typeof each === "string").join("\n").toLowerCase();
}

function change(settings) {
  Object.assign(view, { limit: ROWS_PER_PAGE }, settings);
  drawTable();
}

function drawTable() {
  const { table, column, descending, limit } = view;
  const wanted = byId("search").value.trim().toLowerCase();
  const rows = table.rows.filter((row) => !wanted || (row.searched ??= searchable(row)).includes(wanted));
  if (column) {
    const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
    rows.sort((a, b) => (descending ? -1 : 1) * order(column.value(a), column.value(b)));
  }
  const align = (each) => ({ class: each.numeric ? "number" : "" });
  const heading = (each) => {
    const onclick = () => change({ column: each, descending: each === column ? !descending : Boolean(each.numeric) });
    const sort = each !== column ? "none" : descending ? "descending" : "ascending";
    return html("th", { ...align(each), "aria-sort": sort }, html("button", { onclick }, each.title));
  };
  const line = (row) => html("tr", {}, ...table.columns.map((each) => html("td", align(each), (each.show ?? each.value)(row))));
  byId("table").replaceChildren(
    html("thead", {}, html("tr", {}, ...table.columns.map(heading))),
    html("tbody", {}, ...rows.slice(0, limit).map(line)),
  );
  byId("count").textContent = `${Math.min(limit, rows.length)} of ${rows.length} shown.`;
  byId("more").hidden = rows.length <= limit;
  [...byId("tabs").children].forEach((tab, at) => tab.setAttribute("aria-pressed", tables[at] === table));
}

// Producers on the left and consumers on the right, the costliest boundaries first.
function drawNeighbourhood(kernel) {
  const [boxWidth, boxHeight, gap, pitch] = [290, 38, 70, 46];
  const sides = [
    ["consumer", "producer"],
    ["producer", "consumer"],
  ].map(([own, other]) => ({ other, all: report.boundaries.filter((each) => kernelNamed(each, each[own]) === kernel) }));
  const height = pitch * Math.max(1, ...sides.map(({ all }) => Math.min(all.length, MOST_NEIGHBOURS + 1)));
  const graph = svg("svg", { id: "neighbourhood", viewBox: `0 0 ${3 * boxWidth + 2 * gap + 2} ${height}` });
  const box = (column, middle, name, detail, target, hint = name) => {
    const place = `translate(${1 + column * (boxWidth + gap)} ${middle - boxHeight / 2})`;
    const action = target ? { class: "node kernel", onclick: () => showKernel(target) } : { class: "node" };
    graph.append(
      svg(
        "g",
        { transform: place, ...action },
        svg("title", {}, hint),
        svg("rect", { width: boxWidth, height: boxHeight, rx: 4 }),
        svg("text", { class: "name", x: 8, y: 16 }, abridge(name, 42)),
        svg("text", { x: 8, y: 31 }, detail),
      ),
    );
  };
  box(1, height / 2, kernel.name, kernel.emitter);
  sides.forEach(({ other, all }, side) => {
    const count = Math.min(all.length, MOST_NEIGHBOURS + 1);
    all.slice(0, count).forEach((each, at) => {
      const middle = height / 2 + (at - (count - 1) / 2) * pitch;
      const [from, to] = side === 0 ? [middle, height / 2] : [height / 2, middle];
      const start = 1 + boxWidth + side * (boxWidth + gap);
      const curve = `M${start} ${from} C${start + gap / 2} ${from} ${start + gap / 2} ${to} ${start + gap} ${to}`;
      graph.append(svg("path", { class: "edge", d: `${curve} m-6 -4 l6 4 l-6 4` }));
      if (at === MOST_NEIGHBOURS && all.length > count) return box(2 * side, middle, `${all.length - at} more`, "");
      const hint = `${each.message}\n${report.remedies[each.reason]}`;
      box(2 * side, middle, each[other], `${bytes(totalBytes(each))}, ${each.reason}`, kernelNamed(each, each[other]), hint);
    });
  });
  return graph;
}

function showKernel(kernel) {
  const facts = [
    ["Cost", `${bytes(totalBytes(kernel))} and an estimated ${tenths(totalUs(kernel))} \u00b5s`],
    ["Bound", `${kernel.bound}${kernel.heaviest_op ? `, above all ${kernel.heaviest_op}` : ""}. ${report.remedies[kernel.bound]}`],
    ["Launch", `${kernel.emitter}, ${grid(kernel)}, in ${kernel.computation}; runs: ${kernel.runs}`],
    ["Source", kernel.sources.join(", ")],
    ["Ops", kernel.op_names.join(", ")],
  ].filter(([, known]) => known);
  const warnings = report.warnings.filter((each) => kernelNamed(each, each.kernel) === kernel);
  byId("details-title").textContent = kernel.name;
  byId("details-body").replaceChildren(
    html("dl", {}, ...describe(facts)),
    ...warnings.map((each) => html("p", { class: "alarm" }, `${each.kind}: ${each.message}`)),
    html("h3", {}, "Neighbours"),
    drawNeighbourhood(kernel),
    html("h3", {}, "HLO"),
    html("pre", {}, kernel.hlo),
  );
  if (!byId("details").open) byId("details").showModal();
}

for (const table of tables) {
  byId("tabs").append(html("button", { onclick: () => change({ table, column: null }) }, `${table.title} (${table.rows.length})`));
}
byId("search").addEventListener("input", () => change({}));
byId("more").addEventListener("click", () => change({ limit: view.limit + 5 * ROWS_PER_PAGE }));
drawSummary();
drawRoofline();
drawTable();
