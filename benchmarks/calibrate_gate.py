"""How often does the gate's timing cry wolf, and how often does it catch a 10% slowdown?

    python benchmarks/calibrate_gate.py [--identical 40] [--slowed 20]

Each trial is one whole `testbench gate --against HEAD` on a small repository with three
benchmarks. A slowed trial makes one of them, in rotation, do its work 11 times in place of 10.
Another process spins all the while, at the gate's own priority.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

KERNELS = """\
import numpy as np

REPEATS = {repeats}
POINTS = np.random.default_rng(0).random(30_000)


def interpreter():
    for _ in range(REPEATS["interpreter"]):
        x, v = 1.0, 0.0
        for _ in range(2000):
            v -= 0.01 * x
            x += 0.01 * v


def arrays():
    for _ in range(REPEATS["arrays"]):
        gaps = POINTS[:120, None] - POINTS[:120]
        (gaps * np.exp(-gaps * gaps)).sum(axis=1)


def sorting():
    for _ in range(REPEATS["sorting"]):
        POINTS[POINTS.argsort()].cumsum()
"""
SUITE = """\
import kernels
import pytest


@pytest.mark.parametrize("name", kernels.REPEATS)
def test_kernel(benchmark, name):
    benchmark(getattr(kernels, name))
"""
NAMES = ("interpreter", "arrays", "sorting")


def write_kernels(folder: Path, slowed: str | None) -> None:
    repeats = {name: 11 if name == slowed else 10 for name in NAMES}
    (folder / "kernels.py").write_text(KERNELS.format(repeats=repeats))


def make_repository(folder: Path) -> None:
    (folder / "benchmarks").mkdir(parents=True)
    (folder / "benchmarks" / "test_kernels.py").write_text(SUITE)
    write_kernels(folder, None)
    identity = ["-c", "user.name=calibration", "-c", "user.email=calibration@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Kernels"]):
        subprocess.run(["git", *identity, *command], cwd=folder, check=True, capture_output=True)


def trial(folder: Path, slowed: str | None) -> tuple[str, list[dict]]:
    """What became of the trial, and the gate's checks."""
    write_kernels(folder, slowed)
    done = subprocess.run(
        [sys.executable, "-m", "testbench", "gate", "--against", "HEAD", "--json"],
        cwd=folder,
        env={**os.environ, "TESTBENCH_CACHE": str(folder.with_name("cache"))},
        capture_output=True,
    )
    if not done.stdout:
        raise SystemExit(done.stderr.decode())
    found = json.loads(done.stdout)
    failed = [check["name"] for check in found["checks"] if check["result"] == "fail"]
    if any(f"[{slowed}]" not in name for name in failed):
        return "false alarm", found["checks"]
    words = {"fail": "caught", "pass": "missed" if slowed else "passed"}
    return words.get(found["result"], "inconclusive"), found["checks"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--identical", type=int, default=40)
    parser.add_argument("--slowed", type=int, default=20)
    asked = parser.parse_args()
    # The two kinds are mixed, so that both meet the same weather.
    plan = [(i / asked.identical, None) for i in range(asked.identical)]
    plan += [(i / asked.slowed, NAMES[i % len(NAMES)]) for i in range(asked.slowed)]
    tallies = {"identical": Counter(), "slowed": Counter()}
    pairs, loads, started = [], [], time.monotonic()
    spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        with tempfile.TemporaryDirectory() as scratch:
            make_repository(folder := Path(scratch, "repository"))
            for _, slowed in sorted(plan, key=lambda entry: entry[0]):
                result, checks = trial(folder, slowed)
                tallies["slowed" if slowed else "identical"][result] += 1
                pairs.append(max(check["pairs"] for check in checks))
                loads.append(os.getloadavg()[0])
                ratios = " ".join(f"{check['after'] / check['before']:.3f}" for check in checks)
                print(f"{slowed or '-':12} {result:13} {ratios}  {pairs[-1]} pairs", flush=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    finally:
        spinner.kill()
        spinner.wait()
    seconds = time.monotonic() - started
    spun = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    for kind, tally in tallies.items():
        print(f"{kind}: {dict(tally)}")
    print(
        f"{seconds / len(plan):.1f} s a run; median {statistics.median(pairs):g} pairs, most "
        f"{max(pairs)}; the spinner had {spun / seconds:.0%} of a core; mean load "
        f"{statistics.fmean(loads):.1f} on {os.cpu_count()} cores"
    )
    alarms = sum(tally["false alarm"] for tally in tallies.values())
    raise SystemExit(int(alarms > 0 or tallies["slowed"]["caught"] < 0.9 * asked.slowed))


if __name__ == "__main__":
    main()
