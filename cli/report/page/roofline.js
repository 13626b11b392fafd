// Each kernel's and call's speed against its operations per byte, on logarithmic axes.
import { groupBy, isMeasured, keyOf, launches, PARTS, partOf, report, spentUs } from "./data.js";
import { byId, fill, html, moveWithArrows, svg, swatch } from "./dom.js";
import { counted, microseconds } from "./format.js";
import { linkTo, opening } from "./route.js";

const PLOT = { width: 620, height: 280, left: 58, right: 20, top: 12, bottom: 34 };
const POINT_PITCH = 9; // Launches nearer than this share a point, so that none hides another.
const LEAST_RADIUS = 2.5;
const INTENSITY_POWERS = [-2, 4];
const topPower = Math.ceil(Math.log10(Math.max(report.device.peak_flops_per_s, report.device.matrix_flops_per_s)));
const SPEED_POWERS = [topPower - 7, topPower];

const along = (value, [low, high]) => Math.min(1, Math.max(0, (Math.log10(value) - low) / (high - low)));
const plotX = (intensity) => PLOT.left + along(intensity, INTENSITY_POWERS) * (PLOT.width - PLOT.left - PLOT.right);
const plotY = (speed) =>
  PLOT.height - PLOT.bottom - along(speed, SPEED_POWERS) * (PLOT.height - PLOT.bottom - PLOT.top);
const runUs = (launch) => (isMeasured ? launch.measured_us : launch.time_us);

function whyNotDrawn(launch) {
  if (launch.kind === "collective") return "bound by the link";
  if (launch.unpriced) return "of unknown work";
  if (!runUs(launch)) return "without a time";
  return launch.bytes > 0 ? "" : "moving no data";
}

// One that only moves data stands at the left edge.
function placeOf(launch) {
  const intensity = Math.max(launch.flops / launch.bytes, 10 ** INTENSITY_POWERS[0]);
  const place = [plotX(intensity), plotY((intensity * launch.bytes) / (runUs(launch) * 1e-6))];
  return place.map((each) => Math.round(each / POINT_PITCH)).join(",");
}

const byReason = groupBy(launches, whyNotDrawn);
const points = groupBy(
  (byReason.get("") ?? []).sort((a, b) => spentUs(b) - spentUs(a)),
  placeOf,
);
export const launchesAtPoint = (point) => points.get(point);

function drawAxes(plot) {
  const label = (attributes, text) => svg("text", { "text-anchor": "middle", ...attributes }, text);
  for (let power = INTENSITY_POWERS[0]; power <= INTENSITY_POWERS[1]; ++power) {
    const x = plotX(10 ** power);
    plot.append(svg("line", { class: "grid", x1: x, x2: x, y1: plotY(Infinity), y2: plotY(0) }));
    plot.append(label({ x, y: plotY(0) + 16 }, `${Number(`1e${power}`)}`));
  }
  for (let power = SPEED_POWERS[0]; power <= SPEED_POWERS[1]; ++power) {
    const y = plotY(10 ** power);
    plot.append(svg("line", { class: "grid", x1: plotX(0), x2: plotX(Infinity), y1: y, y2: y }));
    plot.append(label({ x: PLOT.left - 8, y: y + 4, "text-anchor": "end" }, `${Number(`1e${power - 12}`)}`));
  }
  const { peak_flops_per_s: plain, matrix_flops_per_s: matrix, bandwidth_bytes_per_s: bandwidth } = report.device;
  for (const [name, peak] of Object.entries({ f32: plain, "16-bit matrix units": matrix })) {
    if (!peak) continue;
    const corners = [10 ** INTENSITY_POWERS[0], peak / bandwidth, Infinity];
    const line = corners.map((each) => `${plotX(each)},${plotY(Math.min(peak, each * bandwidth))}`);
    plot.append(svg("polyline", { class: "roof", points: line.join(" ") }));
    plot.append(label({ x: plotX(Infinity), y: plotY(peak) - 3, "text-anchor": "end" }, name));
  }
  plot.append(label({ x: PLOT.width / 2, y: PLOT.height - 3 }, "operations per byte"));
  const turned = { transform: `translate(10 ${PLOT.height / 2}) rotate(-90)` };
  plot.append(label(turned, isMeasured ? "measured Top/s" : "est. Top/s"));
}

export function drawRoofline() {
  const plot = fill(byId("roofline"), { viewBox: `0 0 ${PLOT.width} ${PLOT.height}` }, []);
  drawAxes(plot);
  const marks = [...points].map(([point, rows]) => ({
    point,
    rows,
    us: rows.reduce((sum, each) => sum + spentUs(each), 0),
  }));
  marks.sort((a, b) => b.us - a.us);
  const links = marks.map(({ point, rows, us }) => {
    const [cx, cy] = point.split(",").map((each) => each * POINT_PITCH);
    // No point reaches its neighbour's centre.
    const r = LEAST_RADIUS + (POINT_PITCH - 1 - LEAST_RADIUS) * Math.sqrt(us / (marks[0].us || 1));
    const others = rows.length > 1 ? ` and ${counted(rows.length - 1, "other")}` : "";
    const target = others ? linkTo({ point, open: "" }) : opening(keyOf(rows[0]));
    const circle = svg("circle", { cx, cy, r, fill: PARTS[partOf(rows[0])].colour });
    return svg("a", target, svg("title", {}, `${rows[0].name}${others}: ${microseconds(us)}`), circle);
  });
  plot.append(...links);
  moveWithArrows(plot, links);

  const drawn = byReason.get("") ?? [];
  const left = [...byReason].filter(([why]) => why).map(([why, rows]) => `${rows.length} ${why}`);
  const sizes = `${drawn.length} of ${launches.length} drawn, in ${counted(points.size, "point")}; larger is costlier.`;
  byId("roofline-legend").append(
    ...[...new Set(drawn.map(partOf))].map((each) => swatch(PARTS[each].colour, PARTS[each].name)),
    html("span", {}, left.length > 0 ? `${sizes} Not drawn: ${left.join(", ")}.` : sizes),
  );
}
