"""One saved run: how wrong it is, where, and which method made it."""

import json
import re

import numpy as np
import pytest

import testbench as tb

T = np.linspace(0, 2, 101)
EULER = (1 - 0.02j) ** np.arange(101)
"""For x + i·v on a spring."""


@pytest.fixture
def spring(make_case):
    return make_case([0, 2], x=("v", 1), v=("-x", 0))


@pytest.fixture
def judged(spring, tmp_path):
    def judge(*columns, form="%.17g", case=spring, **claims):
        np.savetxt(tmp_path / "run.txt", np.column_stack(columns), form)
        return tb.verify(case, tmp_path / "run.txt", **claims)

    return judge


@pytest.mark.parametrize(
    ("within", "verdict", "outcome"),
    [(None, "observed", "measured"), (1.01, "within", "pass"), (0.99, "outside", "fail")],
)
def test_the_error_and_its_place(judged, within, verdict, outcome):
    error = EULER - np.exp(-1j * T)
    found = judged(T, EULER.real, EULER.imag, within=within and within * np.abs(error.imag).max())
    assert (found.verdict, found.outcome) == (verdict, outcome)
    assert found.error == pytest.approx(np.abs(error.imag).max(), rel=1e-3)
    assert (found.field, found.worst_at) == ("v", {"t": T[np.abs(error.imag).argmax()]})
    assert (found.identified, found.dt) == ("euler", 0.02)


def rk4(f, y, h, n):
    rows = [np.array(y)]
    for _ in range(n):
        k = [f(y := rows[-1])]
        k += [f(y + h / 2 * k[0])]
        k += [f(y + h / 2 * k[1])]
        rows.append(y + h / 6 * (k[0] + 2 * k[1] + 2 * k[2] + f(y + h * k[2])))
    return np.array(rows)


def test_every_tenth_row_is_enough(judged, make_case):
    rows = rk4(lambda y: np.array([y[1], -9 * np.sin(y[0])]), [2.0, 0], 0.02, 100)
    found = judged(T[::10], rows[::10], case=make_case([0, 2], x=("v", 2), v=("-9*sin(x)", 0)))
    assert (found.identified, found.dt) == ("rk4", 0.02)
    assert "10 steps" in found.message


@pytest.mark.parametrize("growth", [(1 - 0.7j * 0.02) / (1 + 0.3j * 0.02), np.exp(-0.02j)])
@pytest.mark.parametrize("every", [1, 10])
def test_no_method_is_named_for_rows_that_follow_none(judged, growth, every):
    z = growth ** np.arange(0, 101, every)
    found = judged(T[::every], z.real, z.imag)
    assert (found.identified, found.dt) == (None, None)


@pytest.mark.parametrize(
    ("rows", "form", "within", "reason"),
    [
        (slice(50), "%.17g", 1e-3, "stops-short"),
        (slice(-1, None), "%.17g", 1e-3, "meets-target"),
        (slice(None), "%.3f", 1e-3, "meets-target"),
        (slice(None), "%.3f", 1e-6, "too-few-digits"),
        (slice(None), "%.17g", 1e-17, "round-off"),
    ],
)
def test_what_the_true_solution_can_vouch_for(judged, rows, form, within, reason):
    t = T[rows]
    assert judged(t, np.cos(t), -np.sin(t), form=form, within=within).reason == reason


def test_a_run_that_blew_up_is_not_within_anything(judged):
    x = np.where(T < 1.5, np.cos(T), np.nan)
    assert judged(T, x, -np.sin(T), within=1).outcome == "fail"
    assert judged(T, x, -np.sin(T)).outcome == "undecided"


def test_one_run_confirms_no_order(judged):
    assert judged(T, EULER.real, EULER.imag, order=1).reason == "too-few-runs"


def test_on_the_command_line_with_a_report(command, tmp_path, spring):
    np.savetxt(tmp_path / "run.csv", np.column_stack([EULER.real, EULER.imag, T]), delimiter=",")
    arguments = ["verify", tmp_path / "case.toml", tmp_path / "run.csv", "--within"]
    (found,) = json.loads(command(*arguments, 0.1, "--json").stdout)
    assert (found["outcome"], found["identified"]) == ("pass", "euler")
    assert command(*arguments, 0.01, "--out", tmp_path / "out").exit_code == 1
    page = (tmp_path / "out/report.html").read_text()
    assert "0.01 allowed" in page
    assert not re.search(r">Order\b|(?i:observed|and) order", page)
