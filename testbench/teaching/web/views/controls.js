// The sliders and the choice of methods, kept in step with the page's address.
class Controls {
  // `update` is called at most once a frame, and also when the page changes size.
  constructor(update) {
    Object.assign(this, { update, values: new Map(), pending: false });
    this.boxes = [...document.getElementsByName("methods")];
    this.state = byId("state");
    SLIDERS.forEach((slider) => this.wire(slider));
    const form = document.querySelector("form");
    form.onsubmit = (event) => event.preventDefault();
    form.onchange = ({ target }) => target.id !== "time" && this.commit();
    byId("share").onclick = () => this.share();
    byId("defaults").onclick = () => {
      this.follow("");
      this.commit();
    };
    addEventListener("hashchange", () => {
      this.follow(location.hash);
      scrollTo({ top: 0 });
    });
    addEventListener("resize", () => this.refresh());
    this.follow(location.hash);
  }

  wire(slider) {
    const { key, stops, step } = slider,
      input = byId(`slider-${key}`),
      box = byId(`box-${key}`);
    Object.assign(input, step ? { min: stops[0], max: stops.at(-1), step } : { max: stops.length - 1 });
    input.oninput = () => this.set(key, step ? Number(input.value) : stops[input.value]);
    box.onchange = () => this.set(key, box.value.replace(",", ".").replace("−", "-"));
  }

  // What is not a number is ignored, and what is out of range is moved into it.
  set(key, given) {
    const { stops, step, snaps } = SLIDERS.find((slider) => slider.key === key);
    const wanted = String(given).trim() !== "" && isFinite(given) ? Number(given) : this.values.get(key);
    const inRange = clamp(wanted, stops[0], stops.at(-1)),
      gaps = stops.map((stop) => Math.abs(stop - inRange));
    const nearest = gaps.indexOf(Math.min(...gaps)),
      notch = step ? step * Math.round(inRange / step) : stops[nearest];
    const value = snaps ? notch : inRange;
    this.values.set(key, value);
    const typed = Number(value.toPrecision(5)),
      spellings = [String(typed), typed.toExponential().replace("+", "")];
    byId(`box-${key}`).value = spellings[+(spellings[0].length > Math.max(7, spellings[1].length))];
    Object.assign(byId(`slider-${key}`), { value: step ? value : nearest, ariaValueText: number(value, 6) });
    this.refresh();
  }

  follow(hash) {
    const given = new URLSearchParams(hash.slice(1));
    for (const { key, value } of SLIDERS) {
      this.values.set(key, value);
      this.set(key, given.get(key) ?? value);
    }
    const named = this.boxes.filter((box) => given.get("methods")?.split(",").includes(box.value));
    for (const box of this.boxes)
      box.checked = named.length ? named.includes(box) : CHOSEN.includes(box.value);
    if (!this.state) return;
    const options = [...this.state.options];
    (
      options.find((each) => each.value === given.get("state")) ??
      options.find((each) => each.defaultSelected)
    ).selected = true;
  }

  get methods() {
    return METHODS.filter((_, i) => !this.boxes.length || this.boxes[i].checked);
  }

  get parameters() {
    const setting = SLIDERS.filter((slider) => slider.parameter);
    return Object.fromEntries(setting.map(({ key, parameter }) => [parameter, this.values.get(key)]));
  }

  link() {
    const given = new URLSearchParams([...this.values]),
      address = new URL(location.href);
    if (this.boxes.length)
      given.set(
        "methods",
        this.methods.map((method) => method.name),
      );
    if (this.state) given.set("state", this.state.value);
    address.hash = String(given).replaceAll("%2C", ",");
    return address.href;
  }

  commit() {
    this.refresh();
    try {
      history.replaceState(null, "", this.link());
    } catch {
      // Some browsers ration changes of address. "Copy link" does not rely on them.
    }
  }

  share() {
    Object.assign(byId("link"), { value: this.link(), hidden: false }).select();
    const copied = () => (byId("share").textContent = "Copied");
    navigator.clipboard?.writeText(this.link()).then(copied, () => {}); // else it is there to copy by hand
  }

  refresh() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      byId("link").hidden ||= byId("link").value !== this.link();
      if (byId("link").hidden) byId("share").textContent = "Copy link";
      for (const code of document.querySelectorAll(".code[data-method]")) {
        code.hidden = !this.methods.some((method) => method.name === code.dataset.method);
      }
      this.update();
    });
  }
}
