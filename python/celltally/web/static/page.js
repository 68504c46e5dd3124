// The server holds the files, the run and the comparison; this script asks for them in turn.

import { Refusal, Stopped, ask, stopRequests } from "./requests.js";
import * as view from "./view.js";

const { byId, showStep } = view;
const [form, comparisonForm] = [byId("form"), byId("comparison-form")];
const POLL_MILLISECONDS = 100;
const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));

function namedValues(owner) {
  const controls = [...owner.querySelectorAll("[name]")];
  const value = (control) => (control.type === "checkbox" ? control.checked : control.value);
  return Object.fromEntries(controls.map((control) => [control.name, value(control)]));
}

function runOptions() {
  const dropped = [];
  const pooled = new Map();
  for (const [type, drop, pool] of view.readRows("types")) {
    const name = pool.value.trim();
    if (drop.checked) dropped.push(type);
    else if (name) pooled.set(name, [...(pooled.get(name) ?? []), type]);
  }
  return { ...namedValues(form), drop_types: dropped, merge_types: Object.fromEntries(pooled) };
}

function comparisonOptions() {
  const ticked = (at) => view.readRows("columns").flatMap((row) => (row[at].checked ? row[0] : []));
  return { ...namedValues(comparisonForm), covariates: ticked(1), categorical: ticked(2) };
}

// A file that cannot be read empties its lists. A stop leaves them as they are.
async function showAnswer(request, show) {
  try {
    show(await request);
  } catch (fault) {
    if (!(fault instanceof Stopped)) show({});
    throw fault;
  }
}

// With `suggest`, an unset column takes the one whose name looks right.
async function fillLists(suggest) {
  const { cell_type, sample } = runOptions();
  showStep("reading the columns");
  await showAnswer(ask("POST", "lists", { cell_type, sample }), (lists) => {
    for (const select of form.querySelectorAll("[data-list]")) {
      view.showList(select, lists[select.name], suggest ? lists.likely?.[select.name] : "");
    }
    const labels = (type) => [`Leave out ${type}`, `Pool ${type} under the name`];
    view.showRows("types", lists.types ?? [], labels);
  });
  if (byId("cell_type").value !== cell_type || byId("sample").value !== sample) await fillLists();
}

async function fillSheetLists() {
  showStep("reading the sheet");
  await showAnswer(ask("POST", "comparison/lists", { trait: byId("trait").value }), (lists) => {
    for (const select of comparisonForm.querySelectorAll("[data-list]")) {
      view.showList(select, lists[select.name === "control" ? "control" : "columns"]);
    }
    const labels = (name) => [`Adjust for ${name}`, `The numbers of ${name} name groups`];
    view.showRows("columns", lists.columns ?? [], labels);
    byId("covariate-options").hidden = !lists.columns;
  });
}

// Shows the server's state, and follows a run to its end.
async function follow() {
  for (;;) {
    const { files, example, job, comparison } = await ask("GET", "state");
    view.showFiles(files, example);
    view.showResults(job);
    view.showComparison(comparison);
    view.disable(".inputs", job.status === "running");
    if (job.status !== "running") return job;
    showStep(job.step, job.share);
    await pause();
  }
}

async function finish() {
  const job = await follow();
  if (job.error) throw new Refusal(job.error);
  if (job.files) await fillSheetLists();
}

// Each press of Stop ends the tasks that were asked for before it.
let stops = 0;

async function upload(field, files) {
  const stopsBefore = stops;
  const endsExample = field === "bulk" && !byId("example").hidden;
  const readColumns = async () => {
    if (field === "sheet") return fillSheetLists();
    if (["cells", "cell_labels"].includes(field)) return fillLists(true);
    if (field === "sample_sheet" || endsExample) return fillLists();
  };
  await ask("DELETE", `files/${field}`);
  try {
    const { room, tooLarge } = await ask("GET", "state");
    if (files.reduce((sum, file) => sum + file.size, 0) > room) throw new Refusal(tooLarge);
    for (const file of files) {
      if (stops !== stopsBefore) throw new Stopped();
      const path = `files/${field}?name=${encodeURIComponent(file.name)}`;
      await ask("PUT", path, file, (share) => showStep(`uploading ${file.name}`, share));
    }
  } catch (fault) {
    await ask("DELETE", `files/${field}`); // a part of a cohort must not pass for the whole
    if (!(fault instanceof Stopped)) await readColumns();
    throw fault;
  }
  await readColumns().catch(async (fault) => {
    if (fault instanceof Stopped) await ask("DELETE", `files/${field}`);
    throw fault;
  });
}

async function compare() {
  view.showComparison(null);
  showStep("comparing");
  view.showComparison(await ask("POST", "comparison", comparisonOptions()));
  byId("comparison").focus({ preventScroll: true });
  byId("comparison-title").scrollIntoView();
}

async function download(name) {
  showStep(`making ${name}`);
  await ask("POST", `downloads/${name}`);
  view.make("a", { href: `downloads/${name}`, download: name }).click();
}

async function useExample() {
  showStep("simulating the example");
  await ask("POST", "example");
  await fillLists(true);
}

function report(fault) {
  if (!(fault instanceof Stopped)) view.showError(fault.parts ?? [{ text: String(fault) }]);
}

// Tasks run one after another, so a run never starts before its uploads have ended.
let queue = Promise.resolve();
let waiting = 0;
function enqueue(task) {
  const stopsBefore = stops;
  view.disable("[data-waits]", ++waiting > 0);
  queue = queue
    .then(() => stops === stopsBefore && task())
    .finally(follow)
    .catch(report)
    .finally(() => {
      showStep("");
      view.disable(".inputs", false);
      view.disable("[data-waits]", --waiting > 0);
    });
}

// A request that is still on its way outlives one stop, so it is repeated until the tasks end.
function stop() {
  stops++;
  const ended = queue.then(() => true);
  const repeat = async () => {
    do await stopRequests();
    while (!(await Promise.race([ended, pause()])));
  };
  queue = Promise.all([ended, repeat().catch(report)]);
}

function act(task) {
  byId("error").hidden = true;
  enqueue(task);
}

document.onchange = ({ target }) => {
  if (target.type === "file" && target.files.length) {
    const files = [...target.files];
    target.value = "";
    act(() => upload(target.id, files));
  } else if (["cell_type", "sample"].includes(target.id)) act(() => fillLists());
  else if (target.id === "trait") act(fillSheetLists);
};
document.onclick = ({ target }) => {
  if (target.dataset.remove) act(() => upload(target.dataset.remove, []));
  if (target.dataset.download) act(() => download(target.dataset.download));
};
form.onsubmit = (event) => {
  event.preventDefault();
  view.showResults(null);
  act(() => ask("POST", "run", runOptions()).then(finish));
};
comparisonForm.onsubmit = (event) => {
  event.preventDefault();
  act(compare);
};
byId("use-example").onclick = () => act(useExample);
byId("stop").onclick = stop;
// Another tab may have changed the files.
document.onvisibilitychange = () => document.hidden || enqueue(() => {});
// The lists must wait for a run that is under way, so a reloaded page follows that first.
enqueue(() => follow().then(() => fillLists(true)).then(finish));
