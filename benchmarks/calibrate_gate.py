"""How often does the gate's timing cry wolf, and how often does it catch a 10% slowdown?

    python benchmarks/calibrate_gate.py PROJECT [--identical 60] [--slowed 20] [--spin]

PROJECT is c, python, numba, google (Google Benchmark) or threads (OpenMP). Each trial is one whole
`testbench gate --against HEAD` on a small repository with three benchmarks, or for threads one.
A slowed trial makes one of them, in rotation, do its work 11 times in place of 10. Any other
changes only a comment. No trial changes the memory, so any failure of that is a false alarm.
`--spin` keeps a process spinning, for a machine that is idle.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from string import Template

PYTHON = """\
import numpy as np

POINTS = np.random.default_rng(0).random(30_000)


def first():  # an interpreted loop
    for _ in range($first):
        x, v = 1.0, 0.0
        for _ in range(2000):
            v -= 0.01 * x
            x += 0.01 * v


def second():  # array arithmetic
    for _ in range($second):
        gaps = POINTS[:120, None] - POINTS[:120]
        (gaps * np.exp(-gaps * gaps)).sum(axis=1)


def third():
    for _ in range($third):
        POINTS[POINTS.argsort()].cumsum()
# $trial
"""
NUMBA = """\
import numpy as np
from numba import njit


@njit
def first():  # a pendulum
    x, v = 1.0, 0.0
    for _ in range($first * 5000):
        v -= 0.01 * np.sin(x)
        x += 0.01 * v
    return x


@njit
def second():  # diffusion, through memory
    u, w = np.ones(20_000), np.ones(20_000)
    for _ in range($second * 20):
        for i in range(1, len(u) - 1):
            w[i] = u[i] + 0.2 * (u[i - 1] - 2 * u[i] + u[i + 1])
        u, w = w, u
    return u[7]


@njit
def third():  # small arrays, made afresh in each step
    y = np.ones(8)
    for _ in range($third * 2000):
        y = y + 0.001 * (1 - y * y)
    return y[0]
# $trial
"""
C_LIBRARY = """\
#include <math.h>
static double u[20000], w[20000];

double first(void) { /* gravity between 100 bodies */
    double sum = 0;
    for (int step = 0; step < $first * 4; step++)
        for (int i = 0; i < 100; i++)
            for (int j = 0; j < 100; j++) {
                double gap = 0.01 * (i - j) + 1e-9 * step, square = gap * gap + 0.1;
                sum += gap / (square * sqrt(square));
            }
    return sum;
}

double second(void) { /* diffusion, through memory */
    for (int step = 0; step < $second * 5; step++) {
        for (int i = 1; i < 19999; i++) w[i] = u[i] + 0.2 * (u[i - 1] - 2 * u[i] + u[i + 1]);
        for (int i = 1; i < 19999; i++) u[i] = w[i];
    }
    return u[7];
}
/* $trial */
"""
C_PROGRAM = """\
#include <math.h>
#include <stdio.h>

int main(void) { /* a pendulum */
    double x = 1, v = 0;
    for (int step = 0; step < $third * 70000; step++) {
        v -= 0.01 * sin(x);
        x += 0.01 * v;
    }
    printf("%g\\n", x);
}
"""
MAKEFILE = """\
all: out/libkernels.so out/pendulum
out/libkernels.so: kernels.c
\tmkdir -p out && cc -O2 -shared -fPIC kernels.c -o out/libkernels.so -lm
out/pendulum: pendulum.c
\tmkdir -p out && cc -O2 pendulum.c -o out/pendulum -lm
"""
C_BINDING = """\
import ctypes, functools, subprocess

library = ctypes.CDLL("libkernels.so")  # through LD_LIBRARY_PATH
first, second = library.first, library.second
third = functools.partial(subprocess.run, ["pendulum"], check=True, capture_output=True)  # PATH
"""
SUITE = """\
import kernels
import pytest


