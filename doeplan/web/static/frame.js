// A report in a frame of its own: showing it, printing it, and hearing from it.
import { $, applyRemedy, make, slowly } from "./common.js";

const holder = $("#frame");
const frame = () => $("iframe", holder);
// On a phone, the page's own head and fields leave the frame only a part of the screen.
const bringIntoView = () => holder.scrollIntoView({ block: "nearest" });

// Each report gets a new frame, in view from the start. One that is sent elsewhere would enter the history, or stay blank.
export async function showInFrame(url, { id, title }) {
  holder.replaceChildren();
  const response = await slowly($("#status"), "GET", url);
  if (!response) return;
  const content = await response.blob();
  holder.replaceChildren(make("iframe", { id, title, src: url })); // the server has it ready now
  if (holder.getBoundingClientRect().top > 0.75 * innerHeight) bringIntoView();
  return content;
}

export function onMessage(hear) {
  addEventListener("message", ({ source, data }) => source && source === frame()?.contentWindow && hear(data));
}

const print = () => frame()?.contentWindow.postMessage({ print: true }, "*");

$("#print").onclick = print;
addEventListener("keydown", (event) => {
  if (event.key !== "p" || !(event.ctrlKey || event.metaKey) || !frame()) return;
  event.preventDefault();
  print();
});
onMessage((data) => {
  if (data.page && data.page !== "confirm") applyRemedy(data); // the window has that button
  if (data.scrolled) bringIntoView();
  if (data.sheets) holder.style.setProperty("--sheets", Number(data.sheets)); // for the browser's own Print
});
