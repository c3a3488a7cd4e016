// Whether a step is stable, by the rules of testbench/analysis/growth.py: a disturbance that truly
// decays or oscillates must not grow. The Jacobian is frozen at points along the true solution.

// A part of an eigenvalue λ counts as zero if it is under this fraction of |λ|.
const NEGLIGIBLE_FRACTION = 1e-6;
// A mode with Re λ over this fraction of |λ| truly grows, so it sets no limit.
const MAX_SLOW_GROWTH_FRACTION = 0.2;
// Growth by less than this in one step is taken for round-off.
const GROWTH_TOLERANCE = 1e-12;
// At 1.25 times a true limit, growth is at least this many times the tolerance.
const MIN_ONSET_MARGIN = 100;
// An oscillation that is undamped for less of the span is only passing from decay to growth.
const MAX_CHANCE_NEUTRAL_FRACTION = 0.01;
// Where an oscillation grows along the path, the choice of points may put a limit off by this fraction.
const ROUGH_LIMIT_UNCERTAINTY = 0.1;

// Return the time and the Jacobian at as many evenly spread points of the true path as a page has time for.
function jacobiansAlong({ model, p, start, initial }, reference) {
  if (!model.hasJacobian) return [];
  if (model.linear) return [{ time: start, jacobian: jacobianAt(model, start, initial, p) }];
  const { t, y } = reference,
    count = Math.min(t.length, Math.ceil((32 / model.states.length) ** 3));
  return range(count)
    .map((j) => Math.round((j * (t.length - 1)) / (count - 1 || 1)))
    .filter((row) => allFinite(y[row]))
    .map((row) => ({ time: t[row], jacobian: jacobianAt(model, t[row], y[row], p) }));
}

// A long step would turn the round-off in a real part into growth or decay.
const withoutRoundOff = ([re, im]) => [Math.abs(re) > 100 * EPSILON * Math.abs(im) ? re : 0, im];

const isGrowingSwing = (lambda) => Math.min(...lambda) > NEGLIGIBLE_FRACTION * complex.abs(lambda);

// A point may happen to fall just where an oscillation turns from decay to growth. It would pass for
// an undamped one, which is allowed no growth, so such points are left out unless they last.
function withoutChanceNeutrals(points, duration) {
  if (!points.some(({ lambdas }) => lambdas.some(isGrowingSwing))) return points;
  const isNeutral = ({ lambdas }) => lambdas.some(([re, im]) => Math.abs(re) < NEGLIGIBLE_FRACTION * im);
  let timeNeutral = 0;
  points.slice(1).forEach((point, j) => {
    if (isNeutral(point) && isNeutral(points[j])) timeNeutral += Math.abs(point.time - points[j].time);
  });
  const isByChance = timeNeutral < MAX_CHANCE_NEUTRAL_FRACTION * duration;
  return isByChance ? points.filter((point) => !isNeutral(point)) : points;
}

class Stability {
  constructor(problem, reference, jacobians = null) {
    const { model, direction } = problem,
      { abs } = complex,
      duration = Math.abs(problem.end - problem.start);
    Object.assign(this, { problem, model, limits: new Map() });
    this.points = (jacobians?.map((jacobian) => ({ jacobian })) ?? jacobiansAlong(problem, reference))
      .map(({ time, jacobian }) => ({
        time,
        jacobian,
        lambdas: realEigenvalues(jacobian).map((z) => complex.scale(withoutRoundOff(z), direction)),
      }))
      .filter((point) => allFinite(point.lambdas.flat()));
    if (!jacobians) this.points = withoutChanceNeutrals(this.points, duration);
    const modes = this.points.flatMap((point) =>
      point.lambdas.map((lambda) => ({ lambda, point, size: abs(lambda) })),
    );
    this.fastestGrowth = maxAbs(modes.map(({ lambda }) => Math.max(0, lambda[0])));
    this.minModeSize =
      NEGLIGIBLE_FRACTION * Math.max(maxAbs(modes.map((mode) => mode.size)), 0.01 / duration);
    // In each direction from the origin, only the largest matters. Directions near the imaginary
    // axis are told apart more finely, since many regions end there.
    const seenDirections = new Set(),
      directionKey = ({ lambda: [re, im], size }) =>
        Math.abs(re) > NEGLIGIBLE_FRACTION * size
          ? `${Math.round(20 * Math.log(Math.abs(re) / size))} ${re > 0} ${Math.round((50 * im) / size)}`
          : "";
    this.modes = modes
      .filter(({ lambda }) => this.canLimit(lambda))
      .sort((a, b) => b.size - a.size)
      .filter((mode) => !seenDirections.has(directionKey(mode)) && seenDirections.add(directionKey(mode)));
    // A splitting's growth belongs to a point and not to a mode, so the fastest mode there stands for all.
    const seenPoints = new Set();
    this.splittingModes = this.modes.filter(({ point }) => !seenPoints.has(point) && seenPoints.add(point));
    // An oscillation that decays here but grows elsewhere on the path may grow as fast as it does there.
    const growing = modes.filter(({ lambda }) => isGrowingSwing(lambda));
    this.maxSpiralGrowthRate = this.points.length > 1 ? maxAbs(growing.map(({ lambda }) => lambda[0])) : 0;
  }

