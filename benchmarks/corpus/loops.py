"""Brute force: textbook steps in plain loops, which share no code with the testbench."""

import numpy as np

BOUNDED = 10
"""A run is bounded while it stays within this many times the true solution's size."""
LONGER = 30


def euler(f, t, y, h):
    return y + h * f(t, y)


def heun(f, t, y, h):
    return (y + euler(f, t + h, euler(f, t, y, h), h)) / 2


def ssprk3(f, t, y, h):
    second = (3 * y + euler(f, t + h, euler(f, t, y, h), h)) / 4
    return (y + 2 * euler(f, t + h / 2, second, h)) / 3


def rk4(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))


def verlet(f, t, y, h):
    x, v = np.split(y, 2)
    v = v + h / 2 * f(t, y)[len(x) :]
    x = x + h * v
    return np.concatenate([x, v + h / 2 * f(t + h, np.concatenate([x, v]))[len(x) :]])


def steps_for(problem):
    return [euler, heun, ssprk3, rk4] + [verlet] * problem.mechanical


@np.errstate(all="ignore")
def first_unbounded(problem, step, steps: np.ndarray) -> float:
    """The least of these steps at which a run over the span is not bounded; inf if none."""
    y, t = np.outer(problem.initial, np.ones(len(steps))), np.zeros(len(steps))
    bounded = np.ones(len(steps), bool)
    while (t < problem.end).any():
        h = np.minimum(steps, problem.end - t)
        y, t = step(problem.f, t, y, h), np.where(h < steps, problem.end, t + h)
        bounded &= np.abs(y).max(axis=0) <= BOUNDED * problem.size
    return steps[~bounded].min(initial=np.inf)


@np.errstate(all="ignore")
def drift_verdicts(problem, step, dt: float) -> set[str]:
    """What may truly be said of the invariant, going by a run 30 times as long as the span."""
    count, path = round(problem.end / dt), [np.array(problem.initial, float)]
    while len(path) <= LONGER * count and np.isfinite(path[-1]).all():
        path.append(step(problem.f, (len(path) - 1) * dt, path[-1], dt))
    change = problem.energy(np.transpose(path)) - problem.energy(path[0])
    if not np.abs(path[: count + 1]).max() < 1e300:
        return {"diverged"}
    # With no digits left in the state, its energy has none either.
    rounding = 1e-15 * problem.size * len(path) ** 0.5
    if np.abs(change[: count + 1]).max() < rounding:
        return {"conserved", "bounded", "growing", "decaying"}
    drifts = {"growing" if change[: count + 1][-1] > 0 else "decaying"}
    if not np.isfinite(change).all():
        return drifts | {"diverged"} if len(path) <= 2 * count else drifts
    tenths = np.array_split(change, 10)
    early, late = np.abs(tenths[0]).max(), np.median(tenths[-1])
    spread = np.ptp(np.percentile(tenths[-1], [25, 75]))  # of all but the spikes
    if abs(late) > 3 * early or abs(late - np.median(tenths[0])) > 3 * spread > 0:
        return drifts | {"growing" if late > 0 else "decaying"}
    steady = np.abs(change).max() < 1.5 * early and np.abs(tenths[-1]).min() < early / 4
    return {"bounded"} if steady else {"bounded", "growing", "decaying"}
