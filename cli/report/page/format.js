// Figures as people read them.

export function bytes(count) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let [scaled, unit] = [count, 0];
  for (; scaled >= 999.95 && unit + 1 < units.length; ++unit) scaled /= 1000;
  return `${scaled.toFixed(unit === 0 ? 0 : 1)} ${units[unit]}`;
}

export const tenths = (number) => number.toFixed(1);
export const microseconds = (us) => `${tenths(us)} \u00b5s`;
export const percent = (part, whole) => `${tenths(whole > 0 ? (100 * part) / whole : 0)}%`;
export const counted = (count, one, several = `${one}s`) => `${count} ${count === 1 ? one : several}`;
export const lastPart = (path) => path.split(/[/\\]/).pop();

// `model.py:12, 14 loss.py:3`
export function shortLines(sources, most = 4) {
  const lines = sources.slice(0, most).map(lastPart);
  const file = (line) => line?.slice(0, line.lastIndexOf(":") + 1);
  const follows = (line, at) => file(line) === file(lines[at - 1]);
  const parts = lines.map((each, at) => (follows(each, at) ? `, ${each.slice(file(each).length)}` : ` ${each}`));
  return parts.join("").trim() + (sources.length > most ? ` +${sources.length - most}` : "");
}
