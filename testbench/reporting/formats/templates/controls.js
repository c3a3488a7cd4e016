// Sortable tables, legends and pickers that toggle curves, values on hover, and the animation.
// Text from the data reaches the page only through textContent.
(() => {
  const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);

  // Show the figure's CSV link. `makeCsv` is called at each click, so the file follows the page.
  function offerCsv(figure, makeCsv) {
    const save = figure.querySelector("figcaption .save");
    if (!save) return;
    Object.assign(save, { hidden: false, href: "#" });
    save.addEventListener("click", () => {
      save.href = URL.createObjectURL(new Blob([makeCsv()], { type: "text/csv" }));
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

  function formatValue(value) {
    const size = Math.abs(value);
    return size && (size < 1e-3 || size >= 1e6) ? value.toExponential() : String(value);
  }

  // Return the visible points, with their positions in pixels from the panel's corner.
  function visiblePoints(plot, hiddenLabels, frame) {
    const [left, top, width, height] = plot.box;
    return plot.curves.filter((curve) => curve && !hiddenLabels.has(curve.label)).flatMap((curve) =>
      curve.x.flatMap((value, i) => {
        const across = normalise(plot.x, value), up = normalise(plot.y, curve.y[i]);
        if (!(across >= 0 && across <= 1 && up >= 0 && up <= 1)) return [];
        return { curve, i, x: (left + across * width) * frame.width, y: (top + (1 - up) * height) * frame.height };
      }));
  }

  // Show a tooltip for the point that is nearest to the pointer, or that the arrow keys have reached.
  function addTooltips(panel, plot, hiddenLabels, tooltip) {
    const svg = panel.querySelector("svg");
    const ring = Object.assign(document.createElement("div"), { className: "ring", hidden: true });
    panel.append(ring);
    const points = () => visiblePoints(plot, hiddenLabels, svg.getBoundingClientRect());
    const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);
    const closest = (among, to) => among.reduce((best, each) => (!best || distance(each, to) < distance(best, to) ? each : best), null);
    let current = null;
    const hide = () => { tooltip.hidden = ring.hidden = true; };
    const show = (point, all) => {
      const { curve, i, x, y } = current = point, frame = svg.getBoundingClientRect();
      const names = new Set([point, ...all.filter((each) => distance(each, point) < 1.5)].map((each) => each.curve.label));
      tooltip.textContent = [
        [...names].join(", "),
        `${plot.x.label}: ${formatValue(curve.x[i])}`,
        `${plot.y.label}: ${formatValue(curve.y[i])}`,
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

  function plotsToCsv(plots, hiddenLabels) {
    const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
    const lines = ["\ufeffpanel,series,x_label,y_label,x,y,note"];
    plots.forEach((plot, index) => {
      for (const curve of plot.curves.filter((each) => each && !hiddenLabels.has(each.label))) {
        const names = [curve.csv, plot.x.csv, plot.y.csv].map(quoted);
        curve.x.forEach((x, i) => lines.push([index + 1, ...names, x, curve.y[i], quoted(curve.notes[i] ?? "")].join()));
      }
    });
    return lines.join("\r\n");
  }

  function makeInteractive(figure, tooltip) {
    const panels = [...figure.querySelectorAll(".panel:has(> script)")];
    if (!panels.length) return;
    const plots = panels.map(dataOf), hiddenLabels = new Set();
    panels.forEach((panel, i) => addTooltips(panel, plots[i], hiddenLabels, tooltip));

    const legendButtons = figure.querySelectorAll(".legend button");
    const redraw = () => {
      for (const each of legendButtons) each.ariaPressed = !hiddenLabels.has(each.dataset.label);
      panels.forEach((panel, i) => {
        for (const drawn of panel.querySelectorAll("[data-curve]")) {
          drawn.style.display = hiddenLabels.has(plots[i].curves[drawn.dataset.curve]?.label) ? "none" : "";
        }
      });
    };
    for (const key of legendButtons) key.addEventListener("click", () => {
      if (!hiddenLabels.delete(key.dataset.label)) hiddenLabels.add(key.dataset.label);
      redraw();
    });
    figure.addEventListener("picked", ({ detail: hidden }) => {
      hiddenLabels.clear();
      for (const label of hidden) hiddenLabels.add(label);
      redraw();
    });
    offerCsv(figure, () => plotsToCsv(plots, hiddenLabels));
  }

  function connectPicker(picker, root) {
    const boxes = [...picker.querySelectorAll("input")];
    const inScope = (selector) => [...root.querySelectorAll(selector)].filter((each) => each.id.startsWith(picker.dataset.scope));
    const apply = () => {
      const picked = boxes.filter((box) => box.checked).map((box) => box.value);
      const detail = picked.length ? boxes.filter((box) => !box.checked).map((box) => box.value) : [];
      for (const figure of inScope(".chart:not([id*='-solution-'])")) figure.dispatchEvent(new CustomEvent("picked", { detail }));
      for (const fold of inScope("details[data-method]")) {
        fold.open = picked.includes(fold.dataset.method);
        fold.hidden = detail.includes(fold.dataset.method);
      }
    };
    picker.addEventListener("change", apply);
    picker.querySelector("button").addEventListener("click", () => {
      for (const box of boxes) box.checked = false;
      apply();
    });
  }

  // Open the folded block that holds the target of a link.
  function unfold(hash) {
    const fold = document.getElementById(hash.slice(1))?.closest(".testbench details");
    if (fold) Object.assign(fold, { open: true, hidden: false });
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
      const bytes = Uint8Array.from(atob(data), (each) => each.charCodeAt(0));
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
    root.querySelectorAll(".picker").forEach((picker) => connectPicker(picker, root));
    root.addEventListener("click", (event) => unfold(event.target.closest("a")?.hash ?? ""));
    unfold(location.hash);
  }
})();
