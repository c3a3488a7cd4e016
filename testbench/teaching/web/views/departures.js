// Marks for runs that leave a plot. A curve must never seem just to end, least of all in an explosion.

// Mark where the curve first leaves the frame, or explodes inside it. Return whether it does either.
function markExit(plot, xs, ys, style) {
  const row = xs.findIndex((x, i) => i > 0 && !plot.contains(x, ys[i]));
  const pixel = (i) =>
    [plot.pixelX(xs.at(i)), plot.pixelY(ys.at(i))].map((each) => clamp(each, -1e300, 1e300));
  if (row < 0) {
    if (style.explodes) plot.markEdge(...pixel(-1), style);
    return Boolean(style.explodes);
  }
  const [[x0, y0], [x1, y1]] = [pixel(row - 1), pixel(row)];
  const within = (from, to, low, high) =>
    to < low || to > high ? (clamp(to, low, high) - from) / (to - from) : 1;
  const [across, down] = [within(x0, x1, plot.left, plot.right), within(y0, y1, plot.top, plot.bottom)];
  const part = Math.min(across, down),
    heading = across < down ? Math.atan2(0, x1 - x0) : Math.atan2(y1 - y0, 0);
  plot.markEdge(x0 + part * (x1 - x0), y0 + part * (y1 - y0), style, heading);
  return true;
}

// Call `markExit` for each {run, values, style} against time, and say how far each went. The labels
// go in the right-hand corners, clear of the true solution, where four of them fit.
function labelExits(plot, curves) {
  const { pen, rem, right } = plot;
  const departed = curves.filter(
    ({ run, values, style }) => markExit(plot, run.t, values, style) || !run.completed,
  );
  departed.slice(0, 4).forEach(({ run, values, style }, i) => {
    const [low, high] = finiteRange(values),
      peak = number(high > -low ? high : low, 2);
    const label = run.completed
      ? `${style.explodes ? "explodes to" : "reaches"} ${peak}`
      : `${run.status} at t = ${number(run.t.at(-1))}`;
    const inward = (0.65 + 1.3 * Math.floor(i / 2)) * rem,
      y = i % 2 ? plot.bottom - inward : plot.top + inward;
    const x = right - plot.textWidth(label) - 1.1 * rem;
    Object.assign(pen, { fillStyle: "#fff" }).fillRect(
      x - 0.8 * rem,
      y - 0.65 * rem,
      right - x + rem,
      1.3 * rem,
    );
    (style.explodes ? burst : marker)(pen, x, y, (style.explodes ? 0.6 : 0.35) * rem, style);
    plot.text(label, right - 0.2 * rem, y, "right", INK);
  });
}
