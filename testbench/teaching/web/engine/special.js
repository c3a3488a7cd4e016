// The functions that a formula may use and JavaScript lacks, or defines otherwise than NumPy.
const special = {
  power: (a, b) => (b === 2 ? a * a : a === 1 ? 1 : Math.pow(a, b)),

  mod(a, b) {
    const rest = a % b;
    return rest !== 0 && rest < 0 !== b < 0 ? rest + b : rest;
  },

  erf(x) {
    if (Math.abs(x) >= 2) return Math.sign(x) * (1 - special.erfc(Math.abs(x)));
    let term = x,
      sum = x;
    for (let n = 1; n < 40; n++) sum += term *= (2 * x * x) / (2 * n + 1);
    return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
  },

  erfc(x) {
    if (!(x >= 2)) return 1 - special.erf(x);
    let fraction = x;
    for (let n = 80; n > 0; n--) fraction = x + n / 2 / fraction;
    return Math.exp(-x * x) / Math.sqrt(Math.PI) / fraction;
  },

  // Carlson's symmetric integral RF, by duplication.
  carlson(x, y, z) {
    for (let n = 0; n < 32; n++) {
      const [a, b, c] = [x, y, z].map(Math.sqrt),
        shift = a * b + b * c + c * a;
      [x, y, z] = [(x + shift) / 4, (y + shift) / 4, (z + shift) / 4];
    }
    return 1 / Math.sqrt((x + y + z) / 3);
  },

  ellipk: (m) => (m === 1 ? Infinity : special.carlson(0, 1 - m, 1)),

  ellipf(angle, m) {
    const turns = Math.round(angle / Math.PI),
      rest = angle - turns * Math.PI,
      s = Math.sin(rest);
    const part = s * special.carlson(Math.cos(rest) ** 2, 1 - m * s * s, 1);
    return turns ? part + 2 * turns * special.ellipk(m) : part;
  },

  // Jacobi's amplitude, by the arithmetic-geometric mean.
  amplitude(u, m) {
    if (m === 1) return Math.atan(Math.sinh(u));
    if (!(m >= 0 && m < 1)) return NaN;
    const ratios = [];
    let a = 1,
      b = Math.sqrt(1 - m);
    for (let n = 0; n < 10; n++) {
      ratios.unshift((a - b) / (a + b));
      [a, b] = [(a + b) / 2, Math.sqrt(a * b)];
    }
    const descend = (angle, ratio) => (angle + Math.asin(ratio * Math.sin(angle))) / 2;
    return ratios.reduce(descend, 2 ** ratios.length * a * u);
  },

  sn: (u, m) => Math.sin(special.amplitude(u, m)),
  cn: (u, m) => Math.cos(special.amplitude(u, m)),
  dn: (u, m) => Math.sqrt(1 - m + m * special.cn(u, m) ** 2),

  kepler(mean, e) {
    let anomaly = mean + 0.85 * e * Math.sign(Math.sin(mean));
    for (let n = 0; n < 20; n++) {
      anomaly -= (anomaly - e * Math.sin(anomaly) - mean) / (1 - e * Math.cos(anomaly));
    }
    return anomaly;
  },
};
