// Lesson 1, and the page of any case: several methods against the true solution.
const [model] = MODELS,
  { stage } = DATA;
const player = new Player(stage.seconds),
  controls = new Controls(update, player);

const truthFor = remembering((parameters) => {
  const problem = problemOf(model, parameters),
    reference = new Reference(problem);
  return { problem, reference, stability: new Stability(problem, reference) };
});

function update() {
  const { problem, reference, stability } = truthFor(controls.parameters);
  const judged = controls.methods.map((method) =>
    judge(solve(problem, method, { dt: controls.dt }), reference, stability),
  );
  const cards = judged.map(({ style, verdicts }) => card(style, verdicts));
  byId("verdicts").replaceChildren(...(cards.length ? cards : ["Predict, and then tick a method."]));
  byId("caveats").textContent = caveats(judged, stability).join(" ");

  const shown = judged.map(({ run, style }) => ({ path: run, style }));
  if (reference.trusted)
    shown.push({ path: { ...reference.guide, t: reference.t, y: reference.y }, style: TRUTH });
  const state = controls.state?.selectedIndex ?? stage.state;
  const basis = reference.t.length ? reference : (judged[0]?.run ?? { t: [], y: [] });
  const scene = { problem, shown, state, basis, pair: phasePair(state) };
  const present = { phase: scene.pair, invariant: model.invariant, region: model.analysed };
  for (const [id, shows] of Object.entries(present)) byId(id).parentNode.hidden = !shows;

  const stageView = stage.planes.length ? planeView : stage.angles.includes(state) ? swingView : laneView;
  const views = [stageView, historyView, scene.pair && phaseView, model.invariant && invariantView];
  const moves = views.filter(Boolean).map((view) => view(scene));
  if (model.analysed) regionView(judged, stability);
  player.show((fraction) => {
    const t = problem.start + fraction * (problem.end - problem.start);
    const now = shown.map(({ path, style }) => ({ style, y: stateAt(path, t), lost: lostBy(path, t) }));
    for (const move of moves) move(t, now);
  });
}

// What must be known to read the verdicts rightly.
function caveats(judged, stability) {
  if (!judged.length) return [];
  const { dt } = judged[0].run,
    said = [];
  if (dt < controls.dt) said.push(`The case's max_step holds dt to ${spelled(dt)}.`);
  if (!DATA.exactWithout || controls.parameters[DATA.exactWithout]) {
    const where = sameEverywhere(model) ? "" : ", at the hardest point";
    said.push(`Stability is only the linear guide${where}: “testbench stability” tries real runs.`);
  }
  const excused = judged.some(
    ({ kind, rates }) => kind !== "unstable" && rates.some((rate) => mayGrow(rate, dt, stability)),
  );
  if (excused) {
    const factor = Math.exp(dt * stability.fastestGrowth);
    const most = Number.isFinite(factor) ? `up to ×\u00a0${growthFactor(factor)}` : "over ×\u00a01e308";
    said.push(
      `True disturbances grow here too, by ${most} a step. So some growth is excused: a hollow λ·dt may lie outside.`,
    );
  }
  return said;
}

const mayGrow = (rate, dt, stability) =>
  stability.allowance(rate) > Math.max(2 * NEGLIGIBLE * complex.abs(rate), RESOLUTION / dt);

function limitsOf({ basis, shown }, ...states) {
  const values = (path) => states.flatMap((i) => ends(column(path, i)));
  return viewOf(
    values(basis),
    shown.map(({ path }) => values(path)),
  );
}

const hangs = ({ state }) => stage.spring && state === stage.state;
const heightsOf = (scene) =>
  hangs(scene) ? limitsOf(scene, scene.state).reverse() : limitsOf(scene, scene.state);
const stateLabel = (i) => axisLabel(model, model.states[i]);
const alive = (now) => now.filter(({ lost }) => !lost);

function laneView(scene) {
  const plot = lanes(
    "stage",
    scene.shown.map(({ style }) => style),
    heightsOf(scene),
  );
  if (hangs(scene))
    Object.assign(plot.pen, { fillStyle: GREY }).fillRect(plot.left, plot.top - 3, plot.right - plot.left, 4);
  plot.keep();
  return (t, now) => {
    plot.again();
    now.forEach(({ style, y, lost }, lane) => {
      const middle = [plot.across(lane), (plot.top + plot.bottom) / 2];
      if (lost) return style.explodes ? plot.edge(...middle, style) : plot.text("✕", ...middle);
      if (hangs(scene)) coil(plot, lane, y[scene.state], style);
      plot.pin(lane, y[scene.state], { ...style, hollow: false }, 0.7);
    });
  };
}

function swingView({ shown, state }) {
  const plot = new Plot("stage", { x: [-1.2, 1.2], y: [-1.2, 1.2], equal: true });
  const named = 1.6 * plot.rem + largest(shown.map(({ style }) => plot.breadth(style.title)));
  const spare = plot.x[1] - 1.2;
  if (plot.across(spare - 0.8) - plot.left > named) {
    plot.x = plot.x.map((end) => end - spare);
    key(
      plot,
      shown.map(({ style }) => style),
    );
  }
  const turn = range(61).map((i) => (i * Math.PI) / 30);
  plot.line(turn.map(Math.sin), turn.map(Math.cos), { colour: FAINT });
  plot.keep();
  return (t, now) => {
    plot.again();
    for (const { style, y, lost } of now) {
      if (!lost) pendulum(plot, y[state], style);
      else if (style.explodes) plot.edge(plot.across(0), plot.down(0), style);
    }
  };
}

