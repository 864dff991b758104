// The chance that one run meets every limit, as the quick form in analysis/prediction/conformance.py has it.

const DRAWS = 24;
const IRRATIONALS = [2, 3, 5, 7, 11, 13, 17, 19].map(Math.sqrt);

class Chance {
  // `models` holds a model or a formula for each response, by name.
  constructor(given, space, models) {
    Object.assign(this, given, { space });
    this.models = given.responses.map(({ name }) => models.find((model) => model.name === name));
  }

  // The normal distribution function, and its inverse.
  below(score) {
    const tail = Math.exp(lookUp(this.tail.logs, this.tail.ends, Math.abs(score)));
    return score > 0 ? 1 - tail : tail;
  }

  score(chance) {
    const { logs, ends } = this.tail;
    const wanted = Math.log(Math.min(chance, 1 - chance));
    let [low, high] = [0, logs.length - 1];
    if (!(wanted > logs[high])) return chance > 0.5 ? ends[1] : -ends[1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (logs[middle] > wanted) low = middle;
      else high = middle;
    }
    const place = (low + (logs[low] - wanted) / (logs[low] - logs[high])) / (logs.length - 1);
    return (chance > 0.5 ? place : -place) * ends[1];
  }

  etas(point) {
    const coded = this.space.code(point);
    return this.models.map((model) => (model.exact ? model.meanAt(point) : model.eta(coded)));
  }

  // The point with one setting off its mark. A recipe is still made up to its total.
  varied(point, { column, offsets, values }, at) {
    const moved = point.slice();
    const { mixture, transform } = this.space.factors[column];
    moved[column] = values ? values[at] : point[column] + offsets[at];
    if (mixture || transform) moved[column] = point[column] && Math.max(moved[column], transform === "log" ? point[column] / 100 : 0);
    if (!mixture) return moved;
    const total = (settings) => sum(this.space.components.map((component) => settings[component]));
    const share = total(point) / total(moved);
    for (const component of this.space.components) moved[component] *= share;
    return moved;
  }

  // The chance, and for each response that of a result below and above its limits.
  odds(point) {
    const nominal = this.etas(point);
    const further = this.responses.map(({ levels }) => (levels ? lookUp(levels.variances, levels.ends, point[levels.column] || 0) : 0));
    const own = this.models.map((model, row) => (model.exact ? 0 : model.error() ** 2) + this.responses[row].shared + further[row]);
    const etas = nominal.map((eta, row) => eta - (this.responses[row].levels?.lift ?? 0) * further[row]);
    const parts = nominal.map(() => []);
    for (const variation of this.variations) {
      const values = variation.shares.map((_, at) => this.etas(this.varied(point, variation, at)));
      nominal.forEach((eta, row) => {
        const mean = sum(values.map((value, at) => variation.shares[at] * value[row]));
        etas[row] += mean - eta;
        parts[row].push(...values.map((value, at) => Math.sqrt(variation.shares[at]) * (value[row] - mean)));
      });
    }
    const errors = own.map((variance, row) => Math.sqrt(variance + sum(parts[row].map((part) => part ** 2))));
    const tails = this.responses.map((response, row) => this.tails(response, etas[row], errors[row]));
    const shares = parts.map((sent, row) => {
      const { noise, falls } = this.responses[row];
      return sent.map((part) => ((falls ? -0.9995 : 0.9995) * part) / Math.hypot(noise, errors[row]) || 0);
    });
    const rest = shares.map((sent) => Math.sqrt(1 - sum(sent.map((share) => share ** 2))));
    const together = (one, other) =>
      sum(shares[one].map((share, at) => share * shares[other][at])) + rest[one] * rest[other] * this.correlation[one][other];
    return { chance: 1 - this.anyMissed(tails, together), tails };
  }

  tails({ noise, limits }, eta, error) {
    const tails = [0, 0];
    for (const { side, pivot, table } of limits) {
      const score = (eta - pivot) / Math.max(Math.hypot(noise, error), 1e-300);
      let probit = ((side ? eta - pivot : pivot - eta) - 1e-11 * Math.abs(pivot) - 1e-200) / Math.max(error, 1e-300); // of a formula
      if (table) {
        const row = clamp(Math.atan2(error, noise) / this.grid.angles[1], 0, 1) * (table.length - 1);
        const [first, second] = [Math.floor(row), Math.ceil(row)].map((at) => lookUp(table[at] ?? [], this.grid.scores, Math.asinh(score)));
        probit = first + (row % 1) * (second - first);
      }
      tails[side] = Number.isNaN(probit) ? 0.5 : this.below(probit);
    }
    return tails;
  }

  // As `any_missed` in analysis/prediction/chance.py, over the responses that have any chance of missing.
  anyMissed(tails, together) {
    const misses = tails.map(sum);
    const rows = [...misses.keys()].filter((row) => misses[row] > 1e-8);
    let total = misses[rows[0]] ?? 0;
    for (let last = 1; last < rows.length; last++) {
      const order = [rows[last], ...rows.slice(0, last)];
      const root = cholesky(order.map((one) => order.map((other) => together(one, other))));
      const ends = order.map((row) => [this.score(tails[row][0]), -this.score(tails[row][1])]);
      for (let draw = 0; draw < DRAWS; draw++) {
        const [place, below] = [((draw + 0.5) / DRAWS) * misses[order[0]], tails[order[0]][0]];
        const scores = [place < below ? this.score(place) : -this.score(place - below)];
        let part = misses[order[0]] / DRAWS;
        for (let at = 1; at <= last; at++) {
          const centre = sum(scores.map((score, by) => root[at][by] * score));
          const [low, high] = ends[at].map((end) => this.below((end - centre) / root[at][at]));
          part *= high - low;
          if (at < last) scores.push(this.score(low + (((draw + 0.5) * IRRATIONALS[at % 8]) % 1) * (high - low)));
        }
        total += part;
      }
    }
    return clamp(total, Math.max(...misses), 1);
  }
}

function cholesky(matrix) {
  const root = matrix.map(() => []);
  matrix.forEach((values, row) => {
    for (let column = 0; column <= row; column++) {
      const rest = values[column] - sum(root[row].map((value, at) => value * root[column][at]));
      root[row].push(column < row ? rest / root[column][column] : Math.sqrt(Math.max(rest, 1e-9)));
    }
  });
  return root;
}
