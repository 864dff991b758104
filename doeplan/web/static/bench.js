// One run at a time. What is typed is kept in the browser, as a draft, until the server says that it is saved.
import { $, $$, api, clearMarks, json, make, markField, query, runName, study, when } from "./common.js";

const SAVE_MILLISECONDS = 10000;
const REFRESH_MILLISECONDS = 5000;
const NEIGHBOURS = 60; // runs listed on each side of the current one
const form = $("#run");
let sheet = JSON.parse($("#start").textContent);
let shown; // the run on the page, as it was at the revision `seen`
let seen;
let lastResult;

const keyOf = (row) => `${row.run}.${row.repeat}`;
const draftKey = (row) => `doeplan-draft ${study} ${keyOf(row)}`;
const draftOf = (row) => JSON.parse(localStorage.getItem(draftKey(row)));
const columns = (...roles) => sheet.columns.filter(({ role }) => roles.includes(role));
const place = () => sheet.rows.findIndex((row) => keyOf(row) === keyOf(shown));
const textOf = (value) => String(value ?? "");
const changes = () =>
  Object.fromEntries($$("[name]", form).filter(({ name, value }) => value !== textOf(shown.entries[name])).map(({ name, value }) => [name, value]));

function field({ header, role, levels }) {
  let input = make(role === "notes" ? "textarea" : "input", { autocomplete: "off", rows: 1 });
  if (levels) input = make("select", {}, levels.map((level) => make("option", { value: level }, level)));
  else if (role !== "notes") input.inputMode = "decimal";
  Object.assign(input, { name: header, value: textOf(shown.entries[header]) });
  return make("label", { className: role === "notes" ? "field whole" : "field" }, make("span", {}, role === "notes" ? "Note" : header), input);
}

function tile(column, above) {
  const { header, label, unit } = column;
  const setting = shown.entries[header];
  const newPlot = columns("whole_plot").some((plot) => above?.entries[plot.header] !== shown.entries[plot.header]);
  const differs = above && above.entries[header] !== setting;
  let remark = column.hard_to_change && (newPlot || differs) ? "Set afresh" : differs && `Run ${runName(above)} had ${above.entries[header]}`;
  if (header in shown.planned) remark = `Planned: ${shown.planned[header]}`;
  const value = make("dd", {}, `${textOf(setting)} `, make("small", {}, unit));
  return make("div", { className: remark ? "changed" : "" }, make("dt", {}, label), value, make("dd", { className: "hint" }, remark || (above ? `As in run ${runName(above)}` : "")));
}

function show(row) {
  const draft = draftOf(row);
  [shown, seen] = [row, draft?.seen ?? sheet.revision];
  history.replaceState(null, "", `#${keyOf(row)}`);
  const groups = columns("block", "whole_plot").map(({ header }) => ` · ${header} ${textOf(row.entries[header])}`);
  $("#title").replaceChildren(`Run ${runName(row)}`, make("small", {}, groups, row.done && " · has its result"));
  $("#settings").replaceChildren(...columns("factor").map((column) => tile(column, sheet.rows[place() - 1])));
  $("#results").replaceChildren(...columns("trials", "response").map(field));
  $("#notes").replaceChildren(...columns("notes").map(field));
  $("#actual").replaceChildren(...columns("factor").map(field));
  for (const input of $$("[name]", form)) input.value = draft?.typed[input.name] ?? input.value;
  $("#departures").open = columns("factor").some(({ header }) => header in row.planned || header in (draft?.typed ?? {}));
  $("#previous").disabled = place() <= 0;
  $("#next").disabled = place() === sheet.rows.length - 1;
  $("#repeat").hidden = !row.done;
  lastResult = $("#results input");
  showFailure(null);
  keepDraft();
}

function keepDraft() {
  const typed = changes();
  const any = Object.keys(typed).length > 0;
  if (any) localStorage.setItem(draftKey(shown), JSON.stringify({ typed, seen }));
  else localStorage.removeItem(draftKey(shown));
  $("#unsaved").hidden = $("#discard").hidden = !any;
  showProgress();
}

function showProgress() {
  const near = sheet.rows.slice(Math.max(place() - NEIGHBOURS, 0), place() + NEIGHBOURS);
  const buttons = near.map((row) => {
    const state = draftOf(row) ? "unsaved" : row.done ? "done" : "open";
    const ariaCurrent = keyOf(row) === keyOf(shown) ? "true" : null;
    const mark = { unsaved: " !", done: " ✓", open: "" }[state];
    return make("button", { className: state, title: state, ariaCurrent, onclick: () => goTo(row) }, runName(row) + mark);
  });
  $("#strip").replaceChildren(...buttons);
  Object.assign($(".meter progress"), { max: sheet.runs, value: sheet.done });
  $(".meter span").textContent = `${sheet.done} of ${sheet.runs} runs done`;
}

function goTo(row) {
  if (form.inert) return;
  const warning = draftOf(shown) && make("p", { className: "notice bad" }, `Run ${runName(shown)} is not saved. What you typed is kept: go back and save it.`);
  $("#notice").replaceChildren(warning || "");
  show(row);
}

function showFailure(error) {
  form.classList.toggle("failed", Boolean(error));
  $("#failure").hidden = !error;
  $("#save").textContent = error ? "Try again" : "Save and go on";
  clearMarks(form);
  if (!error) return;
  const lines = error.conflicts.map(({ column, current, source, time }) => `${column} was set to ${current ?? "empty"} meanwhile (${source}, ${when(time)}).`);
  for (const { place, message } of error.problems) {
    const input = $$("[name]", form).find(({ name }) => name === place);
    if (input) markField(input, message);
    lines.push(message);
  }
  const choices = error.conflicts.length > 0 && [
    make("button", { type: "button", onclick: () => save(error.revision) }, "Replace it with mine"),
    make("button", { type: "button", onclick: () => discard(error.conflicts.map(({ column }) => column)) }, "Keep theirs"),
  ];
  const text = [...(lines.length ? lines : [error.message]), "What you typed is still here."].map((line) => make("p", {}, line));
  $("#failure").replaceChildren(make("h2", {}, `Run ${runName(shown)} is NOT saved`), ...text, make("div", { className: "actions" }, choices));
  $("#failure").scrollIntoView({ block: "center" });
}

