// The bytes that are live at each place in the schedule, and their peak.
import { keyOf, launchAt, report } from "./data.js";
import { byId, fill, html, moveWithArrows, svg } from "./dom.js";
import { bytes, counted, shortLines } from "./format.js";
import { launchLink, linkTo, opening } from "./route.js";

const CHART = { width: 620, height: 280, left: 62, right: 8, top: 18, bottom: 22 };
const CHART_TICKS = 4;

export function drawMemory() {
  const { samples, peak } = report.memory;
  if (samples.length === 0) {
    byId("memory").remove();
    byId("memory-legend").append("This module's calls are too many or too deep for its buffers to be followed.");
    return;
  }
  const chart = fill(byId("memory"), { viewBox: `0 0 ${CHART.width} ${CHART.height}` }, []);
  const allocated = report.totals.peak_memory_bytes;
  const most = Math.max(allocated, samples[peak].bytes, 1);
  const [base, right] = [CHART.height - CHART.bottom, CHART.width - CHART.right];
  const yOf = (count) => base - (count / most) * (base - CHART.top);
  const rule = (count, style) =>
    svg("line", { class: style, x1: CHART.left, x2: right, y1: yOf(count), y2: yOf(count) });
  for (let tick = 0; tick <= CHART_TICKS; ++tick) {
    const count = (most * tick) / CHART_TICKS;
    chart.append(
      rule(count, "grid"),
      svg("text", { x: CHART.left - 4, y: yOf(count) + 4, "text-anchor": "end" }, bytes(count)),
    );
  }
  const width = (right - CHART.left) / samples.length;
  const bars = samples.map((each, at) => {
    const target = launchAt(keyOf(each)) ? opening(keyOf(each)) : linkTo({ tab: "memory", sort: "", order: "" });
    const bar = svg("rect", { x: CHART.left + at * width, width, y: yOf(each.bytes), height: base - yOf(each.bytes) });
    const title = svg("title", {}, `${bytes(each.bytes)} at ${each.name} ${shortLines(each.sources)}`);
    return svg("a", { ...target, class: at === peak ? "peak" : "" }, title, bar);
  });
  chart.append(...bars);
  moveWithArrows(chart, bars, bars[peak]);
  for (const [name, count] of Object.entries({ allocated, "the device's memory": report.device.memory_bytes })) {
    if (count === 0 || count > most) continue;
    chart.append(rule(count, "roof"), svg("text", { x: right, y: yOf(count) - 4, "text-anchor": "end" }, name));
  }
  const caption = { x: CHART.width / 2, y: CHART.height - 4, "text-anchor": "middle" };
  chart.append(svg("text", caption, "instructions in order, with one trip of each loop"));

  const top = samples[peak];
  byId("memory-legend").append(
    `At most ${bytes(top.bytes)} is live, at `,
    launchLink(top, top.name),
    top.sources.length > 0 ? ` (${shortLines(top.sources)}), in ` : ", in ",
    html("a", linkTo({ tab: "memory", sort: "", order: "" }), counted(report.memory.buffer_count, "buffer")),
    ".",
  );
}
