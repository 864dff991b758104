// What all pages share: requests, slow jobs, and building elements. Users' text only ever becomes text nodes.
export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const { study, revision, page } = document.body.dataset;
export const api = `/api/studies/${study}`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const runName = ({ run, repeat }) => (repeat ? `${run} again${repeat > 1 ? ` (${repeat})` : ""}` : `${run}`);
export const words = (text) => text.split(",").map((word) => word.trim()).filter(Boolean);

// 1,5 is 1.5. The server refuses 1,500, which may be either.
export const decimal = (text) => text.trim().replace("−", "-").replace(/^([-+]?(?:0?(?=,)|\d+(?!,\d{3}$))),(\d+)$/, "$1.$2");

// Safari has it only from version 16.
HTMLFormElement.prototype.requestSubmit ??= function () {
  this.dispatchEvent(new Event("submit", { cancelable: true }));
};

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return element;
}

export class Refusal extends Error {
  constructor(answer) {
    super(answer.summary ?? answer.message);
    Object.assign(this, { problems: [], conflicts: [] }, answer, { message: this.message });
  }
}

// Sent with each request, so that a button that is pressed twice does its work once.
export const newKey = () => crypto.getRandomValues(new Uint32Array(2)).join("-");
const visit = newKey();

// `body` is a file, or else data to send as JSON.
export async function request(method, url, body, { headers, signal } = {}) {
  let response;
  try {
    body = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
    response = await fetch(url, { method, body, signal, headers: { "X-Doeplan-Page": page || "other", "Idempotency-Key": visit, ...headers } });
  } catch {
    throw new Refusal({ message: "doeplan does not answer. Check the connection, and that it is still running." });
  }
  if (response.ok) return response;
  throw new Refusal(await response.json().catch(() => ({ message: `The answer was error ${response.status}.` })));
}

export const json = async (...given) => (await request(...given)).json();

export function showRefusal(status, error) {
  const list = error.problems?.length > 0 && make("ul", {}, error.problems.map((each) => make("li", {}, each.message)));
  const buttons = error.buttons && make("p", { innerHTML: error.buttons }); // rendered, and escaped, by the server
  const className = error.cancelled ? "notice" : "notice bad";
  status.replaceChildren(make("div", { className, role: "alert" }, make("p", { className: "lines" }, error.message), list, buttons));
  status.scrollIntoView({ block: "nearest" });
}

export function jobBar(job) {
  const [bar, doing] = [make("progress"), make("span")];
  const cancel = make("button", { type: "button", onclick: () => request("DELETE", `/api/jobs/${job.job}`) }, "Cancel");
  const update = (now) => {
    job = now;
    doing.textContent = `${job.doing.replace(/\.$/, "")}…`;
    cancel.disabled = !job.job;
    if (typeof job.share === "number") bar.value = job.share;
    else bar.removeAttribute("value");
  };
  update(job);
  return { update, element: make("div", { className: "job", role: "status" }, doing, bar, cancel) };
}

export async function follow(job, bar) {
  while (["waiting", "running", "saving"].includes(job.state)) {
    bar.update(job);
    job = await json("GET", `/api/jobs/${job.job}`);
  }
}

// A request that may be slow: its progress and a Cancel button stand in `status`, and so does a refusal.
// Gives the response, or nothing if it was refused or a later request has taken over `status`.
export async function slowly(status, method, url, body, refuse = (error) => showRefusal(status, error)) {
  const bar = jobBar({ doing: "Working" });
  const pressed = document.activeElement.closest("button");
  status.replaceChildren(bar.element);
  if (pressed) {
    pressed.disabled = true;
    status.scrollIntoView({ block: "nearest" });
  }
  try {
    let response = await request(method, url, body, { headers: { Prefer: "respond-async" } });
    if (response.status === 202) {
      const job = await response.json();
      await follow(job, bar);
      response = await request("GET", `/api/jobs/${job.job}/answer`);
    }
    if (!bar.element.isConnected) return;
    status.replaceChildren();
    return response;
  } catch (error) {
    if (bar.element.isConnected) refuse(error, status);
  } finally {
    if (pressed) pressed.disabled = false;
    if (document.activeElement === document.body) pressed?.focus({ preventScroll: true });
  }
}

export const slowJson = async (...given) => (await slowly(...given))?.json();

const script = (src) => new Promise((onload) => document.head.append(make("script", { src, onload })));

// `html` was rendered, and escaped, by the server.
export function showPart(holder, html) {
  holder.innerHTML = html;
  if ($(".plot", holder)) (window.Plotly ? Promise.resolve() : script("/static/plotly.js")).then(() => script("/static/figures.js"));
}

export async function loadPart(holder, url) {
  const part = await slowJson(holder, "GET", url);
  if (part) showPart(holder, part.html);
  return part;
}

