
// Keeping the sort, the filters and the open cell in the address, for reloading and going back.

const FIELDS = ["search", "status", "column"];

function saveState() {
  const sorted = header.querySelector("[aria-sort]");
  const state = {
    ...Object.fromEntries(FIELDS.map((id) => [id, byId(id).value])),
    attention: byId("attention").checked && "yes",
    sort: sorted && String(sorted.cellIndex),
    order: sorted?.getAttribute("aria-sort"),
    file: opened.cell && textOf(opened.cell.parentElement.cells[0]),
    cell: opened.cell && String(opened.cell.cellIndex),
  };
  const hash = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  history.replaceState(null, "", `#${hash}`);
}

function restoreState() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const id of FIELDS) byId(id).value = state.get(id) ?? "";
  byId("attention").checked = state.has("attention");
  const heading = header.cells[state.get("sort")];
  if (heading) sortBy(heading, state.get("order") === "descending" ? -1 : 1);
  filter();
  const row = state.has("file") && rows.find((each) => textOf(each.cells[0]) === state.get("file"));
  const cell = row && row.cells[state.get("cell")];
  if (cell) openCell(cell);
}

const controls = document.querySelector(".controls");
controls.hidden = false;
controls.addEventListener("input", () => {
  filter();
  saveState();
});
addEventListener("hashchange", restoreState);
makeCurrent(current);
showCounts();
restoreState();
