
// Making decisions, and following those that other tabs make.

const session = JSON.parse(byId("session").textContent);
const form = document.querySelector("form");
const fields = form.elements;
const POLL_MILLISECONDS = 3000;
const DONE = { confirm: "Confirmed", correct: "Corrected", flag: "Flagged", comment: "Commented on", undo: "Undid a decision on" };
// This tab's decisions, each with its `id` and `cell`, for Undo.
const made = [];
let isSaving = false;
let saveCount = 0;
// The open form's action, and what it held when it was opened.
let editing = null;

async function ask(path, query, options) {
  const address = `${path}?${new URLSearchParams({ version: session.version, ...query })}`;
  const response = await fetch(address, options).catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("`lockedroom view` has stopped, so nothing can be saved. Start it, and open its new address.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showFault(message = "") {
  for (const fault of document.querySelectorAll(".fault")) Object.assign(fault, { textContent: message, hidden: !message });
}

function linkButton(text, action) {
  const button = Object.assign(element("button", "link", text), { type: "button" });
  button.addEventListener("click", action);
  return button;
}

function updateRow(row, details) {
  details.cells.forEach((each, index) => updateCell(row.cells[index + 1], each));
  showCounts();
}

// Shows what the server now says of a row, in the grid and in the open cell.
function refreshRow(row, details) {
  updateRow(row, details);
  if (!opened.details || opened.cell.parentElement !== row) return;
  opened.details = details;
  const hadFocus = byId("detail").contains(document.activeElement);
  showOpened();
  showActions();
  if (hadFocus) byId("reading").focus();
}

hooks.rowDetails = async (index) => {
  try {
    const details = await ask("row", { row: index });
    updateRow(rows[index], details);
    showFault();
    return details;
  } catch (error) {
    showFault(error.message);
    return null;
  }
};
hooks.undoButton = (id, cell) => linkButton("Undo", () => decide(cell, { action: "undo", undoes: id }));
hooks.mayLeave = () => {
  if (hasUnsavedText()) showFault("Save or cancel what you have written first.");
  return !hasUnsavedText();
};

async function decide(cell, proposal) {
  if (isSaving || !opened.details) return;
  const [row, column] = [cell.parentElement, columnOf(cell)];
  // A form is about the cell as it was when the form was opened.
  const revision = proposal.revision ?? opened.details.revisions[column];
  const body = JSON.stringify({ ...proposal, column, revision });
  isSaving = true;
  try {
    const options = { method: "POST", body, headers: { "Content-Type": "application/json" } };
    const details = await ask("decisions", { row: rows.indexOf(row) }, options);
    saveCount += 1;
    if (proposal.action === "undo") forget(proposal.undoes);
    else made.push({ id: details.cells[column].history.at(-1).id, cell });
    if (proposal.action !== "undo") closeForm();
    refreshRow(row, details);
    report(`${DONE[proposal.action]} ${textOf(row.cells[0])}, ${textOf(header.cells[column + 1])}`);
    if (opened.cell === cell && !["comment", "undo"].includes(proposal.action)) await openNext();
  } catch (error) {
    await followOtherTabs();
    if (editing) editing.revision = opened.details.revisions[column];
    showFault(error.message);
  } finally {
    isSaving = false;
  }
}

function forget(id) {
  const index = made.findIndex((each) => each.id === id);
  if (index >= 0) made.splice(index, 1);
}

function report(text) {
  byId("saved").firstElementChild.textContent = text;
  byId("undo").hidden = !made.length;
}

async function undoLast() {
  if (!made.length || isSaving || !hooks.mayLeave()) return;
  const { id, cell } = made.at(-1);
  await openCell(cell);
  if (opened.cell !== cell || !opened.details) return;
  forget(id);
  await decide(cell, { action: "undo", undoes: id });
}

// Goes along each row in the order shown, and then round, among the cells that the filters select.
async function openNext() {
  const { cells: inScope, matches } = currentFilters();
  const cells = [...body.rows].filter((row) => !row.hidden).flatMap((row) => [...row.cells]);
  const from = opened.cell ? cells.indexOf(opened.cell) + 1 : Math.max(0, cells.indexOf(current));
  const next = [...cells.slice(from), ...cells.slice(0, from)].find(
    (cell) => isLeft(cell) && inScope(cell.parentElement).includes(cell) && matches(cell),
  );
  if (next) return openCell(next);
  const message = progress().left ? "Nothing that the filters select is left to check." : "Nothing is left to check.";
  if (dialog.open) report(message);
  else byId("shown").value = message;
}

function showActions() {
  const details = opened.cell.cellIndex && opened.details.cells[columnOf(opened.cell)];
  const isSigned = details && ["confirmed", "corrected"].includes(details.labels.at(-1));
  const [confirm, correct] = byId("actions").children;
  byId("actions").hidden = !details || editing !== null;
  confirm.disabled = !details?.canConfirm || isSigned || opened.details.hasChanged;
  correct.disabled = opened.details.hasChanged;
}

const formText = () => JSON.stringify([...new FormData(form)]);
const hasUnsavedText = () => editing !== null && formText() !== editing.initial;

function prepareCorrection(details, { type, choices }) {
  const options = type === "yes_no" ? ["Yes", "No"] : JSON.parse(choices);
  fields.chosen.replaceChildren(new Option("No single value", ""), ...options.map((each) => new Option(each, each)));
  fields.typed.type = type === "date" ? "date" : "text";
  fields.currency.value = details.currency ?? "";
  byId("typed-value").hidden = type === "text" || options.length > 0;
  byId("chosen-value").hidden = !options.length;
  byId("currency").hidden = type !== "amount";
  byId("answer-label").textContent = type === "text" ? "The right answer" : "In words, with any condition (optional)";
  // A typed cell starts empty, so that a new value is never saved beside the old words.
  fields.answer.value = type === "text" ? details.draft : "";
}

function openForm(action) {
  const column = columnOf(opened.cell);
  form.reset();
  prepareCorrection(opened.details.cells[column], header.cells[column + 1].dataset);
  byId("correction").disabled = false;
  byId("correction").hidden = byId("not-found").hidden = action !== "correct";
  byId("comment-label").textContent = action === "comment" ? "Your comment" : "Why (optional)";
  editing = { action, initial: formText(), revision: opened.details.revisions[column] };
  form.hidden = false;
  showActions();
  [...form.querySelectorAll("input, select, textarea")].find((each) => each.offsetParent).focus();
}

function closeForm() {
  editing = null;
  form.hidden = true;
  showFault();
  if (!opened.details) return;
  showActions();
  byId("reading").focus();
}

function act(action) {
  const button = byId("actions").querySelector(`[value=${action}]`);
  if (!opened.details || isSaving || byId("actions").hidden || button.disabled) return;
  if (action === "confirm") decide(opened.cell, { action });
  else openForm(action);
}

async function followOtherTabs() {
  try {
    const savedBefore = saveCount;
    const { seen, rows: changed } = await ask("changes", { seen: session.seen });
    // The reply may be older than what this tab has saved meanwhile.
    if (saveCount !== savedBefore) return;
    session.seen = seen;
    for (const [index, details] of Object.entries(changed)) {
      const isShown = opened.details && opened.cell.parentElement === rows[index];
      if (isShown && String(details.revisions) === String(opened.details.revisions)) continue;
      refreshRow(rows[index], details);
    }
  } catch (error) {
    showFault(error.message);
  }
}

byId("actions").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  // The second click of a double click would land on the next cell, unread.
  if (button && event.detail < 2) act(button.value);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  decide(opened.cell, {
    action: editing.action,
    revision: editing.revision,
    answer: fields.answer.value,
    value: fields.typed.value || fields.chosen.value,
    currency: fields.currency.value,
    is_not_found: fields.isNotFound.checked,
    comment: fields.comment.value,
  });
});
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.matches("button")) return;
  event.preventDefault();
  form.requestSubmit();
});
fields.isNotFound.addEventListener("change", () => (byId("correction").disabled = fields.isNotFound.checked));
byId("cancel").addEventListener("click", closeForm);
byId("undo").addEventListener("click", undoLast);
byId("start").addEventListener("click", openNext);
byId("next").addEventListener("click", openNext);
dialog.addEventListener("cell", closeForm);

const KEYS = {
  c: () => act("confirm"),
  e: () => act("correct"),
  f: () => act("flag"),
  m: () => act("comment"),
  z: toggleZoom,
  "[": () => turnBy(-1),
  "]": () => turnBy(1),
  pageup: () => turnBy(-1),
  pagedown: () => turnBy(1),
};
addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  const action = { n: openNext, u: undoLast }[key] ?? (dialog.open && KEYS[key]);
  if (key === "escape" && editing) closeForm();
  else if (!action || !isPlainKey(event)) return;
  // A key that is held down must not confirm cell after cell.
  else if (!event.repeat) action();
  event.preventDefault();
});
addEventListener("beforeunload", (event) => hasUnsavedText() && event.preventDefault());
addEventListener("focus", followOtherTabs);
setInterval(() => document.hidden || isSaving || followOtherTabs(), POLL_MILLISECONDS);
