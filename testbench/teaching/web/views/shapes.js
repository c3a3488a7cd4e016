// Markers, so that methods differ by more than colour, and the things on a stage.
const CORNERS = {
  s: [4, 45],
  D: [4, 0],
  d: [4, 0],
  v: [3, 90],
  "^": [3, -90],
  "<": [3, 180],
  ">": [3, 0],
  p: [5, -90],
  P: [6, 0],
};

function polygon(pen, x, y, radius, corners, turn) {
  pen.beginPath();
  for (const i of range(corners)) {
    const angle = turn + (2 * Math.PI * i) / corners;
    pen.lineTo(x + radius * Math.cos(angle), y + radius * Math.sin(angle));
  }
  pen.closePath();
}

function marker(pen, x, y, radius, style) {
  const [corners, degrees] = CORNERS[style.marker] ?? [];
  pen.beginPath();
  if (corners) polygon(pen, x, y, 1.25 * radius, corners, (degrees * Math.PI) / 180);
  else pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: style.colour, strokeStyle: style.hollow ? style.colour : "#fff" });
  if (!style.hollow) pen.fill();
  if (style.hollow || radius > 4) Object.assign(pen, { lineWidth: style.hollow ? 1.8 : 1 }).stroke();
}

function coil(plot, lane, level, style) {
  const x = plot.across(lane),
    end = clamp(plot.down(level), plot.top, plot.bottom),
    turns = 22;
  plot.stroke({ colour: style.colour, width: 0.8 }, (pen) => {
    for (const i of range(turns + 1)) {
      const side = i < 2 || i > turns - 3 ? 0 : (-1) ** i;
      pen.lineTo(x + 0.55 * plot.rem * side, plot.top + ((end - plot.top) * i) / turns);
    }
  });
}

function floor(plot, level) {
  const top = plot.down(level);
  plot.stroke({ colour: GREY, width: 0.5, fill: "#50586222" }, (pen) =>
    pen.rect(-9, top, plot.width + 18, plot.height),
  );
}

// A stage with a labelled lane for each style. Lane i is at x = i.
function lanes(id, styles, y) {
  const plot = new Plot(id, { x: [-0.5, styles.length - 0.5], y, foot: 2.5 });
  const room = (plot.right - plot.left) / styles.length - 4;
  styles.forEach(({ title }, lane) => {
    const cut = title.lastIndexOf(" "),
      lines = cut < 0 ? [title] : [title.slice(0, cut), title.slice(cut + 1)];
    lines.forEach((line, i) =>
      plot.text(line, plot.across(lane), plot.bottom + (0.75 + i) * plot.rem, "center", INK, room),
    );
  });
  return plot;
}

// Whether a run broke down before `t`, and so has nothing to show there.
const lostBy = (run, t) => !run.completed && (t - run.t.at(-1)) * run.problem.direction > 0;
