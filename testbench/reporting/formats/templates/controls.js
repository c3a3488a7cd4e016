// Sortable tables, legends and pickers that toggle curves, values on hover, and the animation.
// Text from the data reaches the page only through textContent.
(() => {
  const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);
  const bytesOf = (base64) => Uint8Array.from(atob(base64), (each) => each.charCodeAt(0));

  // Show the figure's CSV link. `makeCsv` is called at each click, so the file follows the page.
  function offerCsv(figure, makeCsv) {
    const save = figure.querySelector("figcaption .save");
    if (!save) return;
    Object.assign(save, { hidden: false, href: "#" });
    save.addEventListener("click", () => {
      save.href = URL.createObjectURL(new Blob([makeCsv()], { type: "text/csv" }));
    });
  }

  // Show the CSV link of a figure of particles or patches, which holds its data as gzip in base64.
  function offerPackedCsv(save) {
    Object.assign(save, { hidden: false, href: "#" });
    save.addEventListener("click", async (event) => {
      event.preventDefault();
      const stream = new Blob([bytesOf(save.dataset.gzip)]).stream().pipeThrough(new DecompressionStream("gzip"));
      const file = new Blob([await new Response(stream).blob()], { type: "text/csv" });
      Object.assign(document.createElement("a"), { download: save.download, href: URL.createObjectURL(file) }).click();
    });
  }

  function makeSortable(table) {
    const figure = table.closest("figure"), scroller = table.parentElement;
    const originalRows = [...table.tBodies[0].rows];
    offerCsv(figure, () => {
      const [heading, ...records] = dataOf(figure);
      return heading + [...table.tBodies[0].rows].map((row) => records[originalRows.indexOf(row)]).join("");
    });
    new ResizeObserver(() => {
      const wide = scroller.scrollWidth > scroller.clientWidth + 1;
      scroller.classList.toggle("overflowing", wide);
      figure.querySelector(".cue").hidden = !wide;
    }).observe(scroller);

    const heads = [...table.tHead.rows[0].cells];
    const collator = new Intl.Collator("en", { numeric: true });
    heads.forEach((head, column) => head.addEventListener("click", () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      // Whichever the direction, numbers come first, then words, then empty cells.
      const rank = (cell) => ("value" in cell.dataset ? 0 : cell.textContent ? 1 : 2);
      const rows = [...table.tBodies[0].rows].sort((one, other) => {
        const a = one.cells[column], b = other.cells[column];
        return rank(a) - rank(b) || sign * (
          rank(a) ? collator.compare(a.textContent, b.textContent) : a.dataset.value - b.dataset.value);
      });
      table.tBodies[0].append(...rows);
    }));
  }

  // Map a value to 0 at the low end of an axis and 1 at the high end.
  function normalise(axis, value) {
    if (value === null) return NaN;
    return ((axis.log ? Math.log10(value) : value) - axis.low) / (axis.high - axis.low);
  }

  function formatNumber(value, digits) {
    const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
    return size && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded);
  }

  // Write a value to six digits, or to as many more as its error bar needs.
  function formatValue(value, spread) {
    if (!spread) return formatNumber(value, 6);
    const digits = Math.min(17, Math.max(6, 2 + Math.ceil(Math.log10(Math.abs(value / spread)))));
    return `${formatNumber(value, digits)} ± ${formatNumber(spread, 2)}`;
  }

  // Return the visible points, with their positions in pixels from the panel's corner.
  function visiblePoints(plot, isShown, frame) {
    const [left, top, width, height] = plot.box;
    return plot.curves.filter(isShown).flatMap((curve) =>
      curve.x.flatMap((value, i) => {
        const across = normalise(plot.x, value), up = normalise(plot.y, curve.y[i]);
        if (!(across >= 0 && across <= 1 && up >= 0 && up <= 1)) return [];
        return { curve, i, x: (left + across * width) * frame.width, y: (top + (1 - up) * height) * frame.height };
      }));
  }

  // Show a tooltip for the point that is nearest to the pointer, or that the arrow keys have reached.
  function addTooltips(panel, plot, isShown, tooltip) {
    const svg = panel.querySelector("svg");
    const ring = Object.assign(document.createElement("div"), { className: "ring", hidden: true });
    panel.append(ring);
    const points = () => visiblePoints(plot, isShown, svg.getBoundingClientRect());
    const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);
    const closest = (among, to) => among.reduce((best, each) => (!best || distance(each, to) < distance(best, to) ? each : best), null);
    let current = null;
    const hide = () => { tooltip.hidden = ring.hidden = true; };
    const show = (point, all) => {
      const { curve, i, x, y } = current = point, frame = svg.getBoundingClientRect();
      const names = new Set([point, ...all.filter((each) => distance(each, point) < 1.5)].map((each) => each.curve.label));
      tooltip.textContent = [
        [...names].join(", "),
        `${plot.x.label}: ${formatValue(curve.x[i], curve.xSpread[i])}`,
        `${plot.y.label}: ${formatValue(curve.y[i], curve.ySpread[i])}`,
        curve.notes[i],
      ].filter(Boolean).join("\n");
      tooltip.hidden = ring.hidden = false;
      Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
      tooltip.style.left = `${Math.max(0, Math.min(frame.x + x + 14, innerWidth - 270))}px`;
      tooltip.style.top = `${Math.max(0, frame.y + y - tooltip.offsetHeight - 14)}px`;
      addEventListener("scroll", hide, { once: true, capture: true });
    };
    const showNearest = (event) => {
      const all = points(), frame = svg.getBoundingClientRect();
      const at = { x: event.clientX - frame.x, y: event.clientY - frame.y }, nearest = closest(all, at);
      if (nearest && distance(nearest, at) < 30) show(nearest, all); else hide();
    };
    svg.addEventListener("pointermove", showNearest);
    svg.addEventListener("pointerdown", showNearest);
    svg.addEventListener("mouseleave", hide);

    Object.assign(panel, { tabIndex: 0, role: "group" });
    panel.ariaLabel = `${plot.y.label} against ${plot.x.label}. The arrow keys move along and between the curves.`;
    panel.addEventListener("blur", hide);
    panel.addEventListener("keydown", (event) => {
      if (event.key === "Escape") return hide();
      const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key], between = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      const all = points(), curves = [...new Set(all.map((each) => each.curve))];
      if (!(along || between) || !all.length || event.target !== panel) return;
      event.preventDefault();
      if (!curves.includes(current?.curve)) return show(all[0], all);
      const curve = curves.at((curves.indexOf(current.curve) + (between ?? 0)) % curves.length);
      const own = all.filter((each) => each.curve === curve);
      if (own[0].x > own.at(-1).x) own.reverse();
      show(between ? closest(own, current) : own[own.findIndex((each) => each.i === current.i) + along] ?? current, all);
    });
  }

  // The columns are those of figure_data.py.
  function curveRows(plot, number, isShown) {
    const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
    return plot.curves.filter(isShown).flatMap((curve) => {
      const names = [curve.csv, plot.x.csv, plot.y.csv].map(quoted);
      return curve.x.map((x, i) => [
        number, ...names, x, curve.y[i], quoted(curve.notes[i] ?? ""), curve.xSpread[i], curve.ySpread[i], quoted(plot.csv),
      ].join());
    });
  }

  function makeInteractive(figure, tooltip) {
    const panels = [...figure.querySelectorAll(".panel:has(> script)")];
    if (!panels.length) return;
    const plots = panels.map(dataOf), hiddenLabels = new Set();
    let picked = [];
    const isPicked = (curve) => !picked.length || !curve.method || picked.includes(curve.method);
    const isShown = (curve) => curve && isPicked(curve) && !hiddenLabels.has(curve.label);
    const shownPlots = () => plots.filter((_, i) => !panels[i].hidden);
    panels.forEach((panel, i) => addTooltips(panel, plots[i], isShown, tooltip));

    const legendButtons = figure.querySelectorAll(".legend button");
    const redraw = () => {
      const curves = shownPlots().flatMap((plot) => plot.curves).filter((curve) => curve && isPicked(curve));
      for (const key of legendButtons) {
        key.hidden = !curves.some((curve) => curve.label === key.dataset.label);
        key.ariaPressed = !key.hidden && !hiddenLabels.has(key.dataset.label);
      }
      panels.forEach((panel, i) => {
        for (const drawn of panel.querySelectorAll("[data-curve]")) {
          const curve = plots[i].curves[drawn.dataset.curve];
          drawn.style.display = !curve || isShown(curve) ? "" : "none";
        }
      });
    };
    for (const key of legendButtons) key.addEventListener("click", () => {
      if (!hiddenLabels.delete(key.dataset.label)) hiddenLabels.add(key.dataset.label);
      redraw();
    });
    figure.addEventListener("picked", ({ detail }) => {
      picked = detail;
      hiddenLabels.clear();
      redraw();
    });
    offerCsv(figure, () => [
      `\ufeff${figure.querySelector(".save").dataset.columns}`,
      ...shownPlots().flatMap((plot) => curveRows(plot, plots.indexOf(plot) + 1, isShown)),
    ].join("\r\n"));
  }

  // Hide the panels that show none of the picked methods, and say which of those the figure lacks.
  function showPicked(figure, picked) {
    const panels = [...figure.querySelectorAll(".panel")], drawn = new Set();
    for (const panel of panels) {
      const methods = JSON.parse(panel.dataset.methods);
      panel.hidden = picked.length > 0 && methods.length > 0 && !methods.some((method) => picked.includes(method));
      for (const method of methods) drawn.add(method);
    }
    const isEmpty = panels.every((panel) => panel.hidden), absent = picked.filter((method) => !drawn.has(method));
    figure.classList.toggle("unpicked", isEmpty);
    Object.assign(figure.querySelector(".absent"), {
      hidden: !(isEmpty || (absent.length && drawn.size > 1)),
      textContent: isEmpty
        ? "This figure is hidden, since it shows none of the picked methods."
        : `Picked, but not in this figure: ${absent.join(", ")}.`,
    });
    figure.dispatchEvent(new CustomEvent("picked", { detail: picked }));
  }

  function connectPicker(picker) {
    const area = picker.parentElement, boxes = [...picker.querySelectorAll("input")];
    const status = picker.querySelector("summary span");
    const jointFigure = document.getElementById(picker.dataset.jointFigure);
    const describe = (picked) => {
      status.textContent = picked.join(", ") || `all ${boxes.length}`;
      if (jointFigure) jointFigure.hidden = !picked.length;
    };
    picker.addEventListener("change", () => {
      const picked = boxes.filter((box) => box.checked).map((box) => box.value);
      describe(picked);
      for (const figure of area.querySelectorAll(".chart")) showPicked(figure, picked);
      for (const fold of area.querySelectorAll("details[data-method]")) {
        fold.open = picked.includes(fold.dataset.method);
        fold.hidden = picked.length > 0 && !fold.open;
      }
    });
    picker.querySelector("button").addEventListener("click", () => {
      for (const box of boxes) box.checked = false;
      picker.dispatchEvent(new Event("change", { bubbles: true }));
    });
    describe([]);
    // The picker stays in view, so it starts open only if a few boxes fit on one line.
    Object.assign(picker, { hidden: false, open: boxes.length <= 3 });
    const makeRoom = () => area.style.setProperty("--picker-height", `${picker.offsetHeight}px`);
    new ResizeObserver(makeRoom).observe(picker);
  }

  function connectAnimation(element) {
    const film = dataOf(element);
    const [canvas, button, slider, label] =
      ["canvas", "button", "input", "output"].map((tag) => element.querySelector(tag));
    const width = canvas.width = Math.round(1100 / Math.max(1, film.aspect));
    const height = canvas.height = Math.round(width * film.aspect);
    const context = canvas.getContext("2d");
    // `data` holds every x and every y in 16 bits, and then every shade in 8 bits.
    const drawParticles = (data, size) => {
      const bytes = bytesOf(data);
      const count = bytes.length / 5, view = new DataView(bytes.buffer);
      const at = (i) => view.getUint16(2 * i, true) / 65535;
      for (let i = 0; i < count; i++) {
        context.fillStyle = film.colours[bytes[4 * count + i]];
        context.beginPath();
        context.arc(at(i) * width, (1 - at(count + i)) * height, Math.max(0.56 * size * width, 1), 0, 7);
        context.fill();
      }
    };
    const draw = () => {
      const frame = film.frames[slider.value];
      context.clearRect(0, 0, width, height);
      for (const data of [film.fixed, frame.data]) drawParticles(data, frame.size);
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
    // The animation plays while it is in view, unless the reader has taken over or asked for less motion.
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) {
      const watcher = new IntersectionObserver((entries) => play(entries.at(-1).isIntersecting));
      watcher.observe(canvas);
      for (const kind of ["click", "input"]) element.addEventListener(kind, () => watcher.disconnect());
    }
  }

  for (const root of document.querySelectorAll(".testbench:not([data-ready])")) {
    root.dataset.ready = "";
    const tooltip = Object.assign(document.createElement("div"), { className: "tip", role: "tooltip", ariaLive: "polite", hidden: true });
    root.append(tooltip);
    root.querySelectorAll("table").forEach(makeSortable);
    root.querySelectorAll(".chart").forEach((figure) => makeInteractive(figure, tooltip));
    root.querySelectorAll(".film").forEach(connectAnimation);
    root.querySelectorAll("[data-gzip]").forEach(offerPackedCsv);
    root.querySelectorAll(".picker").forEach(connectPicker);
  }
})();
