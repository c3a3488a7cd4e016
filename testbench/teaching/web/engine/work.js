// All that a run remembers between steps. The names follow testbench/solvers/ode/compiled/.
class Workspace {
  constructor(model, p) {
    const n = model.states.length;
    Object.assign(this, { model, p, t: 0, tNew: 0, h: 0, dt: 0, history: 0, factored: 0 });
    Object.assign(this, { earliest: -Infinity, latest: Infinity, fKnown: false, fNewKnown: false });
    [this.y, this.f, this.yNew, this.fNew, this.stage] = zeroMatrix(5, n);
    this.dense = zeroMatrix(7, n);
    this.terms = 0;
  }

  derivative(t, y, out) {
    this.model.derivatives(clamp(t, this.earliest, this.latest), y, this.p, out);
  }

  // Keep evaluations between two times, clear of the round-off in a break point's formula.
  confine(behind, ahead) {
    const inward = (t, side) => t + (isFinite(t) ? side * (4 * EPSILON * Math.abs(t) + 1e-300) : 0);
    this.earliest = inward(Math.min(behind, ahead), 1);
    this.latest = inward(Math.max(behind, ahead), -1);
  }

  restart() {
    Object.assign(this, { fKnown: false, history: 0, factored: 0 });
  }

  // Set up the cubic Hermite interpolant through both ends of the step.
  hermite() {
    const { y, yNew, f, fNew, h, dense } = this;
    if (!this.fNewKnown) this.derivative(this.tNew, yNew, fNew);
    this.fNewKnown = true;
    for (let i = 0; i < y.length; i++) {
      const change = (dense[0][i] = yNew[i] - y[i]);
      dense[1][i] = h * f[i] - change;
      dense[2][i] = 2 * change - h * (f[i] + fNew[i]);
    }
    this.terms = 3;
  }

  timeAt(theta) {
    return theta === 1 ? this.tNew : this.t + theta * this.h;
  }

  interpolate(theta, out) {
    for (let i = 0; i < out.length; i++) {
      let total = 0;
      for (let j = this.terms - 1; j >= 0; j--) {
        total = (total + this.dense[j][i]) * (j % 2 ? 1 - theta : theta);
      }
      out[i] = theta === 1 ? this.yNew[i] : this.y[i] + total;
    }
  }
}

// Return a case at chosen values of its parameters.
function problemOf(model, values = {}) {
  const given = model.parameters.map(([name, own]) => (Object.hasOwn(values, name) ? values[name] : own));
  const [start, end, maxStep, ...breaks] = model.times(0, [], given, []);
  const p = [...given, start, ...model.events.map(() => 0)];
  const initial = model.initial(start, [], p, []);
  return { model, p, start, end, maxStep, breaks, initial, direction: Math.sign(end - start) };
}

// Return the Jacobian, whose entry [i][j] is ∂f[i]/∂y[j].
function jacobianAt(model, t, y, p) {
  const columns = y.map((_, j) => {
    const column = model.jvp(t, y.concat(y.map((_, i) => +(i === j))), p, []);
    if (allFinite(column)) return column;
    // Where f has a kink, such as at a speed of zero, use a finite difference.
    const nudge = Math.sqrt(EPSILON) * Math.max(Math.abs(y[j]), 1e-5),
      here = model.derivatives(t, y, p, []);
    const there = model.derivatives(
      t,
      y.map((value, i) => (i === j ? value + nudge : value)),
      p,
      [],
    );
    return there.map((derivative, i) => (derivative - here[i]) / nudge);
  });
  return y.map((_, i) => columns.map((column) => column[i]));
}
