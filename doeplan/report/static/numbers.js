// Numbers in and out of the page.

function unpack(text, Kind = Float32Array) {
  return new Kind(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

// To so many significant digits, as the tables have them.
function shown(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size >= 10 ** (digits - 1) && size < 1e12) return value.toFixed(0);
  const rounded = Number(value.toPrecision(digits));
  return size >= 1e12 || (size && size < 1e-4) ? rounded.toExponential() : String(rounded);
}

// What was typed, with a decimal point or comma. NaN for anything else, and for 1,500, which could be either.
function typed(text) {
  const bare = text.trim().replace("−", "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(bare) || !/^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?$/i.test(bare)) return NaN;
  return Number(bare.replace(",", "."));
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const spread = (low, high, count) => Array.from({ length: count }, (_, at) => low + ((high - low) * at) / (count - 1));

function nearest(values, wanted) {
  return values.reduce((best, value, at) => (Math.abs(value - wanted) < Math.abs(values[best] - wanted) ? at : best), 0);
}

function showLines(node, lines) {
  const text = lines.join("\n");
  if (node.dataset.lines === text) return; // a screen reader would say it again
  node.dataset.lines = text;
  const notice = (line) => Object.assign(document.createElement("p"), { className: "notice", textContent: line });
  node.replaceChildren(...lines.map(notice));
}
