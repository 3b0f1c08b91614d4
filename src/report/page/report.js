// Adds the filter, the copy buttons and a cell's cases. Text reaches the page only as text nodes.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// The label is not a text node of the command, so that the filter and a selection leave it out.
function copyButton(code) {
  const button = make("button", { className: "copy", ariaLabel: "Copy" });
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.ariaLabel = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // A page served over plain HTTP has no clipboard.
      button.ariaLabel = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.ariaLabel = "Copy"), 1500);
  };
  return button;
}

function addFilter() {
  // A table's cells are not parted by spaces, and every heat map spells out every dtype.
  const textOf = (item) => {
    const parts = item.matches(".op") ? all("h3, p", item) : all("h3, dd, td", item);
    return parts.map((part) => part.textContent).join(" ").toLowerCase();
  };
  const items = all("[data-item]").map((element) => ({ element, text: textOf(element) }));
  const rows = all("[data-row]").map((element) => ({
    element,
    text: textOf(element) + " " + all(".badge, .kind", element.closest("article"))
      .map((part) => part.textContent.toLowerCase()).join(" "),
  }));
  const causes = all(".cause");
  const off = new Set();
  const input = make("input", { type: "search", placeholder: "Filter by op, kind, side or dtype" });
  const tally = make("output");

  function apply() {
    const words = input.value.toLowerCase().split(/\s+/);
    const matches = (text) => words.every((word) => text.includes(word));
    for (const { element, text } of items) element.hidden = off.has(element.dataset.status) || !matches(text);
    for (const { element, text } of rows) element.hidden = !matches(text);
    for (const cause of causes) {
      const own = all("[data-row]", cause);
      if (own.every((row) => row.hidden)) own.forEach((row) => (row.hidden = false));
    }
    const shown = causes.filter((cause) => !cause.hidden).length;
    tally.value = shown < causes.length ? `${shown} of ${causes.length} causes` : "";
  }

  const toggles = [...new Set(causes.map((cause) => cause.dataset.status))].map((status) => {
    const button = make("button", { className: status, ariaPressed: "true" }, status.toUpperCase());
    button.onclick = () => {
      if (!off.delete(status)) off.add(status);
      button.ariaPressed = String(!off.has(status));
      apply();
    };
    return button;
  });
  input.ariaLabel = input.placeholder;
  input.oninput = apply;
  const links = all("section").map(({ id }) => make("a", { href: "#" + id }, id));
  document.querySelector("header").after(make("nav", {}, input, ...toggles, tally, ...links));
}

function addCellPanel() {
  const panel = make("aside", { hidden: true, ariaLive: "polite" });
  document.body.append(panel);
  let chosen = null;

  function choose(cell) {
    chosen?.classList.remove("chosen");
    chosen = cell;
    panel.hidden = !cell;
    if (!cell) return;
    cell.classList.add("chosen");
    const op = cell.closest("article").querySelector("h3").textContent;
    const lhs = cell.parentElement.cells[0].textContent;
    const rhs = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
    const [counts, ...examples] = (cell.title || "no case").split("\n");
    const lines = examples.flatMap((example) => {
      const [, kind, call] = example.match(/^(?:([a-z-]+): )?(.*)$/);
      const code = make("code", {}, call);
      const command = make("span", { className: "command" }, code, copyButton(code));
      return [make("dt", {}, kind ?? ""), make("dd", {}, command)];
    });
    panel.replaceChildren(
      make("button", { onclick: () => choose(null) }, "Close"),
      make("h3", {}, `${op}: ${lhs} with ${rhs}`),
      make("p", {}, counts),
      make("dl", {}, ...lines),
    );
  }

  const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  addEventListener("click", ({ target }) => target.matches(".heat td") && choose(target));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") choose(null);
    const table = event.target.closest?.(".heat");
    if (!table || !steps[event.key]) return;
    event.preventDefault();
    if (!table.contains(chosen)) return choose(table.querySelector("td"));
    const [down, right] = steps[event.key];
    const next = table.rows[chosen.parentElement.rowIndex + down]?.cells[chosen.cellIndex + right];
    if (next?.matches("td")) choose(next);
  });
}

for (const code of all(".command code")) code.after(copyButton(code));
addFilter();
addCellPanel();
