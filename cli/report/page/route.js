// What the page shows is all in its address, so that it can be reloaded, shared, and gone back to.
import { keyOf, launchAt } from "./data.js";
import { html } from "./dom.js";

const FIELDS = ["tab", "search", "sort", "order", "within", "open", "point"];
const trail = []; // The addresses that this visit has left behind.
const shownAddress = () => location.hash || "#";
let address = shownAddress();
let onChange = null;

export function currentView() {
  const given = new URLSearchParams(address.slice(1));
  return Object.fromEntries(FIELDS.map((each) => [each, given.get(each) ?? ""]));
}

const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

// A notebook's frame may be refused a history. The page then works without one.
function record(method) {
  try {
    history[method](null, "", location.href.split("#")[0] + address);
    return true;
  } catch {
    return false;
  }
}

export function go(change, { replaces = false } = {}) {
  const next = addressOf({ ...currentView(), ...change });
  if (next === address) return;
  if (!replaces) trail.push(address);
  address = next;
  record(replaces ? "replaceState" : "pushState");
  onChange();
}

export const canGoBack = () => trail.length > 0;

export function goBack() {
  if (record("replaceState")) {
    history.back();
  } else {
    address = trail.pop();
    onChange();
  }
}

// A link holds only what it changes, and a click keeps the rest of the view.
export const linkTo = (change) => ({ href: addressOf(change), "data-change": JSON.stringify(change) });
export const opening = (key) => linkTo({ open: key, point: "" });

// Plain text if the page lacks that kernel or call.
export const launchLink = (row, name) =>
  launchAt(keyOf(row, name)) ? html("a", opening(keyOf(row, name)), name) : name;

export function watchAddress(draw) {
  onChange = draw;
  document.addEventListener("click", (event) => {
    const link = event.target.closest("[data-change]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(JSON.parse(link.dataset.change));
  });
  window.addEventListener("popstate", () => {
    if (trail.at(-1) === shownAddress()) trail.pop();
    else trail.push(address);
    address = shownAddress();
    draw();
  });
  draw();
}
