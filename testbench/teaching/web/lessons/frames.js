// Lesson 3: one step a frame. A spring that follows the pointer, and two ways to draw a circle.
const [spring, ...circles] = MODELS,
  [semiImplicit, forward] = METHODS;
const SECONDS = 6,
  FRAME_RATE = 30;
const player = new Player(SECONDS),
  controls = new Controls(update, player);

// The spring on the canvas, in pixels. Each axis is the case's own equation, with its own target.
// It keeps its own time, so it answers the pointer whether or not the rest of the page is playing.
const chase = {
  takeStep: makeStepFunction(spring, semiImplicit.rule),
  pointer: null,
  axes: null,
  trail: [],
  frame: 0,
  due: 0,
  wait: 0,

  target(plot) {
    const corner = Math.floor(this.frame / (2 * FRAME_RATE)) % 3;
    return this.pointer ?? [[0.45, 0.55, 0.5][corner] * plot.width, [0.45, 0.45, 0.6][corner] * plot.height];
  },

  step(plot, k) {
    if (this.wait && --this.wait) return;
    this.frame = (this.frame + 1) % (SECONDS * FRAME_RATE);
    if (!this.pointer && this.frame === 0) this.restart(); // with no damping, jumps of the target add up
    const target = this.target(plot);
    this.axes ??= target.map((place) => [place - 20, 0]);
    this.axes = this.axes.map((y, i) =>
      this.takeStep(0, y, 1, problemOf(spring, { k, target: target[i] }).p),
    );
    this.trail = [...this.trail.slice(-14), this.axes.map(([x]) => x)];
    if (!(maxAbs(this.axes.flat()) < 1e5)) this.restart(1.5 * FRAME_RATE);
  },

  restart(wait = 0) {
    Object.assign(this, { axes: null, trail: [], wait });
  },

  start(plot, k, explodes) {
    Object.assign(this, { plot, k, explodes, frame: 0 }).restart();
    this.step(plot, k);
    this.draw(plot);
  },

  tick(now) {
    if (this.plot && (this.pointer || player.playing) && now >= this.due) {
      this.due = Math.max(this.due + 1000 / FRAME_RATE, now);
      this.step(this.plot, this.k);
      this.draw(this.plot);
    }
    requestAnimationFrame((next) => this.tick(next));
  },

  draw(plot) {
    const target = this.target(plot),
      ball = this.trail.at(-1);
    plot.restoreBackground().mark(...target, REFERENCE_STYLE, 0.5);
    if (!ball) {
      if (this.explodes) burst(plot.pen, ...target, 2 * plot.rem, semiImplicit);
      const cause = this.explodes ? "exploded" : "swung far out of view";
      return plot.text(`${cause}: starting again`, plot.width / 2, plot.rem, "center", INK);
    }
    plot.line(...[0, 1].map((i) => this.trail.map((place) => place[i])), {
      colour: `${semiImplicit.colour}55`,
    });
    plot.markOrEdge(...ball, { colour: semiImplicit.colour }, 0.7);
  },
};

byId("chase").onpointermove = byId("chase").onpointerdown = (event) =>
  (chase.pointer = [event.offsetX, event.offsetY]);
const letGo = () => (chase.pointer = null);
byId("chase").onpointerleave = ({ pointerType }) => pointerType === "touch" || letGo(); // a tap holds
byId("chase").onblur = letGo;
byId("play").addEventListener("click", letGo);
requestAnimationFrame((now) => chase.tick(now));
byId("chase").onkeydown = (event) => {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  const size = [event.target.clientWidth, event.target.clientHeight];
  chase.pointer = size.map((length, i) =>
    clamp((chase.pointer?.[i] ?? length / 2) + 25 * move[i], 0, length),
  );
};

const circlesFor = memoiseLast((period) =>
  circles.map((model) => {
    const problem = problemOf(model, { period });
    return { run: solve(problem, forward, { dt: 1 }), reference: new Reference(problem) };
  }),
);

function update() {
  const { k, period } = controls.parameters,
    [shifted, spiral] = circlesFor(period);
  byId("circles").replaceChildren(shiftedCard(shifted), spiralCard(spiral, period));
  springView(k);
  const views = [circleView("shifted", shifted), circleView("spiral", spiral)];
  player.show((fraction) => views.forEach((view) => view(fraction)));
}

