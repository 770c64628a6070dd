
// A review's grid. Untrusted text is only ever added as text nodes.

const byId = (id) => document.getElementById(id);
const table = document.querySelector("table");
const header = table.tHead.rows[0];
const body = table.tBodies[0];
const chips = [...document.querySelectorAll(".counts button")];
// This keeps the order in which the rows were written.
const rows = [...body.rows];
let current = header.cells[0];

const counts = new Map(chips.map((chip) => [chip.value, Number(chip.dataset.count)]));
const searchTexts = new WeakMap();
const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });

// Cells with no answer to rely on stay below the others, whichever way a column is sorted.
const GROUPS = { "unbacked figure": 2, unsupported: 2, "not found": 3, unread: 4, failed: 5, pending: 6 };
// Letters that Unicode does not split into a plain letter and an accent.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "’": "'", "“": '"', "”": '"' };

const labelsOf = (cell) => cell.dataset.labels?.split(", ") ?? [];
const textOf = (cell) => cell.querySelector("div").textContent;
const needsAttention = (cell) => cell.matches(".is-warn, .is-bad, :has(.unread-parts)");
const isLeft = (cell) => cell.cellIndex > 0 && !["confirmed", "corrected", "flagged"].includes(labelsOf(cell).at(-1));
const formatted = (count) => count.toLocaleString("en");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className, dir: "auto" });
  made.append(...children);
  return made;
}

function contentOf({ tags, lead, answer, remark }) {
  return [
    ...tags.flatMap((tag) => [element("b", "", tag), " "]),
    ...(lead ? [element("strong", "", lead), " "] : []),
    element("div", "", answer),
    ...(remark ? [" ", element("small", "", remark)] : []),
  ];
}

function updateCell(cell, details) {
  for (const label of labelsOf(cell)) counts.set(label, counts.get(label) - 1);
  for (const label of details.labels) counts.set(label, counts.get(label) + 1);
  cell.className = `is-${details.tone}${cell === opened.cell ? " opened" : ""}`;
  Object.assign(cell.dataset, { labels: details.labels.join(", "), value: details.sortKey });
  cell.replaceChildren(...contentOf(details));
  searchTexts.delete(cell);
}

function progress() {
  const all = rows.length * (header.cells.length - 1);
  const signed = body.querySelectorAll(".is-signed").length;
  return { all, signed, left: all - signed - counts.get("flagged") };
}

function showCounts() {
  for (const chip of chips) {
    const count = counts.get(chip.value);
    chip.textContent = `${formatted(count)} ${chip.value}`;
    chip.hidden = byId("status").options[chips.indexOf(chip) + 1].hidden = !count;
  }
  const { all, signed, left } = progress();
  for (const bar of document.querySelectorAll("progress")) {
    Object.assign(bar, { max: all, value: signed });
    bar.nextElementSibling.textContent = `${formatted(signed)} of ${formatted(all)} signed off · ${formatted(left)} left`;
  }
}

function folded(text) {
  const bare = text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f\u00ad]/g, "");
  return bare.replace(/[^ -~]/g, (letter) => PLAIN[letter] ?? letter).replace(/\s+/g, " ");
}

function searchText(cell) {
  if (!searchTexts.has(cell)) searchTexts.set(cell, folded(cell.textContent));
  return searchTexts.get(cell);
}

// Returns a function for the cells of a row that are looked at, and a test of one cell.
function currentFilters() {
  const [status, column] = [byId("status").value, byId("column").value];
  const onlyAttention = byId("attention").checked;
  return {
    cells: (row) => (column ? [row.cells[column]] : [...row.cells]),
    matches: (cell) => (!status || labelsOf(cell).includes(status)) && (!onlyAttention || needsAttention(cell)),
  };
}

