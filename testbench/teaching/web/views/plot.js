// Axes on a canvas. What is drawn before `saveBackground` stays.
// `restoreBackground` erases what was drawn after it.
const INK = "#1c1c1c",
  GREY = "#505862",
  FAINT = "#e3e7eb";
const REFERENCE_STYLE = { colour: INK, dashes: [3, 2.5], width: 0.6, hollow: true, title: "true" };
const backgrounds = new Map();

class Plot {
  // `x` and `y` are the limits, from the left and from the bottom. An axis needs a label to be shown.
  constructor(id, { x, y, xLabel, yLabel, logX, logY, equal, tight, foot = xLabel ? 1.3 : 0.3 }) {
    const canvas = byId(id),
      { clientWidth: width, clientHeight: height } = canvas;
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    Object.assign(this, { canvas, rem, width, height, logX, logY, pen: canvas.getContext("2d") });
    this.matchDevicePixels(canvas);
    Object.assign(this, { left: (yLabel ? 4.1 : 0.3) * rem, right: width - 0.6 * rem, top: 0.4 * rem });
    this.bottom = height - foot * rem;
    this.x = logX ? x.map(Math.log10) : x;
    this.y = logY ? y.map(Math.log10) : y;
    if (equal) this.equalise(tight);
    this.pen.resetTransform();
    this.pen.clearRect(0, 0, canvas.width, canvas.height);
    this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(this.pen, {
      font: `${0.9 * rem}px system-ui, sans-serif`,
      lineJoin: "round",
      textBaseline: "middle",
    });
    this.axes(xLabel, yLabel);
  }

