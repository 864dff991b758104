// One run at a time.
import { $, $$, api, make, markField, query, runName } from "./common.js";
import { clearFailure, showFailure } from "./bench-failure.js";
import { allRows, columns, nextAfter, noteSaved, orphans, promptly, refresh, repeatOf, sheet, textOf } from "./bench-sheet.js";
import { draftOf, dropDraft, keepDraft } from "./drafts.js";

const REFRESH_MILLISECONDS = 5000;
const NEIGHBOURS = 60; // runs listed on each side of the current one
const form = $("#run");
let shown; // the run on the page, as it was at the revision `seen`
let seen;
let shownColumns;
let lastResult;
let saving = false;

const fields = () => $$("[name]", form);
const place = (rows = allRows(shown)) => rows.findIndex(({ id }) => id === shown.id);
const current = () => allRows(shown).find(({ id }) => id === shown.id);
const valuesOf = (inputs) => Object.fromEntries(inputs.map(({ name, value }) => [name, value]));
const changes = () => valuesOf(fields().filter(({ name, value }) => value !== textOf(shown.entries[name])));
const notice = (kind, ...words) => make("p", { className: `notice ${kind}` }, ...words);
const tell = (...notices) => $("#notice").replaceChildren(...notices.filter(Boolean), ...orphans().map(orphanNotice));

// What stands in `now` that did not in `before`, but for the columns that were `typed` here.
const news = (before, now, typed = {}) =>
  sheet.columns.filter(({ id }) => !(id in typed) && textOf(now.entries[id]) !== textOf(before.entries[id]))
    .map(({ id, label }) => `${label} ${now.entries[id] ?? "empty"}`).join(", ");

function orphanNotice(draft) {
  const forget = make("button", { className: "small", onclick: () => (dropDraft(draft), tell()) }, "Forget it");
  const typed = Object.values(draft.typed).join(", ");
  return notice("bad", `You had typed ${typed} for run ${draft.run ?? draft.id}, which is no longer in the study as it was. `, forget);
}

function field({ id, header, role, levels }, typed = {}) {
  let input = make(role === "notes" ? "textarea" : "input", { autocomplete: "off", rows: 2 });
  if (levels) input = make("select", {}, [...(role === "factor" ? [] : [""]), ...levels].map((level) => make("option", { value: level }, level)));
  else if (["response", "trials", "covariate", "factor"].includes(role)) input.inputMode = "decimal";
  Object.assign(input, { name: id, value: typed[id] ?? typed[header] ?? textOf(shown.entries[id]) });
  return make("label", { className: role === "notes" ? "field whole" : "field" }, make("span", {}, role === "notes" ? "Note" : header), input);
}

function tile(column, above) {
  const { id, header, label, unit } = column;
  const setting = shown.entries[id];
  const plot = sheet.columns.find((other) => other.header === column.afresh_in);
  const differs = above && above.entries[id] !== setting;
  const afresh = column.hard_to_change && (differs || (plot && above?.entries[plot.id] !== shown.entries[plot.id]));
  let remark = afresh ? "Set afresh" : differs && `Run ${runName(above)} had ${above.entries[id]}`;
  if (header in shown.planned) remark = `Planned: ${shown.planned[header]}`;
  const value = make("dd", {}, `${textOf(setting)} `, make("small", {}, unit));
  return make("div", { className: remark ? "changed" : "" }, make("dt", {}, label), value, make("dd", { className: "hint" }, remark || (above ? `As in run ${runName(above)}` : "")));
}

function show(row) {
  const draft = draftOf(row);
  [shown, seen, shownColumns] = [row, draft?.seen ?? sheet.revision, JSON.stringify(sheet.columns)];
  const rows = allRows(row);
  const inputs = (some) => some.map((column) => field(column, draft?.typed));
  history.replaceState(null, "", `#${row.adds ? row.id : `${row.run}.${row.repeat}`}`);
  const named = sheet.columns.filter(({ id, groups, role }) => (groups || role === "label") && textOf(row.entries[id]));
  const state = row.left_out ? ` · left out: ${row.left_out}` : row.done && " · has its result";
  $("#title").replaceChildren(`Run ${runName(row)}`, make("small", {}, named.map(({ id, header }) => ` · ${header} ${row.entries[id]}`), state));
  $("#settings").replaceChildren(...columns("factor", "fixed").map((column) => tile(column, rows[place(rows) - 1])));
  $("#results").replaceChildren(...inputs(columns("covariate", "trials", "response")));
  $("#notes").replaceChildren(...inputs(columns("notes")));
  $("#actual").replaceChildren(...inputs([...columns("factor", "label"), ...sheet.columns.filter(({ groups }) => groups)]));
  $("#departures").open = Object.keys(row.planned).length > 0 || $$("#actual [name]").some(({ name }) => name in changes());
  $("#previous").disabled = place(rows) <= 0;
  $("#next").disabled = place(rows) === rows.length - 1;
  $("#repeat").hidden = !row.done;
  $("#lost").hidden = !emptyResults().length;
  $("#meanwhile").hidden = true;
  lastResult = resultFields()[0];
  clearFailure();
  noteTyping();
}

