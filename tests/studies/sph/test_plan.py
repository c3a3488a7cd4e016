import json
import pickle
from dataclasses import asdict

import pytest

from testbench.base.errors import InputError
from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.settings import choose
from testbench.studies.jobs import merge
from testbench.studies.sph.kernels import kernel_exhibits
from testbench.studies.sph.parts import solution_part
from testbench.studies.sph.plan import plan
from testbench.studies.sph.stability import measure_stability
from testbench.studies.sph.units import unit_of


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
    assert [len(shot.x) for shot in pictures["pressure (Pa)"].snapshots] == [300, 38 * 12, 1200]
    assert len(pictures["speed (m/s)"].snapshots) == 3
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


@pytest.mark.parametrize(
    ("chosen", "runs"),
    [
        ("convergence", ["spacings", "steps", "experiment"]),
        ("stability", ["stability"]),
        ("energy", []),
        ("cost", ["spacings"]),
    ],
)
def test_studies_choose_the_jobs_and_only_cost_is_timed(chosen, runs):
    _, solution, *others = plan(load("dam-break"), [], False, studies=[chosen])
    assert [job.label.split()[-1] for job in others] == runs
    assert any(job.timed for job in others) == (chosen == "cost")
    assert bool(solution.function(*solution.args).energy) == (chosen == "energy")


def test_an_untimed_job_reports_no_times():
    jobs = plan(load("dam-break"), [], False, [0.025, 0.02, 0.016], studies=["convergence"])
    first, again = (merge([job.function(*job.args) for job in jobs[2:4]]) for _ in range(2))
    assert first.convergence and first == again


def test_jobs_differ_in_repr_exactly_when_the_case_does():
    case = load("dam-break")
    own, again, other = (
        [repr(job.args) for job in plan(each, [], False) if "Settings" in repr(job.args)]
        for each in (case, load("dam-break"), case.with_parameters({"viscosity": 2}))
    )
    assert own == again and not set(own) & set(other)


def test_a_tank_is_filmed_without_changing_its_figures():
    settings = choose(load("dam-break"), spacing=0.02, until=0.5)
    filmed, still = solution_part(settings, filmed=True), solution_part(settings)
    film = filmed.solution[0]
    assert (film.kind, film.quantity) == ("animation", "speed (m/s)")
    assert (film.frames[0].title, film.frames[-1].title) == ("t = 0 s", "t = 0.5 s")
    assert max(film.frames[0].x) < 0.2 and max(film.frames[-1].x) > 0.55
    assert filmed.energy == still.energy and still.solution[0].kind == "particles"


def test_units_follow_from_those_of_time_length_and_mass():
    table = load("rotating-blade").file.model_dump(exclude_none=True)

    def units(**given):
        case = build_sph_case("tank", table | {"units": given})
        return [unit_of(case, name) for name in ("speed", "pressure", "torque")]

    assert units(t="s", x="m", mass="kg") == ["m/s", "Pa", "N·m/m"]
    assert units(t="s", x="cm", mass="g") == ["cm/s", "g/(cm·s²)", "g·cm/s²"]
    assert units(t="s", x="{m}") == ["{m}/s", "", ""]
    with pytest.raises(InputError, match="units: unknown quantity 'Mass'"):
        units(Mass="kg")


def test_a_limit_found_on_a_coarser_lattice_says_so():
    coarse, own = (
        measure_stability(load(name), "delta") for name in ("oscillating-drop", "dam-break")
    )
    assert (coarse.spacing, own.spacing) == (0.08, None)
