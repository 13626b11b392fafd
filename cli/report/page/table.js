// The tabs, the sum of what a search finds, and the table.
import { TABLES } from "./columns.js";
import { isCall, isMeasured, launches, spentUs, totalBytes, wholeUs } from "./data.js";
import { byId, html } from "./dom.js";
import { bytes, counted, microseconds, percent } from "./format.js";
import { linkTo } from "./route.js";
import { matcher, PATH_SEPARATOR } from "./search.js";

const FIRST_ROWS = 100;
const MORE_ROWS = 300;
let listed = { rows: [], columns: [], shown: 0 };

const alignment = (column) => ({ class: column.isNumeric ? "number" : "" });

// Only the new rows are made.
export function showMoreRows(count = MORE_ROWS) {
  const { rows, columns, shown } = listed;
  const cell = (row) => (column) => html("td", alignment(column), (column.show ?? column.value)(row));
  const lines = rows.slice(shown, shown + count).map((row) => html("tr", {}, columns.map(cell(row))));
  byId("table").append(html("tbody", {}, lines));
  listed.shown += lines.length;
  byId("count").textContent = `${listed.shown} of ${rows.length} shown.`;
  byId("more").hidden = listed.shown === rows.length;
}

function drawSum(view, matches) {
  byId("sum").replaceChildren();
  if (!view.search.trim() && !view.within) return;
  const found = launches.filter(matches);
  const calls = found.filter(isCall).length;
  const sum = (figure) => found.reduce((total, each) => total + figure(each), 0);
  const what = `${counted(found.length - calls, "kernel")} and ${counted(calls, "library call")}`;
  const where = view.within ? ` in ${view.within.split(PATH_SEPARATOR).at(-1)}` : "";
  const time = `${isMeasured ? "a measured" : "an estimated"} ${microseconds(sum(spentUs))}`;
  byId("sum").append(
    `${what}${where}: ${time}, ${percent(sum(spentUs), wholeUs)} of the step, and ${bytes(sum(totalBytes))}. `,
    html("a", linkTo({ search: "", within: "" }), "Show all"),
  );
}

// The control that had the focus is made anew, so its successor gets it.
function replaceKeepingFocus(parent, selector, children) {
  const at = [...parent.querySelectorAll(selector)].indexOf(document.activeElement);
  parent.replaceChildren(...children);
  parent.querySelectorAll(selector)[at]?.focus();
}

export function drawTable(view) {
  const matches = matcher(view);
  const table = TABLES.find((each) => each.id === view.tab) ?? TABLES.find((each) => each.rows.length > 0) ?? TABLES[0];
  const tab = (each) => {
    const attributes = { ...linkTo({ tab: each.id, sort: "", order: "" }), "aria-current": each === table };
    return html("a", attributes, `${each.title} (${each.rows.filter(matches).length})`);
  };
  replaceKeepingFocus(byId("tabs"), "a", TABLES.map(tab));
  drawSum(view, matches);

  const rows = table.rows.filter(matches);
  const sorted = table.columns.find((each) => each.title === view.sort);
  const order = view.order === "descending" ? "descending" : "ascending";
  if (sorted) {
    const compare = sorted.isNumeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    rows.sort((a, b) => (order === "descending" ? -1 : 1) * compare(sorted.value(a), sorted.value(b)));
  }
  const width = table.columns.reduce((sum, each) => sum + each.width, 0);
  const heading = (column) => {
    const descends = column === sorted ? order === "ascending" : column.isNumeric;
    const link = html(
      "a",
      linkTo({ tab: table.id, sort: column.title, order: descends ? "descending" : "ascending" }),
      column.title,
    );
    return html("th", { ...alignment(column), "aria-sort": column === sorted ? order : "none" }, link);
  };
  byId("table").style.setProperty("--columns", table.columns.map((each) => `minmax(0, ${each.width}fr)`).join(" "));
  byId("table").style.minWidth = `${width}ch`;
  replaceKeepingFocus(byId("table"), "th a", [html("thead", {}, html("tr", {}, table.columns.map(heading)))]);
  listed = { rows, columns: table.columns, shown: 0 };
  showMoreRows(FIRST_ROWS);
}