  // Return whether a mode decays or oscillates. Of two conjugates, the upper stands for both.
  canLimit(lambda) {
    const size = complex.abs(lambda);
    return (
      lambda[0] <= MAX_SLOW_GROWTH_FRACTION * size &&
      size > this.minModeSize &&
      lambda[1] >= -NEGLIGIBLE_FRACTION * size
    );
  }

  // Return the rate at which a mode may grow without counting against a method.
  allowance(lambda) {
    const spiralling = Math.min(...lambda.map(Math.abs)) > NEGLIGIBLE_FRACTION * complex.abs(lambda);
    return Math.max(spiralling ? this.maxSpiralGrowthRate : 0, 2 * lambda[0]);
  }

  // Return whether a mode's allowance is more than round-off.
  mayGrow(lambda, dt) {
    const least = Math.max(2 * NEGLIGIBLE_FRACTION * complex.abs(lambda), GROWTH_TOLERANCE / dt);
    return this.allowance(lambda) > least;
  }

  // Return what a step multiplies a mode by, what it truly grows by, and the most that is allowed.
  // `margin` is the growth beyond that, in units of round-off, so the mode is unstable if it is over 1.
  growthOf(rule, { lambda, point }, dt) {
    const isSplitting = rule.kind === "Splitting";
    const [factor, trueRate, allowedRate] = isSplitting
      ? this.splittingGrowth(rule, point, dt)
      : [amplification(rule, complex.scale(lambda, dt)), lambda[0], this.allowance(lambda)];
    const margin = (factor - 1 - Math.expm1(dt * allowedRate)) / ((isSplitting ? 100 : 1) * GROWTH_TOLERANCE);
    return {
      lambda,
      point,
      factor,
      trueGrowth: Math.exp(dt * trueRate),
      allowed: Math.exp(dt * allowedRate),
      margin: isNaN(margin) ? Infinity : margin,
    };
  }

  // Return the growth of the least stable of some modes, which are by default those of the whole path.
  worst(rule, dt, modes = rule.kind === "Splitting" ? this.splittingModes : this.modes) {
    return modes
      .map((mode) => this.growthOf(rule, mode, dt))
      .reduce((worst, each) => (each.margin > worst.margin ? each : worst));
  }

  // Return a splitting's factor, the true rate of growth, and the rate that is allowed.
  // A splitting mixes the modes, so those that are idle or truly grow can only be discounted by counting.
  splittingGrowth(rule, { jacobian, lambdas }, dt) {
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
    return [sizes[moving.length - slow.length], Math.max(...slow), 2 * Math.max(0, ...slow)];
  }

  // Return the step at which growth sets in: 0 if every step has growth, and Infinity if none has.
  limit(method) {
    if (!this.limits.has(method)) this.limits.set(method, this.search(method.rule));
    return this.limits.get(method);
  }

  search(rule) {
    const grows = (dt) => this.worst(rule, dt).margin > 1,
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
    if (!stable || stable > unit) return stable;
    // Growth that is there at every step only rises out of the round-off, like a power of dt.
    return this.worst(rule, 1.25 * unstable).margin < MIN_ONSET_MARGIN ? 0 : stable;
  }

  // `kind` is stable, unstable, edge, unlimited or unknown. The figures are those of the least stable
  // mode at the hardest point: where this step makes most growth or, if it makes none, where a longer
  // one first would. `lambdas` has all the modes at that point.
  assess(method, dt) {
    if (!this.points.length || !(dt > 0)) return { kind: "unknown", lambdas: [] };
    if (!this.modes.length) return { kind: "unlimited", lambdas: this.points[0].lambdas };
    const { rule } = method,
      limit = this.limit(method);
    const failure = [dt, 1.001 * limit || 0.1 / this.modes[0].size]
      .filter(isFinite)
      .map((step) => this.worst(rule, step))
      .find(({ margin }) => margin > 1);
    const { point } = failure ?? this.modes[0],
      { jacobian, lambdas } = point;
    const modes = lambdas
      .filter((lambda) => this.canLimit(lambda))
      .sort((a, b) => complex.abs(b) - complex.abs(a))
      .map((lambda) => ({ lambda, point }));
    const deciding = this.worst(rule, dt, modes),
      unstable = deciding.margin > (limit === 0 ? -1 : 1);
    // A disturbance that is stepped shows only the mode that grows most, which may be another one.
    const isMeasurable = lambdas.every(
      (lambda) => !this.mayGrow(lambda, dt) && complex.abs(lambda) > this.minModeSize,
    );
    const angle = dt * maxAbs(lambdas.map(complex.abs));
    return {
      kind: Math.abs(dt / limit - 1) < 1e-6 ? "edge" : unstable ? "unstable" : "stable",
      dt,
      limit,
      uncertainty: this.maxSpiralGrowthRate > this.minModeSize ? ROUGH_LIMIT_UNCERTAINTY : 0,
      lambdas,
      deciding,
      measured: isMeasurable
        ? measuredGrowth(this.model, method, jacobian, dt, this.problem.direction, angle)
        : null,
    };
  }
}
