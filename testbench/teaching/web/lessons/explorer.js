// Lesson 1, and the page of any case: several methods against the true solution.
const [model] = MODELS,
  { stage } = DATA;
const player = new Player(stage.seconds),
  controls = new Controls(update);

const truthFor = remembering((parameters) => {
  const problem = problemOf(model, parameters),
    reference = new Reference(problem);
  return { problem, reference, stability: new Stability(problem, reference) };
});

function update() {
  const { problem, reference, stability } = truthFor(controls.parameters);
  const runs = controls.methods.map((method) => solve(problem, method, { dt: controls.values.get("dt") }));
  const judged = runs.map((run) => stability.assess(run.method, run.dt));
  const cards = runs.map((run, i) => {
    const accuracy = accuracyVerdict(run, reference, judged[i].kind === "unstable");
    return card(
      run.method,
      { stability: stabilityVerdict(model, judged[i]), accuracy },
      growthNote(model, judged[i]),
    );
  });
  byId("verdicts").replaceChildren(...(cards.length ? cards : ["Choose a method."]));

  const shown = runs.map((run) => ({ path: run, style: run.method }));
  if (reference.trusted)
    shown.push({ path: { ...reference.guide, t: reference.t, y: reference.y }, style: TRUTH });
  const state = controls.state?.selectedIndex ?? stage.state;
  const scene = {
    problem,
    shown,
    state,
    basis: reference.t.length ? reference : (runs[0] ?? { t: [], y: [] }),
  };
  const views = [stage.planes.length ? planeView : laneView, historyView, phaseView, invariantView].map(
    (view) => view(scene),
  );
  regionView(runs, judged);
  player.show((fraction) => {
    const t = problem.start + fraction * (problem.end - problem.start);
    const now = shown.map(({ path, style }) => ({
      style,
      y: stateAt(path, t),
      lost: lostBy(path, t) && path.status,
    }));
    for (const view of views) view?.(t, now);
  });
}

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
      if (lost) return plot.text(lost, plot.across(lane), (plot.top + plot.bottom) / 2);
      if (hangs(scene)) coil(plot, lane, y[scene.state], style);
      plot.pin(lane, y[scene.state], { ...style, hollow: false }, 0.7);
    });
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
  plot.keep();
  return (t, now) => {
    plot.again();
    for (const { style, y } of alive(now)) for (const [i, j] of pairs) plot.mark(y[i], y[j], style);
  };
}

const planeView = (scene) => tracks("stage", scene, stage.planes, true);

function phaseView(scene) {
  const { state } = scene,
    { velocityOf, states } = model,
    position = velocityOf.indexOf(state);
  const pair =
    position >= 0
      ? [position, state]
      : [state, velocityOf[state] >= 0 ? velocityOf[state] : (state + 1) % states.length];
  byId("phase").parentNode.hidden = states.length < 2;
  return states.length < 2 ? null : tracks("phase", scene, [pair], false);
}

function against(id, scene, valueOf, axis) {
  const { start, end } = scene.problem,
    plot = new Plot(id, { x: [start, end], xLabel: axisLabel(model, "t"), ...axis });
  for (const { path, style } of scene.shown) {
    const values = path.y.map((y, row) => valueOf(path.t[row], y));
    plot[style === TRUTH ? "line" : "steps"](path.t, values, { width: 0.75, ...style });
  }
  plot.keep();
  return (t, now) => {
    plot.again();
    for (const { style, y } of alive(now)) plot.mark(t, valueOf(t, y), style);
  };
}

function historyView(scene) {
  const name = model.states[scene.state],
    dashed = scene.shown.some(({ style }) => style === TRUTH);
  const what = model.velocityOf[scene.state] >= 0 ? `Position ${name}` : name;
  byId("history-caption").textContent =
    `${what} against time${dashed ? ", with the true solution dashed" : ""}`;
  return against("history", scene, (t, y) => y[scene.state], {
    y: heightsOf(scene),
    yLabel: stateLabel(scene.state),
  });
}

function invariantView(scene) {
  byId("invariant").parentNode.hidden = !model.invariant;
  if (!model.invariant) return null;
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
  return against("invariant", scene, valueOf, { y, logY, yLabel: axisLabel(model, model.invariant) });
}

function regionView(runs, judged) {
  byId("region").parentNode.hidden = !model.analysed;
  if (!model.analysed) return;
  const heights = runs.flatMap(({ method }) => method.region.flat().map(([, y]) => y)),
    reach = Math.min(1.25 * largest([1, ...heights]), 3.3);
  const plot = new Plot("region", {
    x: [-Math.max(2.2, reach), 0.7 * reach],
    y: [-reach, reach],
    equal: true,
    tight: true,
    xLabel: "real part",
    yLabel: "imaginary part",
  });
  runs.forEach(({ method }, i) => {
    const { rates } = judged[i],
      oscillator = rates.length === 2 && Math.abs(rates[0][1]) > NEGLIGIBLE * Math.abs(rates[0][0]);
    if (method.rule.kind === "Splitting" && !oscillator) return; // it has a region only for one oscillator
    plot.stroke({ ...method, width: 0.6, fill: `${method.colour}30` }, (pen) => {
      for (const ring of method.region)
        ring.forEach(([x, y], j) => pen[j ? "lineTo" : "moveTo"](plot.across(x), plot.down(y)));
    });
  });
  runs.forEach(({ dt }, i) => {
    for (const [x, y] of judged[i].rates) {
      const far = Math.max(1, Math.hypot(x * dt, y * dt) / 10);
      plot.line([0, (x * dt) / far], [0, (y * dt) / far], { colour: INK, width: 0.4 });
      plot.pin(x * dt, y * dt, { colour: INK }, 0.3);
    }
  });
}
