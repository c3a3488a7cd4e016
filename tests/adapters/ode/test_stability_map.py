import math
from dataclasses import replace

import pytest

from testbench.adapters.ode import stability_map as study
from testbench.adapters.request import Choices, Request
from testbench.adapters.subjects import subject_of
from testbench.methods.catalogue import METHODS
from testbench.problems.catalogue import load

SYMPLECTIC = METHODS["symplectic-euler"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "mass", "method", "reach"),
    [
        ("hanging-spring", 3, "symplectic-euler", 2),
        ("hanging-spring", 1, "rk4", math.sqrt(8)),
        ("frame-spring", None, "symplectic-euler", 2),
    ],
)
def test_the_map_parts_at_the_textbook_limit(name, mass, method, reach):
    case = load(name).with_parameters({"m": mass} if mass else {})
    chart, finding = study.stability_map(case, METHODS[method]).exhibits
    [panel] = chart.panels
    stable, unstable, predicted = (
        [dt / math.sqrt((mass or 1) / k) for dt, k in zip(each.x, each.y, strict=True)]
        for each in panel.series
    )
    assert panel.y_label.startswith("k (") and finding.passed
    assert 0.9 * reach < max(stable) < reach < min(unstable) < 1.1 * reach
    assert predicted == pytest.approx([reach] * len(predicted), rel=1e-4)


def test_a_wrong_prediction_is_a_failure(monkeypatch):
    true = study.predicted_limit

    def hopeful(case, method):
        limit = true(case, method)
        return replace(limit, dt=1.2 * limit.dt)

    monkeypatch.setattr(study, "predicted_limit", hopeful)
    assert study.stability_map(load("hanging-spring"), SYMPLECTIC).exhibits[1].passed is False


@pytest.mark.parametrize("method", ["euler", "trapezoid"])
def test_there_is_no_map_without_a_limit(method):
    assert not study.stability_map(load("hanging-spring"), METHODS[method]).exhibits


@pytest.mark.parametrize(
    ("name", "studied", "maps"),
    [
        ("hanging-spring", "stability", 1),
        ("hanging-spring", "energy", 0),
        ("pendulum", "stability", 0),
        ("free-fall", "stability", 0),
    ],
)
def test_only_the_own_method_of_a_linear_case_is_mapped(name, studied, maps):
    jobs = subject_of(Request(load(name), Choices(studies=[studied]), [SYMPLECTIC, "rk4"])).evidence
    assert sum(job.function is study.stability_map for job in jobs) == maps
