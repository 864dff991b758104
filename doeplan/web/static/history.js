import { $, $$, api, request, showRefusal } from "./common.js";

for (const button of $$("button[data-revision]")) {
  const event = button.closest(".event");
  button.onclick = () =>
    request("POST", `${api}/undo`, { ...button.dataset, source: "Undo" }).then(
      () => (location.href = location.pathname),
      (error) => showRefusal($(".status", event), error),
    );
}
