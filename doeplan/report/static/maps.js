// Plots of two factors at a time, which follow the profiler's settings: contours, the overlay and interactions.

const plotsIn = (node, role) => [...node.querySelectorAll(`[data-role=${role}]`)].map(doeplan.figures.of);

function note(plot, text) {
  plot.layout.annotations = text ? [{ text, xref: "paper", yref: "paper", x: 0.5, y: 0.7, showarrow: false }] : [];
}

function startMaps(state, card) {
  const { space, models } = state;
  const pickers = [...card.querySelectorAll("select")];
  const limits = [...card.querySelectorAll(".limits input")];
  const [contours, [overlay]] = [plotsIn(card, "contour"), plotsIn(card, "overlay")];
  let pair = pickers.map((picker) => Number(picker.value));
  let grid;

  function currentGrid() {
    const [x, y] = pair.map((column) => space.sweep(column, state.geometry.grid));
    const points = y.map((up) => x.map((across) => space.moved(state.point, [[pair[0], across], [pair[1], up]])));
    const over = (rows, value) => rows.map((row) => row.map(value));
    const coded = over(points, (point) => space.code(point));
    const means = models.map((model) => over(coded, (at) => model.mean(model.eta(at))));
    return { x, y, means, masks: ["unstudied", "forbidden"].map((kind) => over(points, (point) => space[kind](point))) };
  }

  function refillFrame(plot) {
    grid ??= currentGrid();
    const [unstudied, forbidden, runs, dot] = plot.data.slice(-4);
    for (const trace of plot.data.slice(0, -2)) Object.assign(trace, { x: grid.x, y: grid.y });
    [unstudied, forbidden].forEach((trace, kind) => {
      Object.assign(trace, { z: grid.masks[kind], visible: grid.masks[kind].flat().some((excess) => excess > 0) });
    });
    ["x", "y"].forEach((axis, side) => {
      runs[axis] = space.runs.filter((_, at) => at % space.factors.length === pair[side]);
      dot[axis] = [state.point[pair[side]]];
      const layout = plot.layout[`${axis}axis`];
      layout.range = [...space.factors[pair[side]].ends];
      layout.title.text = pickers[side].selectedOptions[0].dataset.title;
    });
  }

  contours.forEach((plot, row) => {
    plot.refill = () => {
      refillFrame(plot);
      const excess = grid.masks[1].flat();
      const allowed = grid.means[row].flat().filter((mean, at) => excess[at] <= 0 && Number.isFinite(mean));
      const [zmin, zmax] = [Math.min(...allowed), Math.max(...allowed)];
      const flat = !(zmax - zmin > 1e-10 * Math.abs(zmax));
      Object.assign(plot.data[0], { z: grid.means[row], zmin, zmax, zauto: false, autocontour: true, visible: !flat });
      const text = allowed.length ? `${shown(zmax)} throughout` : "Not allowed at these settings";
      note(plot, flat && text);
    };
  });
  overlay.refill = () => {
    refillFrame(overlay);
    limits.forEach((box, at) => {
      const [trace, value] = [overlay.data[at], typed(box.value)];
      Object.assign(trace, { z: grid.means[at >> 1], name: trace.meta + value, visible: !Number.isNaN(value) });
      trace.contours.value = value;
    });
    note(overlay, limits.every((box) => Number.isNaN(typed(box.value))) && "Type a limit below to see where it holds");
  };

  const plots = [...contours, overlay];
  function refresh() {
    grid = undefined;
    for (const plot of plots) plot.refreshSoon();
  }
  for (const box of limits) {
    box.addEventListener("input", () => {
      box.setAttribute("aria-invalid", box.value.trim() !== "" && Number.isNaN(typed(box.value)));
      overlay.refresh();
    });
  }
  pickers.forEach((picker, side) => {
    picker.addEventListener("change", () => {
      if (Number(picker.value) === pair[1 - side]) pickers[1 - side].value = pair[side];
      pair = pickers.map(({ value }) => Number(value));
      refresh();
    });
  });
  for (const plot of plots) {
    plot.layout.dragmode = false;
    plot.onClick((...place) => {
      const changes = pair.map((column, side) => [column, space.dial(column, place[side])]);
      const point = space.moved(state.point, changes);
      if (space.components.every((column) => space.outside(column, space.factors[column].bounds, point) <= 0)) state.jump(point);
    });
  }
  state.onChange(refresh);
}

function startInteractions(state, card, model) {
  for (const plot of plotsIn(card, "interaction")) {
    plot.refill = () => {
      for (const trace of plot.data) {
        const [across, other, setting] = trace.meta;
        const points = trace.x.map((value) => state.space.moved(state.point, [[across, value], [other, setting]]));
        trace.y = points.map((at) => (state.space.forbidden(at) > 0 ? null : model.mean(model.eta(state.space.code(at)))));
      }
    };
    state.onChange(() => plot.refreshSoon());
  }
}

// Picking a point of the Pareto front, or its row in the table, puts its settings into the profiler.
function startTradeoffs(state, card, front) {
  const [plots, rows] = [plotsIn(card, "pareto"), [...card.querySelectorAll("tbody tr")]];
  const picked = () => front.findIndex((point) => point.every((value, column) => value === state.point[column]));
  rows.forEach((row, place) => {
    const button = Object.assign(document.createElement("button"), { textContent: "Use" });
    button.setAttribute("aria-label", `Put row ${place + 1} into the profiler`);
    row.insertCell().append(button);
    row.addEventListener("click", () => state.jump(front[place]));
  });
  for (const plot of plots) {
    plot.on("plotly_click", ({ points }) => state.jump(front[points[0].pointIndex]));
    plot.refill = () => {
      for (const axis of ["x", "y"]) plot.data[1][axis] = [plot.data[0][axis][picked()] ?? null];
    };
  }
  let last;
  state.onChange(() => {
    if (last === picked()) return;
    last = picked();
    rows.forEach((row, place) => row.classList.toggle("picked", place === last));
    for (const plot of plots) plot.refresh();
  });
}
