// Lesson 5: recorded runs of the tank, by two schemes at several steps, and at several spacings.
const { schemes, shades, until } = DATA,
  runs = DATA.runs.map((run) => ({ ...run, style: schemes.find(({ name }) => name === run.scheme) }));
const bySpacing = runs.slice(0, DATA.spacings);
const player = new Player(5 * until),
  controls = new Controls(update, player);

// Each particle is 32 bits: 12 bits of x, 12 of y, and its shade.
function particles(plot, packed, spacing, colourOf) {
  const bytes = Uint8Array.from(atob(packed), (c) => c.charCodeAt(0)),
    words = new DataView(bytes.buffer);
  const [low, high] = DATA.window,
    place = (level) => low + ((high - low) * (level & 4095)) / 4095;
  const radius = 0.6 * (plot.pixelX(spacing) - plot.pixelX(0));
  for (let i = 0; i < bytes.length; i += 4) {
    const word = words.getUint32(i, true);
    plot.pen.fillStyle = colourOf(word >>> 24);
    plot.pen.beginPath();
    plot.pen.arc(plot.pixelX(place(word)), plot.pixelY(place(word >>> 12)), radius, 0, 2 * Math.PI);
    plot.pen.fill();
  }
}

function playback(id, run) {
  const plot = new Plot(id, { x: [-0.09, 0.69], y: [-0.08, 0.56], equal: true }),
    times = run.frames.map(({ t }) => t);
  particles(plot, run.walls, run.spacing, () => "#c3c8ce");
  plot.saveBackground();
  let drawn = null;
  return (t) => {
    const frame = run.frames[locate(times, t)],
      ended = run.status !== "finished" && frame === run.frames.at(-1);
    if (frame === drawn) return;
    drawn = frame;
    particles(plot.restoreBackground(), frame.water, run.spacing, (shade) => shades[shade]);
    particles(plot, frame.blade, run.spacing, () => GREY);
    const clock = `${ended ? `${run.status} at ` : ""}t = ${frame.t.toFixed(3)} s`;
    plot.text(clock, plot.width / 2, plot.top + 0.3 * plot.rem, "center", INK);
    if (ended) burst(plot.pen, plot.pixelX(0.3), plot.pixelY(0.38), 1.4 * plot.rem, run.style);
  };
}

// Plot one quantity of some runs up to the time `end`, and return a function that moves the cursor.
function chart(id, quantity, shown, end) {
  const [low, high] = limitsAround(shown.flatMap((run) => run[quantity]));
  const y = [low, high + 0.15 * shown.length * (high - low)]; // with room for the key
  const plot = new Plot(id, { x: [0, end], y, xLabel: "t (s)", yLabel: "J per m of depth" });
  for (const run of shown) {
    plot.line(run.t, run[quantity], { ...run.style, dashes: [], width: 1.2 });
    markExit(plot, run.t, run[quantity], { ...run.style, explodes: run.status === "diverged" });
  }
  drawLegend(
    plot,
    shown.map(({ style }) => style),
  );
  plot.saveBackground();
  return (t) => plot.restoreBackground().line([t, t], plot.y, { colour: GREY, width: 0.4 });
}

function update() {
  const pair = runs.filter(({ spacing, dt }) => spacing === DATA.spacing && dt === controls.dt);
  byId("verdicts").replaceChildren(...pair.map(tankCard));
  // A run that diverges early is played more slowly.
  const played = Math.min(until, 1.3 * maxAbs(pair.map(({ t }) => t.at(-1))));
  const chosen = [...pair.map((run) => playback(run.scheme, run)), chart("made", "residual", pair, played)];
  const named = bySpacing.map((run, i) => ({
    ...run,
    style: { colour: DATA.spacingColours[i], title: `${number(1000 * run.spacing, 2)} mm` },
  }));
  const fixed = [
    ...named.map((run, i) => playback(`spacing-${i}`, run)),
    chart("kinetic", "kinetic_energy", named, until),
  ];
  player.show((fraction) => {
    for (const draw of chosen) draw(fraction * played);
    for (const draw of fixed) draw(fraction * until);
  });
}

function tankCard(run) {
  const residual = run.residual.at(-1),
    limitFraction = run.dt / run.limit;
  const stability =
    run.status === "finished"
      ? ["good", "Held", `for ${run.steps.toLocaleString("en")} steps`]
      : ["bad", "Diverged", `at t = ${number(run.t.at(-1), 2)} s`];
  const budget = [
    "",
    `${number(Math.abs(residual), 2)} J ${residual < 0 ? "lost" : "gained"}`,
    `the blade gave ${number(run.work.at(-1), 2)} J`,
  ];
  const limit = ["", `${percent(limitFraction)} of its limit`, `in still water, dt = ${number(run.limit)} s`];
  return card(run.style, { stability, budget, limit });
}
