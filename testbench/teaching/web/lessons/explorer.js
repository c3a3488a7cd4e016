// Lesson 1, and the page of any case: several methods against the true solution.

// A limit that comes from fewer points of the path is less precise than its verdict says.
const MIN_POINTS_FOR_LIMIT = 250;

const [model] = MODELS,
  { stage } = DATA;
const player = new Player(stage.seconds),
  controls = new Controls(update, player);

// The handout's limits come from DATA.jacobians, which hold at the case's own parameters.
const referenceFor = memoiseLast((parameters) => {
  const problem = problemOf(model, parameters),
    reference = new Reference(problem);
  const jacobians = changedSliders().length ? null : DATA.jacobians;
  return { problem, reference, stability: new Stability(problem, reference, jacobians) };
});

const changedSliders = () =>
  [...controls.dials.values()].filter(({ slider, value }) => slider.parameter && value !== slider.value);

function update() {
  const { problem, reference, stability } = referenceFor(controls.parameters);
  const judged = controls.methods.map((method) =>
    judge(solve(problem, method, { dt: controls.dt }), reference, stability),
  );
  const cards = judged.map(({ style, verdicts }) => card(style, verdicts));
  byId("verdicts").replaceChildren(...(cards.length ? cards : ["Predict, and then tick a method."]));
  byId("caveats").textContent = caveats(judged, stability).join(" ");
  if (byId("changes")) showChanges();

  const shown = judged.map(({ run, style }) => ({ path: run, style }));
  if (reference.trusted)
    shown.push({ path: { ...reference.solution, t: reference.t, y: reference.y }, style: REFERENCE_STYLE });
  const state = controls.state?.selectedIndex ?? stage.state;
  const basis = reference.t.length ? reference : (judged[0]?.run ?? { t: [], y: [] });
  const scene = { problem, shown, state, basis, pair: phasePair(state) };
  const present = { phase: scene.pair, invariant: model.invariant, region: model.hasJacobian };
  for (const [id, shows] of Object.entries(present)) byId(id).parentNode.hidden = !shows;

  const stageView = stage.planes.length ? planeView : stage.angles.includes(state) ? pendulumView : laneView;
  const views = [stageView, historyView, scene.pair && phaseView, model.invariant && invariantView];
  const moves = views.filter(Boolean).map((view) => view(scene));
  if (model.hasJacobian) regionView(judged, stability);
  player.show((fraction) => {
    const t = problem.start + fraction * (problem.end - problem.start);
    const now = shown.map(({ path, style }) => ({
      style,
      y: stateAt(path, t),
      lost: hasBrokenDownBy(path, t),
    }));
    for (const move of moves) move(t, now);
  });
}

// A case's title and description were written for its own parameters, so say when those are changed.
function showChanges() {
  const changes = changedSliders().map(
    ({ slider, text }) => `${slider.parameter} is ${text} instead of ${typableNumber(slider.value)}`,
  );
  byId("changed").hidden = byId("changes").hidden = !changes.length;
  byId("changes").textContent =
    `The title and the description may not hold here, since ${changes.join(", and ")}.`;
}

// Return the sentences that a reader needs to interpret the verdicts.
function caveats(judged, stability) {
  if (!judged.length) return [];
  const { dt } = judged[0].run,
    sentences = [];
  if (dt < controls.dt) sentences.push(`The case's max_step limits dt to ${typableNumber(dt)}.`);
  const isExact = DATA.limitIsExactWithout && !controls.parameters[DATA.limitIsExactWithout];
  if (judged[0].deciding && !isExact) {
    const where = hasConstantJacobian(model) ? "" : ", at the least stable point";
    sentences.push(
      `Stability is from linear theory${where}, and only a guide: “testbench stability” tries real runs.`,
    );
  }
  const pointCount = stability.points.length;
  if (judged[0].deciding && changedSliders().length && !model.linear && pointCount < MIN_POINTS_FOR_LIMIT) {
    sentences.push(`The page has time for only ${pointCount} points of the path, so a limit may be far off.`);
  }
  const excused = judged.some((each) => each.lambdas.some((lambda) => isExcused(each, lambda, stability)));
  if (excused) {
    const factor = Math.exp(dt * stability.fastestGrowth);
    const most = `${isFinite(factor) ? "up to " : ""}${growthFactor(factor)}`;
    sentences.push(
      `True disturbances grow here too, by a factor of ${most} a step, so a hollow λ·dt may lie outside its region.`,
    );
  }
  const ringed = judged.filter(({ kind }) => kind === "unstable");
  if (ringed.length && !DATA.limitIsExactWithout) {
    const places = ringed.map(
      ({ deciding, style }) => `${conjugates(complex.scale(deciding.lambda, dt))} for ${style.title}`,
    );
    sentences.push(`A coloured ring or arrow marks the λ·dt that grows too much: ${places.join("; ")}.`);
  }
  return sentences;
}

