// The operating window: ranges that are dragged or typed, with the least chance within them following.

const MOST_CORNERS = 128;

// As `chance_text` in doeplan/text/decisions/capability.py, rounded down.
function chanceText(chance) {
  if (!(chance >= 0.01 && chance <= 1 - 1e-5)) return chance > 0.5 ? "99.999%" : "<1%";
  const places = chance < 0.9 ? 0 : clamp(Math.ceil(-Math.log10(1 - chance) - 1e-9) - 1, 1, 3);
  return `${Math.floor(chance * 10 ** (2 + places) + 1e-9) / 10 ** places}%`;
}

class Ranges {
  constructor(given, space, models) {
    Object.assign(this, { given, space, chance: new Chance(given, space, models) });
    this.own = [...given.low.keys()].filter((column) => !given.following.includes(column));
    this.reset();
  }

  reset() {
    for (const key of ["low", "high", "levels"]) this[key] = this.given[key].slice();
  }

  get changed() {
    return ["low", "high", "levels"].some((key) => this.own.some((at) => String(this[key][at]) !== String(this.given[key][at])));
  }

  // From 0 to 1 between two settings, on the factor's log if it has that; and back.
  share(column, value, [low, high] = this.given.ends[column]) {
    return this.space.factors[column].transform === "log" ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low);
  }

  value(column, share, [low, high] = this.given.ends[column]) {
    return this.space.factors[column].transform === "log" ? low * (high / low) ** share : low + share * (high - low);
  }

  dialled(column, share) {
    const ends = this.given.ends[column];
    return share <= 0 || share >= 1 ? ends[+(share >= 1)] : clamp(this.space.dial(column, this.value(column, share)), ...ends);
  }

  setEnd(column, side, value) {
    if (side) this.high[column] = Math.max(value, this.low[column]);
    else this.low[column] = Math.min(value, this.high[column]);
  }

  completed(point) {
    return this.given.following.length ? this.space.moved(this.given.point, this.own.map((at) => [at, point[at]])) : point;
  }

  get middle() {
    if (!this.changed) return this.given.point;
    const middle = (column) => this.levels[column]?.[0] ?? this.value(column, 0.5, [this.low[column], this.high[column]]);
    return this.completed(this.low.map((_, column) => middle(column)));
  }

  choices(column, count) {
    const ends = [this.low[column], this.high[column]];
    return this.levels[column] ?? [...new Set(spread(0, 1, count).map((share) => (share === 1 ? ends[1] : this.value(column, share, ends))))];
  }

  // Every corner; or where there are too many, an even scatter of them.
  corners() {
    const choices = this.low.map((low, column) => (this.own.includes(column) ? this.choices(column, 2) : [low]));
    const count = choices.reduce((product, own) => product * own.length, 1);
    return Array.from({ length: Math.min(count, MOST_CORNERS) }, (_, corner) => {
      let rest = count > MOST_CORNERS ? Math.floor(((corner * Math.SQRT2) % 1) * count) : corner;
      return choices.map((own) => {
        const value = own[rest % own.length];
        rest = Math.floor(rest / own.length);
        return value;
      });
    }).map((point) => this.completed(point));
  }

  // The worst point for the chance, and that for each limit: from the worst corner, downhill one factor at a time.
  survey() {
    const judged = (point) => ({ point, ...this.chance.odds(point) });
    const corners = [this.middle, ...this.corners()].map(judged);
    const worstOf = (found, harm) => found.reduce((worst, one) => (harm(one) > harm(worst) ? one : worst));
    const descended = (harm) => {
      let worst = worstOf(corners, harm);
      for (const column of this.own) {
        const line = this.choices(column, 7).map((value) => this.completed(Object.assign(worst.point.slice(), { [column]: value })));
        worst = worstOf([worst, ...line.map(judged)], harm);
      }
      return worst;
    };
    const harms = this.given.responses.flatMap(({ limits }, row) => limits.map(({ side }) => ({ tails }) => tails[row][side]));
    const each = [...harms, ({ chance }) => -chance].map(descended).sort((one, other) => one.chance - other.chance);
    return { worst: each[0], points: each.map(({ point }) => point), corners: corners.map(({ point }) => point) };
  }
}

