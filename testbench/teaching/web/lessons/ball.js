// Lesson 4: a floor check after each step, against events located inside it.
const [model] = MODELS;
const CHECKED = { name: "checked", title: "floor check", colour: "#d55e00", marker: "o" };
const LOCATED = { name: "located", title: "located events", colour: "#0072b2", marker: "s" };
const ROUND_OFF = 1e-9; // in metres or seconds
const player = new Player(problemOf(model).end),
  controls = new Controls(update, player);
const referenceFor = memoiseLast((parameters) => new Reference(problemOf(model, parameters)));

// The naive way: take a whole step, and apply the event's `set` if the ball is under the floor.
function floorChecked(problem, method, dt) {
  const takeStep = makeStepFunction(model, method.rule),
    { p, start, end } = problem;
  const run = { problem, t: [start], y: [problem.initial], events: [], accumulation: null };
  for (let count = 1; run.t.at(-1) < end - 1e-9; count++) {
    const t = Math.min(start + count * dt, end),
      y = takeStep(run.t.at(-1), run.y.at(-1), t, p);
    if (model.surfaces(t, y, p, [])[0] < 0) {
      const values = model.impact(t, y, p, []).slice(2 * model.events.length);
      model.assignments.forEach(([, state, atRest], j) => atRest || (y[state] = values[j]));
      run.events.push({ t });
    }
    run.t.push(t);
    run.y.push(y);
  }
  return run;
}

// Return when a floor check traps the ball under the floor, and whether it then sinks, or else null.
// The ball is trapped when it is reversed for the second time there. The run goes on past the span,
// so that a ball that is only part of the way through a bounce is not taken for trapped.
function trapping(problem, method, dt) {
  const run = floorChecked({ ...problem, end: 2 * problem.end }, method, dt),
    heights = column(run, 0);
  const t = run.t[heights.findLastIndex((height) => height > -ROUND_OFF) + 2];
  return t <= problem.end ? { t, sinks: heights.at(-2) < heights.at(-4) } : null;
}

function update() {
  const reference = referenceFor(controls.parameters),
    { problem, solution } = reference;
  const { dt } = controls,
    [method] = controls.methods;
  const referencePath = { ...solution, t: reference.t, y: reference.y };
  const shown = [
    [floorChecked(problem, method, dt), CHECKED],
    [solve(problem, method, { dt }), LOCATED],
    [referencePath, REFERENCE_STYLE],
  ];
  byId("verdicts").replaceChildren(
    ballCard(shown[0][0], CHECKED, solution, trapping(problem, method, dt)),
    ballCard(shown[1][0], LOCATED, solution),
  );
  const accumulates = solution.accumulation !== null;
  byId("count-caption").textContent =
    `Bounces so far${accumulates ? ` (true pile-up: ${number(solution.accumulation, 4)} s)` : ""}`;

  const y = limitsAround(
      column(referencePath, 0),
      shown.map(([run]) => column(run, 0)),
      0.4,
    ),
    span = [problem.start, problem.end];
  const labels = { xLabel: axisLabel(model, "t"), yLabel: axisLabel(model, "y") };
  const balls = lanes(
      "stage",
      shown.map(([, style]) => style),
      y,
    ),
    heights = new Plot("history", { x: span, y, ...labels });
  const first = solution.events[0].t,
    fall = dt * Math.abs(stateAt(solution, first - 1e-9)[1]);
  const impact = new Plot("impact", {
    x: [first - 3 * dt, first + 5 * dt],
    y: [-1.3 * fall, 3.5 * fall],
    ...labels,
  });
  const count = new Plot("count", { x: span, y: [0, 60], ...labels, yLabel: "bounces" });
  for (const plot of [balls, heights, impact]) drawGround(plot, 0);
  for (const [run, style] of shown) {
    const near = run.t.map((_, row) => row).filter((row) => Math.abs(run.t[row] - first) < 7 * dt);
    const close =
      style === REFERENCE_STYLE
        ? range(81).map((i) => Math.max(0, first + ((i - 30) * dt) / 10))
        : near.map((row) => run.t[row]);
    if (style === REFERENCE_STYLE)
      impact.line(
        close,
        close.map((t) => reference.at(t)[0]),
        style,
      );
    else
      impact.steps(
        close,
        near.map((row) => run.y[row][0]),
        style,
      );
    heights.line(run.t, column(run, 0), { width: 0.8, ...style });
    const times = run.events.flatMap(({ t }) => [t, t]).concat(run.accumulation ?? problem.end);
    count.line([0, ...times], [0, ...times.map((_, i) => Math.ceil(i / 2))], style);
  }
  if (accumulates)
    count.line([solution.accumulation, solution.accumulation], count.y, { colour: GREY, width: 0.4 });
  for (const plot of [balls, heights]) plot.saveBackground();
  player.show((fraction) => {
    const t = fraction * problem.end;
    for (const plot of [balls, heights]) plot.restoreBackground();
    shown.forEach(([run, style], lane) => {
      balls.markOrEdge(lane, stateAt(run, t)[0], { colour: style.colour }, 0.55);
      heights.mark(t, stateAt(run, t)[0], style);
    });
  });
}

function ballCard(run, style, solution, trapped = null) {
  const late = run.events[0].t - solution.events[0].t,
    deepest = -finiteRange(column(run, 0))[0];
  const timing =
    Math.abs(late) < ROUND_OFF
      ? ["good", "On time", "first bounce, to round-off"]
      : ["bad", `${number(Math.abs(late), 2)} s ${late > 0 ? "late" : "early"}`, "first bounce"];
  const depth =
    deepest > ROUND_OFF
      ? ["", `${number(deepest, 2)} m under`, "the floor, at most"]
      : ["", "Never under", "the floor"];
  return card(style, { timing, ending: ending(run, solution.accumulation, trapped), depth });
}

// `rest` is when the true ball comes to rest, or null if that is beyond the span.
function ending(run, rest, trapped) {
  const isCorrect =
    (run.accumulation === null) === (rest === null) && Math.abs(run.accumulation - rest) < 1e-5;
  const digits = isCorrect || rest === null ? 4 : digitsApart(rest, [run.accumulation], 4);
  const trueEnding =
    rest === null ? "the true ball bounces on" : `the true ball rests at ${number(rest, digits)} s`;
  if (trapped) {
    const word = trapped.sinks ? "Sticks at" : "Buried at";
    return ["bad", `${word} ${number(trapped.t)}\u00a0s`, trueEnding];
  }
  const word =
    run.accumulation === null
      ? `No rest by ${number(run.t.at(-1))}`
      : `Rests at ${number(run.accumulation, digits)}`;
  return [isCorrect ? "good" : "bad", `${word}\u00a0s`, trueEnding];
}
