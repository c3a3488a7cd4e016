/* The hanging spring in plain C: the yardstick for a long fixed-step run. */

#define FORCE(x) (9.80665 - 100.0 * (x))

void symplectic_euler(double *y, double h, long steps) {
    double x = y[0], v = y[1];
    for (long i = 0; i < steps; i++) {
        v += h * FORCE(x);
        x += h * v;
    }
    y[0] = x, y[1] = v;
}

void rk4(double *y, double h, long steps) {
    double x = y[0], v = y[1];
    for (long i = 0; i < steps; i++) {
        double a1 = FORCE(x), v2 = v + h / 2 * a1;
        double a2 = FORCE(x + h / 2 * v), v3 = v + h / 2 * a2;
        double a3 = FORCE(x + h / 2 * v2), v4 = v + h * a3;
        double a4 = FORCE(x + h * v3);
        x += h / 6 * (v + 2 * v2 + 2 * v3 + v4);
        v += h / 6 * (a1 + 2 * a2 + 2 * a3 + a4);
    }
    y[0] = x, y[1] = v;
}