// The contour, and over it a frame with handles.
class WindowPlot {
  constructor(card, ranges, update) {
    const figure = card.querySelector("[data-role=window]");
    Object.assign(this, { ranges, plot: doeplan.figures.of(figure), frame: card.querySelector(".window-frame") });
    this.pickers = [...card.querySelectorAll("select[data-side]")];
    this.others = card.querySelector("select.others");
    this.axes = JSON.parse(this.frame.dataset.axes);
    figure.append(this.frame);
    this.plot.refill = () => this.refill();
    this.plot.drawn = () => this.place();
    this.others?.addEventListener("change", () => this.plot.refresh());
    this.pickers.forEach((picker, side) => {
      picker.addEventListener("change", () => {
        if (Number(picker.value) === this.axes[1 - side]) this.pickers[1 - side].value = this.axes[side];
        this.axes = this.pickers.map(({ value }) => Number(value));
        this.plot.refresh();
      });
    });
    this.frame.addEventListener("pointerdown", (event) => this.drag(event, update));
  }

  // A handle's `data-ends` names the end that it moves on each axis: 0, 1 or neither. The middle one moves them all.
  drag(start, update) {
    const { ranges, axes } = this;
    const area = this.plot.area();
    const before = axes.map((column) => [ranges.low[column], ranges.high[column]].map((end) => ranges.share(column, end)));
    const held = start.target.dataset.ends;
    start.preventDefault();
    start.target.setPointerCapture(start.pointerId);
    start.target.onlostpointercapture = () => (start.target.onpointermove = null);
    start.target.onpointermove = ({ clientX, clientY }) => {
      const moves = [(clientX - start.clientX) / area.width, (start.clientY - clientY) / area.height];
      axes.forEach((column, axis) => {
        const [ends, side] = [before[axis], Number(held?.[axis])];
        if (!held) {
          const move = clamp(moves[axis], -ends[0], 1 - ends[1]);
          [ranges.low[column], ranges.high[column]] = ends.map((end) => ranges.dialled(column, end + move));
        } else if (side >= 0) ranges.setEnd(column, side, ranges.dialled(column, ends[side] + moves[axis]));
      });
      update();
    };
  }

  place() {
    const area = this.plot.area();
    if (!area) return;
    const { ranges } = this;
    const [across, up = [0, 1]] = this.axes.map((at) => [ranges.low[at], ranges.high[at]].map((end) => ranges.share(at, end)));
    const origin = this.frame.parentNode.getBoundingClientRect();
    const sides = {
      left: area.left - origin.left + across[0] * area.width,
      top: area.top - origin.top + (1 - up[1]) * area.height,
      width: (across[1] - across[0]) * area.width,
      height: (up[1] - up[0]) * area.height,
    };
    for (const side in sides) this.frame.style[side] = `${sides[side]}px`;
    this.frame.hidden = false;
  }

  refill() {
    const { ranges, axes } = this;
    const { data, layout } = this.plot;
    const [outline, dot] = data.slice(-2);
    const middle = ranges.middle;
    const unseen = (key) => ranges.own.map((column) => (axes.includes(column) ? "" : ranges[key][column]));
    const key = String([axes, this.others?.value, ...["low", "high", "levels"].map(unseen)]);
    if (key !== this.key) this.fillChances(middle);
    this.key = key;
    const [across, up = [-0.02, 1.02]] = axes.map((column) => [ranges.low[column], ranges.high[column]]);
    Object.assign(outline, { x: [0, 1, 1, 0, 0].map((end) => across[end]), y: [0, 0, 1, 1, 0].map((end) => up[end]) });
    Object.assign(dot, { x: [middle[axes[0]]], y: [axes.length > 1 ? middle[axes[1]] : ranges.chance.odds(middle).chance] });
    axes.forEach((column, side) => {
      const [logged, ends] = [ranges.space.factors[column].transform === "log", ranges.given.ends[column]];
      const title = { text: ranges.given.titles[column] };
      Object.assign(layout[side ? "yaxis" : "xaxis"], { title, type: logged ? "log" : "linear", range: ends.map(logged ? Math.log10 : Number) });
    });
  }

