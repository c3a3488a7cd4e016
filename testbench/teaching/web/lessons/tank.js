// Lesson 5: recorded runs of the tank, by two schemes at several steps, and at several spacings.
const { schemes, shades, until } = DATA,
  runs = DATA.runs.map((run) => ({ ...run, style: schemes.find(({ name }) => name === run.scheme) }));
const bySpacing = runs.slice(0, DATA.spacings);
const player = new Player(5 * until),
  controls = new Controls(update, player);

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
  const plot = new Plot(id, { x: [-0.09, 0.69], y: [-0.08, 0.56], equal: true }),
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
    const clock = `${ended ? `${run.status} at ` : ""}t = ${frame.t.toFixed(3)} s`;
    plot.text(clock, plot.width / 2, plot.top + 0.3 * plot.rem, "center", INK);
    if (ended) burst(plot.pen, plot.across(0.3), plot.down(0.38), 1.4 * plot.rem, run.style);
  };
}

// One quantity of some runs, up to the time `end`. Gives the function that moves its cursor.
function chart(id, quantity, shown, end) {
  const [low, high] = viewOf(shown.flatMap((run) => run[quantity]));
  const y = [low, high + 0.15 * shown.length * (high - low)]; // with room for the key
  const plot = new Plot(id, { x: [0, end], y, xLabel: "t (s)", yLabel: "J per m of depth" });
  for (const run of shown) {
    plot.line(run.t, run[quantity], { ...run.style, dashes: [], width: 1.2 });
    departure(plot, run.t, run[quantity], { ...run.style, explodes: run.status === "diverged" });
  }
  key(
    plot,
    shown.map(({ style }) => style),
  );
  plot.keep();
  return (t) => plot.again().line([t, t], plot.y, { colour: GREY, width: 0.4 });
}

function update() {
  const pair = runs.filter(({ spacing, dt }) => spacing === DATA.spacing && dt === controls.dt);
  byId("verdicts").replaceChildren(...pair.map(tankCard));
  // A short life is shown in slower motion.
  const played = Math.min(until, 1.3 * largest(pair.map(({ t }) => t.at(-1))));
  const chosen = [...pair.map((run) => film(run.scheme, run)), chart("made", "residual", pair, played)];
  const named = bySpacing.map((run) => ({
    ...run,
    style: { ...run.look, title: `${number(1000 * run.spacing, 2)} mm` },
  }));
  const fixed = [
    ...named.map((run, i) => film(`spacing-${i}`, run)),
    chart("kinetic", "kinetic_energy", named, until),
  ];
  player.show((fraction) => {
    for (const draw of chosen) draw(fraction * played);
    for (const draw of fixed) draw(fraction * until);
  });
}

function tankCard(run) {
  const made = run.residual.at(-1),
    share = run.dt / run.limit;
  const stability =
    run.status === "finished"
      ? ["good", "Held", `for ${run.steps.toLocaleString("en")} steps`]
      : ["bad", "Diverged", `at t = ${number(run.t.at(-1), 2)} s`];
  const budget = [
    "",
    `${number(Math.abs(made), 2)} J ${made < 0 ? "lost" : "made"}`,
    `the blade gave ${number(run.work.at(-1), 2)} J`,
  ];
  const limit = ["", `${percent(share)} of its limit`, `in still water, dt = ${number(run.limit)} s`];
  return card(run.style, { stability, budget, limit });
}
