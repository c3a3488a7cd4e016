// Lesson 2: five throws, and what halving dt does to each method's error.
const [model] = MODELS,
  { launches, ladder } = DATA;
// A run whose error is as large as the solution itself is too coarse to show an order.
const MAX_ERROR_FOR_ORDER = 1;
const player = new Player(problemOf(model).end),
  controls = new Controls(update, player);

const referenceFor = memoiseLast((parameters) => {
  const references = launches.map((launch) => new Reference(problemOf(model, { ...parameters, launch })));
  const maxSpeed = references.at(-1),
    known = new Map();
  const errorAt = (method, dt) => {
    const key = `${method.name} ${dt}`;
    if (!known.has(key)) known.set(key, maxSpeed.errorOf(solve(maxSpeed.problem, method, { dt })));
    return known.get(key);
  };
  return { references, errorAt, least: maxSpeed.floor };
});

for (const [id, factor] of [
  ["halve", 0.5],
  ["double", 2],
]) {
  byId(id).onclick = () => {
    controls.dials.get("dt").scale(factor);
    controls.commit();
  };
}

function update() {
  const truth = referenceFor(controls.parameters),
    { dt } = controls,
    [method] = controls.methods;
  byId("orders").replaceChildren(...METHODS.map((each) => orderRow(each, each === method, dt, truth)));
  errorView(dt, truth);

  const { references } = truth,
    { end } = references[0].problem;
  const runs = references.map(({ problem }) => solve(problem, method, { dt }));
  const flights = runs.map(flightOf),
    trueFlights = references.map(flightOf);
  const top = 1.1 * maxAbs([...flights, ...trueFlights].map(({ z }) => finiteRange(z)[1])),
    y = [-0.14 * top, top];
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
  for (const plot of [balls, heights]) drawGround(plot, 0);
  for (const { t, z } of flights) heights.steps(t, z, method);
  for (const { t, z } of trueFlights) heights.line(t, z, REFERENCE_STYLE);
  for (const plot of [balls, heights]) plot.saveBackground();
  player.show((fraction) => {
    const now = fraction * end,
      level = ({ t, z }) => heights.heightAt(t, z, now);
    for (const plot of [balls, heights]) plot.restoreBackground();
    flights.forEach((flight, lane) => {
      balls.mark(lane, level(flight), { colour: method.colour }, 0.5);
      balls.mark(lane, level(trueFlights[lane]), REFERENCE_STYLE, 0.6);
      heights.mark(Math.min(now, flight.t.at(-1)), level(flight), method);
    });
  });
}

// Return the times and heights of a path, as far as the ground.
function flightOf(path) {
  const z = column(path, 0),
    under = z.findIndex((height) => height < 0);
  if (under < 0) return { t: path.t, z };
  const [before, after] = path.t.slice(under - 1),
    landing = before + ((after - before) * z[under - 1]) / (z[under - 1] - z[under]);
  return { t: [...path.t.slice(0, under), landing], z: [...z.slice(0, under), 0] };
}

// Return the cells on what halving dt did to the error, and on the order that this shows.
function change(coarse, fine, least) {
  if (Math.min(coarse, fine) <= least) return ["–", "can't tell"];
  if (fine > coarse) return ["it rises", "can't tell"];
  const ratio = coarse / fine,
    order = coarse < MAX_ERROR_FOR_ORDER ? Math.log2(ratio).toFixed(2) : "can't tell";
  return [`÷ ${ratio < 100 ? ratio.toFixed(1) : number(ratio, 2)}`, order];
}

function orderRow(method, chosen, dt, { errorAt, least }) {
  const [coarse, fine] = [dt, dt / 2].map((step) => errorAt(method, step));
  const said = (error) => (error > least ? number(error, 2) : `< ${number(least, 1)}`);
  const cells = [method.title, said(coarse), said(fine), ...change(coarse, fine, least), method.order];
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
  const steps = [...new Set([...ladder, dt])].sort((a, b) => a - b);
  const x = [steps[0] / 1.6, steps.at(-1) * 1.3],
    errors = METHODS.flatMap((method) => steps.map((step) => errorAt(method, step)));
  const y = [least / 100, Math.max(1, 2 * maxAbs(errors))];
  const plot = new Plot("errors", { x, y, logX: true, logY: true, xLabel: "dt (s)", yLabel: "error ÷ size" });
  drawGround(plot, least);
  plot.text("too small to measure", plot.left + 4, (plot.pixelY(least) + plot.bottom) / 2, "left");
  plot.line([dt, dt], y, REFERENCE_STYLE);
  for (const method of METHODS) {
    const measurable = (step) => (errorAt(method, step) > least ? errorAt(method, step) : NaN);
    plot.steps(steps, steps.map(measurable), method);
    plot.mark(dt, measurable(dt), method);
  }
}
