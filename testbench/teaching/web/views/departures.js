// Runs that a plot can't hold. A curve must never seem just to end, least of all in an explosion.

// Marks where the curve first leaves the frame, or where it explodes inside it. False if it does neither.
function departure(plot, xs, ys, style) {
  const row = xs.findIndex((x, i) => i > 0 && !plot.holds(x, ys[i]));
  const pixel = (i) => [plot.across(xs.at(i)), plot.down(ys.at(i))].map((each) => clamp(each, -1e300, 1e300));
  if (row < 0) {
    if (style.explodes) plot.edge(...pixel(-1), style);
    return Boolean(style.explodes);
  }
  const [[x0, y0], [x1, y1]] = [pixel(row - 1), pixel(row)];
  const within = (from, to, low, high) =>
    to < low || to > high ? (clamp(to, low, high) - from) / (to - from) : 1;
  const [across, down] = [within(x0, x1, plot.left, plot.right), within(y0, y1, plot.top, plot.bottom)];
  const part = Math.min(across, down),
    heading = across < down ? Math.atan2(0, x1 - x0) : Math.atan2(y1 - y0, 0);
  plot.edge(x0 + part * (x1 - x0), y0 + part * (y1 - y0), style, heading);
  return true;
}

// As `departure` for each {run, values, style} against time, and says how far each went. The words
// go to the right-hand corners, clear of the true solution, and there is room for four.
function departures(plot, curves) {
  const { pen, rem, right } = plot;
  const gone = curves.filter(
    ({ run, values, style }) => departure(plot, run.t, values, style) || !run.completed,
  );
  gone.slice(0, 4).forEach(({ run, values, style }, i) => {
    const [low, high] = ends(values),
      peak = number(high > -low ? high : low, 2);
    const words = run.completed
      ? `${style.explodes ? "explodes to" : "reaches"} ${peak}`
      : `${run.status} at t = ${number(run.t.at(-1))}`;
    const inward = (0.65 + 1.3 * Math.floor(i / 2)) * rem,
      y = i % 2 ? plot.bottom - inward : plot.top + inward;
    const x = right - plot.breadth(words) - 1.1 * rem;
    Object.assign(pen, { fillStyle: "#fff" }).fillRect(
      x - 0.8 * rem,
      y - 0.65 * rem,
      right - x + rem,
      1.3 * rem,
    );
    (style.explodes ? burst : marker)(pen, x, y, (style.explodes ? 0.6 : 0.35) * rem, style);
    plot.text(words, right - 0.2 * rem, y, "right", INK);
  });
}
