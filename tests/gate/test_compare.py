import pytest

from testbench.contracts import Sample
from testbench.gate import measures
from testbench.gate.baseline import reproducible_values
from testbench.gate.compare import compare
from testbench.gate.settings import Thresholds
from testbench.results.records import CaseResult, Convergence, Drift, Level, Stability

DEFAULTS = Thresholds()


def error(value, thresholds=DEFAULTS):
    return measures.error_measures(Sample(Level(1, value), 1e-13), CaseResult("c"), thresholds)


def steps(count, exact=False):
    counts = {"steps": count}
    return measures.work_measures(counts if exact else {}, {} if exact else counts, DEFAULTS)


def order(verdict, value):
    return measures.order_measures(
        Convergence("c", "m", verdict, value, 4, "Why.", [], reason="unclaimed"), DEFAULTS, "order"
    )


def limit(verdict, value, agrees=True):
    reason = "as-predicted" if agrees else "against-prediction"
    return measures.stability_measures(
        Stability("c", "m", verdict, value, value, agrees, "", reason=reason), DEFAULTS
    )


def drift(verdict, value):
    return measures.drift_measures(
        Drift("c", "m", "energy", verdict, value, value, "", reason="unclaimed"), DEFAULTS
    )


@pytest.mark.parametrize(
    ("before", "after", "results"),
    [
        (error(1e-6), error(1.09e-6), "pass"),
        (error(1e-6), error(1.11e-6), "fail"),
        (error(1e-6), error(1e-7), "improved"),
        (error(1e-6), error(float("nan")), "fail"),
        (error(1e-6), error(float("inf")), "fail"),
        (error(1e-6), error(1.9e-6, Thresholds(error=1)), "pass"),
        (error(1.23456e-6), error(1.23456e-6, Thresholds(error=0)), "pass"),
        (error(1e-16), error(9e-13), "pass"),
        (error(9e-13), error(1.1e-12), "pass"),
        (error(1e-16), error(1e-10), "fail"),
        (error(1e-10), error(1e-16), "improved"),
        (steps(10**6), steps(10**6 + 1, exact=True), "fail"),
        (steps(1000), steps(1015), "pass"),
        (steps(1000), steps(1080), "fail"),
        (steps(1000), {}, "fail"),
        (order("higher", 4.3), order("confirmed", 4.0), "pass pass"),
        (order("confirmed", 4.0), order("lower", 2.0), "fail fail"),
        (order("confirmed", 4.0), order("unresolved", None), "fail fail"),
        (order("confirmed", 4.0), order("exact", None), "improved"),
        (order("lower", 2.0), order("diverged", None), "fail fail"),
        (limit("conditional", 0.2), limit("conditional", 0.19), "pass fail"),
        (limit("conditional", 0.2), limit("conditional", 0.3, False), "fail improved"),
        (limit("always", None), limit("conditional", 0.2), "fail new"),
        (drift("conserved", 1e-15), drift("conserved", 1e-13), "pass pass"),
        (drift("bounded", 1e-3), drift("growing", 1e-3), "fail pass"),
        (drift("decaying", 1e-3), drift("growing", 1e-3), "fail pass"),
    ],
)
def test_what_counts_as_a_change(before, after, results):
    checks = compare({"s": reproducible_values(before, [])}, {"s": after})
    assert " ".join(check.result for check in checks) == results


def test_a_renamed_subject_fails():
    checks = compare({"old": {"steps": 1}}, {"renamed": steps(1)})
    assert [(check.name, check.result) for check in checks] == [("old", "fail"), ("renamed", "new")]


def test_only_digits_that_survive_rounding_are_stored():
    assert reproducible_values(error(1.23456e-6), [error(1.23457e-6)]) == {"error": 1.235e-6}
    assert reproducible_values(error(3e-16), [error(5e-15)]) == {"error": "round-off"}
    assert reproducible_values(error(0.3), [error(0.9)]) == {"error": "chaotic"}
    assert reproducible_values(steps(1000), [steps(1010)]) == {"steps": [980, 1030]}


def test_what_rounding_can_do_is_allowed_and_no_more():
    ranged = {"s": reproducible_values(steps(1000), [steps(1010)])}
    assert [compare(ranged, {"s": steps(n)})[0].result for n in (1045, 1080)] == ["pass", "fail"]
    either = {"s": reproducible_values(drift("bounded", 1e-3), [drift("growing", 1e-3)])}
    results = [compare(either, {"s": drift(v, 1e-3)})[0].result for v in ("growing", "unresolved")]
    assert results == ["pass", "fail"]