function filter() {
  const wanted = folded(byId("search").value).trim();
  const { cells, matches } = currentFilters();
  let shown = 0;
  for (const row of rows) {
    const own = cells(row);
    const isShown = own.some(matches) && (!wanted || own.some((cell) => searchText(cell).includes(wanted)));
    if (row.hidden === isShown) row.hidden = !isShown;
    shown += isShown;
  }
  for (const chip of chips) chip.setAttribute("aria-pressed", chip.value === byId("status").value);
  byId("shown").value = `${formatted(shown)} of ${formatted(rows.length)} ${rows.length === 1 ? "row" : "rows"}`;
  byId("empty").hidden = shown > 0;
  if (current.parentElement.hidden) makeCurrent(header.cells[current.cellIndex]);
}

function groupOf(cell, type) {
  if (cell.dataset.value) return 0;
  const labels = labelsOf(cell);
  if (labels[0] === "corrected" && textOf(cell) === "Not found") return GROUPS["not found"];
  const isOverruled = labels.at(-1) === "confirmed" && GROUPS[labels[0]] === GROUPS.unsupported;
  return (!isOverruled && GROUPS[labels[0]]) || (type === "text" ? 0 : 1);
}

// A typed column sorts by its values, and any other as text.
function sortBy(heading, direction) {
  const { type = "text", choices } = heading.dataset;
  const listed = type === "choice" && JSON.parse(choices);
  for (const each of header.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const entries = rows.map((row) => {
    const cell = row.cells[heading.cellIndex];
    const value = cell.dataset.value;
    const number = listed ? listed.indexOf(value) : Number(value) || 0;
    return { row, number, text: value || textOf(cell), group: groupOf(cell, type) };
  });
  entries.sort((a, b) => a.group - b.group || direction * (a.number - b.number || collator.compare(a.text, b.text)));
  body.replaceChildren();
  body.append(...entries.map((entry) => entry.row));
  byId("scroller").scrollTop = 0;
}

// The grid is one stop for the Tab key.
function makeCurrent(cell) {
  if (cell !== current) current.removeAttribute("tabindex");
  current = cell;
  cell.tabIndex = 0;
}

function moveTo(cell) {
  makeCurrent(cell);
  cell.focus({ preventScroll: true });
  const scroller = byId("scroller");
  // A cell must not end up under the header, and the header must not scroll the rows.
  scroller.style.scrollPaddingTop = `${header.offsetHeight}px`;
  const top = scroller.scrollTop;
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (cell.parentElement === header) scroller.scrollTop = top;
}

function activate(cell) {
  if (cell.parentElement !== header) return openCell(cell);
  sortBy(cell, cell.getAttribute("aria-sort") === "ascending" ? -1 : 1);
  saveState();
}

function cellAfter({ key, ctrlKey, metaKey }, from) {
  const shown = [...table.rows].filter((row) => !row.hidden);
  const [y, x] = [shown.indexOf(from.parentElement), from.cellIndex];
  const isFar = ctrlKey || metaKey;
  const place = {
    ArrowUp: [y - 1, x],
    ArrowDown: [y + 1, x],
    ArrowLeft: [y, x - 1],
    ArrowRight: [y, x + 1],
    PageUp: [y - 10, x],
    PageDown: [y + 10, x],
    Home: [isFar ? 0 : y, 0],
    End: [isFar ? Infinity : y, Infinity],
  }[key];
  const nearest = (items, index) => items[Math.max(0, Math.min(items.length - 1, index))];
  return place && nearest(nearest(shown, place[0]).cells, place[1]);
}

table.addEventListener("keydown", (event) => {
  if (event.altKey) return;
  const next = cellAfter(event, current);
  if (next) moveTo(next);
  else if (event.key === "Enter" || event.key === " ") activate(current);
  else return;
  event.preventDefault();
});
table.addEventListener("click", (event) => {
  const cell = event.target.closest("th, td");
  // A drag that selects text is not a request to open the cell.
  const isSelecting = !getSelection().isCollapsed && cell?.contains(getSelection().anchorNode);
  if (!cell || isSelecting) return;
  moveTo(cell);
  activate(cell);
});
for (const chip of chips) {
  chip.addEventListener("click", () => {
    byId("status").value = byId("status").value === chip.value ? "" : chip.value;
    filter();
    saveState();
  });
}
