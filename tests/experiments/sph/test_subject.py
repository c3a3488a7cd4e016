import json
import math
import pickle
from dataclasses import asdict

import pytest

import testbench as tb
from testbench.base.errors import InputError
from testbench.base.progress import no_progress
from testbench.contracts import Choices, OrderClaim, Request
from testbench.exhibits.sph.jobs import exhibit_jobs
from testbench.exhibits.sph.kernels import kernel_exhibits
from testbench.exhibits.sph.sections import solve_and_show
from testbench.experiments.sph.units import unit_of
from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case
from testbench.results.records import Results
from testbench.results.tables import csv_tables
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.settings import choose_settings
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.subjects import build_subject


def subject(case, **choices):
    return build_subject(Request(case, Choices(**choices)))


def study(name, studies=None, **changes):
    case = build_sph_case(name, load(name).file.model_dump(exclude_none=True) | changes)
    sent = pickle.dumps(subject(case, spacings=[0.02, 0.016, 0.01], studies=studies))
    (result,) = run_studies([pickle.loads(sent)], UNCACHED_WORKERS, no_progress, illustrated=True)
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


@pytest.mark.slow
def test_two_schemes_are_drawn_side_by_side_and_only_one_with_an_order_gives_a_best_value():
    changes = {"span": [0, 0.15], "spacing": 0.02}
    table = load("rotating-blade").file.model_dump(exclude_none=True) | changes
    chosen = {"schemes": ["classic", "delta"], "studies": ["convergence"]}
    both = subject(build_sph_case("blade", table), spacings=[0.02, 0.016, 0.0125], **chosen)
    (result,) = run_studies([both], UNCACHED_WORKERS, no_progress, illustrated=True)
    titles = [shot.title.split(",")[0] for shot in result.solution[-1].snapshots]
    assert titles == ["classic"] * 3 + ["delta"] * 3
    torque, power, lifted = result.estimates
    assert (torque.method, torque.unit, lifted.quantity) == ("delta", "N·m/m", "lifted_water")
    assert power.value == pytest.approx(2 * math.pi * torque.value) and torque.uncertainty > 0
    rows = csv_tables(Results("", [result]))["estimates.csv"].splitlines()
    assert rows[1].startswith(f"blade,delta,torque,{torque.value},{torque.uncertainty},")


def test_no_tank_is_run_twice_with_the_same_settings(monkeypatch):
    """Only the runs that are timed may be made again, so cost is not studied here."""
    started, start = [], Flow.__init__

    def watched(flow, settings, threads, seed):
        started.append((repr(settings), seed))
        start(flow, settings, threads, seed)

    monkeypatch.setattr(Flow, "__init__", watched)
    table = load("dam-break").file.model_dump(exclude_none=True)
    spacings = {"spacings": [0.04, 0.025, 0.02], "quick_spacings": [0.05, 0.04, 0.025]}
    table |= {"span": [0, 0.12], "spacing": 0.04, "measured": [], "study": spacings}
    table["study"]["until"] = 0.1
    chosen = {"schemes": ["classic", "delta"], "studies": ["convergence", "energy"]}
    both = subject(build_sph_case("dam", table), **chosen)
    (result,) = run_studies([both], UNCACHED_WORKERS, no_progress, illustrated=True)
    assert len(started) == len(set(started)) > 20
    shots = result.solution[-1].snapshots
    assert [shot.title.split(",")[0] for shot in shots] == ["classic"] * 3 + ["delta"] * 3
    assert [len(shot.x) for shot in shots] == [4 * 8, 5 * 10, 8 * 16] * 2


def test_the_long_runs_of_the_averages_are_guessed_to_take_longest():
    *_, delta = subject(load("rotating-blade"), schemes=["classic", "delta"]).experiments
    guesses = [delta.study_seconds(study) for study in ("stability", "convergence", "energy")]
    assert 0 < guesses[0] < guesses[1] < guesses[2]


