// One response's model at any step of its path: the model matrix, the quadratic form and the link.

const INVERSE_LINKS = { identity: (eta) => eta, log: Math.exp, logit: (eta) => 1 / (1 + Math.exp(-eta)) };

// In a table of values at even steps between two ends.
function lookUp(values, [low, high], place) {
  const at = clamp((place - low) / (high - low), 0, 1) * (values.length - 1);
  return values[Math.floor(at)] + (at % 1) * (values[Math.ceil(at)] - values[Math.floor(at)]);
}

class Model {
  constructor(given) {
    Object.assign(this, given);
    this.roots = given.roots.map((root) => unpack(root));
    this.logsOfT = given.student && unpack(given.student.logs);
    this.home = this.steps.findIndex(({ step }) => step === this.chosen);
    this.goTo(this.home);
  }

  goTo(place) {
    this.place = place;
    this.now = this.steps[place];
    const { columns, coefficients, root, scale, plots } = this.now;
    this.products = columns.map((column) => this.columns[column]);
    this.coefficients = unpack(coefficients, Float64Array);
    this.root = this.roots[root];
    this.slope = plots && unpack(plots.slope);
    this.row = new Float64Array(columns.length);
    this.table = scale.link === "table" && { means: unpack(scale.means), floors: unpack(scale.floors) };
  }

  // Leaves the point's row of the model matrix in `this.row`.
  eta(coded) {
    let eta = 0;
    for (let column = 0; column < this.row.length; column++) {
      let value = 1;
      for (const part of this.products[column]) value *= coded[part[0]][part[1]];
      this.row[column] = value;
      eta += value * this.coefficients[column];
    }
    return eta;
  }

  // The standard error of the last eta. The root of the covariance is upper triangular, and stored by columns.
  error() {
    const { root, row } = this;
    if (!root) return NaN;
    let variance = 0;
    for (let column = 0, at = 0; column < row.length; column++) {
      let part = 0;
      for (let above = 0; above <= column; above++) part += row[above] * root[at++];
      variance += part * part;
    }
    return this.now.size * Math.sqrt(variance);
  }

  mean(eta) {
    const { link, factor, ends } = this.now.scale;
    return this.table ? lookUp(this.table.means, ends, eta) : (factor ?? NaN) * INVERSE_LINKS[link](eta);
  }

  // In whole plots, the last eta has degrees of freedom of its own.
  satterthwaite(error) {
    const { slope, row } = this;
    const { df, size, logs } = this.now.plots;
    let change = 0;
    for (let column = 0, at = 0; column < row.length; column++) {
      for (let above = 0; above <= column; above++) change += row[column] * row[above] * slope[at++];
    }
    const inverse = 1 / df + ((size * change) / error ** 2) ** 2;
    const { ends } = this.student;
    const reach = inverse <= ends[1] ? Math.exp(lookUp(this.logsOfT, ends, inverse)) : NaN;
    return { reach, floor: reach * logs * Math.sqrt(inverse / 2) };
  }

  // The mean with its 95% confidence limits, and whether the runs are too far away to support it.
  predict(coded) {
    const { link, ends } = this.now.scale;
    const eta = this.eta(coded);
    const [mean, error] = [this.mean(eta), this.error()];
    const { reach, floor } = this.slope ? this.satterthwaite(error) : this.now.scale;
    let margin = (reach ?? NaN) * error;
    if (this.table) margin = -Math.hypot(margin, lookUp(this.table.floors, ends, eta));
    const [low, high] = [-1, 1].map((side) => {
      const limit = this.mean(eta + side * margin);
      if (!floor) return limit;
      return Math.min(mean * Math.exp(side * Math.hypot(Math.log(limit / mean), floor)), link === "logit" ? 1 : Infinity);
    });
    return { mean, low, high, far: this.now.far > 0 && error > this.now.far };
  }
}
