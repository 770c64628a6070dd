const search = document.querySelector("input[type=search]");
const boxes = [...document.querySelectorAll("input[type=checkbox]")];
const items = [...document.querySelectorAll("[data-item]")];
const texts = items.map((item) => item.textContent.toLowerCase());

function filter() {
  const wanted = search.value.trim().toLowerCase();
  // A search covers every kind, so that no match is hidden.
  for (const box of boxes) box.disabled = wanted !== "";
  const unwanted = boxes.filter((box) => !box.checked && !box.disabled).map((box) => box.value);
  items.forEach((item, index) => {
    item.hidden = unwanted.includes(item.dataset.item) || !texts[index].includes(wanted);
  });
  const shown = items.filter((item) => !item.hidden).length;
  document.querySelector("output").value = `${shown} of ${items.length}`;
}

function revealLinkedStep() {
  const step = document.getElementById(location.hash.slice(1));
  if (!step?.matches("[data-item]")) return;
  search.value = "";
  filter();
  for (const details of step.querySelectorAll("details")) details.open = true;
  step.querySelector("summary")?.focus();
  step.scrollIntoView();
}

addEventListener("input", filter);
// After Back, the browser restores the controls later than this script runs.
addEventListener("pageshow", () => setTimeout(filter));
addEventListener("hashchange", revealLinkedStep);
filter();
revealLinkedStep();
