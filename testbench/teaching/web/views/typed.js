// Reading what was typed into a box, or written in a link.
const DECIMAL = String.raw`(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?`;
const FACTOR = new RegExp(String.raw`^([+-]?)(${DECIMAL})?\s*(pi|π)?$`, "i");
const GROUPED = /^[+-]?[1-9]\d{0,2},\d{3}$/; // as in 1,000, where the comma may mark thousands

// Read a product or quotient of numbers and pi, with a decimal point or comma. Anything else is NaN.
function readNumber(text) {
  const parts = text.replaceAll("−", "-").split(/([*×/])/);
  let value = 1;
  for (let i = 0; i < parts.length; i += 2) {
    const [, sign, digits, pi] = parts[i].trim().match(FACTOR) ?? [];
    if (!digits && !pi) return NaN;
    const factor = Number(sign + (digits ?? "1").replace(",", ".")) * (pi ? Math.PI : 1);
    value = parts[i - 1] === "/" ? value / factor : value * factor;
  }
  return value;
}

// Return a number in a form that can be typed back.
function typableNumber(value) {
  const rounded = Number(value.toPrecision(6)),
    [plain, short] = [String(rounded), rounded.toExponential().replace("+", "")];
  return plain.length > Math.max(7, short.length) ? short : plain;
}

const quoted = (text) => `“${text.length > 30 ? `${text.slice(0, 30)}…` : text}”`;

// Describe the values that a slider takes, in words that follow "Give".
function describeAllowed({ allowed: [low, high], stops, step, snaps }) {
  if (snaps && !step) return `one of ${stops.map(typableNumber).join(", ")}`;
  if (!isFinite(low)) return "one such as 0.5, 1/60 or pi/2";
  return `${snaps ? "a whole number" : "a value"} from ${typableNumber(low)} to ${typableNumber(high)}`;
}

// Return {value} if the slider takes `text`, perhaps with a `remark`, and otherwise only the remark.
function parseSetting(slider, text) {
  const { allowed, stops, step, snaps } = slider,
    value = readNumber(text);
  const inRange = (each) => each >= allowed[0] && each <= allowed[1];
  const refusal = (fault) => ({ remark: `${quoted(text)} ${fault}. Give ${describeAllowed(slider)}.` });
  if (!isFinite(value)) return refusal("is not a number");
  const thousands = GROUPED.test(text) ? Number(text.replace(",", "")) : NaN;
  if (inRange(thousands)) return refusal(`could mean ${value} or ${thousands}`);
  if (!inRange(value)) return refusal("is out of range");
  if (snaps && step && !Number.isInteger(value)) return refusal("is not a whole number");
  if (snaps && !step && !stops.includes(value)) return refusal("was not recorded");
  return { value, remark: thousands ? `${quoted(text)} was read as ${value}.` : "" };
}
