// The true solution, and how far a run is from it.
//
// The reference is the case's formula, if an accurate solve confirms that at these parameters.
// Otherwise it is a still more accurate solve, and the difference between the two sets
// the smallest error that can be measured.
class Reference {
  static POINTS = 600;

  constructor(problem) {
    const { model } = problem;
    Object.assign(this, { problem, t: [], y: [], floor: Infinity, exact: false, solution: null });
    for (const {
      method,
      tolerances: [loose, tight],
      budget,
    } of model.references) {
      const rough = solve(problem, method, { tolerance: loose, budget });
      if (rough.status === "unfinished") continue;
      this.takeStep = makeStepFunction(model, method.rule);
      this.maxCheckedRows = method.rule.kind === "Implicit" ? 100 : 400;
      this.adopt(rough, Boolean(model.exact) && rough.completed && rough.segments.at(-1) === 0);
      if (this.exact && this.maxError(rough) < 1e3 * loose) {
        this.floor = 1e-11;
      } else {
        const accurate = rough.completed
          ? solve(problem, method, { tolerance: tight, budget: 4 * budget })
          : rough;
        this.adopt(accurate.completed ? accurate : rough, false);
        if (accurate.completed) this.floor = Math.max(10 * this.maxError(rough), 100 * tight) || Infinity;
      }
      break;
    }
    if (this.solution) this.samplePoints();
  }

  get trusted() {
    return this.floor < 0.1;
  }

  adopt(solution, exact) {
    Object.assign(this, { solution, exact });
    this.setScales(solution.y);
  }

  // Find each state's size. A state that stays at zero gets the size of the largest.
  setScales(states) {
    const sizes = states[0].map((_, i) => maxAbs(states.map((y) => y[i]))),
      most = maxAbs(sizes);
    this.scale = sizes.map((size) => (size > 1e-12 * most ? size : most || 1));
  }

  // Choose the points to draw: evenly spaced ones, and the solution's own, on both sides of each reset.
  samplePoints() {
    const { t, y } = this.solution,
      spacing = Math.abs(t.at(-1) - t[0]) / Reference.POINTS;
    t.forEach((time, row) => {
      const parts = Math.ceil(Math.abs((t[row + 1] ?? time) - time) / spacing);
      this.t.push(time);
      this.y.push(y[row]);
      for (let j = 1; j < parts; j++) {
        this.t.push(time + ((t[row + 1] - time) * j) / parts);
        this.y.push(this.at(this.t.at(-1)));
      }
    });
    this.setScales(this.y);
  }

  // Return the state at a time. Given a segment, a time outside it is moved to its nearer end, so
  // that a run that bounces a moment late is not, for that moment, wrong by twice its speed.
  at(time, segment = null) {
    const { solution, problem } = this,
      { t, y, segments } = solution;
    if (this.exact) return problem.model.exact(time, problem.initial, problem.p, []);
    let row = locate(t, time, problem.direction);
    if (segment !== null && segments[locate(segments, segment)] === segment) {
      row = clamp(row, segment ? locate(segments, segment - 0.5) + 1 : 0, locate(segments, segment));
    }
    const inside = segments[row + 1] === segments[row] && (time - t[row]) * problem.direction > 0;
    return inside ? this.takeStep(t[row], y[row], time, solution.p[segments[row]]) : y[row];
  }

  // Return the largest error of any state, as a fraction of that state's size. A long run is
  // checked in the first steps, the last, and an uneven sample of the rest.
  maxError(run) {
    const count = run.t.length,
      maxCheckedRows = this.exact ? 5000 : this.maxCheckedRows;
    const sample = () =>
      range(maxCheckedRows).map((j) => (j < 20 ? j : Math.floor(count * (1 - ((j * 0.618034) % 1)))));
    const accumulating = [run, this.solution].filter((path) => path.accumulation !== null);
    const lastSegment = Math.min(
      ...accumulating.map((path) => path.segments[locate(path.t, path.accumulation, run.problem.direction)]),
    );
    let worst = 0;
    for (const row of count <= maxCheckedRows ? range(count) : [...sample(), count - 1]) {
      const expected = this.at(run.t[row], run.segments[row] < lastSegment ? run.segments[row] : null);
      for (let i = 0; i < expected.length; i++) {
        worst = Math.max(worst, Math.abs(run.y[row][i] - expected[i]) / this.scale[i]);
      }
    }
    return worst;
  }

  // Return the run's error, or null if it did not complete or the reference can't be trusted.
  errorOf(run) {
    const error = run.completed && this.trusted ? this.maxError(run) : NaN;
    return isNaN(error) ? null : error;
  }
}
