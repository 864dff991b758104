// The window: ranges within which one run meets every limit.
import { fillAssignments, keepInAddress, readAssignments, sayOthers } from "./choices.js";
import { $, $$, api, decimal, download, request, revision, showRefusal, slowJson } from "./common.js";
import { onMessage, showInFrame } from "./frame.js";

const OWN = ["low", "high", "assurance", "fix", "width", "range", "at"];
const form = $("#choices");
const [assigned, chance] = [$$("[data-of] [name]", form), $("[name=assurance]", form)];
const rounded = (value) => String(Number(value.toPrecision(10)));
const hasLimits = () => $$("[name=low], [name=high]", form).some(({ value, placeholder }) => value.trim() || placeholder);

const update = keepInAddress(form, {
  read(choices) {
    readAssignments(assigned, choices);
    const percent = decimal(chance.value.replace("%", ""));
    choices.delete("assurance");
    if (percent) choices.set("assurance", percent > 1 ? rounded(percent / 100) : percent);
  },
  fill(choices) {
    fillAssignments(assigned, choices);
    const share = choices.get("assurance") ?? "";
    chance.value = share > 0 && share <= 1 ? `${rounded(100 * share)}%` : share;
    sayOthers($("#in-force"), OWN, JSON.parse($("#labels").textContent));
  },
  async load() {
    $("#no-limits").hidden = hasLimits();
    $(".downloads").hidden = !hasLimits();
    if (!hasLimits()) return $("#frame").replaceChildren();
    return showInFrame(`/parts/${document.body.dataset.study}/window${location.search}`, { id: "window", title: "The window" });
  },
});

async function confirm() {
  if (!(await update())) return;
  const choices = new URLSearchParams(location.search);
  choices.set("revision", revision);
  const made = await slowJson($("#status"), "POST", `${api}/window/confirmations?${choices}`);
  if (made) location.href = `/studies/${made.id}`;
}

// From "Plan confirmation runs" and "Use these ranges".
onMessage(({ page, range }) => {
  if (page === "confirm") confirm();
  if (!range) return;
  const perFactor = $$("#by-factor [name]");
  fillAssignments(perFactor, new URLSearchParams(range.map((each) => ["range", each])));
  update();
});
$("#save-report").onclick = async () => {
  if (await update()) request("GET", `${api}/window/report${location.search}`).then(download, (error) => showRefusal($("#status"), error));
};
