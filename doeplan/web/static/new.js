// The form for a study, then the choice of a design. The server reads the form, which is sent as it was typed.
import { $, $$, clearMarks, download, fillFields, json, make, markField, onRemedy, query, request, showPart, showRefusal, slowJson, study as edited } from "./common.js";
import { saveEdit } from "./editing.js";
import { addRow, ask, fieldAt, form, offerNames, read, show, suit } from "./study-form.js";

const DRAFT = "doeplan-form";
let edits = 0;

// Designs that were compared for other answers are dropped.
function changed() {
  suit();
  edits += 1;
  $("#comparison").replaceChildren();
  if (!edited) sessionStorage.setItem(DRAFT, JSON.stringify(read()));
}

function start(values) {
  show(values);
  changed();
  drawCauses();
}

async function drawCauses() {
  const { causes, responses } = read();
  const drawn = causes.length && (await json("POST", "/parts/form/causes", { causes, responses }).catch(() => null));
  showPart($("#diagram"), drawn?.html ?? "");
}

function showFaults(error, status = $("#status")) {
  const keyed = error.key && !error.problems.length;
  const problems = keyed ? [{ place: error.key, fault: error.fault }] : error.problems;
  const elsewhere = problems.filter(({ place, fault }) => {
    const field = fieldAt(place);
    if (field) markField(field, fault);
    return !field;
  });
  showRefusal(status, { ...error, message: error.fault ?? error.message, problems: keyed ? [] : elsewhere });
  if (error.buttons) return; // the remedy stands with the refusal
  $("[aria-invalid]", form)?.focus();
  $("[aria-invalid]", form)?.scrollIntoView({ block: "center" });
}

async function checked(values = read()) {
  clearMarks(form);
  return json("POST", "/parts/form/check", values).catch(showFaults);
}

async function plan(study, status) {
  const made = await slowJson(status, "POST", "/api/studies", study, showFaults);
  if (!made) return;
  sessionStorage.removeItem(DRAFT);
  location.href = `/studies/${made.id}`;
}

async function compare(study, budgets, editsThen) {
  const { runs, replicates = 1, center_points: centre = 0 } = study.design ?? {};
  const budget = query({ runs: runs && $("[name=thrifty]").checked ? `..${runs * replicates + centre}` : budgets });
  const found = await slowJson($("#status"), "POST", `/parts/comparison?${budget}`, study, showFaults);
  if (!found) return;
  if (edits !== editsThen) return form.requestSubmit();
  showPart($("#comparison"), found.html);
  for (const button of $$("[data-choose]")) button.onclick = () => plan(found.studies[button.dataset.choose], $("#choice-status"));
  for (const button of $$("#rounds .remedy")) {
    const runs = Number(new URLSearchParams(button.dataset.query).get("runs"));
    const onclick = () => plan({ ...study, design: { ...study.design, runs } }, $("#choice-status"));
    button.replaceWith(make("button", { onclick }, `Plan a first round of ${runs} runs`));
  }
  location.hash = "designs";
  showStep();
}

function showStep() {
  const [wanted, ready] = [location.hash === "#designs", $("#comparison").hasChildNodes()];
  if (wanted && !ready) return form.requestSubmit();
  [form.hidden, $("#choosing").hidden] = [wanted, !wanted];
  scrollTo(0, 0);
  if (wanted) $("#choosing h1").focus();
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if ($("#asked").hidden) return;
  const [values, editsThen] = [read(), edits];
  const budgets = !edited && values.design.runs.includes(",") ? values.design.runs : "";
  if (budgets) values.design.runs = "";
  const study = await checked(values);
  if (!study) return;
  if (!edited) return compare(study, budgets, editsThen);
  const renamed = Object.fromEntries($$("[data-was]").map((row) => [row.dataset.was, $("[name=name]", row).value.trim()]));
  saveEdit($("#status"), study, renamed, showFaults);
};
form.oninput = ({ target }) => {
  if (target.name === "question") ask(target.value);
  if (target.closest(".field")) clearMarks(target.closest(".field"));
  changed();
};
form.onchange = ({ target }) => target.closest("#causes, #responses") && drawCauses();
$("#never").addEventListener("focusin", ({ target }) => target.list && offerNames(target));
$("#plan").onclick = async () => {
  const study = await checked();
  if (study) plan(study, $("#status"));
};
for (const button of $$("[data-add]")) button.onclick = () => $("input, select", addRow(button.dataset.add)).focus();
for (const button of $$("#clear")) button.onclick = () => confirm("Empty the form?") && start({});
$("#back").onclick = () => history.back();
$("#export").onclick = () => {
  clearMarks(form);
  request("POST", "/parts/form/export", read()).then(download, (error) => showFaults(error, $("#file-status")));
};
$("#import").onchange = async ({ target }) => {
  const [file] = target.files;
  $("#file-status").replaceChildren();
  await json("POST", `/parts/form/import?${query({ name: file.name })}`, file).then(start, (error) => showRefusal($("#file-status"), error));
  target.value = "";
};
for (const picker of $$("[data-fills]")) {
  picker.onchange = async () => {
    const [[file], field] = [picker.files, $(`[name=${picker.dataset.fills}]`)];
    clearMarks(field.closest(".field"));
    const fill = ({ text }) => Object.assign(field, { value: text, rows: 6 });
    await json("POST", `/parts/form/table?${query({ name: file.name })}`, file).then(fill, ({ message }) => markField(field, message));
    picker.value = "";
    changed();
  };
}
onRemedy((options) => {
  if (options.has("model")) {
    const isListed = [...$("[name=model]").options].some(({ value }) => value === options.get("model"));
    $("[name=terms]").value = "";
    if (!isListed) options.set("terms", options.get("model"));
  }
  for (const table of $$('[data-table="design"]')) fillFields(table, options);
  changed();
  form.hidden = false; // it has the progress, and any refusal
  $("#choosing").hidden = true;
  form.requestSubmit();
  $("#status").scrollIntoView({ block: "center" });
});
addEventListener("hashchange", showStep);

start(JSON.parse($("#start").textContent) ?? JSON.parse(sessionStorage.getItem(DRAFT)) ?? {});
if (!edited) history.replaceState(null, "", "/new");
