"""Arrays whose names differ from a field's, or from the time's, only by a capital."""

import numpy as np
import pytest

import testbench as tb
from testbench.readers.fields import arrays

HEAT, FLOW = tb.mms("heat").exact_u, tb.mms("navier-stokes")
X, Y = np.array(np.meshgrid(*[np.linspace(0, 1, 5)] * 2)).reshape(2, -1)
U, V, P = (exact(X, Y, 0.5) for exact in (FLOW.exact_u, FLOW.exact_v, FLOW.exact_p))
ONES = np.ones_like(X)


def heat(at, **columns):
    return {"x": X, "y": Y, "u": HEAT(X, Y, at), **columns}


@pytest.mark.parametrize("temperature", [300 * ONES, 0.3 * ONES, 0 * ONES, X / 2, X * Y / 3, 0.2])
def test_a_temperature_is_not_the_time(temperature):
    assert tb.verify("heat", heat(0.5, T=temperature), within=1e-9).passed
    assert tb.verify("heat", heat(0.25, T=temperature, Time=0.25), within=1e-9).passed


def test_the_hottest_points_do_not_stand_for_the_field():
    wrong_elsewhere = heat(0.5, T=X / 2) | {"u": HEAT(X, Y, 0.5) + (1 - X)}
    assert tb.verify("heat", wrong_elsewhere, within=1e-3).outcome == "fail"


def test_a_history_in_capitals_has_its_time():
    t = np.repeat([0.1, 0.3], len(X))
    x, y = np.tile(X, 2), np.tile(Y, 2)
    assert tb.verify("heat", {"X": x, "Y": y, "T": t, "U": HEAT(x, y, t)}, within=1e-9).passed
    snapshots = heat(0, T=[0.1, 0.3]) | {"u": HEAT(x, y, t).reshape(2, -1)}
    assert tb.verify("heat", snapshots, within=1e-9).passed


@pytest.mark.parametrize("t", [-1, 0, 0.6, 300, np.inf, np.nan])
def test_a_time_outside_the_span_is_refused(t):
    with pytest.raises(tb.InputError, match=f"t = {t:g}"):
        tb.verify("heat", heat(0.5, t=t))


def test_a_last_step_may_overshoot():
    assert tb.verify("heat", heat(0.51, t=0.51), within=1e-9).passed


@pytest.mark.parametrize(
    "velocity",
    [
        {"U": np.c_[U, V, 0 * U], "V": ONES},
        {"u": np.c_[U, V], "V": ONES},
        {"v": np.c_[U, V], "U": ONES},
        {"V": ONES, "U:0": U, "U:1": V},
        {"U": ONES, "V": ONES, "vx": U, "vy": V},
        {"V": ONES, "U": ONES, "u": U, "v": V},
        {"U": U, "V": V, "U0": ONES},
    ],
    ids=" ".join,
)
def test_a_volume_is_not_a_velocity(velocity):
    assert tb.verify("navier-stokes", {"x": X, "y": Y, "p": P, **velocity}, within=1e-9).passed


def test_a_volume_does_not_stand_in_for_a_missing_velocity():
    with pytest.raises(tb.InputError, match="'v'"):
        tb.verify("navier-stokes", {"x": X, "y": Y, "p": P, "u": U, "V": ONES})


def test_particles_with_a_temperature_a_volume_and_a_mach_number():
    case = tb.load("taylor-green")
    at = case.geometry.regions[0].fill(0.1)[0]
    exact = case.exact.fields(at, case.until)
    saved = {"x": at.real, "y": at.imag, "vx": exact["u"] + at.real / 1e3, "vy": exact["v"]}
    others = dict.fromkeys("TVM", 300 + 100 * at.real)
    plain, found = (tb.verify("taylor-green", each) for each in (saved, saved | others))
    assert [each.error for each in found] == [each.error for each in plain]


def test_a_workbook_is_read_as_a_table(tmp_path, monkeypatch):
    table = arrays.parse_table(b"x,u\n0,1\n1,2\n", "u.XLSX")
    monkeypatch.setattr(arrays, "read_table", lambda path: table)
    [found] = arrays.read_arrays(tmp_path / "u.XLSX", "", "x", "u")
    assert found.table is table
