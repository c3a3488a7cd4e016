"""Timing contenders in turn, so that a change in the machine's load falls on all alike."""

import time
from collections.abc import Callable, Mapping

import numpy as np

ROUNDS = 7
SECONDS_A_TURN = 0.05


def race(
    title: str, contenders: Mapping[str, Callable], expected: np.ndarray | None = None
) -> None:
    """Each gives its end state. The first is the testbench, which the others are set against."""
    results = {name: run() for name, run in contenders.items()}
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            turn_ends = time.perf_counter() + SECONDS_A_TURN
            while (started := time.perf_counter()) < turn_ends:
                run()
                best[name] = min(best[name], time.perf_counter() - started)
    print(f"\n{title}")
    ours = next(iter(best.values()))
    for name, seconds in best.items():
        error = "" if expected is None else f"  error {error_of(results[name], expected):.1e}"
        print(f"  {name:32}{seconds * 1e3:11.4f} ms {seconds / ours:8.2f}×{error}", flush=True)


def error_of(result: np.ndarray, expected: np.ndarray) -> float:
    """Of the worst state; in an ensemble, for the median member, since a few are chaotic."""
    return float(np.median(np.abs(result - expected).max(axis=-1)))
