// The factors and their region. A point is an array of settings, with a label given by its index.

const SLACK = 1e-9;

class Space {
  constructor(given) {
    Object.assign(this, given);
    this.runs = unpack(given.runs);
    this.components = this.factors.flatMap((factor, column) => (factor.mixture ? [column] : []));
    for (const row of [...this.constraints, ...this.cuts]) {
      row.columns = row.weights.flatMap((weight, column) => (weight ? [column] : []));
      row.size = sum(row.columns.map((column) => Math.abs(row.weights[column]) * this.width(column))) || 1;
    }
  }

  width(column) {
    return this.factors[column].bounds[1] - this.factors[column].bounds[0];
  }

  sweep(column, count) {
    const { labels, levels, ends } = this.factors[column];
    return labels ? levels : spread(...ends, count);
  }

  // The nearest setting that an operator can dial.
  dial(column, value) {
    const { levels, ends, bounds, step, stepped } = this.factors[column];
    if (levels) return levels[nearest(levels, value)];
    const base = stepped ? bounds[0] : 0;
    const most = stepped ? base + step * Math.floor((ends[1] - base) / step + SLACK) : ends[1];
    return clamp(Number((base + step * Math.round((value - base) / step)).toPrecision(14)), ends[0], most);
  }

  // `start` with some [column, setting] pairs changed. Other components make up the mixture, in proportion to what they
  // hold above their lows; one that reaches its high stays there.
  moved(start, changes) {
    const point = start.slice();
    for (const [column, value] of changes) point[column] = value;
    let free = this.components.filter((component) => changes.every(([column]) => column !== component));
    if (free.length === this.components.length) return point;
    const low = (column) => this.factors[column].bounds[0];
    const high = (column) => this.factors[column].bounds[1];
    const weight = (column) => Math.max(start[column] - low(column), 1e-12 * this.width(column));
    while (free.length) {
      const spare = 1 - sum(this.components.map((column) => (free.includes(column) ? low(column) : point[column])));
      const total = sum(free.map(weight));
      for (const column of free) point[column] = low(column) + (spare * weight(column)) / total;
      const full = free.filter((column) => point[column] > high(column));
      if (!full.length || full.length === free.length) break;
      for (const column of full) point[column] = high(column);
      free = free.filter((column) => !full.includes(column));
    }
    return point;
  }

  // How far a point is past a linear limit, as a share of the ranges: above 0 when the limit is broken.
  past(row, point) {
    let total = -row.bound;
    for (const column of row.columns) total += row.weights[column] * point[column];
    return total / row.size - SLACK;
  }

  outside(column, [low, high], point) {
    return Math.max(low - point[column], point[column] - high) / this.width(column) - SLACK;
  }

  excluded(point) {
    const at = ([column, values]) => values.some((value) => Math.abs(point[column] - value) <= 1e-12 * Math.abs(value));
    const within = ([column, [above, below]]) => (above ?? -Infinity) < point[column] && point[column] < (below ?? Infinity);
    return this.exclusions.some(({ settings, intervals }) => settings.every(at) && intervals.every(within));
  }

  // Above 0 where the study forbids the point. It changes smoothly, so its contour at 0 is the region's edge.
  forbidden(point) {
    let worst = this.excluded(point) ? 1 : -1;
    for (const row of this.constraints) worst = Math.max(worst, this.past(row, point));
    for (const column of this.components) worst = Math.max(worst, this.outside(column, this.factors[column].bounds, point));
    return worst;
  }

  // Likewise above 0 where the runs did not go.
  unstudied(point) {
    let worst = -1;
    for (const row of this.cuts) worst = Math.max(worst, this.past(row, point));
    this.factors.forEach(({ tried, studied, mixture }, column) => {
      if (tried) worst = tried.includes(point[column]) ? worst : 1;
      else if (!mixture) worst = Math.max(worst, this.outside(column, studied, point));
    });
    return worst;
  }

  warnings(point) {
    const broken = this.constraints.filter((row) => this.past(row, point) > 0);
    const lines = broken.map((row) => `Not allowed: these settings break the constraint "${row.text}".`);
    if (this.excluded(point)) lines.push("Not allowed: the study rules out this combination of settings.");
    this.factors.forEach(({ name, labels, tried, studied }, column) => {
      if (tried && !tried.includes(point[column])) {
        lines.push(`Extrapolation: ${name} ${labels[point[column]]} lacks results, so the model cannot speak for it.`);
      } else if (!tried && this.outside(column, studied, point) > 0) {
        lines.push(`Extrapolation: ${name} was studied only from ${shown(studied[0], 6)} to ${shown(studied[1], 6)}.`);
      }
    });
    const crossed = new Set(this.cuts.flatMap((row) => (this.past(row, point) > 0 ? row.columns : [])));
    if (crossed.size && !lines.length) {
      const names = new Intl.ListFormat("en-GB").format([...crossed].map((column) => this.factors[column].name));
      lines.push(`Extrapolation: the runs never combined ${names} like this.`);
    }
    return [...new Set(lines)];
  }

  // Each factor's model columns at a point: −1 to 1 over the range, or sum-to-zero contrasts.
  code(point) {
    return this.factors.map(({ labels, transform, scaling }, column) => {
      const value = point[column];
      if (labels) return labels.slice(1).map((_, level) => (value === labels.length - 1 ? -1 : +(value === level)));
      return [((transform ? Math[transform](value) : value) - scaling[0]) / scaling[1]];
    });
  }
}
