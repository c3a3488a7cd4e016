// Whether a step is stable, by the rules of testbench/analysis/growth.py: a disturbance that truly
// decays or oscillates must not grow. The equations are frozen at points along the true path.
const NEGLIGIBLE = 1e-6;
const SLOW_GROWTH = 0.2;
const RESOLUTION = 1e-12;

class Stability {
  constructor(problem, reference) {
    const { model, direction } = problem,
      { abs } = complex;
    Object.assign(this, { problem, model, limits: new Map() });
    const path = model.linear ? { t: [problem.start], y: [problem.initial] } : (reference.guide ?? { t: [] });
    const count = model.analysed ? Math.min(path.t.length, Math.ceil(512 / model.states.length ** 1.5)) : 0;
    this.points = range(count)
      .map((j) => Math.round((j * (path.t.length - 1)) / (count - 1 || 1)))
      .map((row) => jacobianAt(model, path.t[row], path.y[row], problem.p))
      .map((jacobian) => ({
        jacobian,
        rates: realEigenvalues(jacobian).map((z) => complex.scale(z, direction)),
      }))
      .filter((point) => allFinite(point.rates.flat()));
    const modes = this.points.flatMap((point) =>
      point.rates.map((rate) => ({ rate, point, size: abs(rate) })),
    );
    this.fastestGrowth = largest(modes.map(({ rate }) => Math.max(0, rate[0])));
    this.idle =
      NEGLIGIBLE *
      Math.max(largest(modes.map((mode) => mode.size)), 0.01 / Math.abs(problem.end - problem.start));
    this.modes = modes.filter(
      ({ rate, size }) => rate[0] <= SLOW_GROWTH * size && size > this.idle && rate[1] >= -NEGLIGIBLE * size,
    );
    // In each direction from the origin, only the largest matters.
    const seen = new Set(),
      bearing = ({ rate, size }) =>
        Math.abs(rate[0]) > NEGLIGIBLE * size
          ? Math.sign(rate[0]) + Math.log(Math.abs(rate[0]) / size).toFixed(1)
          : 0;
    this.modes = this.modes
      .sort((a, b) => b.size - a.size)
      .filter((mode) => !seen.has(bearing(mode)) && seen.add(bearing(mode)));
    // An oscillation that decays here but grows elsewhere on the path may grow as fast as it does there.
    const growing = modes.filter(({ rate, size }) => Math.min(...rate) > NEGLIGIBLE * size);
    this.leeway = count > 1 ? largest(growing.map(({ rate }) => rate[0])) : 0;
  }

  // The rate at which a mode may grow without counting against a method.
  allowance(rate) {
    const spiralling = Math.min(...rate.map(Math.abs)) > NEGLIGIBLE * complex.abs(rate);
    return Math.max(spiralling ? this.leeway : 0, 2 * rate[0]);
  }

  // The point of the path where disturbances grow most, and whether that is beyond round-off.
  worst(rule, dt) {
    const splits = rule.kind === "Splitting";
    let found = { point: this.modes[0].point, grows: false },
      most = splits ? 100 * RESOLUTION : RESOLUTION;
    for (const { rate, point } of this.modes) {
      const excess = splits
        ? this.splittingExcess(rule, point, dt)
        : amplification(rule, complex.scale(rate, dt)) - 1 - Math.expm1(dt * this.allowance(rate));
      if (!(excess <= most)) [found, most] = [{ point, grows: true }, excess];
    }
    return found;
  }

  // A splitting mixes the modes, so those that are idle or truly grow can only be discounted by counting.
  splittingExcess(rule, { jacobian, rates }, dt) {
    const { abs } = complex,
      moving = rates.filter((rate) => abs(rate) > this.idle);
    const sizes = splittingRoots(rule, jacobian, this.model.velocityOf, dt * this.problem.direction)
      .sort((a, b) => abs([b[0] - 1, b[1]]) - abs([a[0] - 1, a[1]]))
      .slice(0, moving.length)
      .map(abs)
      .sort((a, b) => b - a);
    const slow = moving.filter((rate) => rate[0] <= SLOW_GROWTH * abs(rate)).map((rate) => rate[0]);
    return sizes[moving.length - slow.length] - Math.exp(2 * dt * Math.max(0, ...slow));
  }

  // The step at which growth sets in: 0 if it is there at every step, Infinity if at none.
  limit(method) {
    if (!this.limits.has(method)) this.limits.set(method, this.search(method.rule));
    return this.limits.get(method);
  }

  search(rule) {
    const grows = (dt) => this.worst(rule, dt).grows,
      unit = 1 / this.modes[0].size;
    let stable = 0,
      unstable = 1e-7 * unit;
    while (!grows(unstable)) {
      if (unstable > 1e3 * unit) return Infinity;
      stable = unstable;
      const narrow = rule.kind === "Splitting" && unstable > unit; // such may have thin bands of growth
      unstable *= narrow ? 1.02 : unstable > 0.03 * unit && unstable < 30 * unit ? 1.15 : 3;
    }
    while (stable && unstable - stable > 1e-7 * unstable) {
      const middle = (stable + unstable) / 2;
      if (grows(middle)) unstable = middle;
      else stable = middle;
    }
    if (!stable || stable > unit || rule.kind === "Splitting") return stable;
    // Growth that is there at every step only rises out of the round-off, like a power of dt.
    const beyond = this.modes.map(({ rate }) => amplification(rule, complex.scale(rate, 1.25 * unstable)));
    return largest(beyond) < 1 + 1e-10 ? 0 : stable;
  }

  // `kind` is stable, unstable, edge, unlimited or unknown. The figures are those of the hardest
  // point: where this step makes most growth or, if it makes none, where a longer one first would.
  assess(method, dt) {
    if (!this.points.length || !(dt > 0)) return { kind: "unknown", rates: [] };
    if (!this.modes.length) return { kind: "unlimited", rates: this.points[0].rates };
    const { rule } = method,
      { direction } = this.problem,
      limit = this.limit(method);
    const { grows } = this.worst(rule, dt),
      failing = grows || limit === Infinity ? dt : 1.001 * limit || 0.1 / this.modes[0].size;
    const { jacobian, rates } = this.worst(rule, failing).point;
    const predicted = largest(
      rule.kind === "Splitting"
        ? splittingRoots(rule, jacobian, this.model.velocityOf, dt * direction).map(complex.abs)
        : rates.map((rate) => amplification(rule, complex.scale(rate, dt))),
    );
    const unstable = grows || (limit === 0 && predicted > 1 - RESOLUTION),
      angle = dt * largest(rates.map(complex.abs));
    return {
      kind: Math.abs(dt / limit - 1) < 1e-6 ? "edge" : unstable ? "unstable" : "stable",
      dt,
      limit,
      rates,
      predicted,
      truly: Math.exp(dt * Math.max(...rates.map((rate) => rate[0]))),
      measured: measuredGrowth(this.model, method, jacobian, dt, direction, angle),
    };
  }
}