@pytest.mark.parametrize(
    ("name", "choices", "finest", "claimed"),
    [
        ("dam-break", {"schemes": ["classic", "delta"]}, 0.005, False),
        ("rotating-blade", {"schemes": ["classic", "delta"]}, 0.04 / 6, False),
        ("rotating-blade", {"schemes": ["classic", "delta"], "order": 1}, 0.04 / 6, True),
        ("rotating-blade", {"schemes": ["delta"]}, 0.0025, False),
        ("rotating-blade", {"full": True}, 0.0025, False),
    ],
)
def test_only_a_quick_comparison_has_coarser_spacings(name, choices, finest, claimed):
    *_, delta = subject(load(name), **choices).experiments
    space = delta.axes()[0]
    assert (space.ladder[-1], isinstance(space.claim, OrderClaim)) == (finest, claimed)


def test_full_takes_the_schemes_that_suit():
    assert list(subject(load("dam-break"), full=True).unsuitable) == ["corrected"]
    vortex = subject(load("taylor-green"), full=True)
    assert [each.name for each in vortex.experiments] == ["corrected", "delta"]
    assert "kernels" in exhibit_jobs(vortex)[-1].label


def test_a_bad_spacing_is_refused_before_any_job_runs():
    with pytest.raises(InputError, match=r"0\.05"):
        subject(load("rotating-blade"), spacings=[0.05, 0.02, 0.01])


def test_the_kernel_study_shows_the_plateau():
    ordered, disordered = findings(kernel_exhibits()).values()
    assert "interpolation stalled (" in ordered.message
    assert "Laplacian diverged (" in disordered.message


@pytest.mark.parametrize(
    ("name", "field", "breaks"), [("oscillating-drop", "v", 0), ("taylor-couette", "u", 1)]
)
def test_the_solution_is_shown_against_the_exact_field(name, field, breaks):
    part = solve_and_show(choose_settings(load(name), spacing=0.1, until=0.1))
    panel = part.solution[-1].panels[-1]
    computed, exact = panel.series
    assert panel.y_label.startswith(f"final {field}") and exact.y.count(None) == breaks
    assert computed.y == pytest.approx([y for y in exact.y if y is not None], abs=0.05)


@pytest.mark.parametrize("chosen", ["convergence", "stability", "energy"])
def test_a_tank_is_shown_once_whatever_is_studied(chosen):
    result = study("dam-break", [chosen], spacing=0.02)
    assert [x for x in ("convergence", "stability", "energy") if getattr(result, x)] == [chosen]
    assert [each.kind for each in result.solution] == ["table", "animation", "chart"]


def test_fingerprints_differ_exactly_when_the_case_does():
    case = load("dam-break")
    own, again, other = (
        [x.fingerprint for x in subject(each).experiments]
        for each in (case, load("dam-break"), case.with_parameters({"viscosity": 2}))
    )
    assert own == again != other


def test_a_tank_is_filmed_without_changing_its_figures():
    settings = choose_settings(load("dam-break"), spacing=0.02, until=0.5)
    filmed, still = solve_and_show(settings, filmed=True), solve_and_show(settings)
    film = filmed.solution[0]
    assert (film.kind, film.quantity) == ("animation", "speed (m/s)")
    assert (film.frames[0].title, film.frames[-1].title) == ("t = 0 s", "t = 0.5 s")
    assert max(film.frames[0].x) < 0.2 and max(film.frames[-1].x) > 0.55
    assert filmed.solution[1] == still.solution[1] and still.solution[0].kind == "particles"


def test_units_follow_from_those_of_time_length_and_mass():
    table = load("rotating-blade").file.model_dump(exclude_none=True)

    def units(**given):
        case = build_sph_case("tank", table | {"units": given})
        return [unit_of(case, name) for name in ("speed", "pressure", "torque")]

    assert units(t="s", x="m", mass="kg") == ["m/s", "Pa", "N·m/m"]
    assert units(t="s", x="cm", mass="g") == ["cm/s", "g/(cm·s²)", "g·cm/s²"]
    assert units(t="s", x="{m}") == ["{m}/s", "", ""]
    with pytest.raises(InputError, match="'Mass'"):
        units(Mass="kg")


def test_a_limit_found_on_a_coarser_lattice_says_so():
    coarse, own = (tb.stability(name, "delta") for name in ("oscillating-drop", "dam-break"))
    assert (coarse.spacing, own.spacing) == (0.08, None)
