// What an event does: resetting the state, and noticing when resets accumulate.
// It follows testbench/solvers/ode/compiled/impacts.py, which gives the reasons. Tests compare the two.
class Impacts {
  constructor(w) {
    const { events } = w.model;
    Object.assign(this, { w, g: zeros(events.length), impact: [], log: [], retakes: 0 });
    this.trackers = events.map((event, k) => ({
      ...event,
      k,
      flag: w.p.length - events.length + k,
      samples: zeros(SAMPLES),
      past: [],
      due: false,
      side: 0,
      sideBefore: 0,
      wall: 0,
      leaving: 0,
      deadBand: 0,
      noise: 0,
      value: 0,
      peak: 0,
      count: 0,
      first: 0,
    }));
  }

  resting(event) {
    return this.w.p[event.flag] !== 0;
  }

  rate(event) {
    return this.impact[event.k] * this.w.direction;
  }

  noise(event) {
    const bound = 4 * EPSILON * this.impact[this.trackers.length + event.k];
    return isFinite(bound) ? bound : 0;
  }

  evaluateSurfaces(t = this.w.t, y = this.w.y) {
    this.w.model.surfaces(t, y, this.w.p, this.g);
    this.w.model.impact(t, y, this.w.p, this.impact);
  }

  assign(event, atRest) {
    const { w, trackers } = this,
      lines = w.model.assignments;
    this.evaluateSurfaces();
    lines.forEach(([k, state, holds], j) => {
      if (k !== event.k || holds !== atRest) return;
      const value = this.impact[2 * trackers.length + j];
      for (const [holder, held, rests] of value === w.y[state] ? [] : lines) {
        if (!rests || held !== state || !this.resting(trackers[holder])) continue;
        w.p[trackers[holder].flag] = trackers[holder].count = trackers[holder].side = 0;
      }
      w.y[state] = value;
    });
  }

  reset() {
    const { w, trackers, g } = this,
      setting = trackers.filter((event) => event.due && event.sets);
    this.evaluateSurfaces();
    for (const event of trackers) {
      event.value = g[event.k];
      if (event.due) event.deadBand = 2 * Math.abs(event.value);
    }
    for (const event of setting) this.assign(event, false);
    w.segment += setting.length;
    this.evaluateSurfaces();
    w.record();
    w.restart();
    for (const event of trackers) {
      const cameFrom = -event.side,
        value = g[event.k];
      if (event.due || value !== event.value) {
        event.side = Math.abs(value) > event.deadBand + this.noise(event) ? Math.sign(value) : 0;
      }
      if (!setting.includes(event)) continue;
      event.leaving = this.rate(event) * cameFrom;
      event.wall = event.side === 0 && event.leaving >= 0 ? cameFrom : 0;
      event.past = [[w.t, ...w.y], ...event.past.slice(0, 6)];
      if (event.count++ === 0) event.first = w.t;
    }
    for (const event of setting) {
      if (!w.outcome && this.isAccumulating(event)) this.accumulate(event);
      event.peak = 0;
    }
  }

  // Return the geometric sum of all the cycles still to come, in units of the last.
  remainder({ past, count }) {
    if (count < 5 || past[2][0] === past[4][0]) return Infinity;
    const ratio = (past[0][0] - past[2][0]) / (past[2][0] - past[4][0]);
    return ratio < 1 ? ratio / (1 - ratio) : Infinity;
  }

  isAccumulating(event) {
    if (event.count < 7) return false;
    const { t, end } = this.w,
      elapsed = Math.abs(t - event.first);
    const [last, middle, first] = [0, 2, 4].map((j) => Math.abs(event.past[j][0] - event.past[j + 2][0]));
    if (last <= 64 * EPSILON * Math.abs(t)) return true;
    const change = last / middle / (middle / first);
    const steady = last < middle && middle < first && change > 0.5 && change < 2;
    const enough = event.peak <= 1e5 * this.noise(event) ? 1e-3 : 1e-6;
    const left = last * this.remainder(event);
    return steady && left <= Math.min(enough * elapsed, Math.abs(end - t)) && last <= 1e-3 * elapsed;
  }

  accumulate(event) {
    const { w } = this,
      { past } = event,
      remainder = this.remainder(event);
    if (remainder < Infinity) {
      const [t, ...y] = past[0].map((value, i) => value + remainder * (value - past[2][i]));
      const ahead = (t - w.t) * w.direction;
      if (ahead > 0 && ahead <= Math.min(Math.abs(w.end - w.t), 1e-3 * Math.abs(w.t - w.start))) {
        w.t = t;
        copy(y, w.y);
      }
    }
    w.accumulation ??= w.t;
    w.segment++;
    w.restart();
    if (event.rests) {
      this.assign(event, true);
      w.p[event.flag] = 1;
      this.evaluateSurfaces();
      for (const other of this.trackers)
        if (this.g[other.k] * other.side <= this.noise(other)) other.side = 0;
      w.arrive();
    } else {
      w.outcome = "accumulated";
    }
    w.record();
  }
}
