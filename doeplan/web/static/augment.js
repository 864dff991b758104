// Proposes further runs for the aim that is picked, and adds them once they have been seen.
import { fillAssignments, readAssignments } from "./choices.js";
import { $, $$, api, counted, fillFields, onRemedy, query, showPart, slowJson, study, valuesIn } from "./common.js";

const form = $("#request");
const { goals, held } = JSON.parse($("#carried").textContent); // from other pages
const holds = $$("#holding [name]");
const way = () => $("[name=way]:checked");

function withdraw() {
  $("#decision").hidden = true;
  for (const part of ["#outlook", "#proposal", "#status"]) $(part).replaceChildren();
  $("#other").hidden = way().value !== "other";
  const aim = way().dataset.aim ?? $("[name=aim]").value;
  for (const field of $$("[data-idle]")) field.hidden = Boolean(aim) && field.dataset.idle.split(" ").includes(aim);
}

function asked() {
  const given = $$(".field [name]:not([name=hold])", form).filter((field) => field.value.trim() && !field.closest("[hidden]"));
  const options = given.map((field) => [field.name, field.dataset.repeats ? valuesIn(field) : valuesIn(field)[0]]);
  const kept = new URLSearchParams();
  readAssignments(holds, kept);
  return { ...goals, hold: kept.getAll("hold"), ...(way().value === "ascent" && { aim: "ascent" }), ...Object.fromEntries(options) };
}

form.oninput = withdraw;
form.onsubmit = async (event) => {
  event.preventDefault();
  withdraw();
  const found = await slowJson($("#status"), "POST", `/parts/${study}/augment`, asked());
  if (!found) return;
  showPart($("#outlook"), found.outlook);
  showPart($("#proposal"), found.html);
  $("#decision").hidden = false;
  $("#add").textContent = `Add ${counted(found.runs, "run")} ${found.stop ? "all the same" : "to the study"}`;
  $("#add").classList.toggle("primary", !found.stop);
  $("#add").onclick = async () => {
    if (await slowJson($("#status"), "POST", `${api}/runs`, found.options)) location.href = `/studies/${study}`;
  };
  $("#status").scrollIntoView();
};

function propose(options) {
  fillFields(form, options);
  if (options.has("hold")) fillAssignments(holds, options);
  const aim = options.get("aim");
  const own = aim ? $$("[name=way]").find(({ dataset }) => dataset.aim === aim) : !options.get("model") && way();
  (own || $("[name=way][value=other]")).checked = true;
  form.requestSubmit();
}

onRemedy(propose);
withdraw();
fillAssignments(holds, query({ hold: held }));
if (location.hash) propose(new URLSearchParams(location.hash.slice(1))); // from a remedy on another page
