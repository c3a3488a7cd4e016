// Lesson 2: five throws, and what halving dt does to each method's error.
const [model] = MODELS,
  { launches, ladder } = DATA;
const controls = new Controls(update),
  player = new Player(problemOf(model).end);

const truthFor = remembering((parameters) => {
  const references = launches.map((launch) => new Reference(problemOf(model, { ...parameters, launch })));
  const fastest = references.at(-1),
    known = new Map();
  const errorAt = (method, dt) => {
    const key = `${method.name} ${dt}`;
    if (!known.has(key)) known.set(key, fastest.errorOf(solve(fastest.problem, method, { dt })));
    return known.get(key);
  };
  return { references, errorAt, least: fastest.floor };
});

for (const [id, factor] of [
  ["halve", 0.5],
  ["double", 2],
]) {
  byId(id).onclick = () => {
    controls.set("dt", factor * controls.values.get("dt"));
    controls.commit();
  };
}

function update() {
  const truth = truthFor(controls.parameters),
    dt = controls.values.get("dt"),
    [method] = controls.methods;
  byId("orders").replaceChildren(...METHODS.map((each) => orderRow(each, each === method, dt, truth)));
  errorView(dt, truth);

  const { references } = truth,
    { end } = references[0].problem;
  const runs = references.map(({ problem }) => solve(problem, method, { dt }));
  const top = 1.1 * Math.max(...column(references.at(-1), 0), ...column(runs.at(-1), 0)),
    y = [-0.2 * top, top];
  const balls = lanes(
    "stage",
    launches.map((launch) => ({ title: `${launch} m/s` })),
    y,
  );
  const heights = new Plot("history", {
    x: [0, end],
    y,
    xLabel: axisLabel(model, "t"),
    yLabel: axisLabel(model, "z"),
  });
  for (const run of runs) heights.steps(run.t, column(run, 0), method);
  for (const reference of references) heights.line(reference.t, column(reference, 0), TRUTH);
  for (const plot of [balls, heights]) {
    plot.line(plot.x, [0, 0], { colour: GREY, width: 0.5 });
    plot.keep();
  }
  player.show((fraction) => {
    const t = fraction * end;
    for (const plot of [balls, heights]) plot.again();
    runs.forEach((run, lane) => {
      balls.mark(lane, stateAt(run, t)[0], { colour: method.colour }, 0.5);
      balls.mark(lane, references[lane].at(t)[0], TRUTH, 0.6);
      heights.mark(t, stateAt(run, t)[0], method);
    });
  });
}

function orderRow(method, chosen, dt, { errorAt, least }) {
  const [coarse, fine] = [dt, dt / 2].map((step) => errorAt(method, step)),
    measurable = fine > least;
  const said = (error) => (error > least ? number(error, 2) : `< ${number(least, 1)}`);
  const cells = [
    method.title,
    said(coarse),
    said(fine),
    measurable ? `÷ ${(coarse / fine).toFixed(1)}` : "–",
  ];
  cells.push(measurable ? Math.log2(coarse / fine).toFixed(2) : "can't tell", method.order);
  const row = element(
    "tr",
    { className: chosen ? "chosen" : "" },
    ...cells.map((text) => element("td", {}, text)),
  );
  row.style.setProperty("--colour", method.colour);
  row.dataset.name = method.name;
  return row;
}

function errorView(dt, { errorAt, least }) {
  const x = [ladder[0] / 1.6, ladder.at(-1) * 1.3],
    y = [least / 30, 1];
  const plot = new Plot("errors", { x, y, logX: true, logY: true, xLabel: "dt (s)", yLabel: "error ÷ size" });
  floor(plot, least);
  plot.text("too small to measure", plot.left + 4, (plot.down(least) + plot.bottom) / 2, "left");
  plot.line([dt, dt], y, TRUTH);
  for (const method of METHODS) {
    const measurable = (step) => (errorAt(method, step) > least ? errorAt(method, step) : NaN);
    plot.steps(ladder, ladder.map(measurable), method);
    plot.mark(dt, measurable(dt), method);
  }
}
