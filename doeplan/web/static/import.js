// Any table as a new study: the user says what each column is, and sees how it is then read.
import { $, fillFields, make, onFile, onRemedy, query, showPart, slowJson, words } from "./common.js";

const ROLES = {
  factor: "Factor",
  categorical: "Factor, whose numbers are only labels",
  maximize: "Response: as high as possible",
  minimize: "Response: as low as possible",
  response: "Response, with no goal",
  block: "Block, such as a day or a batch",
  random: "Random grouping: a sample of lots or operators",
  covariate: "Covariate: measured, but not set",
  whole_plot: "Whole plot",
  trials: "Trials behind a count of successes",
  upper: "Upper bound of a response",
  notes: "Notes",
  unused: "Not used",
};
const FIXED = { run: "Run order", position: "Position in the block", fixed: "Fixed part of the recipe", label: "Label", excluded: "Reason to leave a run out" };
const RESPONSES = ["maximize", "minimize", "response"];
let file, how, columns = [], groupings = [], stack = [];
let previews = 0;
let answers = {}; // to the questions that the table raised
let restated = false; // whether the user has changed a role, and so every role is stated

function options() {
  const named = (...roles) => columns.filter(({ role }) => roles.includes(role)).map(({ name }) => name).filter((name, index, all) => all.indexOf(name) === index);
  const roles = Object.fromEntries(Object.keys(ROLES).map((role) => [role, named(role)]));
  // A column that the reader left aside by itself is not named: its header may stand twice. Lots and boxes stay as read.
  const unused = columns.filter(({ role, was }) => role === "unused" && was !== role).map(({ name }) => name);
  const random = columns.some(({ role, was }) => (role === "random") !== (was === "random")) ? roles.random : groupings;
  const stated = restated ? { ...roles, stack, unused, random, factor: named("factor", "categorical", "fixed"), response: named(...RESPONSES) } : {};
  return { ...answers, ...how, ...stated, maximize: roles.maximize, minimize: roles.minimize, title: $("[name=title]").value.trim() };
}

function line(column) {
  const choices = Object.entries(ROLES).map(([value, text]) => make("option", { value, selected: value === column.role }, text));
  const onchange = ({ target }) => {
    restated ||= ![column.role, target.value].every((role) => RESPONSES.includes(role));
    column.role = target.value;
    // There is one column of each of these.
    for (const other of columns.filter((each) => each !== column && each.role === column.role && ["notes", "whole_plot"].includes(each.role))) {
      other.role = other.field.value = "unused";
    }
    preview();
  };
  column.field = make("select", { onchange }, choices);
  column.field.setAttribute("aria-label", `Role of ${column.name}`);
  const role = FIXED[column.role] ?? column.field;
  const cells = [make("b", {}, column.header), role, make("span", { className: "hint" }, column.entries.join(" · "))];
  return make("tr", {}, cells.map((content) => make("td", { className: "t" }, content)));
}

async function preview(asked = options()) {
  const turn = (previews += 1);
  $("#create").disabled = true;
  const found = await slowJson($("#status"), "POST", `/api/tables?${query({ ...asked, preview: true })}`, file);
  if (turn !== previews) return; // a later one has the page, and may have been answered first
  showPart($("#as-read"), found?.html ?? "");
  $("#create").disabled = !found?.readable;
  return found;
}

// Takes the roles from the server's reading. While it has a question, no role is guessed.
async function readRoles(goal) {
  [columns, restated] = [[], false];
  const found = await preview({ ...answers, ...how });
  if (!found?.columns.length || found.question) return;
  columns = found.planned ? [] : found.columns.filter(({ header }) => header);
  groupings = found.groupings ?? [];
  stack = found.stack ?? answers.stack ?? [];
  $("[name=stack]").value = stack.join(", ");
  $("#grid").open ||= stack.length > 0;
  for (const column of columns) {
    column.was = column.role;
    column.role = ["categorical", "maximize", "minimize"].find((role) => answers[role]?.includes(column.name)) ?? column.role;
    if (goal && column.role === "response") column.role = goal;
  }
  if (!found.planned && !answers.response && !columns.some(({ role }) => RESPONSES.includes(role))) {
    // Results mostly stand on the right.
    answers.response = found.offered?.length ? found.offered : columns.filter(({ role }) => role === "factor").slice(-1).map(({ name }) => name);
    return readRoles();
  }
  $("#columns").replaceChildren(...columns.map(line));
  [$("#importing").hidden, $("#roles").hidden] = [false, found.planned];
}

onFile((picked, reading, isNew) => {
  [file, how] = [picked, reading];
  if (isNew) {
    answers = {};
    [$("[name=response]").value, $("#grid").open] = ["", false];
  }
  $("#importing").hidden = true;
  readRoles();
});

// The roles are read afresh, but a goal stays with the result.
$("#grid").onchange = ({ target }) => {
  if (target.name === "stack") stack = words(target.value);
  if (target.name === "response" && !stack.length) return;
  const name = $("[name=response]").value.trim();
  const goal = columns.find(({ role }) => RESPONSES.includes(role))?.role;
  answers = stack.length ? { stack, response: [name || "Result"] } : {};
  readRoles(stack.length ? goal : undefined);
};

onRemedy((remedy) => {
  if (columns.length) answers = options();
  for (const name of remedy.keys()) answers[name] = remedy.getAll(name).filter(Boolean);
  fillFields($("#reading"), remedy);
  $("#reading").onchange();
});

$("#create").onclick = async () => {
  const made = await slowJson($("#status"), "POST", `/api/tables?${query(options())}`, file);
  if (made) location.href = `/studies/${made.id}/report`;
};
