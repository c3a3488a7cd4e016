import json
from dataclasses import replace

import numpy as np
import pytest

from testbench.analysis.judge import decide
from testbench.contracts import Choices, Request
from testbench.exhibits.sph.published import published_chart
from testbench.experiments.sph.validation import largest_deviation
from testbench.problems.catalogue import data_folder, load
from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.solve import solve
from testbench.studies.subjects import build_subject


@pytest.fixture(scope="module")
def run():
    return solve(load("dam-break"), "delta", until=0.3)


def judged(case, title, run, scheme=None):
    """The judgement on one of a case's checks, had it made this run."""
    request = Request(case, Choices(schemes=[scheme or case.target_scheme]))
    (experiment,) = build_subject(request).experiments
    (check,) = (each for each in experiment.checks() if each.title == title)
    return decide(check.measure([run]), check.claim, check.evidence)


def test_the_front_is_within_a_tenth_of_martin_and_moyce(run):
    [measured] = load("dam-break").measured
    assert largest_deviation(measured, run) <= 0.1
    assert judged(load("dam-break"), "Published front", run).outcome == "pass"


def test_aligning_removes_a_late_clock_but_not_a_slow_front(run):
    [measured] = load("dam-break").measured
    t, front = np.array(measured.t), np.array(measured.values)
    late = replace(run, t=t + 0.05, quantities={"front": front})
    assert largest_deviation(measured, late) == pytest.approx(0, abs=1e-12)
    assert largest_deviation(measured, replace(late, t=2 * t)) > 0.2


def test_a_run_that_ends_early_does_not_pass(run):
    case = load("dam-break")
    early = replace(run, t=run.t[:130], quantities={"front": run.quantities["front"][:130]})
    assert judged(case, "Published front", early).outcome == "fail"


@pytest.mark.parametrize(("error", "passed"), [(1e-3, True), (2e-3, False), (float("nan"), False)])
def test_targets_bind_only_the_scheme_that_they_are_for(run, error, passed):
    case, run = load("taylor-green"), replace(run, errors={"velocity_error": error})
    assert judged(case, "Velocity error", run).passed is passed
    assert judged(case, "Velocity error", run, "delta").outcome not in ("pass", "fail")


@pytest.fixture
def strict_tank(case_file):
    """Still water that is asked to be stiller than any scheme leaves it."""
    text = (data_folder("cases") / "sph" / "hydrostatic-tank.toml").read_text("utf-8")
    text = text.replace("span = [0, 5]", "span = [0, 0.5]")
    return case_file(text.replace("0.01*sqrt(g*depth)", "1e-12"), "strict.toml")


@pytest.mark.slow
def test_converge_sees_a_missed_target(strict_tank, command):
    done = command("converge", strict_tank, "--json")
    checks = {x["title"]: x["outcome"] for x in json.loads(done.stdout) if x["title"]}
    assert done.exit_code == 1
    assert checks == {
        "No particle passes through a solid": "pass", "Pressure error": "pass", "Max speed": "fail",
    }  # fmt: skip


@pytest.mark.slow
def test_the_gate_sees_a_missed_target(strict_tank, case_file, command):
    strict = strict_tank.read_text("utf-8")
    strict_tank.write_text(strict.replace("1e-12", "1"), "utf-8")
    recipe = case_file('[[cases]]\ncase = "strict.toml"\nstudies = ["energy"]', "gate.toml")
    assert command("gate", recipe, "--update").exit_code == 0
    strict_tank.write_text(strict, "utf-8")
    done = command("gate", recipe)
    assert done.exit_code == 1 and "max speed" in done.stdout


@pytest.mark.parametrize(("last", "passed"), [(2.0, True), (np.nan, False)])
def test_a_dry_gauge_is_compared_as_zero_and_drawn_as_a_gap(run, last, passed):
    sensor = {"source": "", "quantity": "sensor", "t": [0, 1], "values": [0, 2], "tolerance": 0.1}
    changes = {"quantities": {"sensor": {"at": [0.6, 0], "of": "p"}}, "measured": [sensor]}
    case = build_sph_case("dam", load("dam-break").file.model_dump(exclude_none=True) | changes)
    read = replace(run, t=np.array([0.0, 1]), quantities={"sensor": np.array([np.nan, last])})
    assert judged(case, "Published sensor", read).passed is passed
    assert published_chart(case, case.measured[0], [read]).panels[0].series[0].y[0] is None
