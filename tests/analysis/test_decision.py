"""That there is one decision, and what evidence can and can't do to it."""

import ast
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import testbench as tb
from testbench.analysis.judge import decide
from testbench.contracts import Defect, MeasureOnly, Note, Obstacle, OrderClaim, Sample
from testbench.results.records import Level

H = 0.5 ** np.arange(3, 8)
SOURCE = Path(tb.__file__).parent


def samples_with_order(order):
    return [Sample(Level(h, 0.1 * h**order)) for h in H]


@pytest.mark.parametrize(
    ("evidence", "right", "too_low"),
    [
        (Note("A remark."), "pass", "fail"),
        (Obstacle("too-coarse", "", blocks="failure"), "pass", "undecided"),
        (Obstacle("events-differ", "", blocks="pass"), "undecided", "fail"),
        (Obstacle("crashed", ""), "undecided", "undecided"),
        (Defect("wrong-coefficients", ""), "fail", "fail"),
    ],
)
def test_what_each_kind_of_evidence_does(evidence, right, too_low):
    outcomes = [
        decide(samples_with_order(order), OrderClaim(2), [evidence]).outcome for order in (2, 1)
    ]
    assert outcomes == [right, too_low]
    assert decide(samples_with_order(0), MeasureOnly(), [evidence]).outcome == "measured"


@pytest.mark.parametrize("kind", [Obstacle, Defect])
@pytest.mark.parametrize("reason", ["as-claimed", "unclaimed"])
def test_no_evidence_can_give_a_pass(kind, reason):
    with pytest.raises(ValueError):
        kind(reason, "")


@given(st.lists(st.floats(-1, 5), min_size=2, max_size=7))
def test_an_undecided_ladder_names_a_run_that_it_lacks(rates):
    errors = 1e-3 * 0.5 ** np.cumsum([0, *rates])
    sizes = 0.5 ** np.arange(len(errors))
    samples = [Sample(Level(*row), floor=1e-7) for row in zip(sizes, errors, strict=True)]
    judgement = decide(samples, OrderClaim(2))
    assert (judgement.next_run is not None) == (judgement.outcome == "undecided")
    assert judgement.next_run not in list(sizes)


def sets_an_outcome(call):
    copied = {"judgement.reason", "finding.reason", "'remark'"}
    for keyword in call.keywords:
        if ast.unparse(call.func) == "replace" and keyword.arg in ("reason", "verdict"):
            return True
        if keyword.arg == "reason" and ast.unparse(keyword.value) not in copied:
            return True
    return False


def test_nothing_but_the_judge_sets_or_rewrites_an_outcome():
    """Elsewhere a finding's reason may only be copied from a judgement or another finding."""
    offences = [
        f"{path.relative_to(SOURCE)}:{node.lineno}"
        for path in SOURCE.rglob("*.py")
        if path.parent.name != "judge"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and sets_an_outcome(node)
    ]
    assert offences == []


def judge_saved_runs(sizes, errors):
    case = tb.Case(lambda t, y: np.cos(t) + 0 * y, (0, 1), [0.0], exact=lambda t: [np.sin(t)])
    times = [np.linspace(0, 1, round(1 / h) + 1) for h in sizes]
    runs = [(t, np.sin(t) + e * np.sin(1) * t**2) for t, e in zip(times, errors, strict=True)]
    return tb.verify(case, *runs, order=2)


def judge_table(sizes, errors):
    return tb.gci({"h": sizes, "error": errors}, order=2)


def judge_fields(sizes, errors):
    exact, grids = tb.mms("poisson").exact_u, []
    for h, error in zip(sizes, errors, strict=True):
        x, y = np.meshgrid(*[np.linspace(0, 1, round(1 / h) + 1)] * 2)
        grids.append({"x": x, "y": y, "u": exact(x, y) + error * np.cos(x * y)})
    return tb.verify("poisson", grids, order=2)


def judge_particles(sizes, errors):
    case, clouds, generator = tb.load("taylor-green"), [], np.random.default_rng(0)
    for h, error in zip(sizes, errors, strict=True):
        x, y = (axis.ravel() for axis in np.meshgrid(*[np.arange(h / 2, 1, h)] * 2))
        x, y = np.array([x, y]) + 0.2 * h * generator.uniform(-1, 1, (2, len(x)))
        exact = case.exact.fields(x + 1j * y, case.until)
        clouds.append({"x": x, "y": y, **{k: exact[k] + error * (2 + x) / 3 for k in "uv"}})
    return tb.verify(case, clouds, order=2)


@pytest.mark.parametrize(
    ("rates", "outcome"),
    [
        ([1.75, 1.88], "pass"),
        ([1.55, 1.7], "undecided"),
        ([0.4, 0.9, 1.1], "undecided"),
        ([1.04, 1.02], "fail"),
        ([1.8, 1.45, 1.2], "fail"),
        ([3, 3], "pass"),
    ],
)
@pytest.mark.parametrize("way_in", [judge_saved_runs, judge_table, judge_fields, judge_particles])
def test_the_same_errors_get_the_same_outcome_by_every_way_in(way_in, rates, outcome):
    errors = 0.05 * 0.5 ** np.cumsum([0, *rates])
    findings = way_in(H[: len(errors)], errors)
    assert {finding.outcome for finding in findings} == {outcome}
