// The roots of an event's function in a piece of a step, as in testbench/solvers/ode/compiled/search.py.
const SAMPLES = 9;
const ANGLES = range(SAMPLES).map((j) => Math.PI * (1 - j / (SAMPLES - 1)));
const NODES = ANGLES.map((angle) => (1 + Math.cos(angle)) / 2);
const halvedAtEnds = (j) => (j % (SAMPLES - 1) ? 1 : 0.5);
const CHEBYSHEV = range(SAMPLES).map((degree) =>
  ANGLES.map(
    (angle, j) => (2 * halvedAtEnds(degree) * halvedAtEnds(j) * Math.cos(degree * angle)) / (SAMPLES - 1),
  ),
);

// Return whether the function's Chebyshev expansion proves that it has no zero, or is monotone.
function hasAtMostOneRoot(values, noise) {
  let mean = 0,
    linear = 0,
    swing = 0,
    steepest = 0,
    tail = 0;
  for (let degree = 0; degree < SAMPLES; degree++) {
    let size = 0;
    for (let j = 0; j < SAMPLES; j++) size += CHEBYSHEV[degree][j] * values[j];
    size = Math.abs(size);
    if (degree === 0) mean = size;
    if (degree === 1) linear = size;
    if (degree > 1) swing += size;
    if (degree > 1) steepest += degree * degree * size;
    if (degree >= SAMPLES - 2) tail += size;
  }
  if (linear + swing <= noise) return true;
  if (tail > 0.01 * (linear + swing) + noise) return false;
  return mean > linear + swing + 4 * tail + noise || linear > steepest + 4 * SAMPLES ** 2 * tail;
}

// Find a root by regula falsi with the Illinois rule.
// `g` falls from `near` at `left` to `far` at `right`.
function findRoot(g, left, right, near, far) {
  if (near <= 0 || far >= 0) return near <= 0 ? left : right;
  for (let count = 0, moved = 0; count < 200; count++) {
    const theta = left + (right - left) * (count % 8 < 7 ? near / (near - far) : 0.5);
    if (!(left < theta && theta < right) || right - left <= 2 * EPSILON * right)
      return clamp(theta, left, right);
    const value = g(theta);
    if (!value) return theta;
    if (value > 0) [left, near, far, moved] = [theta, value, moved > 0 ? far / 2 : far, 1];
    else [right, far, near, moved] = [theta, value, moved < 0 ? near / 2 : near, -1];
  }
  return left;
}
