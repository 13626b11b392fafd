// The top of the page: where the step's time goes, and the first things to look at.
import { isMeasured, launches, PARTS, report, sourcesOf, spentUs, totalUs, wholeUs } from "./data.js";
import { byId, definitions, html, swatch } from "./dom.js";
import { bytes, counted, microseconds, percent, shortLines } from "./format.js";
import { launchLink, linkTo } from "./route.js";

const at = (row) => (sourcesOf(row).length > 0 ? ` (${shortLines(sourcesOf(row))})` : "");
const remedy = (text) => (text ? html("small", {}, text) : "");

function costliestLaunch() {
  const launch = launches.reduce((a, b) => (spentUs(b) > spentUs(a) ? b : a), launches[0]);
  if (!launch) return [];
  const cost = `${at(launch)}: ${microseconds(spentUs(launch))}, ${percent(spentUs(launch), wholeUs)} of the step`;
  return [launchLink(launch, launch.name), cost, remedy(launch.kind === "fusible" && report.remedies[launch.bound])];
}

function costliestBoundary([boundary]) {
  if (!boundary) return [];
  const ends = [launchLink(boundary, boundary.producer), " \u2192 ", launchLink(boundary, boundary.consumer)];
  const saving = `${microseconds(totalUs(boundary))}, ${percent(totalUs(boundary), report.totals.step_us)} of the step`;
  return [...ends, `${at(boundary)}: ${saving}, since ${boundary.message}`, remedy(report.remedies[boundary.reason])];
}

function largestBuffer([buffer]) {
  if (!buffer) return [];
  const size = `${at(buffer)}: ${buffer.shape}, ${bytes(buffer.bytes)}`;
  return [launchLink(buffer, buffer.name), size, remedy(report.remedies[buffer.role])];
}

function firstWarning([warning]) {
  if (!warning) return [];
  const all = html("a", linkTo({ tab: "warnings", sort: "", order: "" }), counted(report.warnings.length, "warning"));
  return [all, "; the first is that ", launchLink(warning, warning.kernel), `${at(warning)} ${warning.message}`];
}

function slowLaunches() {
  const slow = launches.filter((each) => each.far_below_roofline).sort((a, b) => spentUs(b) - spentUs(a));
  return slow.flatMap((each) => [
    launchLink(each, each.name),
    ` reaches ${percent(each.roofline_us, each.measured_us)} of the roofline`,
    html("br", {}),
  ]);
}

export function drawSummary() {
  document.title = `${report.module}: hlofuse report`;
  byId("title").textContent = report.title;
  const basis = isMeasured ? "unless they are called measured" : "not measurements";
  byId("subtitle").textContent = `${report.device.name}. Times and memory are a model's estimates, ${basis}.`;
  byId("limits").textContent = report.limits;
  for (const [part, { name, colour }] of Object.entries(PARTS)) {
    const us = report.totals.step_parts_us[part];
    if (us === 0) continue;
    byId("parts").append(html("div", { style: `flex: ${us / report.totals.step_us}; background: ${colour}` }));
    byId("parts-legend").append(swatch(colour, `${name} ${microseconds(us)}`));
  }
  byId("summary").append(...definitions([...report.notes.map((each) => ["Note", each]), ...report.summary]));
  byId("leads").append(
    ...definitions([
      ["Launch", ...costliestLaunch()],
      ["Slow", ...slowLaunches()],
      ["Boundary", ...costliestBoundary(report.boundaries)],
      ["Buffer", ...largestBuffer(report.peak_buffers)],
      ["Warnings", ...firstWarning(report.warnings)],
    ]),
  );
}
