"""Results made up from formulas, so that what a report must say of them is known."""

from dataclasses import replace

import numpy as np
import pytest
from pypdf import PdfReader

from testbench.reporting.report import write_report
from testbench.results.exhibits import Animation, Chart, Panel, Snapshot, Statement, Table, series
from testbench.results.records import (
    CaseResult,
    Cheapest,
    Convergence,
    Cost,
    Drift,
    Equation,
    Level,
    Results,
    Stability,
)

T = np.linspace(0, 10, 101)


def convergence(method, order, expected=None, verdict="confirmed", case="spring"):
    """The error is h to the power `order`, and the coarsest run is left out."""
    levels = [
        Level(h, h**order, True, steps=int(1 / h), evaluations=int(order / h), seconds=1e-6 / h)
        for h in (0.5, 0.25, 0.125, 0.0625, 0.03125)
    ]
    levels[0] = replace(levels[0], used=False, reason="before the asymptotic range")
    message = f"Order {order} was measured for {method}."
    reason = {"lower": "below-claim", "exact": "exact"}.get(verdict, "as-claimed")
    return Convergence(
        case, method, verdict, order, expected or order, message, levels, reason=reason
    )


def euler_stability():
    """On x'' = -100 x: |1 + z| = 1 is a circle, and each step grows by sqrt(1 + 100 dt²)."""
    dt, angle = np.geomspace(1e-3, 1, 12), np.linspace(0, 2 * np.pi, 61)
    growth = [series(name, dt, np.log10(1 + 100 * dt**2) / 2) for name in ("measured", "predicted")]
    circle = series("", np.cos(angle) - 1, np.sin(angle))
    spectrum = series("", [0, 0], [10, -10])
    return Stability(
        "spring",
        "euler",
        "never",
        None,
        None,
        True,
        "Grows.",
        growth,
        circle,
        spectrum,
        reason="as-predicted",
    )


def spring():
    curves = [
        series("exact", T, np.cos(T), "reference"),
        series("euler", T, np.cos(T) * 10**T).of("euler"),
    ]
    grows, bounded = series("", T, np.expm1(T)), series("", T, 0.05 * np.sin(2 * T))
    return CaseResult(
        "spring",
        "A spring",
        "ode",
        method="verlet",
        dt=0.01,
        time_unit="s",
        equations=[Equation("derivative", "x", "v"), Equation("derivative", "v", "-omega^2*x")],
        parameters={"omega": 10.0},
        reference="The exact formula.",
        solution=[Chart("The solution.", [Panel("t (s)", "x (m)", curves)])],
        convergence=[
            convergence("euler", 1),
            convergence("verlet", 2),
            convergence("rk4", 4),
            convergence("mine", 1, expected=3, verdict="lower"),
        ],
        stability=[
            euler_stability(),
            Stability(
                "spring",
                "verlet",
                "conditional",
                0.2,
                0.2,
                True,
                "Stable below 0.2.",
                reason="as-predicted",
            ),
        ],
        energy=[
            Drift(
                "spring",
                "euler",
                "energy",
                "growing",
                2e4,
                2e4,
                "Up.",
                deviation=grows,
                reason="as-claimed",
            ),
            Drift(
                "spring",
                "verlet",
                "energy",
                "bounded",
                0.05,
                0,
                "Level.",
                deviation=bounded,
                reason="stays-bounded",
            ),
        ],
        cheapest=Cheapest(
            1e-6, "rk4 is cheapest.", [Cost("rk4", 128, 3e-5, 0), Cost("verlet", 2e3, 1e-3, 0)]
        ),
        unsuitable={"gauss4": "it is too slow"},
    )


def tank():
    x, y = (each.ravel() for each in np.meshgrid(np.arange(8) / 10, np.arange(4) / 10))
    frames = [
        Snapshot(f"t = {t}", 0.1, list(x), list(y * (1 + t * x)), list(y), [0, 0.7], [-0.1, -0.1])
        for t in range(3)
    ]
    exhibits = [
        Animation("Sloshing.", "pressure (Pa)", frames),
        Table("Heights.", ["spacing", "height"], [[0.1, 1e-5], [0.05, 0.2], [0.025, None]]),
        Statement("Lost particles", "None left the tank.", reason="meets-target"),
    ]
    return CaseResult("tank", "A tank", "sph", exhibits=exhibits)


@pytest.fixture(scope="session")
def results():
    provenance = {"date": "2030-01-02", "commit": "0123abc", "command": "testbench report spring"}
    return Results("Two cases", [spring(), tank()], provenance)


@pytest.fixture(scope="session")
def make_convergence():
    return convergence


@pytest.fixture(scope="session")
def report(results, tmp_path_factory):
    """The folder of their report. It is shared, so leave it as it is."""
    out = tmp_path_factory.mktemp("report")
    assert write_report(results, out, export=True) == []
    return out


@pytest.fixture(scope="session")
def pdf_pages():
    """The text of each page of a PDF, without its white space."""
    return lambda path: ["".join(page.extract_text().split()) for page in PdfReader(path).pages]
