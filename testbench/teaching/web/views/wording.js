// Numbers and elements as a reader sees them. Text is never read as markup.
const superscript = (exponent) =>
  [...String(exponent)].map((c) => "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"["-0123456789".indexOf(c)]).join("");

function number(value, digits = 3) {
  if (value === null || !isFinite(value)) return "–";
  const [mantissa, exponent] = value
    .toExponential(digits - 1)
    .split("e")
    .map(Number);
  const plain = exponent >= -4 && exponent < 5;
  const factor = { 1: "", "-1": "-" }[mantissa] ?? `${mantissa}×`;
  return (plain ? String(Number(value.toPrecision(digits))) : `${factor}10${superscript(exponent)}`).replace(
    "-",
    "−",
  );
}

// Return the fewest digits, from `digits` up, that tell `value` from each of `others`.
function digitsApart(value, others, digits) {
  const alike = (other) => other !== value && number(other, digits) === number(value, digits);
  while (digits < 15 && others.some(alike)) digits++;
  return digits;
}

const percent = (fraction, digits = 2) =>
  `${number(100 * fraction, Math.max(digits, fraction < 1 ? 2 : 3))}%`;

function axisLabel(model, name) {
  const unit = new Map(model.units).get(name);
  return unit ? `${name} (${unit})` : name;
}

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Return a version of `compute` that is evaluated again only when its argument changes.
function memoiseLast(compute) {
  let key, value;
  return (argument) => {
    if (JSON.stringify(argument) !== key) value = compute(argument);
    key = JSON.stringify(argument);
    return value;
  };
}
