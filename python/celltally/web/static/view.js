// What the page shows. Names go in as text only.

export const byId = (id) => document.getElementById(id);
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function showError(parts) {
  const pieces = parts.flatMap(({ text, field }) => {
    const [words, ...table] = text.split("\n");
    if (!field) return table.length ? [words, make("samp", { textContent: table.join("\n") })] : text;
    const link = make("a", { href: `#${field}`, textContent: text });
    link.onclick = (event) => {
      event.preventDefault();
      byId(field).closest("details")?.setAttribute("open", "");
      byId(field).scrollIntoView({ block: "center" });
      byId(field).focus();
    };
    return link;
  });
  byId("error").replaceChildren(make("strong", { textContent: "That did not work: " }), ...pieces);
  byId("error").hidden = false;
  byId("error").focus({ preventScroll: true });
}

export function showStep(text, share) {
  if (byId("step").textContent !== text) byId("step").textContent = text;
  byId("work").hidden = !text;
  if (share == null) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

export function disable(selector, disabled) {
  for (const control of document.querySelectorAll(selector)) control.disabled = disabled;
}

export function showFiles(files, example) {
  for (const [field, names] of Object.entries(files)) {
    const shown = names.length > 3 ? `${names[0]} and ${names.length - 1} more` : names.join(", ");
    byId(`${field}-names`).textContent = shown;
    document.querySelector(`[data-remove="${field}"]`).hidden = !names.length;
  }
  byId("no-files").hidden = Object.values(files).some((names) => names.length);
  byId("example").hidden = !example;
}

export function showResults(job) {
  const isNew = byId("results").hidden;
  byId("results").hidden = !job?.files;
  if (!job?.files || !isNew) return;
  const link = (name) => make("a", { href: `results/${name}`, download: name, textContent: name });
  byId("files").replaceChildren(...job.files.map(link));
  byId("figures").replaceChildren(...job.figures.map(figureLinks));
  byId("report").src = "results/report.html";
  byId("results-title").focus();
  byId("results").scrollIntoView();
}

function figureLinks(name) {
  const links = fromTemplate("figure-links");
  const title = `Figure of the ${name.replaceAll("_", " ")}`;
  links.firstElementChild.textContent = title;
  for (const button of links.querySelectorAll("button")) {
    button.dataset.download = `${name}.${button.dataset.suffix}`;
    button.setAttribute("aria-label", `${title} as ${button.textContent}`);
  }
  return links;
}

export function showComparison(comparison) {
  const isNew = byId("comparison").hidden;
  byId("comparison").hidden = !comparison;
  if (!comparison || !isNew) return;
  const { notes, picture, caption, headings, rows, figures } = comparison;
  byId("comparison-notes").replaceChildren(...notes.map((line) => make("li", { textContent: line })));
  byId("comparison-notes").hidden = !notes.length;
  // The time keeps the browser from showing the picture of an earlier comparison.
  const src = `comparison/${picture.name}?${Date.now()}`;
  Object.assign(byId("comparison-picture"), { src, width: picture.width });
  const table = byId("effects");
  table.caption.textContent = caption;
  table.tHead.replaceChildren(tableRow(headings, "col"));
  table.tBodies[0].replaceChildren(...rows.map((texts) => tableRow(texts, "row")));
  byId("comparison-figures").replaceChildren(...figures.map(figureLinks));
}

function tableRow(texts, scope) {
  const row = make("tr");
  for (const [place, textContent] of texts.entries()) {
    const isHeading = scope === "col" || place === 0;
    row.append(isHeading ? make("th", { textContent, scope }) : make("td", { textContent }));
  }
  return row;
}

// A list keeps its choice if that is still offered, and else takes `otherwise`.
export function showList(select, names = [], otherwise = "") {
  const kept = names.includes(select.value) ? select.value : "";
  select.replaceChildren(select.options[0], ...names.map((name) => new Option(name, name)));
  select.value = kept || otherwise;
  select.disabled = !names.length;
}

// A row of two inputs for each name, which keeps what was entered. `labels` names its inputs.
export function showRows(id, names, labels) {
  const earlier = new Map([...byId(id).rows].map((row) => [row.dataset.name, row]));
  const rows = names.map((name) => {
    if (earlier.has(name)) return earlier.get(name);
    const row = fromTemplate(`${id}-row`);
    row.dataset.name = row.cells[0].textContent = name;
    row.querySelectorAll("input").forEach((input, at) => (input.ariaLabel = labels(name)[at]));
    return row;
  });
  byId(id).replaceChildren(...rows);
}

// Each row's name, followed by its inputs.
export function readRows(id) {
  return [...byId(id).rows].map((row) => [row.dataset.name, ...row.querySelectorAll("input")]);
}
