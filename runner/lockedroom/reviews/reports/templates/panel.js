
// An open cell: its answer, evidence, notes and decisions.

const dialog = document.querySelector("dialog");
// The cell that is open, and its row's details once they are here.
const opened = { cell: null, details: null };
let detailLines;

// A served page replaces these.
const hooks = {
  rowDetails(index) {
    detailLines ??= byId("details").textContent.trim().split("\n");
    return JSON.parse(detailLines[index]);
  },
  evidenceButton: () => "",
  undoButton: () => "",
  mayLeave: () => true,
};

function showEvidence(item, index, cell) {
  const { check, tone, place, passage: [before, quoted, after], remark, isComputation } = item;
  const marked = quoted && element("mark", "", quoted);
  const link = item.isInFile && hooks.evidenceButton(place, index, cell);
  return element(
    "div",
    "evidence",
    element("p", "", element("span", `tag ${tone}`, check), " ", link || place),
    element(isComputation ? "pre" : "blockquote", "", before, marked, after),
    remark && element("p", "quiet", remark),
  );
}

function showDecision({ id, action, by, time, answer, comment, standing, isUndone }, cell) {
  const when = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const heading = element("p", "", element("b", "", action), ` by ${by}, ${when} `);
  heading.append(isUndone ? "" : hooks.undoButton(id, cell));
  return element(
    "div",
    isUndone ? "decision undone" : "decision",
    heading,
    answer && element("p", "", `To: ${answer}`),
    comment ? element("p", "said", comment) : "",
    standing && element("p", isUndone ? "quiet" : "banner warn", standing),
  );
}

function showAnswer(cell, details) {
  const { labels, tone, notes, evidence, history } = details;
  const meanings = labels.map((label) => {
    const entry = document.querySelector(`#legend [data-label="${label}"]`);
    const tag = entry.querySelector(".tag").cloneNode(true);
    return element("p", "quiet", tag, " ", entry.querySelector("dd").textContent);
  });
  const section = (name, items) => (items.length ? [element("h3", "", name), ...items] : []);
  const whose = labels.includes("corrected") ? "The evidence for the model's answer" : "Evidence";
  return [
    element("div", `answer is-${tone}`, ...contentOf(details)),
    ...meanings,
    ...section("Decisions", history.map((each) => showDecision(each, cell))),
    ...notes.flatMap(([name, text]) => section(name, [element("p", "", text)])),
    ...section(whose, evidence.map((item, index) => showEvidence(item, index, cell))),
  ];
}

function showOpened() {
  const { cell, details: { unread, cells, sha256, date, hasChanged } } = opened;
  const [row, column] = [cell.parentElement, cell.cellIndex];
  const heading = header.cells[column];
  const answerAt = (index) => showAnswer(row.cells[index], cells[index - 1]);
  const wholeRow = () => [
    date ? element("p", "quiet", `Read by the model on ${date}.`) : "",
    ...sha256.map(([name, digest]) => element("p", "quiet", `SHA-256 of ${name}: ${digest}`)),
    ...cells.flatMap((_, n) => [element("h2", "question-heading", textOf(header.cells[n + 1])), ...answerAt(n + 1)]),
  ];
  byId("opened-file").textContent = column ? textOf(row.cells[0]) : "Every answer for";
  byId("opened").textContent = textOf(column ? heading : cell);
  byId("detail").replaceChildren(
    column && heading.title !== textOf(heading) ? element("p", "question", heading.title) : "",
    hasChanged ? element("p", "banner warn", "This file has changed since the model read it.") : "",
    unread.length ? element("p", "banner warn", `Unread parts: ${unread.join("; ")}`) : "",
    ...(column ? answerAt(column) : wholeRow()),
  );
}

async function openCell(cell) {
  if (!hooks.mayLeave()) return;
  opened.cell?.classList.remove("opened");
  Object.assign(opened, { cell, details: null });
  cell.classList.add("opened");
  const details = await hooks.rowDetails(rows.indexOf(cell.parentElement));
  if (!details || opened.cell !== cell) return;
  opened.details = details;
  moveTo(cell);
  showOpened();
  if (!dialog.open) dialog.showModal();
  byId("reading").focus();
  byId("reading").scrollTop = 0;
  saveState();
  dialog.dispatchEvent(new Event("cell"));
}

function closeCell() {
  if (hooks.mayLeave()) dialog.close();
}

const isTyping = (event) => event.target.matches("input:not([type=checkbox]), textarea, select");
const isPlainKey = (event) => !(event.altKey || event.ctrlKey || event.metaKey || isTyping(event));

byId("close").addEventListener("click", closeCell);
dialog.addEventListener("click", (event) => {
  const isOutside = event.clientX < dialog.getBoundingClientRect().left;
  // The second click of a double click on a cell lands here.
  if (event.target === dialog && isOutside && event.detail < 2) closeCell();
});
dialog.addEventListener("keydown", (event) => {
  const isElsewhere = event.target.closest("form, #sheet");
  if (!event.key.startsWith("Arrow") || !isPlainKey(event) || isElsewhere) return;
  event.preventDefault();
  const next = cellAfter(event, opened.cell);
  if (next !== opened.cell && next.parentElement !== header) openCell(next);
});
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  opened.cell?.classList.remove("opened");
  Object.assign(opened, { cell: null, details: null });
  moveTo(current);
  // A row whose decisions took it out of the filter stayed while it was open.
  filter();
  saveState();
});
