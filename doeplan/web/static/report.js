// The report, under the choices that make it.
import { fillAssignments, keepInAddress, readAssignments } from "./choices.js";
import { $, $$, api, download, make, slowly, valuesIn } from "./common.js";
import { showInFrame } from "./frame.js";

const form = $("#choices");
const [fields, margins] = [$$("#further [name]"), $$("#margins [name]")];
const panels = $$("[aria-controls]", form).map((button) => [button, $(`#${button.getAttribute("aria-controls")}`)]);

function unfold(button, panel, open) {
  panel.hidden = !open;
  button.setAttribute("aria-expanded", open);
}

const update = keepInAddress(form, {
  read(choices) {
    for (const field of fields) {
      choices.delete(field.name);
      for (const one of valuesIn(field)) choices.append(field.name, one);
    }
    readAssignments(margins, choices);
  },
  fill(choices) {
    for (const field of fields) field.value = choices.getAll(field.name).join(", ");
    for (const field of $$("[data-stored]")) field.hidden = !$("[name]", field).value;
    fillAssignments(margins, choices);
    for (const [button, panel] of panels) if ($$("[name]", panel).some(({ value }) => value)) unfold(button, panel, true);
  },
  load: () => showInFrame(`${api}/report${location.search}`, { id: "report", title: "The report" }),
});

form.onchange = ({ target }) => target.matches("select") && update();
for (const [button, panel] of panels) button.onclick = () => unfold(button, panel, panel.hidden);
$("#save-report").onclick = async () => {
  const report = await update();
  // Without a type, so that it is never shown as a page of this site.
  if (report) make("a", { href: URL.createObjectURL(new Blob([report])), download: `${$("h1").textContent} report.html` }).click();
};
$("#save-results").onclick = async () => {
  const response = (await update()) && (await slowly($("#status"), "GET", `${api}/results${location.search}`));
  if (response) download(response);
};
