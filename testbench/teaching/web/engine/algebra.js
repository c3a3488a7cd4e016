// Vectors and small dense linear systems.
const EPSILON = Number.EPSILON;
const range = (n) => Array.from({ length: n }, (_, i) => i);
const zeros = (n) => Array.from({ length: n }, () => 0.5).fill(0); // starting from 0.5 makes the engine store doubles
const zeroMatrix = (rows, columns) => range(rows).map(() => zeros(columns));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const maxAbs = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);

function copy(source, target) {
  for (let i = 0; i < source.length; i++) target[i] = source[i];
}

function allFinite(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += 0 * values[i];
  return total === 0;
}

// out = base + h·Σ weights[j]·rows[j], over the first `count` rows.
function combine(base, h, weights, rows, count, out) {
  for (let i = 0; i < base.length; i++) {
    let total = 0;
    for (let j = 0; j < count; j++) total += weights[j] * rows[j][i];
    out[i] = base[i] + h * total;
  }
}

// Return the last index of `values` that is not beyond `value`, when they run in `direction`.
function locate(values, value, direction = 1) {
  let low = 0,
    high = values.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if ((values[middle] - value) * direction <= 0) low = middle;
    else high = middle - 1;
  }
  return low;
}

// Compute the LU factors in place, with partial pivoting.
function factor(matrix, pivots) {
  const n = matrix.length;
  for (let k = 0; k < n; k++) {
    let best = k;
    for (let i = k; i < n; i++) if (Math.abs(matrix[i][k]) > Math.abs(matrix[best][k])) best = i;
    pivots[k] = best;
    const pivot = matrix[best];
    matrix[best] = matrix[k];
    matrix[k] = pivot;
    for (let i = k + 1; i < n; i++) {
      const row = matrix[i],
        multiple = (row[k] /= pivot[k]);
      for (let j = k + 1; j < n; j++) row[j] -= multiple * pivot[j];
    }
  }
}

function backSubstitute(matrix, pivots, x) {
  const n = matrix.length;
  for (let i = 0; i < n; i++) {
    const held = x[i];
    x[i] = x[pivots[i]];
    x[pivots[i]] = held;
  }
  for (let i = 0; i < n; i++) for (let j = 0; j < i; j++) x[i] -= matrix[i][j] * x[j];
  for (let i = n - 1; i >= 0; i--) {
    for (let j = i + 1; j < n; j++) x[i] -= matrix[i][j] * x[j];
    x[i] /= matrix[i][i];
  }
}
