// The fields of the form for a study: what they hold, and which of them the question and the other answers call for.
// data-only and data-leads name questions; data-kind, -goal, -role and -type name values of the list of that name.
// Only what data-kind, -goal or -role hides is left out of the study. Any other field shows while it holds something.
import { $, $$, clearMarks, make, words } from "./common.js";

const TABLES = ["factors", "responses", "covariates", "causes", "at_most", "never", "bounds"];
const STARTS = {
  screen: { factors: [{}, {}, {}, {}], responses: [{}] },
  optimize: { factors: [{}, {}], responses: [{ goal: "maximize" }] },
  compare: { factors: [{ kind: "labels" }], responses: [{}] },
  recipe: { factors: Array(3).fill({ kind: "mixture" }), responses: [{ goal: "maximize" }] },
  window: { factors: [{}, {}], responses: [{}], model: "quadratic" },
};
const EXAMPLES = {
  name: { range: "Temperature", numbers: "Speed", labels: "Supplier", mixture: "Resin", fixed: "Water" },
  levels: { numbers: "10, 12, 15", labels: "North, South" },
};
export const form = $("#study");
let question = "";

const fieldsOf = (table) => $$(`[data-table="${table}"] [name]`);
const rowsOf = (table) => $$(`#${table} > .row`);
const fieldsIn = (row) => $$(".field:not([hidden]) [name]", row);
const valuesOf = (fields) => Object.fromEntries(fields.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]));
const names = (list, word) => (list ?? "").split(" ").includes(word);
const isSet = (field) => (field.type === "checkbox" ? field.checked !== field.defaultChecked : field.matches("select") ? field.selectedIndex > 0 : field.value.trim() !== "");
const holdsSomething = (element) => $$("[name]", element).some(isSet);

function fill(fields, values) {
  for (const field of fields) {
    const value = values[field.name];
    if (field.type === "checkbox") field.checked = value ?? field.defaultChecked;
    else field.value = value ?? field.options?.[0].value ?? "";
  }
}

export function addRow(table, values = STARTS[question]?.[table]?.[0] ?? {}) {
  const row = $(`#${table}-row`).content.firstElementChild.cloneNode(true);
  fill($$("[name]", row), values);
  if (values.name && table !== "causes") row.dataset.was = values.name;
  $(".remove", row).onclick = () => {
    row.remove();
    $(`[data-add=${table}]`).focus();
    for (const type of ["input", "change"]) $(`#${table}`).dispatchEvent(new Event(type, { bubbles: true }));
  };
  if (rowsOf(table).length) for (const field of $$("[name=name], [name=formula]", row)) field.placeholder = "";
  $(`#${table}`).append(row);
  row.further = $$(":scope > details:not(.third) .field", row);
  for (const third of $$(".third", row)) third.open = holdsSomething(third);
  arrange(row);
  suitRow(row);
  return row;
}

// Brings out the fields that the question needs, and those that are filled in.
function arrange(row) {
  const [first, more] = $$(".fields", row);
  for (const field of row.further) {
    const isAsked = names(field.dataset.leads, question) || holdsSomething(field) || (field.dataset.goal && $("[name=goal]", row).value);
    (isAsked ? first : more).append(field);
  }
}

function suitRow(row) {
  for (const key of ["kind", "goal", "role"]) {
    for (const field of $$(`[data-${key}]`, row)) field.hidden = !names(field.dataset[key], $(`[name=${key}]`, row).value);
  }
  const kind = $("[name=kind]", row)?.value;
  if (!kind) return;
  $("[name=levels]", row).placeholder = EXAMPLES.levels[kind] ?? "";
  $("[name=name]", row).placeholder = row.previousElementSibling ? "" : EXAMPLES.name[kind];
}