// Write a complex number together with its conjugate.
function conjugates([re, im]) {
  const [real, imaginary] = [re, Math.abs(im)].map((part) =>
    Math.abs(part) > NEGLIGIBLE_FRACTION * Math.hypot(re, im) ? number(part, 2) : "",
  );
  return imaginary ? `${real}\u00a0±\u00a0${imaginary}i`.trim() : real;
}

// Return whether a mode may grow, and the method makes it grow by no more than it may.
function isExcused({ run: { method, dt }, deciding }, [re, im], stability) {
  const lambda = [re, Math.abs(im)];
  if (!stability.mayGrow(lambda, dt)) return false;
  if (!deciding || !stability.canLimit(lambda)) return true;
  return stability.growthOf(method.rule, { lambda, point: deciding.point }, dt).margin <= 1;
}

function limitsOf({ basis, shown }, ...states) {
  const values = (path) => states.flatMap((i) => finiteRange(column(path, i)));
  return limitsAround(
    values(basis),
    shown.map(({ path }) => values(path)),
  );
}

const isHangingMass = ({ state }) => stage.spring && state === stage.state;
const heightsOf = (scene) =>
  isHangingMass(scene) ? limitsOf(scene, scene.state).reverse() : limitsOf(scene, scene.state);
const stateLabel = (i) => axisLabel(model, model.states[i]);
const stillRunning = (now) => now.filter(({ lost }) => !lost);

function laneView(scene) {
  const plot = lanes(
    "stage",
    scene.shown.map(({ style }) => style),
    heightsOf(scene),
  );
  if (isHangingMass(scene))
    Object.assign(plot.pen, { fillStyle: GREY }).fillRect(plot.left, plot.top - 3, plot.right - plot.left, 4);
  plot.saveBackground();
  return (t, now) => {
    plot.restoreBackground();
    now.forEach(({ style, y, lost }, lane) => {
      const middle = [plot.pixelX(lane), (plot.top + plot.bottom) / 2];
      if (lost) return style.explodes ? plot.markEdge(...middle, style) : plot.text("✕", ...middle);
      if (isHangingMass(scene)) coil(plot, lane, y[scene.state], style);
      plot.markOrEdge(lane, y[scene.state], { ...style, hollow: false }, 0.7);
    });
  };
}

function pendulumView({ shown, state }) {
  const plot = new Plot("stage", { x: [-1.2, 1.2], y: [-1.2, 1.2], equal: true });
  const named = 1.6 * plot.rem + maxAbs(shown.map(({ style }) => plot.textWidth(style.title)));
  const spare = plot.x[1] - 1.2;
  if (plot.pixelX(spare - 0.8) - plot.left > named) {
    plot.x = plot.x.map((end) => end - spare);
    drawLegend(
      plot,
      shown.map(({ style }) => style),
    );
  }
  const turn = range(61).map((i) => (i * Math.PI) / 30);
  plot.line(turn.map(Math.sin), turn.map(Math.cos), { colour: FAINT });
  plot.saveBackground();
  return (t, now) => {
    plot.restoreBackground();
    for (const { style, y, lost } of now) {
      if (!lost) pendulum(plot, y[state], style);
      else if (style.explodes) plot.markEdge(plot.pixelX(0), plot.pixelY(0), style);
    }
  };
}

function pathPlot(id, scene, pairs, equal) {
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
    for (const [i, j] of pairs) markExit(plot, column(path, i), column(path, j), style);
  }
  plot.saveBackground();
  return (t, now) => {
    plot.restoreBackground();
    for (const { style, y } of stillRunning(now)) for (const [i, j] of pairs) plot.mark(y[i], y[j], style);
  };
}

const planeView = (scene) => pathPlot("stage", scene, stage.planes, true);

const phaseView = (scene) => pathPlot("phase", scene, [scene.pair], false);

// Return the states of the phase portrait: a position and its velocity, or else `state` and the
// next one that the stage does not already draw against it.
function phasePair(state) {
  const { velocityOf, states } = model,
    position = velocityOf.indexOf(state);
  if (position >= 0) return [position, state];
  const others = range(states.length - 1).map((i) => [state, (state + 1 + i) % states.length]);
  const staged = (pair) => stage.planes.some((plane) => pair.every((i) => plane.includes(i)));
  return velocityOf[state] >= 0 ? [state, velocityOf[state]] : others.find((pair) => !staged(pair));
}

