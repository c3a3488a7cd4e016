"""Measures the verdicts on PDE codes, and the cost of judging a large field.

python benchmarks/fields.py [faults correct size] [HOW_MANY]
"""

import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from planted.solvers import END, FACES, METHODS, Code
from verdicts import tally

import testbench as tb
from testbench.problems.field.case import build_field_case
from testbench.readers.tables.reader import read_table

EQUATION = "a*d(u, x) + b*d(u, y) - kappa*(d(u, x, x) + d(u, y, y)) + c*u"
TERMS = {
    ("a",): "a*d(u, x)",
    ("b",): "b*d(u, y)",
    ("c",): "c*u",
    ("ky",): "kappa*d(u, y, y)",
    ("kx", "ky"): "kappa*(d(u, x, x) + d(u, y, y))",
    ("s",): "the source",
}
STEADY = ["boundary"] * 4 + ["term"] * 3 + ["inside", "corner"]
UNSTEADY = ["lagged", "source-at", "theta", "boundary", "lagged", "source-at", "term"]


def problem(random: np.random.Generator, method: str, steady: bool):
    """A case with random coefficients and a random solution, and a correct code for it."""
    values = dict(zip(["a", "b", "c", "kappa"], random.uniform(0.4, 1.6, 4).round(2), strict=True))
    p, q, r, s, phase, other = random.uniform(1, 3.5, 6).round(2)
    t = "0" if steady else "t"
    table = {
        "domain": {"x": [0, 1], "y": [0, 1]},
        "parameters": {name: float(value) for name, value in values.items()},
        "equations": {"u": EQUATION if steady else f"d(u, t) + {EQUATION}"},
        "exact": {
            "u": f"1 + sin({p}*x + {phase})*cos({q}*y - 3*{t})"
            f" + cos({r}*x + {s}*y + {other} + 2*{t})/2"
        },
    }
    if random.random() < 0.3:
        del table["exact"]
    case = build_field_case("planted", table if steady else {**table, "span": [0, END]})
    kappa = values.pop("kappa")
    neumann = tuple(random.choice(list(FACES), random.integers(3), replace=False).tolist())
    stretch = random.choice([0, 0, 0.25, -0.25])
    coefficients = {**values, "kx": kappa, "ky": kappa, "s": 1}
    return case, Code(tb.mms(case), coefficients, method, steady, neumann, stretch)


def plant(random: np.random.Generator, code: Code, kind: str) -> tuple[Code, dict]:
    """The code with a fault of this kind, and what a right diagnosis says."""

    def one_of(options):
        return options[random.integers(len(options))]

    face, in_space = one_of(list(FACES)), {"refined": "spacing", "lost_at": "throughout"}
    if kind == "boundary":
        own = {"differences": "two-point", "volumes": "whole-cell"}.get(code.method)
        fault = one_of(
            [x for x in (own, own, "face-misplaced", "flux-reversed", "value-wrong") if x]
        )
        neumann = {*code.neumann} | ({face} if fault in ("two-point", "flux-reversed") else set())
        neumann -= {face} if fault == "whole-cell" else set()
        code = replace(code, neumann=tuple(sorted(neumann)), faults={fault: face})
        return code, in_space | {"lost_at": f"face {face}"}
    if kind == "term":
        names = one_of(list(TERMS))
        factor = one_of([0.5, 2, 1.05, 0.99, *[0, -1] * (names[0][0] != "k")])
        wrong = {name: factor * code.coefficients[name] for name in names}
        code = replace(
            code, coefficients=code.coefficients | wrong, faults={"times": (names, factor)}
        )
        if names[0][0] == "k":  # with a flux given, a wrong conductivity is a fault there as well
            code = replace(code, neumann=())
        on_a_grid = code.steady and not (code.method == "elements" and code.stretch)
        return code, in_space | ({"term": TERMS[names], "factor": factor} if on_a_grid else {})
    if kind == "inside":
        options = [
            {"source-off-centre": True},
            *[{"upwind": one_of([0, 1])}] * (code.method != "elements"),
        ]
        return replace(code, faults=one_of(options)), in_space
    if kind == "corner":
        x, y = random.integers(2, size=2).tolist()
        return replace(code, faults={"corner-copied": (x, y)}), in_space | {
            "lost_at": f"corner (x = {x}, y = {y})"
        }
    options = {"lagged": [(face,), tuple(FACES)], "source-at": [0, 1], "theta": [0.55, 1]}[kind]
    return replace(code, faults={kind: one_of(options)}), {"refined": "dt"}


