"""Measures the verdicts on stochastic solvers, their cost, and the built-in solver's speed.

    python benchmarks/stochastic.py [seeds] [faults] [tables] [cost] [speed] [--seeds N]

`speed` needs sdeint and Diffrax. Times are CPU times, as ratios within one run.
"""

import argparse
import time
from collections import Counter

import numpy as np
from corpus.stochastic import FAULTY, HALF, SOUND, SUBTLE, euler

import testbench as tb

QUICK = ["Euler–Maruyama", "Milstein", "derivative-free Milstein", "Heun"]
SLOW = ["Platen, weak order 2", "its own noise"]


def cpu_seconds(call, repeats=3):
    call()
    times = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def seeds(count):
    """Give each seed to one sound solver. The slow solvers take one seed in ten between them."""
    outcomes, covered = Counter(), Counter()
    started = time.process_time()
    for seed in range(count):
        name = SLOW[seed // 10 % 2] if seed % 10 == 9 else QUICK[seed % 4]
        solver, orders, _ = SOUND[name]
        result = tb.verify(solver, order=orders, seed=seed)
        outcomes[result.outcome] += 1
        if not result:
            print(f"seed {seed}, {name}: {result.message}", flush=True)
        for finding in result[: len(orders)]:
            miss = abs((finding.order or 0) - orders[finding.norm])
            covered[finding.norm, miss <= (finding.uncertainty or 0)] += 1
    print(f"{count} seeds in {time.process_time() - started:.0f} s of CPU: {dict(outcomes)}")
    for norm in ("strong", "weak"):
        held, missed = covered[norm, True], covered[norm, False]
        print(f"the interval holds the {norm} order in {held} of {held + missed}")


def faults():
    outcomes, named = Counter(), Counter()
    for name, (solver, orders, calculus, words) in (FAULTY | SUBTLE).items():
        result = tb.verify(solver, order=orders, calculus=calculus)
        outcomes[result.outcome] += 1
        named[words in result.message] += 1
        if result.outcome != "fail" or words not in result.message:
            print(f"{name}: {result.message}")
    print(f"faults: {dict(outcomes)}; named {named[True]} of {named[True] + named[False]}")


def tables(count):
    """Judge Euler's error in the mean of dX = 1.5·X·dt + 0.3·X·dW, from independent paths."""
    steps, paths = 2 ** np.arange(2, 8), 50_000
    mean = (1 + 1.5 / steps) ** steps
    stderr = np.sqrt((((1 + 1.5 / steps) ** 2 + 0.09 / steps) ** steps - mean**2) / paths)
    for claim in (1, 2):
        outcomes = Counter()
        for seed in range(count):
            errors = np.abs(np.random.default_rng(seed).normal(mean, stderr) - np.exp(1.5))
            table = {"dt": 1 / steps, "error": errors, "stderr": stderr}
            outcomes[tb.gci(table, order=claim).outcome] += 1
        print(f"tables of weak order 1, claimed as {claim}: {dict(outcomes)}")


def cost():
    def rk4(f, t, y, h):
        k1 = f(t, y)
        k2 = f(t + h / 2, y + h / 2 * k1)
        k3 = f(t + h / 2, y + h / 2 * k2)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))

    stochastic = cpu_seconds(lambda: tb.verify(euler, order=HALF), 2)
    for name, step, order in (("Euler", lambda f, t, y, h: y + h * f(t, y), 1), ("RK4", rk4, 4)):
        ordinary = cpu_seconds(lambda step=step, order=order: tb.verify(step, order=order), 1)
        print(f"Euler–Maruyama's battery takes {stochastic / ordinary:.1f} times {name}'s")


def speed(paths=10_000, steps=1000):
    """Solve geometric Brownian motion, with the drawing of the increments included."""
    import diffrax
    import jax
    import sdeint

    jax.config.update("jax_enable_x64", True)
    ours = cpu_seconds(lambda: tb.solve("geometric-brownian", dt=1 / steps, paths=paths))

    def by_sdeint(sampled=20):
        times = np.linspace(0, 1, steps + 1)
        for _ in range(sampled):
            sdeint.itoEuler(lambda y, t: y, lambda y, t: 0.6 * y[:, None], np.ones(1), times)

    @jax.jit
    @jax.vmap
    def by_diffrax(key):
        noise = diffrax.ControlTerm(lambda t, y, _: 0.6 * y, diffrax.UnsafeBrownianPath((), key))
        terms = diffrax.MultiTerm(diffrax.ODETerm(lambda t, y, _: y), noise)
        adjoint = diffrax.ForwardMode()
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 0, 1, 1 / steps, 1.0, adjoint=adjoint).ys

    keys = jax.random.split(jax.random.key(0), paths)
    print(f"sdeint, scaled from 20 paths: {cpu_seconds(by_sdeint) * paths / 20 / ours:.0f} times")
    theirs = cpu_seconds(lambda: by_diffrax(keys).block_until_ready())
    print(f"Diffrax, once compiled: {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--seeds", type=int, default=200)
    given = parser.parse_args()
    parts = {"seeds": lambda: seeds(given.seeds), "tables": lambda: tables(given.seeds)}
    parts |= {"faults": faults, "cost": cost, "speed": speed}
    for part in given.parts or parts:
        parts[part]()