// `annotate` is given the plot and its curves, once they are drawn.
function timePlot(id, scene, valueOf, axis, annotate) {
  const { start, end } = scene.problem,
    plot = new Plot(id, { x: [start, end], xLabel: axisLabel(model, "t"), ...axis });
  const curves = scene.shown.map(({ path: run, style }) => {
    const values = run.y.map((y, row) => valueOf(run.t[row], y));
    plot[style === REFERENCE_STYLE ? "line" : "steps"](run.t, values, {
      width: 0.75,
      drawsLongSegments: true,
      ...style,
    });
    return { run, values, style };
  });
  annotate(
    plot,
    curves.filter(({ style }) => style !== REFERENCE_STYLE),
  );
  plot.saveBackground();
  return (t) => {
    plot.restoreBackground();
    for (const { run, values, style } of curves)
      if (!hasBrokenDownBy(run, t)) plot.mark(t, plot.heightAt(run.t, values, t), style);
  };
}

function historyView(scene) {
  const name = model.states[scene.state],
    hasTruth = scene.shown.some(({ style }) => style === REFERENCE_STYLE);
  const what = model.velocityOf[scene.state] >= 0 ? `Position ${name}` : name;
  byId("history-caption").textContent = `${what} against time${hasTruth ? " (black is true)" : ""}`;
  const axis = { y: heightsOf(scene), yLabel: stateLabel(scene.state) };
  return timePlot("history", scene, (t, y) => y[scene.state], axis, labelExits);
}

function invariantView(scene) {
  byId("invariant-caption").textContent = model.invariant === "energy" ? "Energy" : model.invariant;
  const out = [0],
    valueOf = (t, y) => model.invariants(t, y, scene.problem.p, out)[0];
  const [referenceValues, ...others] = [scene.basis, ...scene.shown.map(({ path }) => path)].map((path) =>
    path.y.map((y, row) => valueOf(path.t[row], y)),
  );
  const [low, high] = finiteRange([referenceValues, ...others].flatMap(finiteRange)),
    first = referenceValues[0];
  const logY = finiteRange(referenceValues)[0] > 0 && high > 20 * first; // steady growth is then a straight line
  const y = logY
    ? [Math.max(low, first / 1e6) / 2, 2 * Math.min(high, first * 1e8)]
    : limitsAround(referenceValues, others, 20);
  return timePlot(
    "invariant",
    scene,
    valueOf,
    { y, logY, yLabel: axisLabel(model, model.invariant) },
    (plot, curves) => curves.forEach(({ run, values, style }) => markExit(plot, run.t, values, style)),
  );
}

function regionView(judged, stability) {
  const heights = judged.flatMap(({ style }) => style.region.flat().map(([, y]) => y)),
    reach = Math.min(1.25 * maxAbs([1, ...heights]), 3.3);
  const plot = new Plot("region", {
    x: [-Math.max(2.2, reach), 0.7 * reach],
    y: [-reach, reach],
    equal: true,
    tight: true,
    xLabel: "Re",
    yLabel: "Im",
  });
  judged.forEach(({ run: { method }, lambdas }) => {
    const oscillator =
      lambdas.length === 2 && Math.abs(lambdas[0][1]) > NEGLIGIBLE_FRACTION * Math.abs(lambdas[0][0]);
    if (method.rule.kind === "Splitting" && !oscillator) return; // it has a region only for one oscillator
    plot.stroke({ ...method, width: 0.6, fill: `${method.colour}30` }, (pen) => {
      for (const ring of method.region)
        ring.forEach(([x, y], j) => pen[j ? "lineTo" : "moveTo"](plot.pixelX(x), plot.pixelY(y)));
    });
  });
  for (const each of judged) {
    const { dt } = each.run;
    for (const [x, y] of each.lambdas) {
      const far = Math.max(1, Math.hypot(x * dt, y * dt) / 10);
      plot.line([0, (x * dt) / far], [0, (y * dt) / far], { colour: INK, width: 0.4 });
      plot.markOrEdge(x * dt, y * dt, { colour: INK, hollow: isExcused(each, [x, y], stability) }, 0.22);
    }
  }
  // Several methods may fail at one point, so each ring is larger than the last.
  judged
    .filter(({ kind }) => kind === "unstable")
    .forEach(({ run: { dt }, deciding, style: { colour } }, i) => {
      const [x, y] = complex.scale(deciding.lambda, dt);
      plot.markOrEdge(x, y, { colour, hollow: true }, 0.45 + 0.15 * i);
    });
}
