// Sorting and filtering for long tables. A page shows everything without this.
const collator = new Intl.Collator(undefined, {numeric: true});

function figure(text) {
  return parseFloat(text.replace("−", "-").replace(/[,<>±≥≤$€£¥]/g, ""));
}

function searchable(text) {
  return text.toLowerCase().replaceAll("−", "-");
}

function compare(a, b, numeric, direction) {
  const blank = text => numeric ? isNaN(figure(text)) : text === "–";
  if (blank(a) || blank(b)) return blank(a) - blank(b);
  return direction * (numeric ? figure(a) - figure(b) : collator.compare(a, b));
}

function enhance(box) {
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")];
  const original = [...body.rows];
  const most = original.filter(row => !row.classList.contains("gk-folded")).length;
  const unfold = box.querySelector(".gk-unfold");
  const filter = Object.assign(document.createElement("input"), {type: "search", placeholder: "Filter rows"});
  const status = Object.assign(document.createElement("output"), {className: "gk-quiet"});
  filter.setAttribute("aria-label", "Filter rows");
  box.prepend(filter, status);

  function refresh() {
    const words = searchable(filter.value).split(/\s+/).filter(Boolean);
    let matches = 0;
    for (const row of body.rows) {
      const text = searchable([...row.cells].map(cell => cell.textContent).join(" "));
      row.hidden = !words.every(word => text.includes(word));
      if (!row.hidden) matches += 1;
      row.classList.toggle("gk-folded", !words.length && matches > most);
    }
    if (unfold) unfold.hidden = words.length > 0;
    status.value = words.length ? `${matches} of the ${original.length} rows on this page` : "";
  }

  // Each click moves on: rising, falling, then the report's own order.
  function sort(heading, column) {
    const order = {none: "ascending", ascending: "descending", descending: "none"}[heading.getAttribute("aria-sort")];
    for (const other of headings) other.setAttribute("aria-sort", other === heading ? order : "none");
    const numeric = heading.classList.contains("gk-number");
    const direction = order === "ascending" ? 1 : -1;
    const text = row => row.cells[column].textContent;
    const rows = [...original];
    if (order !== "none") rows.sort((a, b) => compare(text(a), text(b), numeric, direction));
    body.append(...rows);
    refresh();
  }

  filter.addEventListener("input", refresh);
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.setAttribute("aria-sort", "none");
    heading.addEventListener("click", () => sort(heading, column));
  });
}

document.querySelectorAll(".gk-long-table").forEach(enhance);
