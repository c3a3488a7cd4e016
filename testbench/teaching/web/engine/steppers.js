// One step of any method, from its coefficients. `step` goes from w.y, whose derivative is w.f, to
// w.yNew, and returns false if the method's equations could not be solved.
const stepperFor = (rule, w) => new { Explicit, Implicit, Splitting, Multistep }[rule.kind](rule, w);

class Stepper {
  constructor(rule, w) {
    Object.assign(this, { rule, w });
  }

  interpolant() {
    this.w.hermite();
  }
}

class Explicit extends Stepper {
  k = zeroMatrix(this.rule.b.length, this.w.y.length);

  stages(first, last) {
    const { w, rule, k } = this;
    for (let s = first; s < last; s++) {
      combine(w.y, w.h, rule.a[s], k, s, w.stage);
      w.derivative(w.t + rule.c[s] * w.h, w.stage, k[s]);
    }
  }

  step() {
    const { w, rule, k } = this;
    copy(w.f, k[0]);
    this.stages(rule.c[0] === 0 ? 1 : 0, rule.stages);
    combine(w.y, w.h, rule.b, k, rule.stages, w.yNew);
    return true;
  }

  interpolant() {
    const { w, rule, k } = this;
    w.hermite();
    this.stages(rule.stages, rule.b.length);
    for (const weights of rule.dense) {
      const term = w.dense[w.terms++].fill(0);
      combine(term, w.h, weights, k, k.length, term);
    }
  }
}

class Splitting extends Stepper {
  step() {
    const { w, rule } = this,
      { yNew: y, fNew: f, h } = w,
      partner = w.model.velocityOf;
    copy(w.y, y);
    copy(w.f, f);
    for (let s = 0, elapsed = 0; s < rule.kicks.length; elapsed += rule.drifts[s++]) {
      if (s > 0) w.derivative(w.t + elapsed * h, y, f);
      for (let i = 0; i < y.length; i++) if (partner[i] < 0) y[i] += rule.kicks[s] * h * f[i];
      for (let i = 0; i < y.length; i++) if (partner[i] >= 0) y[i] += rule.drifts[s] * h * y[partner[i]];
    }
    return true;
  }
}

// Newton's method down to round-off, as in testbench/solvers/ode/compiled/implicit.py.
// An attempt is given up when one correction is more than this ratio of the one before.
const MAX_RATIO_WITH_OLD_FACTORS = 0.01;
const MAX_RATIO_FOR_NEWTON = 0.25;
const MAX_RATIO_FOR_ANY_ROOT = Infinity;

class Implicit extends Stepper {
  z = zeroMatrix(this.rule.b.length, this.w.y.length);
  k = zeroMatrix(this.rule.b.length, this.w.y.length);
  origin = zeroMatrix(this.rule.b.length, this.w.y.length);
  correction = zeros(this.z.flat().length);
  matrix = zeroMatrix(this.correction.length, this.correction.length);
  pivots = range(this.correction.length);

  stage(base, h, s) {
    const { w, z } = this;
    for (let i = 0; i < base.length; i++) w.stage[i] = base[i] + z[s][i];
    return clamp(w.t + this.rule.c[s] * h, w.earliest, w.latest);
  }

  derivatives(base, h) {
    for (let s = 0; s < this.k.length; s++)
      this.w.derivative(this.stage(base, h, s), this.w.stage, this.k[s]);
  }

  linearise(base, h) {
    const { w, rule, matrix } = this,
      n = base.length;
    rule.b.forEach((_, r) => {
      const jacobian = jacobianAt(w.model, this.stage(base, h, r), w.stage, w.p);
      for (let row = 0; row < matrix.length; row++) {
        const weight = h * rule.a[Math.floor(row / n)][r],
          derivatives = jacobian[row % n];
        for (let j = 0; j < n; j++) matrix[row][r * n + j] = +(row === r * n + j) - weight * derivatives[j];
      }
    });
    factor(matrix, this.pivots);
    w.factored = w.h;
  }

  // Take one Newton iteration, and return the relative size of the correction.
  iterate(base, h) {
    const { w, rule, z, k, correction } = this,
      n = base.length;
    this.derivatives(base, h);
    for (let s = 0; s < z.length; s++) {
      combine(z[s], -h, rule.a[s], k, k.length, w.stage);
      for (let i = 0; i < n; i++) correction[s * n + i] = -w.stage[i];
    }
    backSubstitute(this.matrix, this.pivots, correction);
    const least = 1e-4 * Math.max(maxAbs(base), 1e-300);
    let size = 0;
    for (let s = 0; s < z.length; s++) {
      for (let i = 0; i < n; i++) {
        const change = correction[s * n + i];
        z[s][i] += change;
        size = Math.max(size, Math.abs(change) / (Math.abs(base[i]) + Math.abs(z[s][i]) + least));
      }
    }
    return isNaN(size) ? Infinity : size;
  }