function springView(k) {
  const problem = problemOf(spring, { k }),
    reference = new Reference(problem),
    run = solve(problem, semiImplicit, { dt: 1 });
  const judged = judge(run, reference, new Stability(problem, reference)),
    [tone, word] = judged.verdicts.stability;
  const [[re, im]] = splittingRoots(
    semiImplicit.rule,
    jacobianAt(spring, 0, problem.initial, problem.p),
    spring.velocityOf,
    1,
  );
  const [period, truePeriod] = [Math.atan2(im, re), judged.lambdas[0][1]].map(
    (angle) => (2 * Math.PI) / Math.abs(angle),
  );
  const digits = digitsApart(period, [truePeriod], 4);
  const stability = [tone, word, `its limit is k = ${number(k * judged.limit ** 2, 4)}`];
  const note =
    judged.kind === "stable"
      ? `Period: ${number(period, digits)} frames, against the true ${number(truePeriod, digits)}.`
      : `It changes sides in every frame and never repeats. The true period is ${number(truePeriod, 4)} frames.`;
  byId("verdicts").replaceChildren(
    card(
      { ...semiImplicit, title: `The spring at k\u00a0=\u00a0${controls.dials.get("k").text}` },
      { ...judged.verdicts, stability },
      note,
    ),
  );

  const y = limitsAround(column(reference, 0), [column(run, 0)]);
  const response = new Plot("response", {
    x: [0, problem.end],
    y,
    xLabel: "frame",
    yLabel: axisLabel(spring, "x"),
  });
  const values = column(run, 0);
  response.steps(run.t, values, { ...semiImplicit, width: 0.75, drawsLongSegments: true });
  response.line(reference.t, column(reference, 0), REFERENCE_STYLE);
  labelExits(response, [{ run, values, style: judged.style }]);
  const plot = new Plot("chase", { x: [0, 1], y: [1, 0] }).saveBackground();
  Object.assign(plot, { x: [plot.left, plot.right], y: [plot.bottom, plot.top] });
  chase.start(plot, k, judged.kind !== "stable");
}

function circleView(id, { run, reference }) {
  const [x, y] = [0, 1].map((i) => limitsAround(column(reference, i), [column(run, i)]));
  const plot = new Plot(id, { x, y, equal: true, xLabel: "x (px)", yLabel: "y (px)" });
  plot.steps(column(run, 0), column(run, 1), { ...forward, width: 0.75 });
  plot.line(column(reference, 0), column(reference, 1), REFERENCE_STYLE);
  markExit(plot, column(run, 0), column(run, 1), forward);
  plot.saveBackground();
  return (fraction) => {
    const frame = Math.round(fraction * run.problem.end);
    plot.restoreBackground().markOrEdge(...run.y[frame], forward, 0.45);
    plot.mark(...reference.at(frame), REFERENCE_STYLE, 0.45);
  };
}

const pixels = (length) => `${number(length < 1e-9 ? 0 : length)} px`;

function shiftedCard({ run, reference }) {
  const gaps = run.y.map((y, frame) => complex.abs(complex.subtract(y, reference.at(frame))));
  const centre = complex.scale(run.y.slice(1).reduce(complex.add), 1 / (run.y.length - 1));
  return card(
    { ...forward, name: "shifted", title: "The path closes, on the wrong circle" },
    {
      end: ["", pixels(gaps.at(-1)), "error after a whole turn"],
      worst: ["", pixels(maxAbs(gaps)), "largest error on the way"],
      centre: ["", pixels(complex.abs(centre)), "from the true centre"],
    },
  );
}

function spiralCard({ run, reference }, period) {
  const radii = run.y.map(complex.abs),
    judged = new Stability(run.problem, reference).assess(forward, 1);
  return card(
    { ...forward, name: "spiral", title: "The path spirals outward" },
    {
      turn: ["", `×${number(complex.abs(stateAt(run, period)) / radii[0], 4)}`, "radius after one turn"],
      end: ["", `×${number(radii.at(-1) / radii[0], 4)}`, `after ${number(run.problem.end / period)} turns`],
      growth: growthVerdict(judged),
    },
  );
}
