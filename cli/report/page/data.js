// The report, and what is looked up in it.
import { byId } from "./dom.js";

export const report = JSON.parse(byId("data").textContent);
export const isMeasured = report.totals.measured_us !== null;

// Kernels and library calls. A name need only be unique in its computation.
export const launches = [...report.kernels, ...report.library_calls];
export const keyOf = (row, name = row.name) => `${row.computation}/${name}`;
const launchesByKey = new Map(launches.map((each) => [keyOf(each), each]));
export const launchAt = (key) => launchesByKey.get(key);

export const isCall = (launch) => "callee" in launch;
export const totalUs = (row) => row.runs * row.time_us;
export const totalBytes = (row) => row.runs * row.bytes;
// What a launch adds to the step: as measured, or else its estimate less what other work hides.
export const spentUs = (launch) =>
  launch.runs * (isMeasured ? launch.measured_us : (launch.exposed_us ?? launch.time_us));
export const wholeUs = isMeasured ? report.totals.measured_us : report.totals.step_us;
export const stackOf = (row) => row.stack.map((index) => report.frames[index]);

// A boundary or a warning is where its kernels are.
const endKeys = (row) => [row.producer, row.consumer, row.kernel].filter(Boolean).map((name) => keyOf(row, name));
export const endsOf = (row) => endKeys(row).flatMap((key) => launchAt(key) ?? []);
export const sourcesOf = (row) =>
  row.sources ?? [...new Set(endKeys(row).flatMap((key) => report.first_lines[key] ?? []))];

export const PARTS = {
  matmuls: { name: "matmuls", colour: "#2466b3" },
  fusible: { name: "fusible work", colour: "#b5541a" },
  collectives: { name: "collectives", colour: "#1f7a52" },
  other: { name: "other calls", colour: "#7a52c2" },
  launches: { name: "launches", colour: "#6b737d" },
};
const PARTS_BY_KIND = { fusible: "fusible", collective: "collectives", sort: "other", other: "other" };
export const partOf = (launch) => PARTS_BY_KIND[launch.kind] ?? "matmuls";

// Map.groupBy, which browsers before 2024 lack.
export function groupBy(items, keyFor) {
  const groups = new Map();
  for (const each of items) {
    const key = keyFor(each);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(each);
  }
  return groups;
}
