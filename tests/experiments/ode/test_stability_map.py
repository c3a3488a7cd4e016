import math
from dataclasses import replace

import numpy as np
import pytest

import testbench as tb
from testbench.base.progress import no_progress
from testbench.contracts import Choices, Note, Request
from testbench.experiments.ode import stability_map as maps
from testbench.methods.catalogue import METHODS
from testbench.problems.catalogue import load
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.subjects import build_subject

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
    found = maps.stability_map(
        load(name).with_parameters({"m": mass} if mass else {}), METHODS[method]
    )
    frequencies = np.sqrt(found.values / (mass or 1))
    phases = np.outer(frequencies, found.steps)
    assert found.parameter == "k" and isinstance(found.evidence()[0], Note)
    assert (
        0.9 * reach < phases[found.stable].max() < reach < phases[~found.stable].min() < 1.1 * reach
    )
    assert found.limits * frequencies == pytest.approx(reach, rel=1e-4)


def test_a_wrong_prediction_fails_the_stability_finding_without_a_report(monkeypatch):
    true = maps.predicted_limit

    def hopeful(case, method):
        limit = true(case, method)
        return replace(limit, dt=1.2 * limit.dt)

    assert tb.stability("hanging-spring", "symplectic-euler").reason == "as-predicted"
    monkeypatch.setattr(maps, "predicted_limit", hopeful)
    found = tb.stability("hanging-spring", "symplectic-euler")
    assert found.reason == "against-prediction" and "stability map" in found.message


@pytest.mark.parametrize("method", ["euler", "trapezoid"])
def test_there_is_no_map_without_a_limit(method):
    assert not maps.stability_map(load("hanging-spring"), METHODS[method])


@pytest.mark.parametrize(
    ("name", "count"), [("hanging-spring", 1), ("pendulum", 0), ("free-fall", 0)]
)
def test_only_the_own_method_of_a_linear_case_is_mapped(name, count):
    request = Request(load(name), Choices(studies=["stability"]), [SYMPLECTIC, "rk4"])
    (result,) = run_studies(
        [build_subject(request)], UNCACHED_WORKERS, no_progress, illustrated=True
    )
    charts = [x for x in result.exhibits if x.kind == "chart" and "Stability of" in x.caption]
    assert len(charts) == sum("stability map" in x.message for x in result.stability) == count