  converges(base, h, maxRatio, anchor = this.origin) {
    for (let s = 0; s < anchor.length; s++) copy(anchor[s], this.z[s]);
    for (let count = 0, before = Infinity; count < 100; count++) {
      if (maxRatio !== MAX_RATIO_WITH_OLD_FACTORS && before > 1e-8) this.linearise(base, h);
      const size = this.iterate(base, h),
        ratio = size / before;
      if (size <= EPSILON || (count > 0 && size * ratio <= EPSILON / 8)) return true;
      if (ratio > 0.25 && size <= (maxRatio === MAX_RATIO_WITH_OLD_FACTORS ? 1e-11 : 1e-8)) return true;
      if (size === Infinity || (size > 1e-11 && ratio > maxRatio)) return false;
      before = size;
    }
    return false;
  }

  // Of a long step's several roots, find the one that is continuous with the starting state.
  followRoot(base, h) {
    let done = 0,
      more = 1,
      anchor = this.origin;
    while (done < 1 && more > Math.max(1e-3 * done, 1e-30)) {
      const trial = Math.min(done + more, 1);
      if (this.converges(base, trial * h, MAX_RATIO_FOR_NEWTON, anchor))
        [done, more, anchor] = [trial, 2 * more, this.z.map((z) => z.slice())];
      else more = (trial - done) / 4;
    }
    return done === 1 || this.converges(base, h, MAX_RATIO_FOR_ANY_ROOT);
  }

  step(base = this.w.y) {
    const { w, rule } = this,
      { h } = w;
    if (
      !(w.factored === h && this.converges(base, h, MAX_RATIO_WITH_OLD_FACTORS)) &&
      !this.followRoot(base, h)
    )
      return false;
    if (rule.d.length) {
      combine(base, 1, rule.d, this.z, rule.d.length, w.yNew);
    } else {
      this.derivatives(base, h);
      combine(base, h, rule.b, this.k, rule.b.length, w.yNew);
    }
    return true;
  }
}

class Multistep extends Stepper {
  starter = stepperFor(this.rule.starter, this.w);
  corrector = this.rule.corrector && stepperFor(this.rule.corrector, this.w);
  past = this.rule.alpha.map(() => zeroMatrix(2, this.w.y.length));
  known = zeros(this.w.y.length);

  // Add the present point to the history. Return whether all its steps, and this one, are of full size.
  hasHistory() {
    const { w, past } = this;
    if (Math.abs(w.h) !== w.dt) {
      w.history = -1;
      return false;
    }
    past.unshift(past.pop());
    copy(w.y, past[0][0]);
    copy(w.f, past[0][1]);
    return w.history >= past.length - 1;
  }

  extrapolate(beta, out) {
    const { w, past, rule } = this;
    for (let i = 0; i < out.length; i++) {
      let change = 0;
      for (let j = 0; j < beta.length; j++) {
        change += rule.alpha[j] * (past[j][0][i] - w.y[i]) + w.h * beta[j] * past[j][1][i];
      }
      out[i] = w.y[i] + change;
    }
    return out;
  }

  step() {
    const { w, rule } = this;
    if (!this.hasHistory()) {
      w.factored = 0; // the starter and the corrector share this note of their factors
      const solved = this.starter.step();
      w.factored = 0;
      return solved;
    }
    if (this.corrector) return this.corrector.step(this.extrapolate(rule.beta, this.known));
    this.extrapolate(rule.beta, w.yNew);
    if (rule.gamma) {
      w.derivative(w.tNew, this.extrapolate(rule.predictor, w.stage), w.fNew);
      for (let i = 0; i < w.y.length; i++) w.yNew[i] += w.h * rule.gamma * w.fNew[i];
    }
    return true;
  }
}

// Return a function that takes one step of a one-step method from anywhere, without regard to events.
function makeStepFunction(model, rule) {
  const w = new Workspace(model, []),
    stepper = stepperFor(rule, w);
  return (t, y, tNew, p) => {
    Object.assign(w, { t, tNew, h: tNew - t, p, factored: 0 });
    w.confine(t, tNew);
    copy(y, w.y);
    w.derivative(t, y, w.f);
    return stepper.step() ? w.yNew.slice() : y.map(() => NaN);
  };
}
