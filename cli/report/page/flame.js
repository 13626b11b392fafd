// The step by source function: callers above callees, each as wide as its time.
import { groupBy, isMeasured, launches, PARTS, partOf, spentUs, stackOf, wholeUs } from "./data.js";
import { byId, html, moveWithArrows } from "./dom.js";
import { microseconds, percent } from "./format.js";
import { linkTo } from "./route.js";
import { matcher, PATH_SEPARATOR } from "./search.js";

const FRAME_HEIGHT_PX = 22;
const NARROWEST_FRAME = 0.003; // Of the picture's width.

const sumUs = (rows) => rows.reduce((sum, each) => sum + spentUs(each), 0);
const largestFirst = (groups) =>
  [...groups].map(([name, rows]) => ({ name, rows, us: sumUs(rows) })).sort((a, b) => b.us - a.us);

function frameLink(path, rows, left, width) {
  const name = path.at(-1) ?? "all";
  const [largest] = largestFirst(groupBy(rows, partOf));
  const place = `top: ${path.length * FRAME_HEIGHT_PX}px; left: ${100 * left}%; width: ${100 * width}%`;
  const share = percent(sumUs(rows), wholeUs);
  const attributes = {
    ...linkTo({ within: path.join(PATH_SEPARATOR) }),
    style: `${place}; background: ${PARTS[largest.name].colour}`,
    title: `${name}: ${microseconds(sumUs(rows))}, ${share} of the step, mostly ${PARTS[largest.name].name}`,
  };
  return html("a", attributes, `${name} ${share}`);
}

export function drawFlame(within) {
  const focus = within ? within.split(PATH_SEPARATOR) : [];
  const inside = launches.filter(matcher({ search: "", within }));
  const allUs = sumUs(inside);
  const links = [];
  let depth = 0;
  const add = (path, rows, left, width) => {
    links.push(frameLink(path, rows, left, width));
    depth = Math.max(depth, path.length + 1);
  };
  const addCallees = (path, rows, start) => {
    let left = start;
    for (const { name, rows: own, us } of largestFirst(groupBy(rows, (each) => stackOf(each)[path.length]))) {
      if (name === undefined || us < NARROWEST_FRAME * allUs) continue;
      add([...path, name], own, left, us / allUs);
      addCallees([...path, name], own, left);
      left += us / allUs;
    }
  };
  for (let length = 0; length <= focus.length; ++length) {
    const path = focus.slice(0, length);
    const rows = launches.filter(matcher({ search: "", within: path.join(PATH_SEPARATOR) }));
    if (rows.length > 0) add(path, rows, 0, 1);
  }
  if (allUs > 0) addCallees(focus, inside, 0);

  const picture = byId("flame");
  const hadFocus = picture.contains(document.activeElement);
  picture.style.height = `${depth * FRAME_HEIGHT_PX}px`;
  picture.replaceChildren(...links);
  moveWithArrows(picture, links, links[focus.length]);
  if (hadFocus) links[focus.length]?.focus();
  const basis = isMeasured ? "Measured time" : "Estimated time without the gaps between launches";
  byId("flame-legend").textContent =
    `${basis}; each kernel or call is under its first source. Choose a frame to zoom and to narrow the tables.`;
}
