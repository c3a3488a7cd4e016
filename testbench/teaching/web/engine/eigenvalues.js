// Complex numbers as [re, im], and the eigenvalues of small matrices of them.
const complex = {
  add: (a, b) => [a[0] + b[0], a[1] + b[1]],
  subtract: (a, b) => [a[0] - b[0], a[1] - b[1]],
  scale: (a, by) => [a[0] * by, a[1] * by],
  times: (a, b) => [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]],
  conjugate: (a) => [a[0], -a[1]],
  abs: (a) => Math.hypot(a[0], a[1]),
  over: (a, b) => complex.scale(complex.times(a, complex.conjugate(b)), complex.abs(b) ** -2),
  sqrt(a) {
    const size = Math.sqrt(complex.abs(a)),
      angle = Math.atan2(a[1], a[0]) / 2;
    return [size * Math.cos(angle), size * Math.sin(angle)];
  },
};

// Return a scale for each state that makes a real matrix's rows about as large as its columns.
function balance(matrix) {
  const scale = matrix.map(() => 1);
  for (let sweep = 0; sweep < 8; sweep++) {
    matrix.forEach((_, i) => {
      let row = 0,
        column = 0;
      matrix.forEach((_, j) => {
        if (j === i) return;
        row += (Math.abs(matrix[i][j]) * scale[j]) / scale[i];
        column += (Math.abs(matrix[j][i]) * scale[i]) / scale[j];
      });
      if (row && column) scale[i] *= Math.sqrt(row / column);
    });
  }
  return scale;
}

function realEigenvalues(matrix) {
  const scale = balance(matrix);
  return eigenvalues(matrix.map((row, i) => row.map((x, j) => [(x * scale[j]) / scale[i], 0])));
}

// Return the eigenvalues by shifted QR steps, which overwrite `a`. They are NaN if that does not converge.
function eigenvalues(a) {
  const { abs, add, subtract } = complex,
    found = [];
  const size = maxAbs(a.flat().map(abs));
  for (let n = a.length, tries = 0; n > 0;) {
    const last = a[n - 1];
    if (last.slice(0, n - 1).every((entry) => abs(entry) <= EPSILON * size)) {
      found.push(last[--n]);
      tries = 0;
    } else if (++tries > 300) {
      return a.map(() => [NaN, NaN]);
    } else {
      const shift = tries % 10 ? nearerRoot(a, n) : add(last[n - 1], [0.7 * size, 0.3 * size]);
      for (let i = 0; i < n; i++) a[i][i] = subtract(a[i][i], shift);
      rotate(a, n);
      for (let i = 0; i < n; i++) a[i][i] = add(a[i][i], shift);
    }
  }
  return found;
}

// Wilkinson's shift: the eigenvalue of the last 2 × 2 block that is nearer to the corner.
function nearerRoot(a, n) {
  const { abs, add, subtract, scale, times, sqrt } = complex,
    corner = a[n - 1][n - 1];
  const half = scale(subtract(a[n - 2][n - 2], corner), 0.5);
  const root = sqrt(add(times(half, half), times(a[n - 2][n - 1], a[n - 1][n - 2])));
  const one = add(half, root),
    other = subtract(half, root);
  return add(corner, abs(one) < abs(other) ? one : other);
}

// Replace the leading n × n block QR with RQ, by Givens rotations.
function rotate(a, n) {
  const { abs, add, subtract, scale, times, conjugate } = complex,
    turns = [];
  for (let i = 0; i < n; i++) {
    for (let j = i + 1; j < n; j++) {
      if (abs(a[j][i]) < 1e-290) continue;
      const length = Math.hypot(abs(a[i][i]), abs(a[j][i]));
      const c = scale(a[i][i], 1 / length),
        s = scale(a[j][i], 1 / length);
      for (let k = i; k < n; k++) {
        const upper = a[i][k],
          lower = a[j][k];
        a[i][k] = add(times(conjugate(c), upper), times(conjugate(s), lower));
        a[j][k] = subtract(times(c, lower), times(s, upper));
      }
      a[j][i] = [0, 0];
      turns.push([i, j, c, s]);
    }
  }
  for (const [i, j, c, s] of turns) {
    for (let k = 0; k < n; k++) {
      const left = a[k][i],
        right = a[k][j];
      a[k][i] = add(times(left, c), times(right, s));
      a[k][j] = subtract(times(right, conjugate(c)), times(left, conjugate(s)));
    }
  }
}