// Shows what the answers so far call for.
export function suit() {
  const chosen = (name) => $$(`#factors [name=${name}]`).map(({ value }) => value);
  $("#asked").hidden = !question;
  $$(".row", form).forEach(suitRow);
  for (const part of $$("[data-only]", form)) part.hidden = !names(part.dataset.only, question) && !holdsSomething(part);
  for (const part of $$("[data-type]", form)) part.hidden = !names(part.dataset.type, $("[name=type]").value) && !holdsSomething(part);
  $("#total").hidden = !chosen("kind").includes("mixture") && !holdsSomething($("#total"));
  $("#grouping").hidden = !chosen("hard_to_change").some(Boolean) && !holdsSomething($("#grouping"));
  for (const field of $$("[name=subplots], [name=strips]")) {
    field.closest(".field").hidden = !["hard", "very"].every((kind) => chosen("hard_to_change").includes(kind)) && !isSet(field);
  }
  $("#thrift").hidden = !/^\s*\d+\s*$/.test($("[name=runs]").value) || Boolean(document.body.dataset.study);
  for (const topic of $$(".topic")) $(".in-use", topic).hidden = !holdsSomething(topic);
}

// Lists in which nothing is typed yet start again as the new question has them.
export function ask(chosen) {
  const [model, before] = [$("[name=model]"), STARTS[question]];
  question = chosen;
  if (model.value === (before?.model ?? "")) model.value = STARTS[question].model ?? "";
  for (const table of ["factors", "responses"]) {
    if (!$$(`#${table} input`).some(isSet)) setRows(table, STARTS[question][table]);
    rowsOf(table).forEach(arrange);
  }
  openTopics();
}

// A condition's fields offer the factors, and the levels of the one that is named.
export function offerNames(field) {
  const offer = (list, values) => $(list).replaceChildren(...values.filter(Boolean).map((value) => make("option", { value })));
  const factors = rowsOf("factors").map((row) => valuesOf(fieldsIn(row)));
  const named = $("[list=factor-names]", field.closest(".fields")).value.trim();
  offer("#factor-names", factors.map(({ name }) => name.trim()));
  offer("#level-names", words(factors.find(({ name }) => name.trim() === named)?.levels ?? ""));
}

function openTopics() {
  $("#formulas").open = holdsSomething($("#formulas"));
  for (const topic of $$(".topic")) topic.open = names(topic.dataset.opens, question) || holdsSomething(topic);
}

function setRows(table, rows) {
  $(`#${table}`).replaceChildren();
  for (const row of rows) addRow(table, row);
}

export function read() {
  const lists = TABLES.map((table) => [table, rowsOf(table).map((row) => valuesOf(fieldsIn(row)))]);
  return { question, ...valuesOf(fieldsOf("")), design: valuesOf(fieldsOf("design")), ...Object.fromEntries(lists) };
}

export function show(values) {
  question = values.question ?? "";
  for (const radio of $$("[name=question]")) radio.checked = radio.value === question;
  clearMarks(form);
  fill(fieldsOf(""), values);
  fill(fieldsOf("design"), values.design ?? {});
  for (const table of TABLES) setRows(table, values[table] ?? []);
  openTopics();
  suit();
}

// The field that a fault's place names, as in "factors.2.low" or "design.runs".
export function fieldAt(place) {
  const [table, ...rest] = (place ?? "").split(".");
  if (!TABLES.includes(table)) {
    const field = table === "design" ? fieldsOf(table).find(({ name }) => name === rest[0]) : fieldsOf("").find(({ name }) => name === table);
    for (let part = field; part && part !== form; part = part.parentElement) part.hidden = false;
    return field;
  }
  const named = rowsOf(table).find((row) => $("[name=name]", row)?.value.trim() === rest[0]);
  const row = /^\d+$/.test(rest[0]) ? rowsOf(table)[rest[0]] ?? addRow(table) : table === "at_most" ? rowsOf(table).length === 1 && rowsOf(table)[0] : named;
  return row && (fieldsIn(row).find(({ name }) => name === rest[1]) ?? $("[name=kind], [name=goal], [name=role], [name=of], [name=levels]", row));
}
