// Which rows a search finds.
import { endsOf, sourcesOf, stackOf } from "./data.js";

const SEARCHED_FIELDS = [
  ...["name", "kind", "emitter", "bound", "callee", "role", "shape", "file"],
  ...["producer", "consumer", "reason", "kernel", "message", "sources", "op_names", "functions"],
];
export const PATH_SEPARATOR = "\n"; // No frame's name holds one.

const indexes = new WeakMap();
function indexOf(row) {
  if (!indexes.has(row)) {
    const placed = row.stack ? [row] : endsOf(row);
    const lines = [row, ...placed].flatMap(sourcesOf).map((each) => each.toLowerCase());
    const functions = placed.flatMap((each) => [...stackOf(each), ...each.functions]);
    indexes.set(row, {
      lines,
      text: [...SEARCHED_FIELDS.flatMap((each) => row[each] ?? []), ...lines, ...functions].join("\n").toLowerCase(),
      paths: placed.map((each) => stackOf(each).join(PATH_SEPARATOR) + PATH_SEPARATOR),
    });
  }
  return indexes.get(row);
}

// Every word must be found, and line 13 is not line 137. `within` is a path of the picture by function.
export function matcher({ search, within }) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0 && !within) return () => true;
  return (row) => {
    const { lines, text, paths } = indexOf(row);
    const holds = (word) => (/:\d+$/.test(word) ? lines.some((each) => each.endsWith(word)) : text.includes(word));
    return words.every(holds) && (!within || paths.some((each) => each.startsWith(within + PATH_SEPARATOR)));
  };
}