function tracks(id, scene, pairs, equal) {
  const [x, y] = [0, 1].map((axis) => limitsOf(scene, ...pairs.map((pair) => pair[axis])));
  const plot = new Plot(id, {
    x,
    y,
    equal,
    xLabel: stateLabel(pairs[0][0]),
    yLabel: stateLabel(pairs[0][1]),
  });
  for (const { path, style } of scene.shown) {
    for (const [i, j] of pairs) plot.line(column(path, i), column(path, j), { width: 0.55, ...style });
  }
  for (const { path, style } of scene.shown) {
    for (const [i, j] of pairs) departure(plot, column(path, i), column(path, j), style);
  }
  plot.keep();
  return (t, now) => {
    plot.again();
    for (const { style, y } of alive(now)) for (const [i, j] of pairs) plot.mark(y[i], y[j], style);
  };
}

const planeView = (scene) => tracks("stage", scene, stage.planes, true);

const phaseView = (scene) => tracks("phase", scene, [scene.pair], false);

// A position with its velocity, or else the state with the next that the stage does not pair it with.
function phasePair(state) {
  const { velocityOf, states } = model,
    position = velocityOf.indexOf(state);
  if (position >= 0) return [position, state];
  const others = range(states.length - 1).map((i) => [state, (state + 1 + i) % states.length]);
  const staged = (pair) => stage.planes.some((plane) => pair.every((i) => plane.includes(i)));
  return velocityOf[state] >= 0 ? [state, velocityOf[state]] : others.find((pair) => !staged(pair));
}

// `annotate` is given the plot and its curves, once they are drawn.
function against(id, scene, valueOf, axis, annotate) {
  const { start, end } = scene.problem,
    plot = new Plot(id, { x: [start, end], xLabel: axisLabel(model, "t"), ...axis });
  const curves = scene.shown.map(({ path: run, style }) => {
    const values = run.y.map((y, row) => valueOf(run.t[row], y));
    plot[style === TRUTH ? "line" : "steps"](run.t, values, { width: 0.75, swings: true, ...style });
    return { run, values, style };
  });
  annotate(
    plot,
    curves.filter(({ style }) => style !== TRUTH),
  );
  plot.keep();
  return (t) => {
    plot.again();
    for (const { run, values, style } of curves)
      if (!lostBy(run, t)) plot.mark(t, plot.along(run.t, values, t), style);
  };
}

function historyView(scene) {
  const name = model.states[scene.state],
    dashed = scene.shown.some(({ style }) => style === TRUTH);
  const what = model.velocityOf[scene.state] >= 0 ? `Position ${name}` : name;
  byId("history-caption").textContent = `${what} against time${dashed ? " (dashed is true)" : ""}`;
  const axis = { y: heightsOf(scene), yLabel: stateLabel(scene.state) };
  return against("history", scene, (t, y) => y[scene.state], axis, departures);
}

function invariantView(scene) {
  byId("invariant-caption").textContent = model.invariant === "energy" ? "Energy" : model.invariant;
  const out = [0],
    valueOf = (t, y) => model.invariants(t, y, scene.problem.p, out)[0];
  const [truth, ...others] = [scene.basis, ...scene.shown.map(({ path }) => path)].map((path) =>
    path.y.map((y, row) => valueOf(path.t[row], y)),
  );
  const [low, high] = ends([truth, ...others].flatMap(ends)),
    first = truth[0];
  const logY = ends(truth)[0] > 0 && high > 20 * first; // steady growth is then a straight line
  const y = logY
    ? [Math.max(low, first / 1e6) / 2, 2 * Math.min(high, first * 1e8)]
    : viewOf(truth, others, 20);
  return against(
    "invariant",
    scene,
    valueOf,
    { y, logY, yLabel: axisLabel(model, model.invariant) },
    (plot, curves) => curves.forEach(({ run, values, style }) => departure(plot, run.t, values, style)),
  );
}

function regionView(judged, stability) {
  const heights = judged.flatMap(({ style }) => style.region.flat().map(([, y]) => y)),
    reach = Math.min(1.25 * largest([1, ...heights]), 3.3);
  const plot = new Plot("region", {
    x: [-Math.max(2.2, reach), 0.7 * reach],
    y: [-reach, reach],
    equal: true,
    tight: true,
    xLabel: "Re",
    yLabel: "Im",
  });
  judged.forEach(({ run: { method }, rates }) => {
    const oscillator = rates.length === 2 && Math.abs(rates[0][1]) > NEGLIGIBLE * Math.abs(rates[0][0]);
    if (method.rule.kind === "Splitting" && !oscillator) return; // it has a region only for one oscillator
    plot.stroke({ ...method, width: 0.6, fill: `${method.colour}30` }, (pen) => {
      for (const ring of method.region)
        ring.forEach(([x, y], j) => pen[j ? "lineTo" : "moveTo"](plot.across(x), plot.down(y)));
    });
  });
  judged.forEach(({ run: { dt }, rates }) => {
    for (const [x, y] of rates) {
      const far = Math.max(1, Math.hypot(x * dt, y * dt) / 10);
      plot.line([0, (x * dt) / far], [0, (y * dt) / far], { colour: INK, width: 0.4 });
      plot.pin(x * dt, y * dt, { colour: INK, hollow: mayGrow([x, y], dt, stability) }, 0.28);
    }
  });
}
