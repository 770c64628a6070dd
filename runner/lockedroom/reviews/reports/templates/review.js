
// A review's grid. Untrusted text is only ever added as text nodes.

const byId = (id) => document.getElementById(id);
const table = document.querySelector("table");
const header = table.tHead.rows[0];
const body = table.tBodies[0];
const dialog = document.querySelector("dialog");
// These two keep the order in which the rows were written.
const rows = [...body.rows];
let detailLines;
let current = header.cells[0];

// Cells with no answer to rely on stay below the others, whichever way a column is sorted.
const GROUPS = { unsupported: 1, "not found": 2, unread: 3, failed: 4, pending: 5 };

const labelsOf = (cell) => cell.dataset.labels?.split(", ") ?? [];
const textOf = (cell) => cell.querySelector("div").textContent;
const isFlagged = (cell) => cell.querySelector("b") !== null;

function filter() {
  const wanted = byId("search").value.trim().toLowerCase();
  const [status, column] = [byId("status").value, byId("column").value];
  const needsAttention = byId("attention").checked;
  let shown = 0;
  for (const row of rows) {
    const cells = column ? [row.cells[0], row.cells[column]] : [...row.cells];
    const matches =
      (!wanted || cells.some((cell) => cell.textContent.toLowerCase().includes(wanted))) &&
      (!status || cells.some((cell) => labelsOf(cell).includes(status))) &&
      (!needsAttention || cells.some(isFlagged));
    if (row.hidden === matches) row.hidden = !matches;
    shown += matches;
  }
  const [part, all] = [shown, rows.length].map((count) => count.toLocaleString("en"));
  document.querySelector("output").value = `${part} of ${all} ${all === "1" ? "row" : "rows"}`;
  byId("empty").hidden = shown > 0;
  if (current.parentElement.hidden) makeCurrent(header.cells[current.cellIndex]);
}

function sortBy(heading) {
  const column = heading.cellIndex;
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const each of header.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const entries = rows.map((row) => {
    const cell = row.cells[column];
    const key = column ? sortKey(textOf(cell)) : { kind: 0, value: 0, text: textOf(cell) };
    return { row, key, group: GROUPS[labelsOf(cell)[0]] ?? 0 };
  });
  entries.sort((a, b) => a.group - b.group || direction * compareKeys(a.key, b.key));
  body.replaceChildren();
  body.append(...entries.map((entry) => entry.row));
  byId("scroller").scrollTop = 0;
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className, dir: "auto" });
  made.append(...children);
  return made;
}

function showEvidence({ check, tone, place, passage: [before, quoted, after], remark, isComputation }) {
  const marked = quoted && element("mark", "", quoted);
  return element(
    "div",
    "evidence",
    element("p", "", element("span", `tag ${tone}`, check), " ", place),
    element(isComputation ? "pre" : "blockquote", "", before, marked, after),
    remark && element("p", "quiet", remark),
  );
}

function showAnswer(cell, { notes, evidence }) {
  const answer = element("div", `answer ${cell.className}`, ...cell.cloneNode(true).childNodes);
  const meanings = labelsOf(cell).map((label) => {
    const entry = document.querySelector(`#legend [data-label="${label}"]`);
    const tag = entry.querySelector(".tag").cloneNode(true);
    return element("p", "quiet", tag, " ", entry.querySelector("dd").textContent);
  });
  return [
    answer,
    ...meanings,
    evidence.length ? element("h3", "", "Evidence") : "",
    ...evidence.map(showEvidence),
    ...notes.flatMap(([name, text]) => [element("h3", "", name), element("p", "", text)]),
  ];
}

function openCell(cell) {
  const [row, column] = [cell.parentElement, cell.cellIndex];
  detailLines ??= byId("details").textContent.trim().split("\n");
  const { unread, cells } = JSON.parse(detailLines[rows.indexOf(row)]);
  const answerAt = (index) => showAnswer(row.cells[index], cells[index - 1]);
  const wholeRow = () =>
    cells.flatMap((_, n) => [element("h2", "question-heading", textOf(header.cells[n + 1])), ...answerAt(n + 1)]);
  byId("opened-file").textContent = column ? textOf(row.cells[0]) : "Every answer for";
  byId("opened").textContent = textOf(column ? header.cells[column] : cell);
  byId("detail").replaceChildren(
    unread.length ? element("p", "banner warn", `Unread parts: ${unread.join("; ")}`) : "",
    ...(column ? answerAt(column) : wholeRow()),
  );
  cell.classList.add("opened");
  dialog.showModal();
  dialog.scrollTop = 0;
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
  if (cell.parentElement === header) sortBy(cell);
  else openCell(cell);
}

function cellAfter({ key, ctrlKey, metaKey }) {
  const shown = [...table.rows].filter((row) => !row.hidden);
  const [y, x] = [shown.indexOf(current.parentElement), current.cellIndex];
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
  const next = cellAfter(event);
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
dialog.querySelector("button").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", (event) => {
  const isOutside = event.clientX < dialog.getBoundingClientRect().left;
  // The second click of a double click on a cell lands here.
  if (event.target === dialog && isOutside && event.detail < 2) dialog.close();
});
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  for (const cell of table.querySelectorAll(".opened")) cell.classList.remove("opened");
});

const controls = document.querySelector(".controls");
controls.addEventListener("input", filter);
controls.hidden = false;
// A browser may restore the controls' values after the script has run.
addEventListener("pageshow", filter);
makeCurrent(current);
filter();