export async function download(response) {
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  make("a", { href: URL.createObjectURL(await response.blob()), download: name }).click();
}

// Each value of a list repeats its key, and what is empty is left out.
export function query(options) {
  const pairs = Object.entries(options).flatMap(([key, value]) => [value].flat().map((one) => [key, one]));
  return new URLSearchParams(pairs.filter(([, value]) => value !== "" && value !== undefined));
}

// Calls back with the file and how to read it, whenever either changes.
export function onFile(read) {
  const [picker, reading] = [$("#file"), $("#reading")];
  let file;
  const again = (isNew) => {
    const how = Object.fromEntries($$("[name]", reading).map((field) => [field.name, field.value.trim()]));
    if (file) read(file, { ...how, name: file.name.slice(-200) }, isNew);
  };
  picker.onchange = async () => {
    const [picked] = picker.files;
    if (!picked) return;
    // A copy, since the file may be saved again meanwhile; the same one can then be chosen again, too.
    file = new File([await picked.arrayBuffer()], picked.name);
    picker.value = "";
    $("#file-name").textContent = file.name;
    again(true);
  };
  reading.onchange = () => again(false);
  picker.onchange(); // the browser may have kept a file from before a reload
}

export function markField(field, message) {
  field.setAttribute("aria-invalid", "true");
  field.closest(".field").append(make("span", { className: "fault" }, message));
  field.closest(".field").classList.add("faulty");
  unfold(field);
}

function unfold(part) {
  while ((part = part.parentElement.closest("details"))) part.open = true;
}

export function clearMarks(within) {
  for (const fault of $$(".fault", within)) {
    fault.parentElement.classList.remove("faulty");
    fault.remove();
  }
  for (const field of $$("[aria-invalid]", within)) field.removeAttribute("aria-invalid");
}

// The values of a declared option's field.
export function valuesIn({ value, dataset }) {
  value = value.replace(/= *([-+]?\d+,\d+)(?![\w.])/g, (_, number) => `=${decimal(number)}`); // Time=2,5 is one value
  if (dataset.repeats) return dataset.repeats === "numbers" ? value.split(/[\s,;]+/).filter(Boolean) : words(value);
  return ["number" in dataset ? decimal(value) : value.trim()].filter(Boolean);
}

// Puts a remedy's options into the fields of the same names.
export function fillFields(within, options) {
  for (const field of $$("[name]", within).filter(({ name }) => options.has(name))) {
    field.value = options.getAll(field.name).filter(Boolean).join(field.matches("textarea") ? "\n" : ", ");
    if (field.type === "checkbox") field.checked = field.value ? field.value.toLowerCase() === "true" : field.defaultChecked;
    unfold(field);
  }
}

// A remedy's button names a page and options for it. A page that keeps its options in a form applies its own.
let applyHere;
export const onRemedy = (apply) => (applyHere = apply);

// The choices of model and goals live in the address, and go along between the pages that use them. These do not.
const PAGES_OWN = ["response", "margin", "signal_to_noise", "assurance", "range", "width", "at"];
const shared = (choices) => new URLSearchParams([...choices].filter(([key]) => !PAGES_OWN.includes(key)));

// Runs to leave out and families are stored with the study, by a form of their own.
const isStored = (options) => (options.get("exclude") || options.get("distribution")) && [...options.keys()].every((key) => ["exclude", "distribution", "response"].includes(key));

export function applyRemedy(remedy) {
  const [options, here] = [new URLSearchParams(remedy.query), new URLSearchParams(location.search)];
  if (isStored(options) && $("#stored-choices")) return dispatchEvent(new CustomEvent("doeplan-choose", { detail: options }));
  if (remedy.page === page && applyHere) return applyHere(options);
  const choices = remedy.page === page ? here : shared(here);
  if (remedy.page === "augment") return location.assign(`/studies/${study}/augment?${choices}#${options}&propose=1`);
  for (const name of options.keys()) choices.delete(name);
  for (const [name, value] of options) if (value) choices.append(name, value);
  location.assign(`/studies/${study}/${["optimum", "window"].includes(remedy.page) ? remedy.page : "report"}?${choices}`);
}

export function carryChoices(choices = new URLSearchParams(location.search)) {
  if ($("[data-choices][aria-current]")) for (const link of $$("[data-choices]")) link.search = link.matches("[aria-current]") ? choices : shared(choices);
}

$("main").classList.remove("loading");
$(".skip").onclick = () => $("main").focus();
carryChoices();
addEventListener("click", ({ target }) => target.matches(".remedy") && applyRemedy(target.dataset));
for (const time of $$("time")) time.textContent = when(time.dateTime);
// A page that the Back button restores would show old results.
addEventListener("pageshow", (event) => event.persisted && location.reload());
