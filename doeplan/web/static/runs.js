// The pages that only show a study: its run sheet, the sheet on paper, and the verdict of confirmation runs.
import { $, $$, api, loadPart, request, showRefusal, study } from "./common.js";

for (const holder of $$("#design, #verdict")) loadPart(holder, `/parts/${study}/${holder.id}`);

$("#print")?.addEventListener("click", () => print());
$("#archive")?.addEventListener("click", ({ target }) =>
  request("PATCH", api, { archived: Boolean(target.value) }).then(
    () => (location.href = "/"),
    (error) => showRefusal($("#status"), error),
  ),
);
