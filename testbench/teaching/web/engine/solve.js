// A whole run, on the same grid of times as testbench/solvers/ode/compiled/timeline.py.

// A run gives up after this long, so that the page stays responsive.
const MAX_RUN_MILLISECONDS = 4000;
// A run that breaks down after growing by more than this has diverged, rather than failed.
const MAX_GROWTH_FACTOR = 1e12;
const NOT_FINITE = "a derivative is not a finite number";

// `stepping` is {dt}, or {tolerance, budget} for a reference.
function solve(problem, method, stepping) {
  const run = new Run(problem, method, stepping);
  while (!run.outcome) run.step();
  return run.result();
}

class Run extends Workspace {
  constructor(problem, method, { dt = 0, tolerance = 0, budget = 400_000 }) {
    super(problem.model, problem.p.slice());
    const { model, start, end, direction, maxStep } = problem;
    Object.assign(this, { problem, method, start, end, direction, tolerance, budget, t: start });
    Object.assign(this, { aim: NaN, limit: end, nextBreak: 0, segment: 0, tries: 0, outcome: "" });
    Object.assign(this, { accumulation: null, deadline: performance.now() + MAX_RUN_MILLISECONDS });
    this.dt = Math.min(dt, maxStep);
    this.size = 1e-6 * Math.abs(end - start);
    this.scale = problem.initial.map(Math.abs);
    const met = problem.breaks.filter((t) => (t - start) * (t - end) <= 0);
    this.breaks = [...new Set(met)].sort((a, b) => (a - b) * direction).concat(end);
    this.stepper = stepperFor(method.rule, this);
    this.takeStep = tolerance ? makeStepFunction(model, method.rule) : null;
    this.path = { t: [], y: [], segments: [], p: [] };
    this.events = new Events(this);
    copy(problem.initial, this.y);
    this.record();
    if (direction && allFinite([start, end, ...this.y, ...problem.breaks])) {
      this.arrive();
      this.events.initialise();
    } else {
      this.outcome = "the span or the initial values are not finite numbers";
    }
  }

  record() {
    const { path } = this;
    path.t.push(this.t);
    path.y.push(this.y.slice());
    path.segments.push(this.segment);
    path.p[this.segment] ??= this.p.slice();
  }

  // Count one attempt, and return whether the run must end, as it does past its budget or its deadline.
  isOverBudget() {
    if (++this.tries > this.budget || (this.tries % 8 === 0 && performance.now() > this.deadline)) {
      this.outcome = "unfinished";
    }
    return this.outcome !== "";
  }

  step() {
    if (this.isOverBudget()) return;
    if (!this.fKnown) this.derivative(this.t, this.y, this.f);
    this.fKnown = true;
    this.fNewKnown = false;
    this.limit = isNaN(this.aim) ? this.breaks[this.nextBreak] : this.aim;
    if (this.dt) this.fixedStep();
    else this.adaptiveStep();
    const solved = allFinite(this.f) && this.stepper.step();
    if (this.outcome || (!this.dt && !this.accepts(solved))) return;
    if (!allFinite(this.f) || (solved && !allFinite(this.yNew))) {
      this.outcome = NOT_FINITE;
    } else if (!solved) {
      this.outcome = "the implicit equations could not be solved";
    } else if (this.events.handleEvents()) {
      this.advance();
    }
  }

  // Go to the next time of the form start + k·dt.
  fixedStep() {
    const { t, start, dt, direction } = this,
      jitter = 4 * EPSILON * (Math.abs(t) + Math.abs(start));
    const close = Math.min(1e-9 * dt + jitter, dt / 4);
    this.tNew = start + direction * (Math.floor((Math.abs(t - start) + close) / dt) + 1) * dt;
    if ((this.limit - this.tNew) * direction <= close) this.tNew = this.limit;
    this.h = this.tNew - t;
    if (Math.abs(Math.abs(this.h) - dt) <= Math.min(jitter, close)) this.h = direction * dt;
  }

  adaptiveStep() {
    const size = Math.min(this.size, this.problem.maxStep, Math.abs(this.end - this.start) / 50);
    if (size < Math.max(16 * EPSILON * Math.abs(this.t), 1e-200)) this.outcome = "the step underflowed";
    this.tNew = size >= Math.abs(this.limit - this.t) ? this.limit : this.t + this.direction * size;
    this.h = this.tNew - this.t;
  }

  // Estimate the error by step doubling, choose the next step size, and return whether to accept.
  accepts(solved) {
    const { t, y, p, scale } = this,
      middle = t + this.h / 2;
    const halves = this.takeStep(middle, this.takeStep(t, y, middle, p), this.tNew, p);
    const least = 1e-6 * maxAbs(scale) + 1e-6 * maxAbs(halves) + 1e-300;
    const gaps = halves.map((value, i) => (value - this.yNew[i]) / (scale[i] + Math.abs(value) + least));
    const error = solved && allFinite(gaps) ? maxAbs(gaps) / this.tolerance : Infinity;
    const size = Math.abs(this.h) * clamp(0.8 * error ** (-1 / (this.method.order + 1)), 0.1, 4);
    this.size = error <= 1 && this.tNew === this.limit ? Math.max(size, this.size) : size;
    if (error <= 1) halves.forEach((value, i) => (scale[i] = Math.max(scale[i], Math.abs(value))));
    return error <= 1;
  }

  advance() {
    this.t = this.tNew;
    copy(this.yNew, this.y);
    copy(this.fNew, this.f);
    this.fKnown = this.fNewKnown;
    this.history++;
    this.record();
    if (this.t === this.limit) this.arrive();
  }

  // Note any break points that the clock has reached, and the end.
  arrive() {
    const { breaks, direction } = this,
      last = breaks.length - 1;
    this.aim = NaN;
    while ((this.t - breaks[this.nextBreak]) * direction >= 0) {
      if (this.nextBreak === last) {
        this.outcome = "finished";
        return;
      }
      this.nextBreak++;
      this.restart();
    }
    const ahead = this.nextBreak < last ? breaks[this.nextBreak] : direction * Infinity;
    this.confine(breaks[this.nextBreak - 1] ?? -direction * Infinity, ahead);
  }

  result() {
    const { outcome, accumulation, problem, method, dt } = this;
    const completed = ["finished", "stopped", "accumulated"].includes(outcome);
    const leap = (Math.abs(this.h) * maxAbs(this.f)) / Math.max(1, maxAbs(this.y));
    const overflowed = outcome === NOT_FINITE && leap > 100 && leap < Infinity;
    const huge = overflowed || maxAbs(this.y) > MAX_GROWTH_FACTOR * Math.max(1, maxAbs(problem.initial));
    let status = completed || outcome === "unfinished" ? outcome : huge ? "diverged" : "failed";
    if (status === "finished" && accumulation !== null) status = "accumulated";
    const events = this.events.log;
    return { ...this.path, problem, method, dt, status, cause: outcome, completed, accumulation, events };
  }
}

// Return the state at any time by linear interpolation. Past the end, return the last state.
function stateAt(path, t) {
  const row = locate(path.t, t, path.problem.direction);
  if (row === path.t.length - 1) return path.y[row];
  const part = clamp((t - path.t[row]) / (path.t[row + 1] - path.t[row]) || 0, 0, 1);
  return path.y[row].map((value, i) => (1 - part) * value + part * path.y[row + 1][i]);
}