def verified(case, code: Code):
    return tb.verify(case, code.solve if not code.steady else lambda n: code.solve(n), order=2)


def _about(code: Code, found) -> str:
    setting = f"{code.method}, {code.neumann}, stretch {code.stretch}, steady {code.steady}"
    return f"{setting}, {code.faults}: {found.refined}, {found.norm}: {found.message}"


def faults(seed: int = 0, unsteady: int = 3) -> Iterator[tuple[str, str]]:
    """Every `unsteady`th is of an unsteady code."""
    for i in count():
        random = np.random.default_rng([seed, i])
        steady, method = (i + 1) % unsteady > 0, list(METHODS)[random.integers(3)]
        case, code = problem(random, method, steady)
        code, right = plant(random, code, random.choice(STEADY if steady else UNSTEADY))
        found = verified(case, code)
        axes = {each.refined for each in found if each.outcome == "fail"}
        factor = right.pop("factor", None)
        if found.passed or not axes:
            yield "PASSED" if found.passed else "undecided", _about(code, found)
        elif len(axes) > 1 or any(getattr(found, x) != right[x] for x in right if x != "term"):
            yield "misplaced", _about(code, found)
        elif "term" in right:
            named = found.term == right["term"] and abs(found.factor - factor) < 0.1 * abs(
                1 - factor
            )
            yield "placed, term named" if named else "term missed", _about(code, found)
        else:
            blamed = found.term and "times" not in code.faults
            yield "wrong term named" if blamed else "placed", _about(code, found)


def correct(seed: int = 1, unsteady: int = 3) -> Iterator[tuple[str, str]]:
    for i in count():
        random = np.random.default_rng([seed, i])
        case, code = problem(random, list(METHODS)[random.integers(3)], (i + 1) % unsteady > 0)
        found = verified(case, code)
        yield found.outcome, _about(code, found)


def size(points: int = 1_000_000) -> None:
    """Three faulty grids, of which the finest has this many points, so that they are diagnosed."""
    exact = tb.mms("poisson").exact_u

    def field(kind: str, side: int) -> dict:
        x, y = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j].reshape(2, -1)
        if kind == "scattered":
            x, y = np.random.default_rng(0).random((2, len(x)))
        return {"x": x, "y": y, "u": exact(x, y) + x * np.sin(np.pi * y) / side}

    def seconds(work, *arguments) -> float:
        return min(
            timeit.repeat(lambda: work(*arguments), timer=time.process_time, number=1, repeat=3)
        )

    def verify(saved) -> None:
        assert tb.verify("poisson", saved, order=2).lost_at == "face x = 1"

    for kind in ("even", "scattered"):
        verify([field(kind, side) for side in (20, 40, 80)])  # so that all is imported
        for many in (points // 4, points):
            grids = [field(kind, round(many**0.5 / ratio)) for ratio in (4, 2, 1)]
            with tempfile.TemporaryDirectory() as folder:
                paths = [Path(folder, f"{i}.csv") for i in range(3)]
                for path, grid in zip(paths, grids, strict=True):
                    table = np.transpose([*grid.values()])
                    np.savetxt(path, table, "%.17g", ",", header="x,y,u", comments="")
                reading = sum(seconds(read_table, path) for path in paths)
                whole = seconds(verify, paths)
            judging = seconds(verify, grids)
            tracemalloc.start()
            verify(grids)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"  {many:,} {kind} points: reading takes {reading:.2f} s, and with judging "
                f"{whole / reading:.2f} times that. From memory: {judging:.2f} s, and "
                f"{peak / many:.0f} bytes a point"
            )


PARTS = {
    "faults": lambda many=100: tally(faults(), many, "placed"),
    "correct": lambda many=60: tally(correct(), many, "pass"),
    "size": size,
}

if __name__ == "__main__":
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or PARTS:
        print(name, flush=True)
        PARTS[name](*(int(word) for word in sys.argv[1:] if word.isdigit()))