const resultFields = () => fields().filter(({ name }) => columns("response").some(({ id }) => id === name));
const emptyResults = () => resultFields().filter(({ value }) => !value.trim());

function noteTyping() {
  keepDraft(shown, changes(), seen);
  $("#unsaved").hidden = $("#discard").hidden = !draftOf(shown);
  for (const note of $$("textarea", form)) {
    note.style.height = "auto";
    note.style.height = `${note.scrollHeight + 2}px`;
  }
  showProgress();
}

function showProgress() {
  const rows = allRows(shown);
  const at = place(rows);
  const buttons = rows.slice(Math.max(at - NEIGHBOURS, 0), at + NEIGHBOURS).map((row) => {
    const lost = columns("response").every(({ id }) => row.entries[id] === "lost");
    const state = draftOf(row) ? "unsaved" : lost || row.left_out ? "aside" : row.done ? "done" : "open";
    const mark = { unsaved: " !", aside: " ✕", done: " ✓", open: "" }[state];
    const title = state === "aside" ? (lost ? "lost" : "left out") : state;
    const button = make("button", { className: state, title, onclick: () => goTo(row) }, runName(row) + mark);
    if (row.id === shown.id) button.setAttribute("aria-current", "true");
    return button;
  });
  $("#strip").replaceChildren(...buttons);
  Object.assign($(".meter progress"), { max: sheet.runs, value: sheet.done });
  $(".meter span").textContent = `${sheet.done} of ${sheet.runs} runs done`;
}

function goTo(row) {
  if (saving) return;
  tell(draftOf(shown) && notice("bad", `Run ${runName(shown)} is not saved. What you typed is kept: go back and save it.`));
  show(row);
}

// A repeat is sent with all its settings, since those of the run may have changed since it was begun.
async function send(row, typed, options) {
  const url = `${api}/runs/${row.run}${row.adds ? "/repeats" : ""}?${query({ ...options, row: row.id, source: "Bench" })}`;
  const settings = row.adds ? valuesOf($$("#actual [name]")) : {};
  return promptly(row.adds ? "POST" : "PATCH", url, { ...settings, ...typed });
}

async function save(options, further = {}) {
  const [row, typed] = [shown, { ...changes(), ...further }];
  const any = Object.keys(typed).length > 0;
  if (saving) return;
  clearFailure();
  if (!any && !row.done && lastResult) return markField(lastResult, "Enter the result, or press Next to skip this run.");
  let answer;
  saving = form.inert = true;
  $("#save").textContent = "Saving…";
  try {
    if (any) answer = await send(row, typed, options);
  } catch (error) {
    saving = form.inert = false;
    if (["unknown-revision", "no-longer-there"].includes(error.code)) return afterFailure(row, error);
    return showFailure(row, error, { save: (more, entries) => save({ ...options, ...more }, { ...further, ...entries }), discard, asRepeat });
  }
  const saved = answer ? noteSaved(row, answer) : row;
  dropDraft(row);
  await refresh();
  saving = form.inert = false;
  moveOn(row, saved, typed, answer?.remarks ?? []);
}

// The study is not what the page took it for. It is shown afresh, and what was typed replaces nothing unasked.
async function afterFailure(row, error) {
  keepDraft(row, changes(), 0);
  await refresh();
  showAfresh(notice("bad", `Run ${runName(row)} is NOT saved. ${error.message}`));
}

function moveOn(row, saved, typed, remarks) {
  const entered = columns("response", "covariate").filter(({ id }) => id in typed && textOf(saved.entries[id]));
  const next = nextAfter(saved, entered);
  const results = columns("response").map(({ id, label }) => `${label} ${saved.entries[id] ?? "empty"}`);
  const findings = $("[data-choices]");
  const end = !next && [" Every run has a result. ", make("a", { href: findings.href }, `Go on to the ${findings.text.toLowerCase()}`)];
  const others = news(row, saved, typed);
  tell(
    notice("good", `Saved run ${runName(saved)}: ${results.join(", ")}.`, ...(end || [])),
    others && notice("", `Someone else has entered for that run: ${others}.`),
    ...remarks.map((remark) => notice("", remark)),
  );
  show(next ?? current() ?? sheet.rows[0]);
  scrollTo(0, 0);
  if (next) focusResult(entered);
  else $("#notice a").focus({ preventScroll: true });
}

