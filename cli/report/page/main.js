// Draws the page, and draws again the parts that a change of its address concerns.
import { drawDetails } from "./details.js";
import { byId } from "./dom.js";
import { drawFlame } from "./flame.js";
import { drawMemory } from "./memory.js";
import { drawRoofline } from "./roofline.js";
import { currentView, go, goBack, watchAddress } from "./route.js";
import { drawSummary } from "./summary.js";
import { drawTable, showMoreRows } from "./table.js";

let drawnView = null;

function drawView() {
  const view = currentView();
  const changed = (...fields) => fields.some((each) => view[each] !== drawnView?.[each]);
  if (byId("search").value !== view.search) byId("search").value = view.search;
  if (changed("within")) drawFlame(view.within);
  if (changed("tab", "search", "sort", "order", "within")) drawTable(view);
  if (changed("open", "point")) drawDetails(view);
  // A link elsewhere on the page may have chosen a table that is out of sight.
  if (drawnView && changed("tab", "search")) byId("sum").scrollIntoView({ block: "nearest" });
  drawnView = view;
}

const closeDetails = () => go({ open: "", point: "" });

// One search is one step of the history, however many keys it takes.
byId("search").addEventListener("input", (event) =>
  go({ search: event.target.value }, { replaces: currentView().search !== "" }),
);
byId("more").addEventListener("click", () => showMoreRows());
byId("back").addEventListener("click", goBack);
byId("close").addEventListener("click", closeDetails);
byId("details").addEventListener("close", () => {
  const { open, point } = currentView();
  if (!byId("details").open && (open || point)) closeDetails();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search") || byId("details").open) return;
  event.preventDefault();
  byId("search").focus();
});
drawSummary();
drawRoofline();
drawMemory();
watchAddress(drawView);
