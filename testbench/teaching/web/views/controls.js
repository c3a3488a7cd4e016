// The sliders and the choice of methods, kept in step with the page's address.
class Controls {
  // `update` is called at most once a frame, and also when the page changes size.
  constructor(update, player) {
    Object.assign(this, { update, player, pending: false, form: document.querySelector("form") });
    this.dials = new Map(SLIDERS.map((slider) => [slider.key, new Dial(slider, () => this.refresh())]));
    this.boxes = [...document.getElementsByName("methods")];
    this.state = byId("state");
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.onchange = ({ target }) => target.id !== "time" && this.commit();
    byId("share").onclick = () => this.share();
    byId("more").onclick = () => this.unfold(!this.form.classList.contains("unfolded"));
    byId("defaults").onclick = () => {
      this.follow("");
      this.commit();
    };
    addEventListener("hashchange", () => this.openLink());
    for (const link of document.querySelectorAll("a[href^='#']"))
      link.onclick = () => void (link.hash === location.hash && this.openLink()); // no hashchange follows
    addEventListener("keydown", (event) => this.handleKey(event));
    addEventListener("resize", () => this.refresh());
    this.follow(location.hash);
  }

  // ← and → move the first slider, unless what has the focus has its own use for them.
  handleKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const taken = event.defaultPrevented || event.target.matches("input:not([type=checkbox]), select");
    if (!direction || taken || hasModifier(event)) return;
    event.preventDefault();
    this.dials.get(SLIDERS[0].key).nudge(direction);
  }

  // On a phone, all but the first slider and the player are folded away.
  unfold(unfolded) {
    this.form.classList.toggle("unfolded", unfolded);
    byId("more").setAttribute("aria-expanded", unfolded);
  }

  openLink() {
    this.follow(location.hash);
    scrollTo({ top: 0 });
  }

  follow(hash) {
    const given = new URLSearchParams(hash.slice(1)),
      keys = [...new URLSearchParams(this.setting()).keys()];
    for (const [key, dial] of this.dials) {
      dial.set(dial.slider.value);
      if (given.has(key)) dial.type(given.get(key));
    }
    const faults = [...given.keys()]
      .filter((key) => !keys.includes(key))
      .map((key) => `This page has no setting ${quoted(key)}. The settings are ${keys.join(", ")}.`);
    if (this.boxes.length) faults.push(...this.tickMethods(given.get("methods")));
    if (this.state) faults.push(...this.select(given.get("state")));
    byId("faults").textContent = faults.join(" ");
    if (this.form.querySelector(".slider:not(.leading) .remark:not(:empty)")) this.unfold(true);
    this.player.restart();
  }

  // Tick the methods of a link, which may be none. Return a sentence for each that is at fault.
  tickMethods(list) {
    const names = list?.split(/[,\s]+/).filter(Boolean) ?? INITIAL_METHODS,
      offered = this.boxes.map((box) => box.value);
    const known = names.filter((name) => offered.includes(name)),
      single = this.boxes[0].type === "radio";
    const ticked = single ? [known[0] ?? INITIAL_METHODS[0]] : known;
    for (const box of this.boxes) box.checked = ticked.includes(box.value);
    const faults = names
      .filter((name) => !known.includes(name))
      .map((name) =>
        Object.hasOwn(DECLINED, name)
          ? `The method ${quoted(name)} is not offered: ${DECLINED[name]}.`
          : `This page has no method ${quoted(name)}. The methods are ${offered.join(", ")}.`,
      );
    return single && names.length !== 1 ? [...faults, "This page shows one method at a time."] : faults;
  }

  select(name) {
    const options = [...this.state.options],
      named = options.find((each) => each.value === name);
    (named ?? options.find((each) => each.defaultSelected)).selected = true;
    return named || name === null ? [] : [`The case has no state ${quoted(name)}.`];
  }

  get dt() {
    return this.dials.get("dt").value;
  }

  get methods() {
    return METHODS.filter((_, i) => !this.boxes.length || this.boxes[i].checked);
  }

  get parameters() {
    const setting = [...this.dials.values()].filter(({ slider }) => slider.parameter);
    return Object.fromEntries(setting.map(({ slider, value }) => [slider.parameter, value]));
  }

  setting() {
    const pairs = [...this.dials].map(([key, dial]) => [key, dial.text]);
    if (this.boxes.length) pairs.push(["methods", this.methods.map((method) => method.name)]);
    if (this.state) pairs.push(["state", this.state.value]);
    return pairs;
  }

  link() {
    const address = new URL(location.href);
    address.hash = String(new URLSearchParams(this.setting())).replaceAll("%2C", ",").replaceAll("%2F", "/");
    return address.href;
  }

  commit() {
    byId("faults").textContent = "";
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
