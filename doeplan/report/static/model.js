// One response's predictor, the averaged one or that of any step, evaluated as analysis/prediction/prediction.py does.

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
    this.goTo();
  }

  // To the step at this place, or else back to the start: the chosen step, with the averaged predictor if there is one.
  goTo(place) {
    this.place = place ?? this.home;
    this.now = this.steps[this.place];
    this.averaging = place === undefined && Boolean(this.average);
    this.moved = this.average ? !this.averaging : this.place !== this.home;
    this.predictor = this.averaging ? this.average : this.now;
    const { columns, coefficients, root, interval, plots } = this.predictor;
    this.products = columns.map((column) => this.columns[column]);
    this.coefficients = unpack(coefficients, Float64Array);
    this.root = this.roots[root];
    this.slopes = plots?.slopes.map((slope) => unpack(slope));
    this.row = new Float64Array(columns.length);
    const { table } = interval;
    this.table = table && { ends: table.ends, means: unpack(table.means), variances: unpack(table.variances) };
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
    return this.predictor.size * Math.sqrt(variance);
  }

  mean(eta) {
    if (this.table) return lookUp(this.table.means, this.table.ends, eta);
    const { link, factor, groups } = this.predictor.interval;
    const inverse = INVERSE_LINKS[link];
    const mean = groups ? groups.reduce((sum, [shift, share]) => sum + share * inverse(eta + shift), 0) : inverse(eta);
    return (factor ?? NaN) * mean;
  }

  meanAt(point, coded) {
    return this.mean(this.eta(coded));
  }

  // With random terms, the last eta has degrees of freedom of its own.
  satterthwaite(error) {
    const { slopes, row } = this;
    const { df, size } = this.predictor.plots;
    let inverse = 1 / df;
    for (const slope of slopes) {
      let change = 0;
      for (let column = 0, at = 0; column < row.length; column++) {
        for (let above = 0; above <= column; above++) change += row[column] * row[above] * slope[at++];
      }
      inverse += ((size * change) / error ** 2) ** 2;
    }
    const { ends } = this.student;
    return { inverse_df: inverse, t: inverse <= ends[1] ? Math.exp(lookUp(this.logsOfT, ends, inverse)) : NaN };
  }

  // The mean with its 95% confidence limits, and whether the runs are too far away to support it.
  predict(point, coded) {
    const { interval, far } = this.predictor;
    const eta = this.eta(coded);
    const [mean, error] = [this.mean(eta), this.error()];
    const { inverse_df, t } = this.slopes ? this.satterthwaite(error) : interval;
    let variance = (interval.inflation * error) ** 2 + interval.variance_per_df * inverse_df;
    if (this.table) variance += lookUp(this.table.variances, this.table.ends, eta);
    const margin = (this.table ? -1 : 1) * (t ?? NaN) * Math.sqrt(variance); // more hazard is less time
    const [low, high] = [-1, 1].map((side) => {
      const limit = this.mean(eta + side * margin);
      if (!interval.factor_variance) return limit;
      const width = Math.hypot(Math.log(limit / mean), t * Math.sqrt(interval.factor_variance));
      return Math.min(mean * Math.exp(side * width), interval.link === "logit" ? 1 : Infinity);
    });
    return { mean, low, high, far: far > 0 && error > far };
  }
}

// A response that is an exact formula of the factors, with the part of a `Model` that plots and readouts use.
class Formula {
  constructor({ name, tree }, space) {
    Object.assign(this, { name, exact: true, value: space.compiled(tree) });
  }

  meanAt(point) {
    const value = this.value(point);
    return Number.isFinite(value) ? value : NaN;
  }

  predict(point) {
    const mean = this.meanAt(point);
    return { mean, low: mean, high: mean, far: false };
  }
}
