const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;

// A slider with its box. It takes a typed value just as it is, or says why it does not.
class Dial {
  constructor(slider, changed) {
    const { key, stops, step } = slider,
      [input, box, remark] = ["slider", "box", "remark"].map((part) => byId(`${part}-${key}`));
    Object.assign(this, { slider, changed, input, box, remark });
    Object.assign(input, step ? { min: stops[0], max: stops.at(-1), step } : { max: stops.length - 1 });
    input.oninput = () => this.set(this.notch);
    // The slider's own position is not the value, if that was typed between its notches or past its end.
    input.onkeydown = (event) => {
      const direction = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
      if (!direction || hasModifier(event)) return;
      event.preventDefault();
      this.nudge(direction);
    };
    box.onchange = () => this.type(box.value);
  }

  // `typed` is kept, so that 1/60 stays 1/60 in the box and in a link.
  set(value, typed = "") {
    const { stops, step } = this.slider,
      gaps = stops.map((stop) => Math.abs(stop - value));
    Object.assign(this, { value, text: typed || String(value) });
    this.box.value = typed || typableNumber(value);
    this.input.value = step ? value : gaps.indexOf(Math.min(...gaps));
    this.input.setAttribute("aria-valuetext", typableNumber(value));
    this.showRemark("");
    this.changed();
  }

  type(text) {
    const { value, remark } = parseSetting(this.slider, text.trim());
    if (value === undefined) {
      this.box.value = text;
      return this.showRemark(`${remark} The page shows ${typableNumber(this.value)}.`, true);
    }
    this.set(value, text.trim().replaceAll(",", "."));
    this.showRemark(remark);
  }

  scale(factor) {
    const scaled = factor * this.value,
      { value, remark } = parseSetting(this.slider, String(scaled));
    this.set(value ?? this.value);
    this.showRemark(remark);
  }

  // Move to the next notch above the value, or below it if `direction` is −1. With none there, stay.
  nudge(direction) {
    const { input, value } = this;
    if ((this.notch - value) * direction <= 0) input.stepUp(direction);
    if ((this.notch - value) * direction <= 0) return;
    this.set(this.notch);
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  // The value at the slider's position.
  get notch() {
    return this.slider.step ? Number(this.input.value) : this.slider.stops[this.input.value];
  }

  showRemark(label, invalid = false) {
    this.remark.textContent = label;
    this.box.setAttribute("aria-invalid", invalid);
  }
}
