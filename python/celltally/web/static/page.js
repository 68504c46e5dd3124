"use strict";
// The server holds the files and the run; this script shows them. Names go in as text only.

const byId = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const form = byId("form");
const POLL_MILLISECONDS = 300;

class Refusal extends Error {
  constructor(parts) {
    super();
    this.parts = typeof parts === "string" ? [{ text: parts }] : parts;
  }
}

// XMLHttpRequest, since fetch cannot tell how far an upload has come.
function ask(method, path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onerror = () =>
      reject(new Refusal("celltally does not answer; start it again with 'celltally serve'"));
    request.onload = () =>
      request.status === 200
        ? resolve(request.response)
        : reject(new Refusal(request.response?.error ?? "open the address that celltally printed"));
    if (body === undefined || body instanceof File) return request.send(body);
    request.setRequestHeader("Content-Type", "application/json");
    request.send(JSON.stringify(body));
  });
}

function options() {
  const values = {};
  for (const control of form.querySelectorAll("[name]")) {
    values[control.name] = control.type === "checkbox" ? control.checked : control.value;
  }
  const dropped = [];
  const pooled = new Map();
  for (const row of byId("types").rows) {
    const [drop, pool] = row.querySelectorAll("input");
    const name = pool.value.trim();
    if (drop.checked) dropped.push(row.dataset.type);
    else if (name) pooled.set(name, [...(pooled.get(name) ?? []), row.dataset.type]);
  }
  return { ...values, drop_types: dropped, merge_types: Object.fromEntries(pooled) };
}

function showError(parts) {
  const pieces = parts.map(({ text, field }) => {
    if (!field) return text;
    const link = make("a", { href: `#${field}`, textContent: text });
    link.onclick = (event) => {
      event.preventDefault();
      byId("more").open ||= byId("more").contains(byId(field));
      byId(field).scrollIntoView({ block: "center" });
      byId(field).focus();
    };
    return link;
  });
  byId("error").replaceChildren(make("strong", { textContent: "That did not work: " }), ...pieces);
  byId("error").hidden = false;
  byId("error").focus();
}

function showStep(text, share) {
  if (byId("step").textContent !== text) byId("step").textContent = text;
  byId("progress").hidden = !text;
  if (share == null) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

function showFiles(files) {
  for (const [field, names] of Object.entries(files)) {
    const shown = names.length > 3 ? `${names[0]} and ${names.length - 1} more` : names.join(", ");
    byId(`${field}-names`).textContent = shown;
    form.querySelector(`[data-remove="${field}"]`).hidden = !names.length;
  }
}

function showResults(files) {
  const isNew = byId("results").hidden;
  byId("results").hidden = !files;
  if (!files || !isNew) return;
  const links = files
    .filter((name) => !name.endsWith(".zip"))
    .map((name) => make("a", { href: `results/${name}`, download: name, textContent: name }));
  byId("downloads").replaceChildren(...links);
  byId("report").src = "results/report.html";
  byId("results-title").focus();
  byId("results").scrollIntoView();
}

function showTypes(types) {
  const earlier = new Map([...byId("types").rows].map((row) => [row.dataset.type, row]));
  const rows = types.map((type) => {
    if (earlier.has(type)) return earlier.get(type);
    const row = byId("type-row").content.firstElementChild.cloneNode(true);
    const [drop, pool] = row.querySelectorAll("input");
    row.dataset.type = row.cells[0].textContent = type;
    drop.setAttribute("aria-label", `Leave out ${type}`);
    pool.setAttribute("aria-label", `Pool ${type} under the name`);
    return row;
  });
  byId("types").replaceChildren(...rows);
}

// With `suggest`, an unset column takes the one whose name looks right.
async function fillLists(suggest) {
  const { cell_type, sample } = options();
  let lists = { likely: {} };
  try {
    lists = await ask("POST", "lists", { cell_type, sample });
  } finally {
    for (const select of form.querySelectorAll("[data-list]")) {
      const names = lists[select.name] ?? [];
      const kept = names.includes(select.value) ? select.value : "";
      select.replaceChildren(select.options[0], ...names.map((name) => new Option(name, name)));
      select.value = kept || (suggest && lists.likely[select.name]) || "";
      select.disabled = !names.length;
    }
    showTypes(lists.types ?? []);
  }
  if (byId("cell_type").value !== cell_type || byId("sample").value !== sample) await fillLists();
}

// Shows the server's state, and follows a run to its end.
async function follow() {
  for (;;) {
    const { files, job } = await ask("GET", "state");
    showFiles(files);
    showResults(job.files);
    byId("inputs").disabled = job.status === "running";
    byId("stop").hidden = job.status !== "running";
    if (job.status !== "running") return job;
    showStep(job.step, job.share);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

async function upload(field, files) {
  await ask("DELETE", `files/${field}`);
  try {
    const { room, tooLarge } = await ask("GET", "state");
    if (files.reduce((sum, file) => sum + file.size, 0) > room) throw new Refusal(tooLarge);
    for (const file of files) {
      const path = `files/${field}?name=${encodeURIComponent(file.name)}`;
      await ask("PUT", path, file, (share) => showStep(`uploading ${file.name}`, share));
    }
  } catch (fault) {
    await ask("DELETE", `files/${field}`); // a part of a cohort must not pass for the whole
    throw fault;
  } finally {
    if (["cells", "cell_labels", "sample_sheet"].includes(field)) {
      showStep("reading the columns");
      await fillLists(field !== "sample_sheet");
    }
  }
}

// Tasks run one after another, so a run never starts before its uploads have ended.
let queue = Promise.resolve();
let waiting = 0;
function enqueue(task) {
  byId("run").disabled = ++waiting > 0;
  queue = queue
    .then(task)
    .finally(follow)
    .catch((fault) => showError(fault.parts ?? [{ text: String(fault) }]))
    .finally(() => {
      showStep("");
      byId("inputs").disabled = false;
      byId("stop").hidden = true;
      byId("run").disabled = --waiting > 0;
    });
}

function act(task) {
  byId("error").hidden = true;
  enqueue(task);
}

async function finish() {
  const job = await follow();
  if (job.error) throw new Refusal(job.error);
}

form.onchange = ({ target }) => {
  if (target.type === "file" && target.files.length) {
    const files = [...target.files];
    target.value = "";
    act(() => upload(target.id, files));
  } else if (["cell_type", "sample"].includes(target.id)) act(fillLists);
};
form.onclick = ({ target }) => {
  if (target.dataset.remove) act(() => upload(target.dataset.remove, []));
};
form.onsubmit = (event) => {
  event.preventDefault();
  showResults(null);
  act(() => ask("POST", "run", options()).then(finish));
};
byId("stop").onclick = () => ask("DELETE", "run").catch((fault) => showError(fault.parts));
// Another tab may have changed the files.
document.onvisibilitychange = () => document.hidden || enqueue(() => {});
enqueue(() => fillLists(true).then(finish));
