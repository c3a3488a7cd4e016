// Lesson 5: recorded runs of the tank, at several spacings and several steps.
const { runs, shades, until } = DATA,
  bySpacing = runs.slice(0, DATA.spacings);
const byStep = runs.filter((run) => run.spacing === DATA.spacing);
const controls = new Controls(update),
  player = new Player(5 * until);

// Each particle is a word: 12 bits of x, 12 of y, and its shade.
function particles(plot, packed, spacing, colourOf) {
  const bytes = Uint8Array.from(atob(packed), (c) => c.charCodeAt(0)),
    words = new DataView(bytes.buffer);
  const [low, high] = DATA.window,
    place = (level) => low + ((high - low) * (level & 4095)) / 4095;
  const radius = 0.6 * (plot.across(spacing) - plot.across(0));
  for (let i = 0; i < bytes.length; i += 4) {
    const word = words.getUint32(i, true);
    plot.pen.fillStyle = colourOf(word >>> 24);
    plot.pen.beginPath();
    plot.pen.arc(plot.across(place(word)), plot.down(place(word >>> 12)), radius, 0, 2 * Math.PI);
    plot.pen.fill();
  }
}

function film(id, run) {
  const plot = new Plot(id, { x: [-0.09, 0.69], y: [-0.08, 0.5], equal: true }),
    times = run.frames.map(({ t }) => t);
  particles(plot, run.walls, run.spacing, () => "#c3c8ce");
  plot.keep();
  let drawn = null;
  return (t) => {
    const frame = run.frames[locate(times, t)],
      ended = run.status !== "finished" && frame === run.frames.at(-1);
    if (frame === drawn) return;
    drawn = frame;
    particles(plot.again(), frame.water, run.spacing, (shade) => shades[shade]);
    particles(plot, frame.blade, run.spacing, () => GREY);
    plot.text(
      `${ended ? `${run.status} at ` : ""}t = ${frame.t.toFixed(3)} s`,
      plot.across(-0.04),
      plot.top + 0.5 * plot.rem,
      "left",
      INK,
    );
  };
}

function chart(id, name, shown, y) {
  const plot = new Plot(id, { x: [0, until], y, xLabel: "t (s)", yLabel: "J per m of depth" });
  for (const [run, style] of shown) plot.line(run.t, run[name], style);
  return plot;
}

function update() {
  const run = byStep.find(({ dt }) => dt === controls.values.get("dt")),
    own = { colour: "#d55e00", width: 1.3 };
  const others = byStep.map((each) => [each, { colour: "#aab1b9", width: 0.7 }]);
  const made = chart(
    "made",
    "residual",
    [...others, [run, own]],
    viewOf(byStep.flatMap((each) => each.residual)),
  );
  const styles = bySpacing.map(({ colour }, i) => ({ colour, dashes: [[], [4, 2], [1, 1.5]][i % 3] }));
  const kinetic = chart(
    "kinetic",
    "kinetic_energy",
    bySpacing.map((each, i) => [each, styles[i]]),
    viewOf(bySpacing.flatMap((each) => each.kinetic_energy)),
  );
  bySpacing.forEach(({ spacing }, i) => {
    const level = kinetic.y[1] * (0.92 - 0.12 * i);
    kinetic.line([0.01 * until, 0.05 * until], [level, level], styles[i]);
    kinetic.text(
      `${number(1000 * spacing, 2)} mm`,
      kinetic.across(0.06 * until),
      kinetic.down(level),
      "left",
      INK,
    );
  });
  byId("verdicts").replaceChildren(tankCard(run, own));
  const chosen = film("chosen", run),
    films = bySpacing.map((each, i) => film(`spacing-${i}`, each));
  const played = Math.min(until, 1.3 * run.t.at(-1)); // a short life is shown in slower motion
  for (const plot of [made, kinetic]) plot.keep();
  player.show((fraction) => {
    chosen(fraction * played);
    for (const draw of films) draw(fraction * until);
    for (const [plot, t] of [
      [made, fraction * played],
      [kinetic, fraction * until],
    ]) {
      plot.again().line([t, t], plot.y, { colour: GREY, width: 0.4 });
    }
  });
}

function tankCard(run, style) {
  const steps = `${run.steps.toLocaleString("en")} steps`,
    made = run.residual.at(-1);
  const stability =
    run.status === "finished"
      ? ["good", "Held to the end", `${steps}; that is not to say it is accurate`]
      : ["bad", "Diverged", `at t = ${number(run.t.at(-1), 2)} s, after ${steps}`];
  const budget = [
    "",
    `${number(Math.abs(made), 2)} J ${made < 0 ? "lost" : "made"} by the method`,
    `the blade's work was ${number(run.work.at(-1), 2)} J`,
  ];
  const title = `dt = ${number(run.dt)} s, with particles ${number(1000 * run.spacing)} mm apart`;
  const note = `Theory for still water puts the limit at dt = ${number(DATA.limit)} s. This step is ${percent(run.dt / DATA.limit)} of that.`;
  return card({ ...style, name: "tank", title }, { stability, budget }, note);
}
