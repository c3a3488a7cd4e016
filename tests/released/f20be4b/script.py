"""A program written against release f20be4b's Python API. It runs in this folder."""

import sys
from math import isclose, sqrt
from pathlib import Path

import numpy as np
from steppers import heun

import testbench as tb

out = Path(sys.argv[1])
case = tb.load("oscillator.toml")
assert (case.name, case.title) == ("oscillator", "An oscillator")

run = tb.solve(case, "dopri5", rtol=1e-9, atol=1e-9, until=3, parameters={"k": 1}, max_steps=999)
assert (run.status, run.method, run.events, run.accumulation_time) == (
    "finished", "dopri5", [], None,
)  # fmt: skip
assert isclose(run.final["x"], np.cos(3), rel_tol=1e-6) and run.error < 1e-7
assert run.y.shape == (2, len(run.t)) and list(run.to_frame()) == ["t", "x", "v"]
assert run.evaluations > run.steps > run.rejected >= run.jacobians == 0 < run.seconds
assert isclose(tb.solve(case, "ralston.toml", dt=1e-3).final["x"], np.cos(20), rel_tol=1e-3)

many = tb.solve_many(case, "rk4", dt=1e-2, until=1, parameters={"k": [1, 4]}, threads=1)
assert np.allclose(many.final[:, 0], np.cos([1, 2])) and many.states == ("x", "v")
assert list(many.status) == ["finished"] * 2 and list(many.steps) == [100] * 2

labels = []
found = tb.converge(case, "rk4", until=5, parameters={"k": 2}, progress=lambda *x: labels.append(x))
assert (found.verdict, found.expected_order, found.refined) == ("confirmed", 4, "dt") and labels
assert found.passed and abs(found.order - 4) < 0.1 and found.uncertainty < 0.2
assert found.levels[-1].h < found.levels[0].h and found.levels[3].seconds > 0
assert tb.converge(case, heun).verdict == "confirmed"
assert tb.converge(case, "dopri5").tolerances

euler, verlet = tb.stability(case, ["euler", "verlet"])
assert (euler.verdict, verlet.verdict, verlet.agrees) == ("never", "conditional", True)
assert isclose(verlet.critical_dt, 1, rel_tol=1e-5)
assert isclose(tb.stability(case, method="rk4").predicted_dt, sqrt(2), rel_tol=1e-5)

drift = tb.energy(case, "euler", dt=0.01, until=20)
assert (drift.verdict, drift.invariant, drift.passed) == ("growing", "energy", True)
assert isclose(drift.drift, 1.0004**2000 - 1) and isclose(drift.rate, drift.drift / 20)
assert abs(drift.dt_exponent - 1) < 0.1 and drift.amplitude_error > 0 > drift.phase_error
assert tb.energy("dam-break", scheme="delta", spacing=0.02, until=0.1).max_deviation < 0.01

assert tb.verify(heun, order=2).verdict == "confirmed"
assert tb.verify(stepper="steppers.py:heun", order=3).verdict == "lower"
tb.assert_order(heun, 2)
command = [sys.executable, "program.py", "{steps}"]
assert tb.verify(case, command=command, order=2, timeout=30, out=out / "program").passed
tables = [out / f"{dt}.csv" for dt in (0.02, 0.01, 0.005)]
for path in tables:
    tb.solve(case, "heun", dt=float(path.stem)).to_frame().to_csv(path, index=False)
assert tb.verify(case, *tables, order=2).passed and tb.verify(case, tables).passed

grids = tb.gci({"cells": [18000, 8000, 4500], "phi": [6.063, 5.972, 5.863]}, 2)
assert (grids.verdict, grids.quantity, round(grids.order, 2)) == ("monotone", "phi", 1.53)
assert isclose(grids.extrapolated, 6.1685, rel_tol=1e-4) and isclose(
    grids.gci, 0.02175, rel_tol=1e-3
)

report = tb.report(case, method=["rk4"], out=out / "report", jobs=1, fresh=True, export=False)
assert report.passed and report.html.is_file() and report.pdf.is_file() and report.results.is_dir()
assert [len(each) for each in (report.convergence, report.stability, report.energy)] == [1, 1, 1]
assert issubclass(tb.InputError, ValueError)
