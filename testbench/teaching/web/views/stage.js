// The stage is the view of a case in motion. These functions draw the things on it, and their names.
function coil(plot, lane, level, style) {
  const x = plot.pixelX(lane),
    end = clamp(plot.pixelY(level), plot.top, plot.bottom),
    turns = 22;
  plot.stroke({ colour: style.colour, width: 0.8 }, (pen) => {
    for (const i of range(turns + 1)) {
      const side = i < 2 || i > turns - 3 ? 0 : (-1) ** i;
      pen.lineTo(x + 0.55 * plot.rem * side, plot.top + ((end - plot.top) * i) / turns);
    }
  });
}

function drawGround(plot, level) {
  const top = plot.pixelY(level);
  plot.stroke({ colour: GREY, width: 0.5, fill: "#50586222" }, (pen) =>
    pen.rect(-9, top, plot.width + 18, plot.height),
  );
}

// Draw a rod that hangs from the origin, with its bob. An angle of 0 is straight down.
function pendulum(plot, angle, style) {
  const [x, y] = [Math.sin(angle), -Math.cos(angle)];
  plot.line([0, x], [0, y], style === REFERENCE_STYLE ? style : { colour: style.colour, width: 1.6 });
  plot.mark(x, y, style, style === REFERENCE_STYLE ? 0.8 : 0.55);
  plot.mark(0, 0, { colour: GREY }, 0.25);
}

// Return a title as one line if that fits in `maxWidth`, or else as two lines of the most even width.
function wrapTitle(plot, title, maxWidth) {
  const widest = (lines) => Math.max(...lines.map((line) => plot.textWidth(line)));
  const cuts = [...title.matchAll(/[ –]/g)].map(({ index }) => index + 1);
  const pairs = cuts.map((cut) => [title.slice(0, cut).trim(), title.slice(cut)]);
  const lines =
    widest([title]) <= maxWidth ? [title] : (pairs.sort((a, b) => widest(a) - widest(b))[0] ?? [title]);
  return { lines, fits: widest(lines) <= maxWidth };
}

// Return a stage with a named lane for each style. Lane i is at x = i. Names that don't fit under their
// lanes stand upright beside them, so none is squeezed.
function lanes(id, styles, y) {
  let plot = new Plot(id, { x: [-0.5, styles.length - 0.5], y, foot: 2.3 });
  const { rem } = plot,
    maxWidth = (plot.right - plot.left) / styles.length - 0.3 * rem;
  const under = styles.map(({ title }) => wrapTitle(plot, title, maxWidth));
  if (under.every(({ fits }) => fits)) {
    under.forEach(({ lines }, lane) =>
      lines.forEach((line, i) =>
        plot.text(line, plot.pixelX(lane), plot.bottom + (0.7 + i) * rem, "center", INK),
      ),
    );
    return plot;
  }
  plot = new Plot(id, { x: [-0.75, styles.length - 0.7], y });
  styles.forEach(({ title }, lane) =>
    wrapTitle(plot, title, plot.bottom - plot.top)
      .lines.reverse()
      .forEach((line, i) =>
        plot.verticalText(line, plot.pixelX(lane) - (1.2 + 0.9 * i) * rem, plot.bottom, "left"),
      ),
  );
  return plot;
}

// List the styles' names down the top left of a plot, as many as fit.
function drawLegend(plot, styles) {
  const { pen, rem, left, top } = plot;
  styles.slice(0, Math.floor((plot.bottom - top) / (1.15 * rem))).forEach((style, i) => {
    const y = top + (0.6 + 1.15 * i) * rem;
    marker(pen, left + 0.7 * rem, y, 0.35 * rem, style);
    plot.text(style.title, left + 1.4 * rem, y, "left", INK);
  });
}

// Return whether a run broke down before `t`, and so has nothing to show there.
const hasBrokenDownBy = (run, t) => !run.completed && (t - run.t.at(-1)) * run.problem.direction > 0;
