// Finding the events inside a step.
// It follows testbench/solvers/ode/compiled/events.py, which gives the reasons. Tests compare the two.
class Events extends Impacts {
  initialise() {
    const { w, g } = this;
    this.evaluateSurfaces();
    for (const event of this.trackers) {
      if (Math.abs(g[event.k]) > this.noise(event)) event.side = Math.sign(g[event.k]);
      else if (event.rests && this.rate(event) === 0) event.wall = -event.direction;
    }
    for (const event of this.trackers) {
      if (event.side !== 0 || !event.sets || !(this.rate(event) * event.direction > 0)) continue;
      const before = w.y.slice();
      this.assign(event, false);
      this.evaluateSurfaces();
      const reflects = this.rate(event) * event.direction <= 0;
      copy(before, w.y);
      this.evaluateSurfaces();
      if (!reflects || event.stops) continue;
      Object.assign(event, { side: event.direction, due: true });
      this.log.push({ name: event.name, t: w.t });
      this.reset();
      event.due = false;
    }
  }

  // Search the step for events. Return false if one cut it short, or if it has to be taken again.
  handleEvents() {
    const { w, trackers } = this;
    if (!trackers.length) return true;
    w.stepper.interpolant();
    this.logged = this.log.length;
    this.evaluateSurfaces();
    for (const event of trackers) {
      event.noise = this.noise(event);
      event.sideBefore = event.side;
    }
    this.evaluateSurfaces(w.tNew, w.yNew);
    for (const event of trackers) event.noise = Math.max(event.noise, this.noise(event));

    for (let left = 0, width = 1; left < 1;) {
      const right = Math.min(left + width, 1);
      if (!this.sample(left, right)) return false;
      const divisible = right - left > 4 * EPSILON * Math.max(right, Math.abs(w.t / w.h));
      if (
        divisible &&
        !trackers.every((event) => this.resting(event) || hasAtMostOneRoot(event.samples, 4 * event.noise))
      ) {
        width = (right - left) / 2;
        continue;
      }
      const broken = trackers.find((event) => this.breaksWall(event));
      if (broken) return this.shorten(broken);
      const theta = this.firstCrossing(left, right);
      if (theta > right) [left, width] = [right, 2 * (right - left)];
      else if (this.fire(theta)) left = theta;
      else return false;
    }
    return true;
  }

  surfacesAt(theta) {
    const { w } = this;
    w.interpolate(theta, w.stage);
    return w.model.surfaces(w.timeAt(theta), w.stage, w.p, this.g);
  }

  sample(left, right) {
    const { w, trackers } = this;
    for (let j = 0; j < SAMPLES; j++) {
      const g = this.surfacesAt(j === SAMPLES - 1 ? right : left + (right - left) * NODES[j]);
      for (let k = 0; k < trackers.length; k++) trackers[k].samples[j] = g[k];
    }
    if (!trackers.every((event) => allFinite(event.samples))) w.outcome = "an event is not a finite number";
    return !w.isOverBudget();
  }

  breaksWall(event) {
    const value = event.samples[SAMPLES - 1];
    event.peak = Math.max(event.peak, Math.abs(value));
    if (event.side !== 0 || this.resting(event) || Math.abs(value) <= event.deadBand + event.noise)
      return false;
    if (value * event.wall < 0) return true;
    event.side = Math.sign(value);
    return false;
  }

  canHalve() {
    return this.retakes < 40 && Math.abs(this.w.h) > 1e-12 * Math.abs(this.w.t);
  }

  shorten(event) {
    if ((event.leaving > 0 || event.wall === 0) && this.canHalve())
      return this.retake(this.w.t + this.w.h / 2);
    this.log.length = this.logged;
    this.retakes = 0;
    this.accumulate(event);
    return false;
  }

  retake(until) {
    Object.assign(this.w, { aim: until, history: 0 });
    this.log.length = this.logged;
    this.retakes++;
    for (const event of this.trackers) event.side = event.sideBefore;
    return false;
  }

  firstCrossing(left, right) {
    const atEnd = right === 1 && this.w.tNew === this.w.end;
    let first = null,
      theta = 2;
    for (const event of this.trackers) {
      event.due = false;
      if (event.side === 0 || this.resting(event)) continue;
      const near = event.samples[0] * event.side,
        far = event.samples[SAMPLES - 1] * event.side;
      if (far < -event.noise || (atEnd && far <= event.noise && near > 1000 * event.noise)) {
        const crossing = findRoot((at) => this.surfacesAt(at)[event.k] * event.side, left, right, near, far);
        if (crossing < theta) [first, theta] = [event, crossing];
      }
    }
    if (first) first.due = true;
    return theta;
  }

  // Deal with the crossings at `theta`. Return whether the step goes on.
  fire(theta) {
    const { w } = this,
      t = w.timeAt(theta);
    w.interpolate(theta, w.stage);
    this.evaluateSurfaces(t, w.stage);
    const instant = 1e-11 * Math.abs(t - w.start) + 4 * EPSILON * Math.abs(t);
    let spurious = null;
    for (const event of this.trackers) {
      const approach = -this.rate(event) * event.side;
      event.due ||= approach > 0 && Math.abs(this.g[event.k]) <= approach * instant && !this.resting(event);
      if (event.due) event.side = -event.side;
      event.due &&= event.side * event.direction >= 0;
      if (event.due && event.sets && approach < 0) spurious = event;
    }
    const due = this.trackers.filter((event) => event.due);
    const stops = due.some((event) => event.stops),
      sets = due.some((event) => event.sets);
    if (spurious && (spurious.wall !== 0 || this.canHalve())) return this.shorten(spurious);
    const lands = (due.length && w.method.landsOnAll) || ((stops || sets) && w.method.landsOnChanges);
    if (lands && this.retakes < 3 && theta > 1e-4 && theta < 1 - 1e-4 && t !== w.t) return this.retake(t);

    for (const { name } of due) this.log.push({ name, t });
    if (due.length) this.retakes = 0;
    if (!stops && !sets) return true;
    Object.assign(w, { t, fKnown: false, history: 0 });
    copy(w.stage, w.y);
    w.record();
    w.arrive();
    if (stops) w.outcome = "stopped";
    if (sets) this.reset();
    return false;
  }
}