// On the first that is empty, or rather one of the responses just `entered`. On a tablet, the keyboard would hide the settings.
function focusResult(entered = []) {
  if (!matchMedia("(pointer: fine)").matches) return;
  const empty = $$("#results [name]").filter(({ value }) => !value);
  (empty.find(({ name }) => entered.some(({ id }) => id === name)) ?? empty[0])?.focus({ preventScroll: true });
}

// Drops what was typed in these columns, and shows what the study has now.
async function discard(some) {
  await refresh();
  keepDraft(shown, Object.fromEntries(Object.entries(changes()).filter(([id]) => !some.includes(id))), seen);
  show(current() ?? sheet.rows[0]);
}

async function asRepeat() {
  const typed = { ...valuesOf($$("#actual [name]")), ...changes() };
  await refresh();
  const repeat = repeatOf(shown.run);
  keepDraft(repeat, typed, sheet.revision);
  dropDraft(shown);
  show(repeat);
  save({ revision: seen });
}

function showAfresh(...notices) {
  show(current() ?? sheet.rows[0]);
  tell(...notices);
}

// Others' entries never slip into a run that someone is typing in, or has the cursor in.
async function followTheStudy() {
  if (document.hidden || saving) return;
  const restored = await refresh();
  if (saving) return;
  if (restored) return showAfresh(notice("bad", "The study was restored from a backup. Runs marked ! had entries that it lacks: check them, and save them again."));
  const now = current();
  if (!now || JSON.stringify(sheet.columns) !== shownColumns) return showAfresh(notice("", "The study has been edited."));
  const others = !shown.adds && news(shown, now);
  if (others && !draftOf(shown) && !fields().includes(document.activeElement)) return show(now);
  $("#meanwhile").hidden = !others;
  $("#meanwhile span").textContent = `Someone else has just entered for this run: ${others}. `;
  showProgress();
}

const rowInAddress = () => allRows().find(({ id, run, repeat, adds }) => location.hash === `#${adds ? id : `${run}.${repeat}`}`);

form.onsubmit = (event) => {
  event.preventDefault();
  save({ revision: seen });
};
form.oninput = ({ target }) => target.name && noteTyping();
$("#results").addEventListener("focusin", ({ target }) => target.matches("input") && (lastResult = target));
// Enter moves on through the results, and saves at the last.
$("#results").onkeydown = (event) => {
  const next = event.key === "Enter" && event.target.closest(".field").nextElementSibling;
  if (!next) return;
  event.preventDefault();
  $("[name]", next).focus();
};
// A tablet's number pad has none of these keys.
for (const button of $$(".signs [value]")) {
  button.onclick = () => {
    const [, bound, minus, rest] = lastResult.value.match(/^([<>]?)(-?)(.*)$/);
    const toggled = (had) => (had === button.value ? "" : button.value);
    if (!button.value) lastResult.inputMode = lastResult.inputMode === "text" ? "decimal" : "text";
    else lastResult.value = button.value === "-" ? bound + toggled(minus) + rest : toggled(bound) + minus + rest;
    lastResult.focus();
    noteTyping();
  };
}
$("#lost").onclick = () => {
  for (const input of emptyResults()) input.value = "lost";
  noteTyping();
};
$("#previous").onclick = () => goTo(allRows(shown)[place() - 1]);
$("#next").onclick = () => goTo(allRows(shown)[place() + 1]);
$("#repeat").onclick = () => goTo(repeatOf(shown.run));
$("#discard").onclick = () => discard(Object.keys(changes()));
$("#meanwhile button").onclick = () => discard([]);
addEventListener("hashchange", () => goTo(rowInAddress() ?? shown));
addEventListener("beforeunload", (event) => draftOf(shown) && event.preventDefault());
document.addEventListener("visibilitychange", followTheStudy);
setInterval(followTheStudy, REFRESH_MILLISECONDS);

const begun = columns("response").filter(({ id }) => sheet.rows.some(({ entries }) => textOf(entries[id])));
show(rowInAddress() ?? allRows().find(draftOf) ?? sheet.rows.find((row) => !row.done) ?? nextAfter({}, begun) ?? sheet.rows[0]);
tell();
focusResult();
