"""A user's Python model: the testbench beside SciPy, on the same function, in one run.

    python benchmarks/models.py

Times are CPU times, the best of several turns. It exits with 1 if a target is missed.
"""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import scipy.sparse
from scipy.integrate import solve_ivp

import testbench as tb

VISCOSITY = 0.01
SCIPYS = ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")


def van_der_pol(t, y, mu):
    return np.array([y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]])


def burgers(n: int) -> dict:
    """On (0, 1) with fixed ends, by central differences. A shock forms and drifts."""
    dx = 1 / (n + 1)
    x = dx * np.arange(1, n + 1)

    def rate(t, u):
        u = np.concatenate(([0], u, [0]))
        diffusion = VISCOSITY * (u[2:] - 2 * u[1:-1] + u[:-2]) / dx**2
        return diffusion - (u[2:] ** 2 - u[:-2] ** 2) / (4 * dx)

    return {
        "fun": rate,
        "t_span": (0, 1),
        "y0": np.sin(2 * np.pi * x) + np.sin(np.pi * x) / 2,
        "jac_sparsity": scipy.sparse.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(n, n)),
    }


def best_times(*contenders: Callable, turns: int = 7, repeats: int = 1) -> list[float]:
    best = [np.inf] * len(contenders)
    for _ in range(turns):
        for i, run in enumerate(contenders):
            for _ in range(repeats):
                started = time.process_time()
                run()
                best[i] = min(best[i], time.process_time() - started)
    return best


def shown(work: str, detail: str, ratio: float, least: float = 0, most: float = np.inf) -> bool:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    met = least <= ratio <= most
    print(f"{work:44}{ratio:8.2f}  {target:13}{'met' if met else 'MISSED':8}{detail}", flush=True)
    return met


def small(work: str, fun: Callable, end: float, least: float) -> bool:
    model, tolerances = (fun, (0, end), [2, 0]), {"rtol": 1e-8, "atol": 1e-8}
    ours = partial(tb.solve, tb.Case(*model, args=(1.0,)), "dopri5", **tolerances)
    theirs = partial(solve_ivp, *model, args=(1.0,), **tolerances)
    mine, scipys = best_times(ours, theirs, repeats=5)
    detail = f"{mine * 1e3:.3g} and {scipys * 1e3:.3g} ms, {ours().evaluations:,} evaluations"
    return shown(work, detail, scipys / mine, least)


def stiff() -> bool:
    """SciPy runs at rtol 1e-6, and the testbench at the loosest at which it is no less accurate."""
    model = burgers(2000)
    true = solve_ivp(**model, method="Radau", rtol=1e-10, atol=1e-12, dense_output=True).sol
    theirs = partial(solve_ivp, **model, method="Radau", rtol=1e-6, atol=1e-9)

    def error(run) -> float:
        return np.abs(run.y - true(run.t)).max()

    for rtol in 1e-6 / 2 ** np.arange(10):
        ours = partial(tb.solve, tb.Case(**model), "radau5", rtol=rtol, atol=rtol / 1000)
        if error(ours()) <= error(theirs()):
            break
    mine, scipys = best_times(ours, theirs, turns=3)
    detail = f"{mine:.2f} and {scipys:.2f} s, errors {error(ours()):.1e} and {error(theirs()):.1e}"
    return shown("radau5 on Burgers, 2,000 unknowns", detail, scipys / mine, least=1)


def advice() -> bool:
    model = burgers(2000)
    pattern = model.pop("jac_sparsity")
    told = {"Radau": {"jac_sparsity": pattern}, "LSODA": {"lband": 1, "uband": 1}}
    told["BDF"] = told["Radau"]

    @np.errstate(all="ignore")  # the explicit methods overflow in their first, rejected steps
    def script() -> None:
        for method in SCIPYS:
            solve_ivp(
                **model, method=method, t_eval=[1], rtol=1e-6, atol=1e-9, **told.get(method, {})
            )

    ours = partial(tb.advise, tb.Case(**model, jac_sparsity=pattern), 1e-6)
    ours()
    mine, scipys = best_times(ours, script, turns=1)
    detail = f"{mine:.1f} and {scipys:.1f} s"
    return shown("advise on that, over SciPy's six methods", detail, mine / scipys, most=10)


def growth() -> bool:
    (small_step, small_memory), (step, memory) = map(_cost_in_a_fresh_process, (2000, 20_000))
    times = f"{small_step * 1e3:.2f} to {step * 1e3:.2f} ms"
    sizes = f"{small_memory / 1e6:.1f} to {memory / 1e6:.1f} MB"
    quick = shown("2,000 to 20,000 unknowns: time a step", times, step / small_step, most=12)
    return shown("  and peak memory of the run", sizes, memory / small_memory, most=12) and quick


def _cost_in_a_fresh_process(n: int) -> list[float]:
    done = subprocess.run([sys.executable, __file__, str(n)], capture_output=True, check=True)
    return list(map(float, done.stdout.split()))


def _cost(n: int) -> None:
    """A band is factored in numpy's arrays, so tracemalloc sees all that a run allocates."""
    run = partial(tb.solve, tb.Case(**burgers(n)), "radau5", rtol=1e-6, atol=1e-9)
    steps, (seconds,) = run().steps, best_times(run, turns=3)
    tracemalloc.start()
    run()
    print(seconds / steps, tracemalloc.get_traced_memory()[1])


def main() -> bool:
    compiled = numba.njit(van_der_pol)
    return all(
        [
            small("dopri5, van der Pol in Python", van_der_pol, 100, least=3),
            small("dopri5, the same with numba", compiled, 100, least=100),
            stiff(),
            advice(),
            growth(),
        ]
    )


if __name__ == "__main__":
    sys.exit(_cost(int(sys.argv[1])) if sys.argv[1:] else not main())
