// The true solution, and how far a run is from it.
//
// It is the case's formula if a close solve bears that out at these parameters. Otherwise it is a
// closer solve still, and the gap between the two sets the smallest error that can be measured.
class Reference {
  static POINTS = 600;

  constructor(problem) {
    const { model } = problem;
    Object.assign(this, { problem, t: [], y: [], floor: Infinity, exact: false, guide: null });
    for (const {
      method,
      tolerances: [loose, tight],
      budget,
    } of model.references) {
      const rough = solve(problem, method, { tolerance: loose, budget });
      if (rough.status === "unfinished") continue;
      this.jump = jumper(model, method.rule);
      this.reads = method.rule.kind === "Implicit" ? 100 : 400;
      this.adopt(rough, Boolean(model.exact) && rough.completed && rough.arcs.at(-1) === 0);
      if (this.exact && this.gap(rough) < 1e3 * loose) {
        this.floor = 1e-11;
      } else {
        const close = rough.completed
          ? solve(problem, method, { tolerance: tight, budget: 4 * budget })
          : rough;
        this.adopt(close.completed ? close : rough, false);
        if (close.completed) this.floor = Math.max(10 * this.gap(rough), 100 * tight) || Infinity;
      }
      break;
    }
    if (this.guide) this.trace();
  }

  get trusted() {
    return this.floor < 0.1;
  }

  adopt(guide, exact) {
    Object.assign(this, { guide, exact });
    this.measure(guide.y);
  }

  // Each state's size. One that stays at zero is held against the largest.
  measure(states) {
    const sizes = states[0].map((_, i) => largest(states.map((y) => y[i]))),
      most = largest(sizes);
    this.scale = sizes.map((size) => (size > 1e-12 * most ? size : most || 1));
  }

  // Points to draw: evenly spaced, and the guide's own, which have both sides of every reset.
  trace() {
    const { t, y } = this.guide,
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
    this.measure(this.y);
  }

  // Given an arc, a time outside it is moved to its nearer end: a run that bounces a moment late is
  // not for that moment wrong by twice its speed.
  at(time, arc = null) {
    const { guide, problem } = this,
      { t, y, arcs } = guide;
    if (this.exact) return problem.model.exact(time, problem.initial, problem.p, []);
    let row = locate(t, time, problem.direction);
    if (arc !== null && arcs[locate(arcs, arc)] === arc) {
      row = clamp(row, arc ? locate(arcs, arc - 0.5) + 1 : 0, locate(arcs, arc));
    }
    const inside = arcs[row + 1] === arcs[row] && (time - t[row]) * problem.direction > 0;
    return inside ? this.jump(t[row], y[row], time, guide.p[arcs[row]]) : y[row];
  }

  // The largest error of any state, as a fraction of that state's size. In a long run it is looked
  // for in the first steps, the last, and an uneven sample of the rest.
  gap(run) {
    const count = run.t.length,
      reads = this.exact ? 5000 : this.reads;
    const sample = () =>
      range(reads).map((j) => (j < 20 ? j : Math.floor(count * (1 - ((j * 0.618034) % 1)))));
    const piled = [run, this.guide].filter((path) => path.accumulation !== null);
    const lastArc = Math.min(
      ...piled.map((path) => path.arcs[locate(path.t, path.accumulation, run.problem.direction)]),
    );
    let worst = 0;
    for (const row of count <= reads ? range(count) : [...sample(), count - 1]) {
      const truth = this.at(run.t[row], run.arcs[row] < lastArc ? run.arcs[row] : null);
      for (let i = 0; i < truth.length; i++) {
        worst = Math.max(worst, Math.abs(run.y[row][i] - truth[i]) / this.scale[i]);
      }
    }
    return worst;
  }

  // Null if the run did not complete, or there is no telling.
  errorOf(run) {
    const error = run.completed && this.trusted ? this.gap(run) : NaN;
    return isNaN(error) ? null : error;
  }
}