  fillChances(middle) {
    const { ranges, axes } = this;
    const { space, chance, given } = ranges;
    const worst = this.others?.value === "middle" ? [] : ranges.survey().points;
    const others = (point) => String(ranges.own.map((column) => (axes.includes(column) ? "" : point[column])));
    const starts = [...new Map([middle, ...worst].map((point) => [others(point), point])).values()].slice(0, 6);
    const count = sum(chance.models.map((model) => (model.row?.length ?? 0) ** 2)) * starts.length > 2e5 ? 21 : 41;
    const [x, y = [0]] = axes.map((column) => spread(0, 1, count).map((share) => ranges.value(column, share)));
    const at = (start, settings) => ranges.completed(start.map((value, column) => settings[axes.indexOf(column)] ?? value));
    const over = (value) => y.map((up) => x.map((across) => value([across, up])));
    const least = over((settings) => Math.min(...starts.map((start) => chance.odds(at(start, settings)).chance)));
    const room = over((settings) => -Math.max(space.forbidden(at(middle, settings)), space.unstudied(at(middle, settings))));
    const [surface, edge, mask] = this.plot.data;
    if (axes.length === 1) return Object.assign(surface, { x, y: least[0].map((value, place) => (room[0][place] < 0 ? null : value)) });
    const scores = [-8.6, ...given.bands.map((band) => chance.score(band)), 8.6];
    const heights = [-4, ...given.bands.keys(), given.bands.length + 3];
    const height = (value) => {
      const score = chance.score(value);
      const band = scores.findIndex((end) => end > score) - 1;
      return heights[band] + ((heights[band + 1] - heights[band]) * (score - scores[band])) / (scores[band + 1] - scores[band]);
    };
    const margin = (value) => chance.score(value) - chance.score(given.assurance);
    Object.assign(surface, { x, y, z: least.map((row) => row.map(height)) });
    Object.assign(edge, { x, y, z: least.map((row) => row.map(margin)) });
    Object.assign(mask, { x, y, z: room, visible: room.flat().some((value) => value < 0) });
  }
}

