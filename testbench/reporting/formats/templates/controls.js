// Sortable tables, legends that toggle, values on hover, and the animation.
// Text from the data reaches the page only through textContent.
(() => {
  const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);

  function sortable(table) {
    const heads = [...table.tHead.rows[0].cells];
    const order = new Intl.Collator("en", { numeric: true });
    heads.forEach((head, column) => head.addEventListener("click", () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      // Whichever the direction, numbers come first, then words, then empty cells.
      const rank = (cell) => ("value" in cell.dataset ? 0 : cell.textContent ? 1 : 2);
      const rows = [...table.tBodies[0].rows].sort((one, other) => {
        const a = one.cells[column], b = other.cells[column];
        return rank(a) - rank(b) || sign * (
          rank(a) ? order.compare(a.textContent, b.textContent) : a.dataset.value - b.dataset.value);
      });
      table.tBodies[0].append(...rows);
    }));
  }

  function place(axis, value) {
    if (value === null) return NaN;
    return ((axis.log ? Math.log10(value) : value) - axis.low) / (axis.high - axis.low);
  }

  function written(value) {
    const size = Math.abs(value);
    return size && (size < 1e-3 || size >= 1e6) ? value.toExponential() : String(value);
  }

  function nearest(plot, off, frame, event) {
    const [left, top, width, height] = plot.box;
    let best = null;
    for (const curve of plot.curves) {
      if (!curve || off.has(curve.label)) continue;
      curve.x.forEach((value, i) => {
        const across = place(plot.x, value), up = place(plot.y, curve.y[i]);
        if (!(across >= 0 && across <= 1 && up >= 0 && up <= 1)) return;
        const x = (left + across * width) * frame.width, y = (top + (1 - up) * height) * frame.height;
        const distance = Math.hypot(frame.x + x - event.clientX, frame.y + y - event.clientY);
        if (distance < (best?.distance ?? 30)) best = { distance, curve, i, x, y };
      });
    }
    return best;
  }

  function hoverable(panel, plot, off, tip) {
    const svg = panel.querySelector("svg");
    const ring = Object.assign(document.createElement("div"), { className: "ring", hidden: true });
    panel.append(ring);
    const hide = () => { tip.hidden = ring.hidden = true; };
    const show = (event) => {
      const found = nearest(plot, off, svg.getBoundingClientRect(), event);
      if (!found) return hide();
      const { curve, i, x, y } = found;
      tip.textContent = [
        curve.label,
        `${plot.x.label}: ${written(curve.x[i])}`,
        `${plot.y.label}: ${written(curve.y[i])}`,
        curve.notes[i],
      ].filter(Boolean).join("\n");
      tip.hidden = ring.hidden = false;
      Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
      tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 270))}px`;
      tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 14)}px`;
      addEventListener("scroll", hide, { once: true, capture: true });
    };
    svg.addEventListener("pointermove", show);
    svg.addEventListener("pointerdown", show);
    svg.addEventListener("mouseleave", hide);
  }

  function asCsv(plots) {
    const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
    const lines = ["\ufeffpanel,series,x_label,y_label,x,y,note"];
    plots.forEach((plot, index) => {
      for (const curve of plot.curves.filter(Boolean)) {
        const names = [curve.csv, plot.x.csv, plot.y.csv].map(quoted);
        curve.x.forEach((x, i) => lines.push([index + 1, ...names, x, curve.y[i], quoted(curve.notes[i] ?? "")].join()));
      }
    });
    return lines.join("\r\n");
  }

  function interactive(figure, tip) {
    const panels = [...figure.querySelectorAll(".panel:has(> script)")];
    if (!panels.length) return;
    const plots = panels.map(dataOf), off = new Set();
    panels.forEach((panel, i) => hoverable(panel, plots[i], off, tip));

    const keys = figure.querySelectorAll(".legend button");
    for (const key of keys) key.addEventListener("click", () => {
      if (!off.delete(key.dataset.label)) off.add(key.dataset.label);
      for (const each of keys) each.ariaPressed = !off.has(each.dataset.label);
      panels.forEach((panel, i) => {
        for (const drawn of panel.querySelectorAll("[data-curve]")) {
          drawn.style.display = off.has(plots[i].curves[drawn.dataset.curve]?.label) ? "none" : "";
        }
      });
    });

    const save = Object.assign(figure.querySelector(".save"), { hidden: false, href: "#" });
    save.addEventListener("click", () => {
      save.href = URL.createObjectURL(new Blob([asCsv(plots)], { type: "text/csv" }));
    });
  }

  function playable(element) {
    const film = dataOf(element);
    const [canvas, button, slider, label] =
      ["canvas", "button", "input", "output"].map((tag) => element.querySelector(tag));
    const width = canvas.width = Math.round(1100 / Math.max(1, film.aspect));
    const height = canvas.height = Math.round(width * film.aspect);
    const pen = canvas.getContext("2d");
    const dots = (data, size) => {
      const bytes = Uint8Array.from(atob(data), (each) => each.charCodeAt(0));
      const count = bytes.length / 5, view = new DataView(bytes.buffer);
      const at = (i) => view.getUint16(2 * i, true) / 65535;
      for (let i = 0; i < count; i++) {
        pen.fillStyle = film.colours[bytes[4 * count + i]];
        pen.beginPath();
        pen.arc(at(i) * width, (1 - at(count + i)) * height, Math.max(0.56 * size * width, 1), 0, 7);
        pen.fill();
      }
    };
    const draw = () => {
      const frame = film.frames[slider.value];
      pen.clearRect(0, 0, width, height);
      for (const data of [film.fixed, frame.data]) dots(data, frame.size);
      label.textContent = frame.title;
    };
    let timer = null;
    const advance = () => { slider.value = (slider.valueAsNumber + 1) % film.frames.length; draw(); };
    const play = (on) => {
      clearInterval(timer);
      timer = on ? setInterval(advance, 1000 / film.rate) : null;
      button.textContent = on ? "Pause" : "Play";
    };
    slider.max = film.frames.length - 1;
    slider.addEventListener("input", () => { play(false); draw(); });
    button.addEventListener("click", () => play(timer === null));
    element.hidden = false;
    draw();
    // It plays while it is in view, unless the reader has taken over or asked for less motion.
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) {
      const watcher = new IntersectionObserver((seen) => play(seen.at(-1).isIntersecting));
      watcher.observe(canvas);
      for (const kind of ["click", "input"]) element.addEventListener(kind, () => watcher.disconnect());
    }
  }

  for (const root of document.querySelectorAll(".testbench:not([data-ready])")) {
    root.dataset.ready = "";
    const tip = Object.assign(document.createElement("div"), { className: "tip", role: "tooltip", hidden: true });
    root.append(tip);
    root.querySelectorAll("table").forEach(sortable);
    root.querySelectorAll(".chart").forEach((figure) => interactive(figure, tip));
    root.querySelectorAll(".film").forEach(playable);
  }
})();
