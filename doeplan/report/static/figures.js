// Draws the figures that Python built: each when it comes into view, and all of them for the printer.
window.doeplan ??= {};
doeplan.figures ??= (() => {
  const CONFIG = {
    displaylogo: false,
    showTips: false,
    modeBarButtons: [["toImage", "resetScale2d"]],
    toImageButtonOptions: { scale: 2 },
  };
  const PAUSE = 80; // milliseconds
  const plots = new Map();
  let template;

  class Plot {
    constructor(figure) {
      this.node = figure.querySelector(".plot");
      Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
      this.layout.template = template;
      this.config = CONFIG;
      this.stale = true;
      this.listeners = [];
      this.refill = () => {}; // puts in the current numbers, and returns "traces" if only their x and y changed
    }

    on(event, listener) {
      this.listeners.push([event, listener]);
    }

    // Calls back with the x and y of a click anywhere between the axes, which plotly reports only on a trace.
    onClick(listener) {
      this.node.addEventListener("click", ({ clientX, clientY }) => {
        const { left, bottom, width, height } = this.node.querySelector(".nsewdrag").getBoundingClientRect();
        const shares = [(clientX - left) / width, (bottom - clientY) / height];
        if (shares.some((share) => share < 0 || share > 1)) return;
        const ranges = [this.layout.xaxis.range, this.layout.yaxis.range];
        listener(...ranges.map(([low, high], side) => low + shares[side] * (high - low)));
      });
    }

    // The numbers have changed: draw in the next frame, or when next seen.
    refresh() {
      this.stale = true;
      if (this.visible) this.frame ||= requestAnimationFrame(() => this.draw());
    }

    // The same for a slow plot, which waits for a pause so that dragging stays smooth.
    refreshSoon() {
      this.stale = true;
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.refresh(), PAUSE);
    }

    draw() {
      this.frame = 0;
      const width = this.node.clientWidth;
      if (!width || (!this.stale && width === this.layout.width)) return;
      this.stale = false;
      if (this.refill() === "traces" && width === this.layout.width) return this.redrawTraces();
      this.layout.width = width;
      this.layout.datarevision = (this.layout.datarevision ?? 0) + 1;
      Plotly.react(this.node, this.data, this.layout, this.config);
      for (const [event, listener] of this.listeners.splice(0)) this.node.on(event, listener);
    }

    // Leaves the axes and shapes alone, which saves much of the time of a frame.
    redrawTraces() {
      const data = this.data.map(({ x, y }) => ({ x, y }));
      const atOnce = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };
      Plotly.animate(this.node, { data }, atOnce).catch(() => {}); // rejected when the next frame overtakes it
    }
  }

  const inView = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        const plot = plots.get(target);
        plot.visible = isIntersecting;
        if (isIntersecting) plot.draw();
      }
    },
    { rootMargin: "40px" },
  );
  const resized = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      const plot = plots.get(target);
      if (plot.visible && plot.node.clientWidth !== plot.layout.width) plot.refresh();
    }
  });

  function start(theme) {
    template = theme;
    for (const figure of document.querySelectorAll(".doeplan figure:has(> .plot)")) {
      if (plots.has(figure)) continue;
      plots.set(figure, new Plot(figure));
      inView.observe(figure);
      resized.observe(figure);
    }
  }

  let unfolded = [];
  addEventListener("beforeprint", () => {
    document.body.classList.add("printing");
    unfolded = [...document.querySelectorAll(".doeplan details:not([open])")];
    for (const details of unfolded) details.open = true;
    for (const plot of plots.values()) plot.draw();
  });
  addEventListener("afterprint", () => {
    document.body.classList.remove("printing");
    for (const details of unfolded) details.open = false;
  });

  return { start, of: (figure) => plots.get(figure) };
})();