function startWindow(card, given, space, models) {
  const ranges = new Ranges(given, space, models);
  const rows = [...card.querySelectorAll(".window-range")];
  const plot = card.querySelector("[data-role=window]") && new WindowPlot(card, ranges, update);
  const [verdict, back, test] = [".window-verdict", "[data-back]", "[data-test]"].map((part) => card.querySelector(part));
  const setting = (column, value) => space.factors[column].labels?.[value] ?? shown(value, 6);
  let frame;

  function update() {
    plot?.place();
    plot?.plot.refreshSoon();
    frame ||= requestAnimationFrame(show);
  }

  function show() {
    frame = 0;
    const { worst, corners } = ranges.survey();
    const chance = ranges.changed ? worst.chance : (given.chance ?? worst.chance);
    const faults = [...new Set(corners.flatMap((point) => space.warnings(point)))];
    const forbidden = ranges.changed && corners.some((point) => space.forbidden(point) > 0);
    const misses = given.responses.flatMap(({ name, limits }, row) =>
      limits.map(({ side, limit }) => [worst.tails[row][side], `${name} ${side ? "above" : "below"} ${shown(limit, 8)}`]),
    );
    const [, miss] = misses.sort((one, other) => other[0] - one[0])[0];
    const where = rows.map(({ dataset: { factor: column } }) => `${space.factors[column].name} = ${setting(column, worst.point[column])}`);
    const enough = chance >= given.assurance && !forbidden;
    verdict.className = `window-verdict notice ${enough ? "good" : "bad"}`;
    verdict.querySelector("output").textContent = chanceText(chance);
    verdict.querySelector("b").textContent = forbidden ? "Not allowed throughout" : `${enough ? "Meets" : "Below"} the ${chanceText(given.assurance)} asked for`;
    verdict.querySelector("span").textContent = `Least at ${where.join(", ")}. The likeliest miss there is ${miss}.`;
    if (forbidden && !faults.length) faults.push("Not allowed: the rest of the recipe would leave its own range.");
    showLines(card.querySelector(".window-faults"), ranges.changed ? faults.slice(0, 3) : []);
    back.hidden = !ranges.changed;
    test.hidden = !ranges.changed || !card.dataset.tested || self === top;
    card.classList.toggle("changed", ranges.changed);
    for (const row of rows) showRow(row, Number(row.dataset.factor), corners);
  }

  function showRow(row, column, corners) {
    let ends = [ranges.low[column], ranges.high[column]];
    if (given.following.includes(column) && ranges.changed) ends = [Math.min, Math.max].map((end) => end(...corners.map((point) => point[column])));
    row.querySelectorAll("[type=checkbox]").forEach((box) => (box.checked = ranges.levels[column].includes(Number(box.value))));
    row.querySelectorAll("[type=text]").forEach((box, side) => {
      if (box === document.activeElement) return;
      box.value = shown(ends[side], given.following.includes(column) ? 6 : 12);
      box.removeAttribute("aria-invalid");
    });
    row.querySelectorAll("[type=range]").forEach((slider, side) => {
      slider.value = ranges.share(column, ends[side]);
      slider.setAttribute("aria-valuetext", shown(ends[side], 6));
      row.style.setProperty(side ? "--high" : "--low", slider.value);
    });
  }

  for (const row of rows) {
    const column = Number(row.dataset.factor);
    const each = (kind, listener) =>
      row.querySelectorAll(`[type=${kind}]`).forEach((input, side) => input.addEventListener("input", () => (listener(input, side), update())));
    each("range", (slider, side) => ranges.setEnd(column, side, ranges.dialled(column, Number(slider.value))));
    each("text", (box, side) => {
      const [value, [low, high]] = [typed(box.value), given.ends[column]];
      const valid = side ? ranges.low[column] <= value && value <= high : low <= value && value <= ranges.high[column];
      box.setAttribute("aria-invalid", !valid);
      if (valid) ranges.setEnd(column, side, value);
    });
    each("checkbox", () => {
      const levels = [...row.querySelectorAll(":checked")].map(({ value }) => Number(value));
      if (levels.length) ranges.levels[column] = levels;
    });
    row.addEventListener("focusout", update);
    row.addEventListener("keydown", (event) => nudge(event, row, column));
  }

  // An arrow key moves a slider to the next setting that can be dialled, however coarse those are.
  function nudge(event, row, column) {
    const way = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    const side = [...row.querySelectorAll("[type=range]")].indexOf(event.target);
    if (!way || side < 0) return;
    event.preventDefault();
    const now = (side ? ranges.high : ranges.low)[column];
    const further = spread(0.01, 1, 100).map((move) => ranges.dialled(column, ranges.share(column, now) + way * move));
    ranges.setEnd(column, side, further.find((value) => way * (value - now) > 0) ?? now);
    update();
  }

  back.addEventListener("click", () => (ranges.reset(), update()));
  test.addEventListener("click", () => {
    const columns = rows.map(({ dataset }) => Number(dataset.factor)).filter((column) => ranges.own.includes(column));
    const text = (column) => ranges.levels[column]?.map((level) => setting(column, level)).join(",") ?? `${ranges.low[column]}..${ranges.high[column]}`;
    parent.postMessage({ range: columns.map((column) => `${space.factors[column].name}=${text(column)}`) }, "*");
  });
  show();
}

// Models of its own, so that the window stays that of the finding whichever step the profiler shows.
function startWindowOf({ window: given, space: region, responses }) {
  const space = new Space(region);
  const models = [...responses.map((own) => new Model(own)), ...region.exact.map((own) => new Formula(own, space))];
  startWindow(document.getElementById("window"), given, space, models);
}
