import json
import pickle
from dataclasses import asdict

import pytest

from testbench.base.errors import InputError
from testbench.model.catalogue import load
from testbench.model.sph.case import build_sph_case
from testbench.sph.settings import choose
from testbench.studies.jobs import merge
from testbench.studies.sph.kernels import kernel_exhibits
from testbench.studies.sph.parts import solution_part
from testbench.studies.sph.plan import plan


def study(name, **changes):
    table = load(name).file.model_dump(exclude_none=True) | changes
    jobs = pickle.loads(
        pickle.dumps(plan(build_sph_case(name, table), [], False, [0.02, 0.016, 0.01]))
    )
    result = merge([job.function(*job.args) for job in jobs])
    json.dumps(asdict(result), allow_nan=False)  # plain, finite data
    return result


def findings(exhibits):
    return {each.title: each for each in exhibits if each.kind == "finding"}


def test_the_blade_gets_every_study():
    result = study("rotating-blade", spacing=0.02, span=[0, 0.6])
    assert [each.refined for each in result.convergence] == ["spacing", "dt"]
    assert all(level.evaluations and level.seconds for level in result.convergence[0].levels)
    assert len(result.stability) == len(result.energy) == 1
    pictures = {each.quantity: each for each in result.exhibits if each.kind == "particles"}
    assert [len(shot.x) for shot in pictures["pressure"].snapshots] == [300, 38 * 12, 1200]
    assert len(pictures["speed"].snapshots) == 3
    assert "±" in findings(result.exhibits)["Average torque (classic)"].message


@pytest.mark.parametrize("name", ["dam-break", "rotating-blade"])
def test_a_diverged_run_is_a_finding_and_the_study_goes_on(name):
    result = study(name, spacing=0.02, dt="dx")
    assert findings(result.exhibits)["The run of classic"].passed is False
    assert not result.convergence[0].passed
    assert result.stability[0].verdict == "conditional"


def test_full_takes_the_schemes_that_suit():
    first = plan(load("dam-break"), [], True)[0]
    assert list(first.function(*first.args).unsuitable) == ["corrected"]
    labels = " ".join(job.label for job in plan(load("taylor-green"), [], True))
    assert "delta" in labels and "kernels" in labels and "classic" not in labels


def test_a_bad_spacing_is_refused_before_any_job_runs():
    with pytest.raises(InputError, match="across"):
        plan(load("rotating-blade"), [], False, [0.05])


def test_the_kernel_study_shows_the_plateau():
    ordered, disordered = findings(kernel_exhibits()).values()
    assert "interpolation stalled (" in ordered.message
    assert "Laplacian diverged (" in disordered.message


@pytest.mark.parametrize(
    ("name", "field", "breaks"), [("oscillating-drop", "v", 0), ("taylor-couette", "u", 1)]
)
def test_the_solution_is_shown_against_the_exact_field(name, field, breaks):
    part = solution_part(choose(load(name), spacing=0.1, until=0.1))
    panel = part.solution[-1].panels[-1]
    computed, exact = panel.series
    assert panel.y_label.startswith(f"final {field}") and exact.y.count(None) == breaks
    assert computed.y == pytest.approx([y for y in exact.y if y is not None], abs=0.05)
