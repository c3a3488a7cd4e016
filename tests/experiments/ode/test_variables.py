"""A DAE's variables are judged one by one. The orders are from Hairer and Wanner, chapter VII."""

import math
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import testbench as tb

STEPS = 20, 40, 80, 160, 320
RADAU3 = 'order = 3\na = [["5/12", "-1/12"], ["3/4", "1/4"]]\nb = ["3/4", "1/4"]\n'


def by_variable(result, field="outcome"):
    return {finding.field: getattr(finding, field) for finding in result}


def rattle(steps, projects=True, gravity=1):
    h, force = 1 / steps, np.array([0, -gravity])
    q, p = np.array([1.0, 0]), np.zeros(2)
    rows = [[0, *q, *p]]
    for i in range(1, steps + 1):
        free = q + h * p + h * h / 2 * force
        new = free - (free @ q - math.sqrt((free @ q) ** 2 - free @ free + 1)) * q
        q, p = new, (new - q) / h + h / 2 * force
        if projects:
            p = p - (p @ q) * q
        rows.append([i * h, *q, *p])
    return pd.DataFrame(rows, columns=list("txyuv"))


def radau5_table(steps):
    return tb.solve("pendulum-index3", "radau5", dt=1 / steps).to_frame()


@pytest.mark.parametrize(
    ("index", "method", "orders"),
    [
        (1, "radau5", [5, 5, 5, 5, 5]),
        (2, "radau5", [5, 5, 5, 5, 3]),
        (3, "radau5", [5, 5, 3, 3, 2]),
        (3, "bdf2", [2, 2, 2, 2, 2]),
        (3, "backward-euler", [1, 1, 1, 1, 1]),
        (3, "tableau", [3, 3, 2, 2, 1]),
    ],
)
def test_each_variable_has_the_order_of_its_index(index, method, orders, tmp_path):
    if method == "tableau":
        method = tmp_path / "radau3.toml"
        method.write_text(RADAU3)
    result = tb.converge(f"pendulum-index{index}", method)
    assert result
    assert [finding.expected_order for finding in result] == orders
    assert [finding.order for finding in result] == approx(orders, abs=0.25)
    assert len({finding.id for finding in result}) == 5


def test_a_multiplier_that_is_wrong_on_the_first_step_only():
    """From a moving start, backward Euler's first tension is half of what it should be."""
    assert tb.converge("pendulum-index3", "backward-euler", parameters={"v": -1, "lam": 1})


def test_a_claim_by_name_is_for_that_variable_alone():
    result = tb.converge("pendulum-index3", "radau5", order={"lam": 3})
    assert by_variable(result) == dict.fromkeys("xyuv", "pass") | {"lam": "fail"}


def test_a_fault_in_the_positions_does_not_hide_behind_the_multipliers_error():
    tables = [radau5_table(steps) for steps in STEPS]
    for steps, table in zip(STEPS, tables, strict=True):
        table["x"] += 1e-2 * table["t"] / steps**3
    outcomes = by_variable(tb.verify("pendulum-index3", *tables, order=5))
    assert outcomes.pop("x") == "fail"
    assert "fail" not in outcomes.values()


def test_a_multiplier_from_the_step_before_fails():
    tables = [radau5_table(steps) for steps in STEPS]
    for table in tables:
        table["lam"] = table["lam"].shift(fill_value=0)
    result = tb.verify("pendulum-index3", *tables, order=5)
    assert (result.field, result.outcome, result.order) == ("lam", "fail", approx(1, abs=0.1))


def test_a_missing_variable_is_undecided_unless_it_is_skipped():
    tables = list(map(rattle, STEPS))
    reasons = by_variable(tb.verify("pendulum-index3", *tables, order=2), "reason")
    assert reasons == dict.fromkeys("xyuv", "as-claimed") | {"lam": "states-missing"}
    skipped = tb.verify("pendulum-index3", *tables, order=2, skip="lam")
    assert skipped
    assert by_variable(skipped, "limits") == {name: ["state:lam"] for name in "xyuv"}


def test_an_order_that_some_sound_method_has_fails_only_if_claimed_by_name():
    tables = [rattle(steps, projects=False) for steps in STEPS]
    for order, outcome in (2, "undecided"), ({"u": 2}, "fail"):
        result = tb.verify("pendulum-index3", *tables, order=order, skip="lam")
        assert by_variable(result)["u"] == outcome


def test_other_equations_fail():
    tables = [rattle(steps, gravity=1.01) for steps in STEPS]
    result = tb.verify("pendulum-index3", *tables, order=2, skip="lam")
    assert set(by_variable(result, "reason").values()) == {"error-stalls"}