async function refresh() {
  const signal = AbortSignal.timeout(SAVE_MILLISECONDS);
  const now = await json("GET", `${api}?after=${sheet.revision}`, undefined, { signal }).catch(() => sheet);
  if (now.revision > sheet.revision) sheet = now;
}

async function save(revision) {
  const [row, typed, who] = [shown, changes(), $("#who").value.trim()];
  if (!Object.keys(typed).length && !row.done) return markField(lastResult, "Enter the result, or press Next to skip this run.");
  const options = query({ repeat: row.repeat, revision, source: who ? `Bench: ${who}` : "Bench" });
  form.inert = true;
  $("#save").textContent = "Saving…";
  try {
    const signal = AbortSignal.timeout(SAVE_MILLISECONDS);
    if (Object.keys(typed).length) row.entries = (await json("PATCH", `${api}/runs/${row.run}?${options}`, typed, { signal })).entries ?? {};
    localStorage.removeItem(draftKey(row));
    row.done = columns("response").some(({ header }) => textOf(row.entries[header]));
    await refresh();
  } catch (error) {
    return showFailure(Object.assign(error, { conflicts: error.conflicts ?? [], problems: error.problems ?? [] }));
  } finally {
    form.inert = false;
  }
  const next = [...sheet.rows.slice(place() + 1), ...sheet.rows].find((each) => !each.done);
  const results = columns("response").map(({ label, header }) => `${label} ${row.entries[header] ?? "empty"}`);
  const findings = $("[data-choices]");
  const end = !next && [" Every run has a result. ", make("a", { href: findings.href }, `Go on to the ${findings.text.toLowerCase()}`)];
  $("#notice").replaceChildren(make("p", { className: "notice good" }, `Saved run ${runName(row)}: ${results.join(", ")}.`, end));
  show(next ?? sheet.rows[place()] ?? sheet.rows[0]);
  scrollTo(0, 0);
  if (next && matchMedia("(pointer: fine)").matches) lastResult?.focus({ preventScroll: true }); // a tablet's keyboard would hide the settings
}

// Drops what was typed in these columns, and shows what the study has now.
async function discard(headers) {
  await refresh();
  const typed = Object.fromEntries(Object.entries(changes()).filter(([header]) => !headers.includes(header)));
  localStorage.setItem(draftKey(shown), JSON.stringify({ typed, seen }));
  show(sheet.rows[place()] ?? sheet.rows[0]);
}

function repeatOf(run) {
  const { repeat, entries, planned } = sheet.rows.findLast((row) => row.run === run);
  const blank = Object.fromEntries(columns("response", "notes").map(({ header }) => [header, null]));
  return { run, repeat: repeat + 1, entries: { ...entries, ...blank }, planned };
}

function rowInAddress() {
  const repeats = sheet.rows.filter(({ run }) => location.hash.startsWith(`#${run}.`)).map(({ run }) => repeatOf(run));
  return [...sheet.rows, ...repeats].find((row) => `#${keyOf(row)}` === location.hash);
}

form.onsubmit = (event) => {
  event.preventDefault();
  clearMarks(form);
  save(seen);
};
form.oninput = keepDraft;
$("#results").addEventListener("focusin", ({ target }) => (lastResult = target));
// Enter moves on through the results, and saves at the last.
$("#results").onkeydown = (event) => {
  const next = event.key === "Enter" && event.target.closest(".field").nextElementSibling;
  if (!next) return;
  event.preventDefault();
  $("input", next).focus();
};
// A tablet's number pad has none of these keys.
for (const button of $$(".signs button")) {
  button.onclick = () => {
    const [, bound, minus, rest] = lastResult.value.match(/^([<>]?)(-?)(.*)$/);
    const toggled = (had) => (had === button.value ? "" : button.value);
    if (!button.value) lastResult.inputMode = lastResult.inputMode === "text" ? "decimal" : "text";
    else lastResult.value = button.value === "-" ? bound + toggled(minus) + rest : toggled(bound) + minus + rest;
    lastResult.focus();
    keepDraft();
  };
}
$("#previous").onclick = () => goTo(sheet.rows[place() - 1]);
$("#next").onclick = () => goTo(sheet.rows[place() + 1]);
$("#repeat").onclick = () => goTo(repeatOf(shown.run));
$("#discard").onclick = () => discard(Object.keys(changes()));
$("#who").value = localStorage.getItem("doeplan-who") ?? "";
$("#who").oninput = ({ target }) => localStorage.setItem("doeplan-who", target.value);
addEventListener("hashchange", () => goTo(rowInAddress() ?? shown));
addEventListener("beforeunload", (event) => draftOf(shown) && event.preventDefault());
setInterval(async () => {
  if (document.hidden) return;
  await refresh();
  const now = sheet.rows[place()];
  if (now && !form.inert && !draftOf(shown) && JSON.stringify(now.entries) !== JSON.stringify(shown.entries)) show(now);
  else showProgress();
}, REFRESH_MILLISECONDS);

show(rowInAddress() ?? sheet.rows.find(draftOf) ?? sheet.rows.find((row) => !row.done) ?? sheet.rows[0]);
