// Whether a step is stable, by the rules of testbench/analysis/growth.py: a disturbance that truly
// decays or oscillates must not grow. The Jacobian is frozen at points along the true solution.

// A part of an eigenvalue λ counts as zero if it is under this fraction of |λ|.
const NEGLIGIBLE_FRACTION = 1e-6;
// A mode with Re λ over this fraction of |λ| truly grows, so it sets no limit.
const MAX_SLOW_GROWTH_FRACTION = 0.2;
// Growth by less than this in one step is taken for round-off.
const GROWTH_TOLERANCE = 1e-12;

class Stability {
  constructor(problem, reference) {
    const { model, direction } = problem,
      { abs } = complex;
    Object.assign(this, { problem, model, limits: new Map() });
    const path = model.linear
      ? { t: [problem.start], y: [problem.initial] }
      : (reference.solution ?? { t: [] });
    const count = model.hasJacobian
      ? Math.min(path.t.length, Math.ceil(512 / model.states.length ** 1.5))
      : 0;
    this.points = range(count)
      .map((j) => Math.round((j * (path.t.length - 1)) / (count - 1 || 1)))
      .map((row) => jacobianAt(model, path.t[row], path.y[row], problem.p))
      .map((jacobian) => ({
        jacobian,
        lambdas: realEigenvalues(jacobian).map((z) => complex.scale(z, direction)),
      }))
      .filter((point) => allFinite(point.lambdas.flat()));
    const modes = this.points.flatMap((point) =>
      point.lambdas.map((lambda) => ({ lambda, point, size: abs(lambda) })),
    );
    this.fastestGrowth = maxAbs(modes.map(({ lambda }) => Math.max(0, lambda[0])));
    this.minModeSize =
      NEGLIGIBLE_FRACTION *
      Math.max(maxAbs(modes.map((mode) => mode.size)), 0.01 / Math.abs(problem.end - problem.start));
    this.modes = modes.filter(
      ({ lambda, size }) =>
        lambda[0] <= MAX_SLOW_GROWTH_FRACTION * size &&
        size > this.minModeSize &&
        lambda[1] >= -NEGLIGIBLE_FRACTION * size,
    );
    // In each direction from the origin, only the largest matters.
    const seenDirections = new Set(),
      directionKey = ({ lambda, size }) =>
        Math.abs(lambda[0]) > NEGLIGIBLE_FRACTION * size
          ? Math.sign(lambda[0]) + Math.log(Math.abs(lambda[0]) / size).toFixed(1)
          : 0;
    this.modes = this.modes
      .sort((a, b) => b.size - a.size)
      .filter((mode) => !seenDirections.has(directionKey(mode)) && seenDirections.add(directionKey(mode)));
    // An oscillation that decays here but grows elsewhere on the path may grow as fast as it does there.
    const growing = modes.filter(({ lambda, size }) => Math.min(...lambda) > NEGLIGIBLE_FRACTION * size);
    this.maxSpiralGrowthRate = count > 1 ? maxAbs(growing.map(({ lambda }) => lambda[0])) : 0;
  }

  // Return the rate at which a mode may grow without counting against a method.
  allowance(lambda) {
    const spiralling = Math.min(...lambda.map(Math.abs)) > NEGLIGIBLE_FRACTION * complex.abs(lambda);
    return Math.max(spiralling ? this.maxSpiralGrowthRate : 0, 2 * lambda[0]);
  }

  // Return the point of the path where disturbances grow most, and whether that is beyond round-off.
  worst(rule, dt) {
    const isSplitting = rule.kind === "Splitting";
    let result = { point: this.modes[0].point, grows: false },
      maxExcess = isSplitting ? 100 * GROWTH_TOLERANCE : GROWTH_TOLERANCE;
    for (const { lambda, point } of this.modes) {
      const excess = isSplitting
        ? this.splittingExcess(rule, point, dt)
        : amplification(rule, complex.scale(lambda, dt)) - 1 - Math.expm1(dt * this.allowance(lambda));
      if (!(excess <= maxExcess)) [result, maxExcess] = [{ point, grows: true }, excess];
    }
    return result;
  }

  // A splitting mixes the modes, so those that are idle or truly grow can only be discounted by counting.
  splittingExcess(rule, { jacobian, lambdas }, dt) {
    const { abs } = complex,
      moving = lambdas.filter((lambda) => abs(lambda) > this.minModeSize);
    const sizes = splittingRoots(rule, jacobian, this.model.velocityOf, dt * this.problem.direction)
      .sort((a, b) => abs([b[0] - 1, b[1]]) - abs([a[0] - 1, a[1]]))
      .slice(0, moving.length)
      .map(abs)
      .sort((a, b) => b - a);
    const slow = moving
      .filter((lambda) => lambda[0] <= MAX_SLOW_GROWTH_FRACTION * abs(lambda))
      .map((lambda) => lambda[0]);
    return sizes[moving.length - slow.length] - Math.exp(2 * dt * Math.max(0, ...slow));
  }

  // Return the step at which growth sets in: 0 if every step has growth, and Infinity if none has.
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
      const narrow = rule.kind === "Splitting" && unstable > unit; // a splitting may have thin bands of growth
      unstable *= narrow ? 1.02 : unstable > 0.03 * unit && unstable < 30 * unit ? 1.15 : 3;
    }
    while (stable && unstable - stable > 1e-7 * unstable) {
      const middle = (stable + unstable) / 2;
      if (grows(middle)) unstable = middle;
      else stable = middle;
    }
    if (!stable || stable > unit || rule.kind === "Splitting") return stable;
    // Growth that is there at every step only rises out of the round-off, like a power of dt.
    const beyond = this.modes.map(({ lambda }) =>
      amplification(rule, complex.scale(lambda, 1.25 * unstable)),
    );
    return maxAbs(beyond) < 1 + 1e-10 ? 0 : stable;
  }

  // `kind` is stable, unstable, edge, unlimited or unknown. The figures are those of the hardest
  // point: where this step makes most growth or, if it makes none, where a longer one first would.
  assess(method, dt) {
    if (!this.points.length || !(dt > 0)) return { kind: "unknown", lambdas: [] };
    if (!this.modes.length) return { kind: "unlimited", lambdas: this.points[0].lambdas };
    const { rule } = method,
      { direction } = this.problem,
      limit = this.limit(method);
    const { grows } = this.worst(rule, dt),
      failing = grows || limit === Infinity ? dt : 1.001 * limit || 0.1 / this.modes[0].size;
    const { jacobian, lambdas } = this.worst(rule, failing).point;
    const predicted = maxAbs(
      rule.kind === "Splitting"
        ? splittingRoots(rule, jacobian, this.model.velocityOf, dt * direction).map(complex.abs)
        : lambdas.map((lambda) => amplification(rule, complex.scale(lambda, dt))),
    );
    const unstable = grows || (limit === 0 && predicted > 1 - GROWTH_TOLERANCE),
      angle = dt * maxAbs(lambdas.map(complex.abs));
    return {
      kind: Math.abs(dt / limit - 1) < 1e-6 ? "edge" : unstable ? "unstable" : "stable",
      dt,
      limit,
      lambdas,
      predicted,
      trueGrowth: Math.exp(dt * Math.max(...lambdas.map((lambda) => lambda[0]))),
      measured: measuredGrowth(this.model, method, jacobian, dt, direction, angle),
    };
  }
}
