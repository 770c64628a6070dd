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

function revealLinked() {
  const target = document.getElementById(location.hash.slice(1));
  const step = target?.closest("[data-item]");
  if (!step) return;
  search.value = "";
  filter();
  // The target is a whole step, or a quote in one of its calls.
  const calls = target === step ? step.querySelectorAll("details") : [target.closest("details")];
  for (const details of calls) details.open = true;
  calls[0]?.querySelector("summary").focus({ preventScroll: true });
  target.scrollIntoView({ block: target === step ? "start" : "center" });
}

addEventListener("input", filter);
// After Back, the browser restores the controls later than this script runs.
addEventListener("pageshow", () => setTimeout(filter));
addEventListener("hashchange", revealLinked);
// A second click on the same link changes no hash.
addEventListener("click", ({ target }) => target.hash === location.hash && setTimeout(revealLinked));
filter();
revealLinked();
