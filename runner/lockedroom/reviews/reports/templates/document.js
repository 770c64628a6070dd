
// The document beside an open cell, a page at a time.

const sheet = byId("sheet");
// What was last asked for: `column`, and any of `citation`, `name` and `page`.
let wanted = {};
let shownPage = null;
let drawing = new AbortController();

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function showPicture({ picture: { url, width, height }, marks, name, page }) {
  const image = Object.assign(new Image(width, height), { src: url, alt: `Page ${page} of ${name}` });
  const boxes = marks.map(([x, y, wide, high]) =>
    svgElement("rect", { x: x - 3, y: y - 2, width: wide + 6, height: high + 4 }),
  );
  const overlay = svgElement("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, ...boxes);
  return element("div", "page", image, overlay);
}

function showText({ text: [before, quoted, after] }) {
  return element("pre", "", before, quoted && element("mark", "", quoted), after);
}

function showPager() {
  const { names = [], name, page = "", pages } = shownPage ?? {};
  byId("source").replaceChildren(...names.map(([value, text]) => new Option(text, value, false, value === name)));
  Object.assign(byId("page"), { value: page, max: pages ?? "", disabled: !pages });
  byId("pages").textContent = pages ? `of ${pages}` : "";
  byId("page-back").disabled = !(page > 1);
  byId("page-on").disabled = !(page < pages);
}

function scrollToMark() {
  const mark = sheet.querySelector("rect, mark");
  sheet.scrollTop = 0;
  if (!mark) return;
  sheet.scrollTop = mark.getBoundingClientRect().top - sheet.getBoundingClientRect().top - sheet.clientHeight / 3;
}

async function showDocument(query) {
  wanted = query;
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  sheet.setAttribute("aria-busy", "true");
  let content;
  try {
    shownPage = await ask("document", { row: rows.indexOf(opened.cell.parentElement), ...query }, { signal });
    content = shownPage.picture ? showPicture(shownPage) : showText(shownPage);
  } catch (error) {
    if (signal.aborted) return;
    content = element("p", "banner warn", error.message);
  }
  sheet.replaceChildren(content);
  sheet.setAttribute("aria-busy", "false");
  showPager();
  scrollToMark();
}

function turnTo(page) {
  if (!shownPage || !(page >= 1 && page <= shownPage.pages)) return;
  showDocument({ ...wanted, name: shownPage.name, page });
}

const turnBy = (step) => turnTo((wanted.page ?? shownPage?.page) + step);

function toggleZoom() {
  byId("zoom").setAttribute("aria-pressed", sheet.classList.toggle("zoomed"));
  scrollToMark();
}

// The server counts columns from the first question.
const columnOf = (cell) => Math.max(0, cell.cellIndex - 1);

hooks.evidenceButton = (place, citation, cell) =>
  linkButton(place, () => showDocument({ column: columnOf(cell), citation }));

dialog.addEventListener("cell", () => {
  const column = columnOf(opened.cell);
  const evidence = opened.cell.cellIndex ? opened.details.cells[column].evidence : [];
  const citation = evidence.findIndex((item) => item.isInFile);
  // Another cell's page must never stand beside this answer.
  shownPage = null;
  sheet.replaceChildren(element("p", "quiet", "Opening the document…"));
  showPager();
  showDocument(citation < 0 ? { column } : { column, citation });
});
byId("page-back").addEventListener("click", () => turnBy(-1));
byId("page-on").addEventListener("click", () => turnBy(1));
byId("page").addEventListener("change", (event) => turnTo(event.target.valueAsNumber));
byId("source").addEventListener("change", (event) => showDocument({ column: wanted.column, name: event.target.value }));
byId("zoom").addEventListener("click", toggleZoom);
