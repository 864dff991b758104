import { $, $$, follow, jobBar, json, slowJson } from "./common.js";

for (const button of $$("[data-example]")) {
  button.onclick = async () => {
    const made = await slowJson($("#status"), "POST", `/api/examples/${button.dataset.example}`);
    if (made) location.href = `/studies/${made.id}`;
  };
}

// Searches go on when their page is closed, and can be followed and cancelled here.
for (const job of (await json("GET", "/api/jobs")).jobs) {
  const bar = jobBar(job);
  $("#jobs").append(bar.element);
  follow(job, bar).finally(() => bar.element.remove());
}
