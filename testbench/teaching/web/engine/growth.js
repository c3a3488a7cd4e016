// What a step multiplies a small disturbance by: predicted from coefficients, and measured.

// Return the factor by which one step multiplies a mode with λ·dt = z.
function amplification(rule, z) {
  const { abs, add, subtract, scale, times, over } = complex,
    one = [1, 0];
  if (rule.kind !== "Multistep") {
    const polynomial = (terms) => terms.reduce((sum, term) => add(times(sum, z), [term, 0]), [0, 0]);
    return abs(polynomial(rule.numerator)) / abs(polynomial(rule.denominator));
  }
  const weights = (beta) => rule.alpha.map((alpha, j) => add([alpha, 0], scale(z, beta[j])));
  const ahead = scale(z, rule.gamma),
    predicted = rule.predictor.length && weights(rule.predictor);
  const recurrence = weights(rule.beta).map((weight, j) =>
    predicted ? add(weight, times(ahead, predicted[j])) : over(weight, subtract(one, ahead)),
  );
  const shift = recurrence.slice(1).map((_, i) => recurrence.map((_, j) => [+(i === j), 0]));
  return maxAbs(eigenvalues([recurrence, ...shift]).map(abs));
}

// Return the eigenvalues of a splitting's step, which is the product of its kicks and drifts.
function splittingRoots(rule, jacobian, velocityOf, dt) {
  let step = jacobian.map((row, i) => row.map((_, j) => +(i === j)));
  const move = (fraction, positions) =>
    step.map((row, i) => {
      const moved = row.slice();
      if (velocityOf[i] >= 0 === positions) combine(row, fraction * dt, jacobian[i], step, row.length, moved);
      return moved;
    });
  rule.kicks.forEach((kick, s) => {
    step = move(kick, false);
    step = move(rule.drifts[s], true);
  });
  // The identity is subtracted first, since at a small step the eigenvalues crowd round 1.
  const change = step.map((row, i) => row.map((entry, j) => entry - (i === j)));
  return realEigenvalues(change).map((root) => complex.add(root, [1, 0]));
}

// Step y' = jacobian·y, and average the growth with weights that fade out at both ends, which
// cancels the wobble of an oscillation. No theory of the method is used. Return null if the steps cover too
// little of a swing for that, when the fastest mode turns through `angle` in each.
function measuredGrowth(model, method, jacobian, dt, direction, angle) {
  const n = jacobian.length,
    scale = balance(jacobian);
  const derivatives = (t, y, p, out) => {
    for (let i = 0; i < n; i++) {
      let total = 0;
      for (let j = 0; j < n; j++) total += jacobian[i][j] * y[j];
      out[i] = total;
    }
    return out;
  };
  const jvp = (t, y, p, out) => derivatives(t, y.slice(n), p, out);
  const w = new Workspace({ ...model, derivatives, jvp }, []),
    stepper = stepperFor(method.rule, w);
  Object.assign(w, { dt, h: direction * dt });
  copy(
    scale.map((size, i) => size * Math.cos(1 + 2 * i)),
    w.y,
  );
  const sizes = [];
  while (sizes.length < 16_000 / Math.max(n, 4)) {
    let square = 0;
    for (let i = 0; i < n; i++) square += (w.y[i] / scale[i]) ** 2;
    if (!(square > 1e-280 && square < 1e280)) break;
    sizes.push(Math.log(square) / 2);
    w.derivative(0, w.y, w.f);
    if (!stepper.step()) break;
    copy(w.yNew, w.y);
    w.history++;
  }
  let total = 0,
    weights = 0;
  for (let j = 1; j < sizes.length; j++) {
    const weight = Math.sin((Math.PI * j) / sizes.length) ** 4;
    total += weight * (sizes[j] - sizes[j - 1]);
    weights += weight;
  }
  return sizes.length > 8 && sizes.length * angle > 4 * Math.PI ? Math.exp(total / weights) : null;
}
