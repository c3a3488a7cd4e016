"""The planted solvers as C programs, which print their rows for a driven pendulum."""

import subprocess
from pathlib import Path

from corpus.planted import Specimen, converted

CASE = """span = [0, 3]
[derivatives]
x = "v"
v = "-2*sin(x) + FORCING"
[initial]
x = 1.5
v = 0
"""
PROGRAM = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <complex.h>
typedef double complex State;  /* position and velocity */
static State f(double t, State y) { return CMPLX(cimag(y), -2*sin(creal(y)) + FORCING); }
static State rk4(double t, State y, double h) {
  State a = f(t, y), b = f(t + h/2, y + h/2*a), c = f(t + h/2, y + h/2*b);
  return y + h/6*(a + 2*b + 2*c + f(t + h, y + h*c));
}
int main(int argc, char **argv) {
  int n = atoi(argv[1]);
  double h = 3.0/n, t = 0;
  State y = 1.5, k[8], Y[4] = {0}, F[4] = {0};
  for (int i = 0; i <= n; i++, t += h) {
    printf("%.17g %.17g %.17g\\n", creal(y), cimag(y), t);
    STEP
  }
}
"""


def _sum(weights, name: str) -> str:
    return " + ".join(["0", *(f"({x!r})*{name}[{j}]" for j, x in enumerate(weights))])


def _step(given: dict) -> str:
    if "a" in given:
        stages = enumerate(zip(given["a"], given["c"], strict=True))
        lines = [f"k[{i}] = f(t + ({c!r})*h, y + h*({_sum(a, 'k')}));" for i, (a, c) in stages]
        return " ".join([*lines, f"y += h*({_sum(given['b'], 'k')});"])
    if "kick " in given:
        pairs = zip(given["drift "], [*given["kick "], 0.0], strict=True)
        return " ".join(
            f"y += ({a!r})*h*cimag(y); y += I*({b!r})*h*cimag(f(t, y));" for a, b in pairs
        )
    alpha, beta, *corrector = given.values()
    new = f"{_sum(alpha, 'Y')} + h*({_sum(beta, 'F')})"
    if corrector:
        known = f"{_sum(corrector[0], 'Y')} + h*({_sum(corrector[1], 'F')})"
        new = f"{known} + h*({corrector[2][0]!r})*f(t + h, {new})"
    shift = "for (int j = 3; j; j--) Y[j] = Y[j - 1], F[j] = F[j - 1]; Y[0] = y; F[0] = f(t, y);"
    return f"{shift} y = i < 3 ? rk4(t, y, h) : {new};"


def built(specimen: Specimen, folder: Path) -> tuple[Path, list[str]]:
    """Its case, and its command."""
    forcing = "0" if specimen.family == "splitting" else "cos(2*t)"
    step = _step(converted(specimen.coefficients, float))
    (folder / "case.toml").write_text(CASE.replace("FORCING", forcing))
    (folder / "solver.c").write_text(PROGRAM.replace("FORCING", forcing).replace("STEP", step))
    subprocess.run(["gcc", "-o", folder / "solver", folder / "solver.c", "-lm"], check=True)
    return folder / "case.toml", [str(folder / "solver"), "{steps}"]
