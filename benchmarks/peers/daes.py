"""radau5 beside SUNDIALS' IDA, through scikit-sundae, on two DAEs of index 1 at equal error.

Each solver gets the loosest of its tolerances whose end state is within the target of the
published one, in every variable. The Python function is the same for both, and has no Jacobian.
IDA's solver object is made once, outside the timing.
"""

import math
import time
from functools import partial

import numpy as np
from sksundae.ida import IDA

import testbench as tb

TARGETS = 1e-4, 1e-6, 1e-8
TOLERANCES = 10 ** -np.arange(2, 12.1, 0.25)
ROUNDS = 7
SECONDS_A_TURN = 0.03


def akzo_nobel(t, y):
    y1, y2, y3, y4, y5, y6 = y.tolist()
    root = math.sqrt(y2) if y2 >= 0 else math.nan
    r1, r2, r3 = 18.7 * y1**4 * root, 0.58 * y3 * y4, 0.58 / 34.4 * y1 * y5
    r4, r5, inflow = 0.09 * y1 * y4**2, 0.42 * y6**2 * root, 3.3 * (0.9 / 737 - y2)
    return [
        -2 * r1 + r2 - r3 - r4,
        -r1 / 2 - r4 - r5 / 2 + inflow,
        r1 - r2 + r3,
        -r2 + r3 - 2 * r4,
        r2 - r3 + r5,
        115.83 * y1 * y4 - y6,
    ]


def robertson(t, y):
    y1, y2, y3 = y.tolist()
    return [-0.04 * y1 + 1e4 * y2 * y3, 0.04 * y1 - 1e4 * y2 * y3 - 3e7 * y2**2, y1 + y2 + y3 - 1]


def ida(function, case, rtol, atol):
    """Return a run of IDA. In both problems the last variable is the algebraic one."""
    diagonal, last = np.diag(case.dae.mass).copy(), len(case.states) - 1

    def residual(t, y, slopes, out):
        np.subtract(function(t, y), diagonal * slopes, out=out)

    solver = IDA(residual, rtol=rtol, atol=atol, algebraic_idx=[last], max_num_steps=10**5)
    slopes = diagonal * function(0, case.initial)
    # A third time keeps IDA from returning every step, which would slow it.
    times = np.array([0, case.span[1] / 2, case.span[1]])

    def run():
        result = solver.solve(times, case.initial, slopes)
        return result.y[-1] if result.success else np.nan * case.initial

    return run


def from_formulas(function, case, rtol, atol):
    return lambda: tb.solve(case, rtol=rtol, atol=atol[0]).y[:, -1]


def from_python(function, case, rtol, atol):
    model = tb.Case(function, case.span, case.initial, mass=case.dae.mass, rtol=rtol, atol=atol)
    return lambda: tb.solve(model).y[:, -1]


def cheapest(make, sizes, published):
    """Return, for each target, the loosest run that meets it."""
    chosen = {}
    for rtol in TOLERANCES:
        run = make(rtol, rtol * sizes)
        error = np.abs(run() / published - 1).max()
        chosen = {target: (run, rtol, error) for target in TARGETS if error <= target} | chosen
        if len(chosen) == len(TARGETS):
            break
    return chosen


def cpu_seconds(runs):
    """Time the runs in turn, so that a change in the machine's load falls on all alike."""
    best = dict.fromkeys(runs, math.inf)
    for _ in range(ROUNDS):
        for name, run in runs.items():
            started, count = time.process_time(), 0
            while (elapsed := time.process_time() - started) < SECONDS_A_TURN:
                run()
                count += 1
            best[name] = min(best[name], elapsed / count)
    return best


def main():
    # Each atol is rtol times these. IDA fails if Robertson's y3 has one under its round-off.
    for name, function, sizes in [
        ("akzo-nobel", akzo_nobel, np.full(6, 1e-3)),
        ("robertson-dae", robertson, np.array([1e-8, 1e-8, 1e-2])),
    ]:
        case = tb.load(name)
        published = np.array(list(case.file.published.final.values()))
        contenders = {
            make.__name__: cheapest(partial(make, function, case), sizes, published)
            for make in (ida, from_formulas, from_python)
        }
        for target in TARGETS:
            found = {solver: runs[target] for solver, runs in contenders.items() if target in runs}
            seconds = cpu_seconds({solver: run for solver, (run, _, _) in found.items()})
            print(f"\n{name}, to a relative error of {target:g}")
            for solver, (_, rtol, error) in found.items():
                ratio = seconds.get("ida", math.nan) / seconds[solver]
                print(
                    f"  {solver:16}{seconds[solver] * 1e3:9.3f} ms {ratio:7.2f}× IDA's speed  "
                    f"rtol {rtol:.1e}  error {error:.1e}"
                )


if __name__ == "__main__":
    main()