  matchDevicePixels(canvas) {
    const [width, height] = [this.width, this.height].map((size) =>
      Math.max(1, Math.round(size * devicePixelRatio)),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  }

  // Give both axes one scale, by widening the limits or, if `tight`, by shrinking the frame.
  equalise(tight) {
    const across = this.right - this.left,
      up = this.bottom - this.top;
    const unit = Math.max((this.x[1] - this.x[0]) / across, (this.y[1] - this.y[0]) / up);
    if (tight) {
      this.right = this.left + (this.x[1] - this.x[0]) / unit;
      this.bottom = this.top + (this.y[1] - this.y[0]) / unit;
      return;
    }
    const about = ([low, high], length) => [-1, 1].map((side) => (low + high + side * unit * length) / 2);
    [this.x, this.y] = [about(this.x, across), about(this.y, up)];
  }

  // Convert a value to pixels from the left of the canvas, as `pixelY` does from its top.
  pixelX(value) {
    const [low, high] = this.x;
    return (
      this.left + (((this.logX ? Math.log10(value) : value) - low) / (high - low)) * (this.right - this.left)
    );
  }

  pixelY(value) {
    const [low, high] = this.y;
    return (
      this.bottom -
      (((this.logY ? Math.log10(value) : value) - low) / (high - low)) * (this.bottom - this.top)
    );
  }

  axes(xLabel, yLabel) {
    const { pen, left, right, top, bottom, rem } = this;
    pen.fillStyle = FAINT;
    const xs = xLabel ? ticks(this.x, this.logX, Math.max(4, (right - left) / rem / 4)) : [];
    const ys = yLabel ? ticks(this.y, this.logY, (bottom - top) / rem / 1.6) : [];
    for (const x of xs) pen.fillRect(Math.round(this.pixelX(x)), top, 1, bottom - top);
    for (const y of ys) pen.fillRect(left, Math.round(this.pixelY(y)), right - left, 1);
    // Height is scarce, so the label shares the line of the ticks, and takes the place of the last.
    const end = Math.min(this.width, right + 2 * rem);
    const free = end - Math.min(this.textWidth(xLabel ?? ""), (right - left) / 2) - 0.4 * rem;
    for (const x of xs.filter((x) => this.pixelX(x) + this.textWidth(number(x, 8)) / 2 < free))
      this.text(number(x, 8), this.pixelX(x), bottom + 0.75 * rem);
    for (const y of ys)
      this.text(
        this.logY ? `10${superscript(Math.round(Math.log10(y)))}` : number(y, 8),
        left - 0.3 * rem,
        this.pixelY(y),
        "right",
        GREY,
        2.7 * rem,
      );
    if (xLabel) this.text(xLabel, end, bottom + 0.75 * rem, "right", INK, end - free);
    if (yLabel) this.verticalText(yLabel, 0.55 * rem, this.height / 2, "center");
  }

  textWidth(label) {
    return this.pen.measureText(label).width;
  }

  // Draw text that reads upward.
  verticalText(label, x, y, textAlign) {
    this.pen.save();
    this.pen.rotate(-Math.PI / 2);
    this.text(label, -y, x, textAlign, INK, this.height);
    this.pen.restore();
  }

  text(label, x, y, textAlign = "center", fillStyle = GREY, maxWidth = this.width) {
    Object.assign(this.pen, { textAlign, fillStyle }).fillText(label, x, y, maxWidth);
  }

  // Stroke whatever `trace` adds to the path, inside the axes.
  stroke({ colour, dashes = [], width = 1, fill }, trace) {
    const { pen } = this,
      lineWidth = (width * this.rem) / 8;
    pen.save();
    pen.beginPath();
    pen.rect(this.left, this.top, this.right - this.left, this.bottom - this.top);
    pen.clip();
    pen.beginPath();
    trace(pen);
    if (fill) Object.assign(pen, { fillStyle: fill }).fill("evenodd");
    pen.setLineDash(dashes.map((length) => length * Math.max(lineWidth, 1.5)));
    Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke();
    pen.restore();
  }

  // A stretch that is far out of view is left out, so a run that diverges costs nothing to draw.
  // With `drawsLongSegments`, a stretch from far above the frame to far below it is drawn.
  line(xs, ys, style) {
    const reach = 5 * Math.max(this.width, this.height),
      furthest = style.drawsLongSegments ? 0.4 * reach : Infinity;
    this.stroke(style, (pen) => {
      for (let i = 0, x0 = NaN, y0 = NaN; i < xs.length; i++) {
        const x = this.pixelX(xs[i]),
          y = clamp(this.pixelY(ys[i]), -furthest, furthest);
        const length = Math.abs(x - x0) + Math.abs(y - y0),
          wasNear = Math.abs(x0) + Math.abs(y0) < reach;
        if (length < 1.5 && i < xs.length - 1) continue;
        if (wasNear && length > reach)
          pen.lineTo(x0 + ((x - x0) * reach) / length, y0 + ((y - y0) * reach) / length);
        if (wasNear && length <= reach) pen.lineTo(x, y);
        else if (Math.abs(x) + Math.abs(y) < reach) pen.moveTo(x, y);
        [x0, y0] = [x, y];
      }
    });
  }

  // Draw a line, with a mark at each point if they are few enough to tell apart.
  steps(xs, ys, style) {
    this.line(xs, ys, style);
    if (xs.length < this.width / 5) xs.forEach((x, i) => this.mark(x, ys[i], style, 0.17));
  }

  // Return the height at `x` of the line that was drawn through these points.
  heightAt(xs, ys, x) {
    const row = locate(xs, x, Math.sign(xs.at(-1) - xs[0])),
      part = clamp((x - xs[row]) / (xs[row + 1] - xs[row]) || 0, 0, 1);
    const [here, next] = [ys[row], ys[row + 1] ?? ys[row]];
    return this.logY ? here ** (1 - part) * next ** part : (1 - part) * here + part * next;
  }

  contains(x, y) {
    const across = this.pixelX(x),
      down = this.pixelY(y);
    return (
      across >= this.left - 1 && across <= this.right + 1 && down >= this.top - 1 && down <= this.bottom + 1
    );
  }

  mark(x, y, style, size = 0.35) {
    if (this.contains(x, y)) marker(this.pen, this.pixelX(x), this.pixelY(y), size * this.rem, style);
  }

  // As `mark`, but a point out of view is shown at the edge: by an arrow, or a burst if it `explodes`.
  markOrEdge(x, y, style, size = 0.35) {
    if (this.contains(x, y)) return this.mark(x, y, style, size);
    this.markEdge(this.pixelX(x), this.pixelY(y), style);
  }

  // Draw an arrow or a burst at the edge, for a point given in pixels.
  // The arrow points along `heading`, which is by default towards the point.
  markEdge(across, down, style, heading) {
    const inset = (style.explodes ? 0.9 : 0.55) * this.rem;
    const x = clamp(across, this.left + inset, this.right - inset),
      y = clamp(down, this.top + inset, this.bottom - inset);
    if (style.explodes) burst(this.pen, x, y, inset, style);
    else arrow(this.pen, x, y, inset, heading ?? Math.atan2(down - y, across - x), style);
  }

  saveBackground() {
    if (!backgrounds.has(this.canvas)) backgrounds.set(this.canvas, document.createElement("canvas"));
    const background = backgrounds.get(this.canvas);
    this.matchDevicePixels(background);
    Object.assign(background.getContext("2d"), { globalCompositeOperation: "copy" }).drawImage(
      this.canvas,
      0,
      0,
    );
    return this;
  }

  restoreBackground() {
    this.pen.clearRect(0, 0, this.width + 1, this.height + 1);
    const background = backgrounds.get(this.canvas);
    this.pen.drawImage(
      background,
      0,
      0,
      background.width / devicePixelRatio,
      background.height / devicePixelRatio,
    );
    return this;
  }
}

function ticks(limits, logarithmic, maxTicks) {
  const low = Math.min(...limits),
    high = Math.max(...limits),
    least = (high - low) / Math.max(maxTicks, 2.5);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = logarithmic ? Math.ceil(least) : decade * [1, 2, 5, 10].find((each) => each * decade >= least);
  const first = Math.ceil(low / step - 1e-9),
    count = Math.floor(high / step + 1e-9) - first + 1;
  return range(count < 100 ? count : 0).map((i) =>
    logarithmic ? 10 ** ((first + i) * step) : (first + i) * step,
  );
}

// Return the least and the greatest of the finite values.
function finiteRange(values) {
  let low = Infinity,
    high = -Infinity;
  for (const value of values) {
    if (value < low && value > -Infinity) low = value;
    if (value > high && value < Infinity) high = value;
  }
  return [low, high];
}

// Return limits that hold the true values, and those of the others that are within `overshoot` times their range.
function limitsAround(truth, others = [], overshoot = 1) {
  const [low, high] = finiteRange(truth.some(isFinite) ? truth : [0]).map((end) => clamp(end, -1e300, 1e300));
  const size = high - low > 1e-6 * Math.abs(high) ? high - low : Math.abs(high) || 1;
  const [least, most] = finiteRange([low, high, ...others.flatMap(finiteRange)]);
  const from = Math.max(least, low - overshoot * size),
    to = Math.min(most, high + overshoot * size);
  const margin = 0.07 * (to - from > 1e-6 * size ? to - from : size);
  return [from - margin, to + margin];
}

const column = (path, i) => path.y.map((state) => state[i]);
