import { $, $$, api, counted, showPart, slowJson, study, words } from "./common.js";

const LISTS = ["focus", "hold"];

function withdraw() {
  $("#decision").hidden = true;
  $("#proposal").replaceChildren();
}

$("#request").oninput = withdraw;
$("#request").onsubmit = async (event) => {
  event.preventDefault();
  withdraw();
  const given = $$("#request [name]").filter(({ value }) => value.trim());
  const options = Object.fromEntries(given.map(({ name, value }) => [name, LISTS.includes(name) ? words(value) : value.trim()]));
  const found = await slowJson($("#status"), "POST", `/parts/${study}/augment`, options);
  if (!found) return;
  showPart($("#proposal"), found.html);
  $("#decision").hidden = false;
  $("#add").textContent = `Add ${counted(found.runs, "run")} to the study`;
  $("#add").onclick = async () => {
    if (await slowJson($("#status"), "POST", `${api}/runs`, found.options)) location.href = `/studies/${study}`;
  };
};
