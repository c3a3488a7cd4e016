"""Time series, and the histories that flow solvers write."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

import testbench as tb

H = {"h": [0.4, 0.2, 0.1]}


def lorenz(t, y):
    return np.array([10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]])


def heun(steps, end):
    h, path = end / steps, [np.array([-6.0, -7, 22])]
    for _ in range(steps):
        slope = lorenz(0, path[-1])
        path.append(path[-1] + h / 2 * (slope + lorenz(0, path[-1] + h * slope)))
    return {"t": np.linspace(0, end, steps + 1)} | dict(zip("xyz", np.transpose(path), strict=True))


def test_chaotic_runs_part_and_the_band_holds_on_both_sides():
    runs = [heun(steps, 20) for steps in (5000, 10_000, 20_000)]
    x = tb.gci(runs)[0]
    t = runs[-1]["t"]
    exact = solve_ivp(lorenz, (0, 20), [-6, -7, 22], "DOP853", t, rtol=1e-12, atol=1e-12).y[0]
    errors = np.abs(x.pointwise.values - exact)
    assert x.order == pytest.approx(2, abs=0.2)
    assert errors[t < x.parts_at].max() < 2 < errors[t < x.parts_at + 4].max()
    assert np.mean(errors <= x.pointwise.uncertainty) > 0.99


def test_runs_that_stay_together_do_not_part():
    result = tb.gci([heun(steps, 1) for steps in (200, 400, 800)], order=2)
    assert result.passed and [each.parts_at for each in result] == [None] * 3


def test_different_end_times_are_refused():
    with pytest.raises(tb.InputError, match=r"1\.2"):
        tb.gci([heun(200, 1), heun(400, 1), heun(800, 1.2)])


def test_series_that_are_saved_at_the_same_times_need_their_steps():
    runs = [{name: x[:: n // 20] for name, x in heun(n, 1).items()} for n in (200, 400, 800)]
    with pytest.raises(tb.InputError, match="--size"):
        tb.gci(runs)
    assert tb.gci(runs, size={"steps": [200, 400, 800]}, order=2)
    stated = [run | {"dt": dt} for run, dt in zip(runs, (4e-3, 2e-3, 1e-3), strict=True)]
    assert tb.gci(stated, order=2)


HISTORY_FORMATS = {
    "SU2": ('"Time_Iter","Inner_Iter",  "rms[Rho]" ,  "CD"  ,  "CSF"', "0, {i}, {log}, {cd}, 0"),
    "Fluent's report": ('"cd-rfile"\n"Iteration" "cd"\n("Iteration" "cd")', "{i} {cd}"),
    "Fluent's transient report": (
        '"cd-rfile"\n"Time Step" "cd etc.."\n("Time Step" "cd" "flow-time" "delta-time")',
        "{i} {cd} {i}e-2 0.01",
    ),
    "Fluent's console": (
        "Hybrid initialization is done.\n\n  iter  continuity  x-velocity  k  cd  time/iter",
        "  {i}  {res:.4e}  {res:.4e}  {res:.4e}  {cd}  0:00:14  149\n Reversed flow on 27 faces.",
    ),
    "OpenFOAM": ("# Force coefficients\n# magUInf : 1.0e+00\n#\n# Time \tCd \tCs", "{i}\t{cd}\t0"),
    "OpenFOAM's probes": ("# Probe 0 (0.1 0.1 0)\n#  Probe  0\n#  Time", "{i}  ({cd} 0 0)"),
}


@pytest.mark.parametrize("style", HISTORY_FORMATS)
def test_a_history_gives_its_final_value(style, tmp_path):
    header, row = HISTORY_FORMATS[style]
    for h, length in zip(H["h"], (200, 250, 300), strict=True):
        rows = [
            row.format(i=i, log=-i / 20, res=0.9**i, cd=f"{1 + h * h + 0.9**i:.10f}")
            for i in range(1, length)
        ]
        (tmp_path / f"{h}.dat").write_text("\n".join([header, *rows]))
    (drag,) = tb.gci([tmp_path / f"{h}.dat" for h in H["h"]], size=H, order=2)
    assert drag.outcome == "pass"
    assert (drag.extrapolated, drag.gci) == pytest.approx((1, 0.0125 / 1.01), rel=1e-5)


def test_iterative_error_goes_into_the_band_and_proves_nothing():
    i = np.arange(1, 300)
    rates = (0.9, 0.95, 0.987)
    runs = [{"iter": i, "cd": 1 + h * h + r**i} for h, r in zip(H["h"], rates, strict=True)]
    result = tb.gci(runs, size=H, order=2)
    assert result.reason == "other-floor" and "iterative error" in result.message
    assert 1 <= result.run_errors[0] / 0.987**299 <= 1.5
    assert result.uncertainty >= result.values[0] - 1


def shedding(random, h, name="Cd", noise=0.0):
    t = np.arange(0, 200, 0.1)
    wave = 0.2 * np.tanh(t / 10) * np.sin(1.1 * t + random.uniform(0, 6))
    turbulence = noise * lfilter([1], [1, -0.9], random.normal(size=len(t)))
    return {"time": t, name: 1.3 + h * h + np.exp(-t / 8) + wave + turbulence}


@pytest.mark.parametrize("name", ["Cd", "probe"])
def test_an_oscillating_history_gives_its_mean_after_the_start_up(name):
    random = np.random.default_rng(0)
    result = tb.gci([shedding(random, h, name) for h in H["h"]], size=H, order=2)
    assert result.passed and result.values == pytest.approx([1.31, 1.34, 1.46], abs=2e-4)
    assert 20 < result.histories[0].averaged_from <= 100


def test_the_sampling_error_holds_and_noise_never_fails_a_claim():
    random = np.random.default_rng(1)
    found = [
        tb.gci([shedding(random, h, noise=0.03) for h in H["h"]], size=H, order=2)
        for _ in range(40)
    ]
    misses = np.abs([np.subtract(each.values, [1.31, 1.34, 1.46]) for each in found])
    errors = np.array([each.run_errors for each in found])
    assert np.mean(misses <= errors) >= 0.9 and np.median(errors) < 6 * np.median(misses)
    assert all(each.uncertainty >= abs(each.values[0] - 1.3) for each in found)
    assert {each.outcome for each in found} == {"undecided"}
