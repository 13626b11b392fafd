// The tables and their columns. A column sorts by its `value`, and shows that unless it has a `show`.
import { isMeasured, report, sourcesOf, spentUs, totalBytes, totalUs, wholeUs } from "./data.js";
import { html } from "./dom.js";
import { bytes, lastPart, percent, shortLines, tenths } from "./format.js";
import { launchLink } from "./route.js";

// Widths are in characters. A value that is not known is null.
function numeric(title, value, format = String, width = 11) {
  return { title, width, value, show: (row) => (value(row) === null ? "\u2013" : format(value(row))), isNumeric: true };
}
const textual = (title, field, width) => ({ title, width, value: (row) => row[field] });
const linked = (title, field) => ({ ...textual(title, field, 28), show: (row) => launchLink(row, row[field]) });
const overRuns = (field) => (row) => (row[field] === null ? null : row.runs * row[field]);
const withRemedy = (field, key) => (row) => [row[field], html("small", {}, report.remedies[row[key]] ?? "")];

export const gridOf = (kernel) => (kernel.modelled ? `${kernel.blocks}\u00d7${kernel.threads_per_block}` : "\u2013");
const teraflops = (row) =>
  row.flops > 0 && row.time_us ? (1e-6 * row.flops) / (row.measured_us || row.time_us) : null;

const SOURCE = { title: "source", width: 24, value: (row) => shortLines(sourcesOf(row)) };
const OP = { title: "op", width: 16, value: (row) => lastPart(row.op_names[0] ?? "") };
const TRAFFIC = [numeric("bytes", totalBytes, bytes, 11), numeric("runs", (row) => row.runs, String, 6)];
const COSTS = [
  ...(isMeasured ? [numeric("measured \u00b5s", overRuns("measured_us"), tenths, 13)] : []),
  numeric("est. \u00b5s", overRuns("time_us"), tenths),
  numeric("share", spentUs, (us) => percent(us, wholeUs), 7),
  ...TRAFFIC,
];
const SUMS = [
  numeric("est. \u00b5s", (row) => row.step_us ?? null, tenths),
  numeric("in kernels", (row) => row.time_us ?? null, tenths),
  numeric("bytes", (row) => row.bytes ?? null, bytes),
  numeric("launches", (row) => row.launches ?? null),
];

export const TABLES = [
  {
    id: "kernels",
    title: "Kernels",
    rows: report.kernels,
    columns: [
      ...COSTS,
      { ...numeric("grid", (row) => row.blocks * row.threads_per_block, String, 13), show: gridOf },
      textual("bound", "bound", 10),
      textual("emitter", "emitter", 13),
      linked("kernel", "name"),
      SOURCE,
      OP,
    ],
  },
  {
    id: "calls",
    title: "Library calls",
    rows: report.library_calls.filter((each) => each.kind !== "collective"),
    columns: [
      ...COSTS,
      numeric("TFLOP/s", teraflops, tenths),
      textual("kind", "kind", 11),
      linked("call", "name"),
      SOURCE,
      { ...textual("callee", "callee", 24), show: (row) => [row.callee, html("small", {}, row.unpriced ?? "")] },
    ],
  },
  {
    id: "collectives",
    title: "Collectives",
    rows: report.library_calls.filter((each) => each.kind === "collective"),
    columns: [
      ...COSTS,
      numeric("exposed \u00b5s", overRuns("exposed_us"), tenths, 12),
      numeric("devices", (row) => row.group_size),
      textual("kind", "callee", 18),
      linked("collective", "name"),
      SOURCE,
      OP,
    ],
  },
  {
    id: "boundaries",
    title: "Boundaries",
    rows: report.boundaries,
    columns: [
      numeric("est. \u00b5s saved", totalUs, tenths),
      ...TRAFFIC,
      linked("producer", "producer"),
      linked("consumer", "consumer"),
      SOURCE,
      textual("reason", "reason", 20),
      { ...textual("why", "message", 40), show: withRemedy("message", "reason") },
    ],
  },
  {
    id: "memory",
    title: "Live at the peak",
    rows: report.peak_buffers,
    columns: [
      numeric("bytes", (row) => row.bytes, bytes),
      numeric(
        "share",
        (row) => row.bytes,
        (count) => percent(count, report.totals.peak_memory_bytes),
        7,
      ),
      textual("role", "role", 12),
      textual("shape", "shape", 26),
      linked("written by", "name"),
      SOURCE,
      OP,
    ],
  },
  {
    id: "warnings",
    title: "Warnings",
    rows: report.warnings,
    columns: [textual("kind", "kind", 18), linked("kernel", "kernel"), SOURCE, textual("what", "message", 70)],
  },
  { id: "groups", title: "Groups", rows: report.groups, columns: [...SUMS, textual("group", "name", 60)] },
  {
    id: "modules",
    title: "Modules",
    rows: report.modules,
    columns: [
      ...SUMS,
      textual("module", "name", 30),
      { title: "file", width: 50, value: (row) => row.error ?? row.file },
    ],
  },
].filter((each) => each.id === "kernels" || each.rows.length > 0);