def test_one_run_is_held_to_a_bound_in_each_variable():
    result = tb.verify("pendulum-index3", radau5_table(32), within=2e-5)
    assert by_variable(result) == dict.fromkeys("xyuv", "pass") | {"lam": "fail"}


def test_a_function_that_makes_a_run():
    def run(steps):
        return rattle(steps)

    result = tb.verify("pendulum-index3", run, order=2, skip="lam")
    assert by_variable(result, "reason") == dict.fromkeys("xyuv", "as-claimed")


@pytest.mark.parametrize("factor", [2, -1])
def test_a_multiplier_of_another_size_or_sign_fails(factor):
    tables = [radau5_table(steps) for steps in STEPS]
    for table in tables:
        table["lam"] *= factor
    result = tb.verify("pendulum-index3", *tables, order=5)
    assert (result.field, result.reason) == ("lam", "error-stalls")


def runs_with_errors(errors, counts=STEPS):
    """Return a case of index 2, and its true solution with `errors(h)` added in proportion to t."""

    def driven(t, state):
        x, y, z = state
        return [z, -y, x - math.sin(t)]

    runs = []
    for steps in counts:
        t = np.linspace(0, 1, steps + 1)
        true = np.array([np.sin(t), np.exp(-t), np.cos(t)])
        runs.append((t, true + np.outer(errors(1 / steps), t)))
    return tb.Case(driven, (0, 1), [0, 1, 1], mass=[1, 1, 0], names="x y z"), *runs


@pytest.mark.parametrize(
    ("orders", "outcomes"),
    [
        ([2, 2, 1], ["undecided"] * 3),
        ([3, 3, 1], ["pass", "pass", "undecided"]),
        ([2, 2, 2], ["fail", "fail", "pass"]),
        ([1, 1, 1], ["fail"] * 3),
    ],
)
def test_only_the_orders_of_a_diagonally_implicit_method_are_excused(orders, outcomes):
    result = tb.verify(*runs_with_errors(lambda h: h ** np.array(orders)), order=3)
    assert [finding.outcome for finding in result] == outcomes


@pytest.mark.parametrize(("each_step", "fails"), [(2e-15, False), (1e-11, True)])
def test_a_few_roundings_left_by_each_newton_iteration_are_no_fault(each_step, fails):
    counts = 20 * 2 ** np.arange(11)
    given = runs_with_errors(lambda h: np.full(3, h**3 + each_step / h), counts)
    assert (tb.verify(*given, order=3).outcome == "fail") == fails


def test_a_multiplier_that_is_zero_throughout():
    """Gear, Gupta and Leimkuhler's form of the pendulum has one."""

    def stabilised(t, state):
        x, y, u, v, lam, mu = state
        return [u - mu * x, v - mu * y, -lam * x, -lam * y - 1, x * u + y * v, x * x + y * y - 1]

    case = tb.Case(stabilised, (0, 1), [1, 0, 0, 0, 0, 0], mass=[1, 1, 1, 1, 0, 0])
    result = tb.converge(case, "radau5")
    assert result
    assert [finding.variable_index for finding in result] == [1, 1, 1, 1, 2, 2]


@pytest.mark.slow
def test_a_program(tmp_path):
    program = tmp_path / "euler.py"
    program.write_text(
        "import math, sys\n"
        "n = int(sys.argv[1]); h = 1 / n; x, y, u, v = 1, 0, 0, 0\n"
        "print('t x y u v lam'); print(0, 1, 0, 0, 0, 0)\n"
        "for i in range(1, n + 1):\n"
        "    a, b = x + h * u, y + h * v - h * h; r = math.hypot(a, b)\n"
        "    u, v, x, y = (a / r - x) / h, (b / r - y) / h, a / r, b / r\n"
        "    print(i * h, x, y, u, v, (r - 1) / h**2)\n"
    )
    command = [sys.executable, str(program), "{steps}"]
    assert tb.verify("pendulum-index3", command=command, order=1, out=tmp_path / "report")


def test_constraints_are_followed_like_invariants():
    result = tb.energy("pendulum-index1", "backward-euler", dt=0.01, until=20)
    found = {finding.invariant: (finding.verdict, finding.outcome) for finding in result}
    assert found["lam"] == ("conserved", "pass")
    assert found["length"][0] == "decaying"


def test_studies_that_do_not_apply_decline(command, tmp_path):
    for words in ["stability"], ["demo", "--out", str(tmp_path / "demo")]:
        result = command(words[0], "pendulum-index3", *words[1:])
        assert (result.exit_code, "pendulum-index3" in result.output) == (2, True)


@pytest.mark.slow
def test_advice_and_a_report(tmp_path):
    assert tb.advise("akzo-nobel", 1e-6)[0].method == "radau5"
    assert tb.report("akzo-nobel", out=tmp_path / "report", jobs=1).passed