@pytest.mark.parametrize("name", ["first", "second", "third"])
def test_kernel(benchmark, name):
    benchmark(getattr(kernels, name))
"""
GOOGLE_HARNESS = """\
#include <benchmark/benchmark.h>
extern "C" { double first(); double second(); double third(); }

static void kernel(benchmark::State& state, double (*work)()) {
    for (auto _ : state) benchmark::DoNotOptimize(work());
}
BENCHMARK_CAPTURE(kernel, first, first);
BENCHMARK_CAPTURE(kernel, second, second);
BENCHMARK_CAPTURE(kernel, third, third);
BENCHMARK_MAIN();
"""
THIRD_KERNEL = """
double third(void) { /* a pendulum */
    double x = 1, v = 0;
    for (int step = 0; step < $third * 3000; step++) {
        v -= 0.01 * sin(x);
        x += 0.01 * v;
    }
    return x;
}
"""
GOOGLE_MAKEFILE = """\
run: kernels.c
\tcc -O2 -c kernels.c && c++ kernels.o $$(HARNESS) -lbenchmark -pthread -o run
"""
THREADED_PROGRAM = """\
#include <math.h>
#include <stdio.h>
static double angles[200000];

int main(void) { /* many pendulums, shared among the cores */
    #pragma omp parallel for schedule(dynamic, 2000)
    for (int i = 0; i < 200000; i++) {
        double x = 1e-5 * i, v = 0;
        for (int step = 0; step < $first * 2; step++) {
            v -= 0.01 * sin(x);
            x += 0.01 * v;
        }
        angles[i] = x;
    }
    printf("%g\\n", angles[7]);
}
/* $trial */
"""
NAMES = ("first", "second", "third")
PROJECTS = {
    "c": {
        "kernels.c": C_LIBRARY,
        "pendulum.c": C_PROGRAM,
        "Makefile": MAKEFILE,
        "kernels.py": C_BINDING,
    },
    "python": {"kernels.py": PYTHON},
    "numba": {"kernels.py": NUMBA},
    "google": {"kernels.c": C_LIBRARY + THIRD_KERNEL, "Makefile": GOOGLE_MAKEFILE},
    "threads": {
        "pendulums.c": THREADED_PROGRAM,
        "Makefile": "run: pendulums.c\n\tcc -O2 -fopenmp pendulums.c -o run -lm\n",
    },
}
COMMAND_PROJECTS = ("google", "threads")
"""These build a program, `run`, which is timed as a command."""


def write_project(folder: Path, project: str, slowed: str | None, number: int) -> None:
    repeats = {name: 11 if name == slowed else 10 for name in NAMES}
    for name, text in PROJECTS[project].items():
        (folder / name).write_text(Template(text).substitute(repeats, trial=number))


def make_repository(folder: Path, project: str) -> None:
    folder.mkdir()
    if project not in COMMAND_PROJECTS:
        (folder / "benchmarks").mkdir()
        (folder / "benchmarks" / "test_kernels.py").write_text(SUITE)
    if project == "google":  # The harness never changes, so it is compiled only once.
        compile_harness = ["c++", "-O2", "-xc++", "-c", "-", "-o", folder.with_name("harness.o")]
        subprocess.run(compile_harness, input=GOOGLE_HARNESS, text=True, check=True)
    write_project(folder, project, None, 0)
    identity = ["-c", "user.name=calibration", "-c", "user.email=calibration@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Kernels"]):
        subprocess.run(["git", *identity, *command], cwd=folder, check=True, capture_output=True)


def trial(folder: Path, project: str, slowed: str | None) -> tuple[str, list[dict]]:
    """Return what became of the trial, and the gate's checks."""
    options = ["--build", "make"] if (folder / "Makefile").exists() else []
    if project in COMMAND_PROJECTS:
        options += ["--command", "./run"]
    inherited = dict(os.environ)
    if project == "threads":
        inherited.pop("OMP_NUM_THREADS", None)
    done = subprocess.run(
        [sys.executable, "-m", "testbench", "gate", "--against", "HEAD", "--json", *options],
        cwd=folder,
        env={
            **inherited,
            "HARNESS": str(folder.with_name("harness.o")),
            "TESTBENCH_CACHE": str(folder.with_name("cache")),
            "PATH": f"{folder / 'out'}{os.pathsep}{os.environ['PATH']}",
            "LD_LIBRARY_PATH": str(folder / "out"),
            # Whatever other plugins are installed would only lengthen each start.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pytest_benchmark.plugin",
        },
        capture_output=True,
    )
    if not done.stdout:
        raise SystemExit(done.stderr.decode())
    found = json.loads(done.stdout)
    times = [check for check in found["checks"] if check["layer"] == "time"]
    expected = times[NAMES.index(slowed)] if slowed else None
    if any(check["result"] == "fail" and check is not expected for check in found["checks"]):
        return "false alarm", found["checks"]
    words = {"fail": "caught", "pass": "missed" if slowed else "passed"}
    return words.get(found["result"], "inconclusive"), found["checks"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", choices=PROJECTS)
    parser.add_argument("--identical", type=int, default=60)
    parser.add_argument("--slowed", type=int, default=20)
    parser.add_argument("--spin", action="store_true")
    asked = parser.parse_args()
    names = NAMES[:1] if asked.project == "threads" else NAMES
    # The two kinds are mixed, so that both meet the same weather.
    plan = [(i / asked.identical, None) for i in range(asked.identical)]
    plan += [(i / asked.slowed, names[i % len(names)]) for i in range(asked.slowed)]
    tallies = {"identical": Counter(), "slowed": Counter()}
    ratios = {kind: [] for kind in tallies}
    pairs = {kind: [] for kind in tallies}
    memory, rises = Counter(), []
    loads, started = [], time.monotonic()
    with ExitStack() as stack:
        if asked.spin:
            spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "repository")
        make_repository(folder, asked.project)
        for number, (_, slowed) in enumerate(sorted(plan, key=lambda entry: entry[0]), 1):
            write_project(folder, asked.project, slowed, number)
            result, checks = trial(folder, asked.project, slowed)
            peaks = [check for check in checks if check["layer"] == "memory"]
            checks = [check for check in checks if check["layer"] == "time"]
            memory.update(check["result"] for check in peaks)
            rises += [(check["after"] - check["before"]) / 1e6 for check in peaks]
            kind = "slowed" if slowed else "identical"
            tallies[kind][result] += 1
            pairs[kind].append(max(check["pairs"] for check in checks))
            loads.append(os.getloadavg()[0])
            found = {name: x["after"] / x["before"] for name, x in zip(names, checks, strict=True)}
            for name, ratio in found.items():
                ratios["slowed" if name == slowed else "identical"].append(ratio)
            shown = " ".join(f"{ratio:.3f}" for ratio in found.values())
            print(f"{slowed or '-':7} {result:13} {shown}  {pairs[kind][-1]} pairs", flush=True)
    for kind in (kind for kind, tally in tallies.items() if tally):
        print(
            f"{kind}: {dict(tallies[kind])}; ratios {min(ratios[kind]):.3f} to "
            f"{max(ratios[kind]):.3f}; median {statistics.median(pairs[kind]):g} pairs, most "
            f"{max(pairs[kind])}"
        )
    if rises:
        print(f"memory: {dict(memory)}; changes of {min(rises):+.2f} to {max(rises):+.2f} MB")
    print(
        f"{(time.monotonic() - started) / len(plan):.1f} s a run; load {min(loads):.1f} to "
        f"{max(loads):.1f}, mean {statistics.fmean(loads):.1f}, on {os.cpu_count()} cores"
    )
    alarms = sum(tally["false alarm"] for tally in tallies.values())
    needed = 0.95 * asked.slowed if asked.project in COMMAND_PROJECTS else asked.slowed
    raise SystemExit(int(alarms > 0 or tallies["slowed"]["caught"] < needed))


if __name__ == "__main__":
    main()
