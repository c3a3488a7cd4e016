/* The hanging-spring case with the classical Runge-Kutta method.
 *
 *   cc -O2 -o spring examples/solvers/spring.c -lm
 *   testbench verify hanging-spring --command "./spring {dt} {until}" --order 4
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static double acceleration(double x) { return 9.80665 - 100 * x; }

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "usage: %s DT [UNTIL]\n", argv[0]);
        return 2;
    }
    double h = atof(argv[1]), until = argc > 2 ? atof(argv[2]) : 10;
    double x = 10, v = 10;
    long steps = lround(until / h);

    printf("t,x,v\n0,%.17g,%.17g\n", x, v);
    for (long n = 1; n <= steps; n++) {
        double v1 = v, a1 = acceleration(x);
        double v2 = v + h / 2 * a1, a2 = acceleration(x + h / 2 * v1);
        double v3 = v + h / 2 * a2, a3 = acceleration(x + h / 2 * v2);
        double v4 = v + h * a3, a4 = acceleration(x + h * v3);
        x += h / 6 * (v1 + 2 * v2 + 2 * v3 + v4);
        v += h / 6 * (a1 + 2 * a2 + 2 * a3 + a4);
        printf("%.17g,%.17g,%.17g\n", n * h, x, v); /* fewer digits would hide the error */
    }
    return 0;
}
