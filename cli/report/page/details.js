// The dialog for one kernel or call, or for those that share a point of the roofline.
import { gridOf } from "./columns.js";
import {
  groupBy,
  isCall,
  keyOf,
  launchAt,
  launches,
  report,
  spentUs,
  stackOf,
  totalBytes,
  totalUs,
  wholeUs,
} from "./data.js";
import { byId, definitions, html } from "./dom.js";
import { bytes, counted, microseconds, percent, shortLines } from "./format.js";
import { launchesAtPoint } from "./roofline.js";
import { canGoBack, launchLink, linkTo } from "./route.js";

const edges = launches.flatMap((reader) => reader.reads.map((each) => ({ reader, writer: keyOf(each) })));
const edgesByWriter = groupBy(edges, (each) => each.writer);
const boundariesByEnds = new Map(
  report.boundaries.map((each) => [`${keyOf(each, each.producer)} ${keyOf(each, each.consumer)}`, each]),
);

function factsOf(launch) {
  const estimate = launch.unpriced
    ? `no estimate, since ${launch.unpriced}`
    : `an estimated ${microseconds(totalUs(launch))}`;
  const reach =
    launch.roofline_us && launch.measured_us
      ? `, ${percent(launch.roofline_us, launch.measured_us)} of the roofline`
      : "";
  const heaviest = launch.heaviest ? `, above all ${launch.heaviest}` : "";
  const runner = isCall(launch) ? `${launch.kind} by ${launch.callee}` : `${launch.emitter}, grid ${gridOf(launch)}`;
  const searchFor = (line) => [html("a", linkTo({ search: line, open: "", within: "" }), line), " "];
  return definitions([
    ["Cost", `${bytes(totalBytes(launch))} and ${estimate}; ${percent(spentUs(launch), wholeUs)} of the step`],
    ["Measured", launch.measured_us !== null && microseconds(launch.runs * launch.measured_us) + reach],
    ["Bound", launch.kind === "fusible" && `${launch.bound}${heaviest}. ${report.remedies[launch.bound]}`],
    [
      "Group",
      launch.group_size &&
        `${counted(launch.group_size, "device")}; ${microseconds(launch.runs * launch.exposed_us)} is not overlapped`,
    ],
    ["Launch", `${runner}, ${counted(launch.runs, "run")} in ${launch.computation}`],
    ["Source", ...launch.sources.flatMap(searchFor)],
    ["Stack", stackOf(launch).join(" \u203a ")],
    ["Ops", launch.op_names.join(", ")],
  ]);
}

function neighbourItem(neighbour, boundary) {
  const other = launchAt(keyOf(neighbour));
  const cost = other ? ` ${microseconds(spentUs(other))} ${shortLines(other.sources)}` : " is not on this page";
  const why =
    boundary && `${bytes(totalBytes(boundary))} cross, since ${boundary.message}. ${report.remedies[boundary.reason]}`;
  const item = html("li", {}, launchLink(neighbour, neighbour.name), cost, why ? html("small", {}, why) : "");
  return { item, us: boundary ? totalUs(boundary) : 0 };
}

// All of them, those with the costliest boundaries first.
function neighboursOf(launch) {
  const between = (producer, consumer) => boundariesByEnds.get(`${keyOf(producer)} ${keyOf(consumer)}`);
  const readers = (edgesByWriter.get(keyOf(launch)) ?? []).map((each) => each.reader);
  const side = (title, neighbours, none) => {
    const items = neighbours.sort((a, b) => b.us - a.us).map((each) => each.item);
    return html(
      "section",
      {},
      html("h3", {}, title),
      items.length > 0 ? html("ul", {}, items) : html("small", {}, none),
    );
  };
  return html(
    "div",
    { id: "neighbours", class: "panels" },
    side(
      "Reads from",
      launch.reads.map((each) => neighbourItem(each, between(each, launch))),
      "Only arguments and constants.",
    ),
    side(
      "Is read by",
      readers.map((each) => neighbourItem(each, between(launch, each))),
      "No kernel or call on this page.",
    ),
  );
}

function launchDetails(launch) {
  const warnings = report.warnings.filter((each) => keyOf(each, each.kernel) === keyOf(launch));
  return [
    launch.name,
    html("dl", {}, factsOf(launch)),
    ...warnings.map((each) => html("p", { class: "alarm" }, `${each.kind}: ${each.message}`)),
    neighboursOf(launch),
    html("h3", {}, "HLO"),
    html("pre", { tabindex: 0 }, launch.hlo),
  ];
}

function pointDetails(rows) {
  return [
    `${rows.length} at this point`,
    html(
      "ul",
      {},
      rows.map((each) => neighbourItem(each).item),
    ),
  ];
}

export function drawDetails({ open, point }) {
  const dialog = byId("details");
  if (!open && !point) return dialog.close();
  const [launch, rows] = [launchAt(open), launchesAtPoint(point)];
  const [title, ...body] = launch
    ? launchDetails(launch)
    : rows
      ? pointDetails(rows)
      : [open || point, "This page does not have it."];
  byId("details-title").textContent = title;
  byId("details-body").replaceChildren(...body);
  byId("back").hidden = !canGoBack();
  if (!dialog.open) dialog.showModal();
  byId("details-title").focus();
}
