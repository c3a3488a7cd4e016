"""`energy` on saved series, whose behaviour is known from how they were made."""

import json
import math
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import testbench as tb
from tests.conftest import installed

DIMER = Path(__file__).with_name("dimer.log")
T = np.linspace(0, 50, 501)


def kepler(method, eccentricity, dt, orbits, every):
    """Return the times and the energies of an orbit, from a plain loop."""
    z, v = 1 - eccentricity + 0j, 1j * math.sqrt((1 + eccentricity) / (1 - eccentricity))
    energies = []

    def force(z):
        return -z / abs(z) ** 3

    for _ in range(round(orbits * 2 * math.pi / dt)):
        energies.append(abs(v) ** 2 / 2 - 1 / abs(z))
        if method == "verlet":
            v += dt / 2 * force(z)
            z += dt * v
            v += dt / 2 * force(z)
        else:
            k1, k2 = force(z), force(z + dt / 2 * v)
            k3 = force(z + dt / 2 * v + dt**2 / 4 * k1)
            k4 = force(z + dt * v + dt**2 / 2 * k2)
            z, v = z + dt * v + dt**2 / 6 * (k1 + k2 + k3), v + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return dt * np.arange(len(energies))[::every], np.array(energies[::every])


def test_a_dimer_jumps_at_its_cut_off_and_does_not_drift(command):
    result = command("energy", DIMER, "--column", "TotEng", "--json")
    (finding,) = json.loads(result.stdout)
    assert (result.exit_code, finding["verdict"], finding["dt"]) == (0, "bounded", 0.001)
    height = 4 * (2.2**-12 - 2.2**-6) / 0.5
    assert [x["size"] for x in finding["jumps"]] == pytest.approx([height, -height], rel=2e-3)
    assert [x["t"] for x in finding["jumps"]] == pytest.approx([0.4, 2.21], abs=0.02)
    assert abs(finding["rate"]) < finding["uncertainty"] < 1e-3
    assert command("energy", DIMER, "--within", "0.01").exit_code == 1


@pytest.mark.parametrize("every", [1, 90])
def test_an_eccentric_orbit_is_bounded_under_verlet_and_decays_under_rk4(every):
    symplectic = tb.energy(kepler("verlet", 0.9, 0.004, 8, every))
    assert (symplectic.verdict, symplectic.jumps) == ("bounded", [])
    t, energy = kepler("rk4", 0.9, 0.004, 8, every)
    result = tb.energy((t, energy))
    assert result.verdict == "decaying"
    assert result.drift == pytest.approx((energy[-1] - energy[0]) / 0.5, rel=0.15)


@pytest.mark.parametrize("cycles", [1.6, 4.3, 9.8, 10.2, 12.3, 77])
def test_an_oscillation_is_no_drift_at_any_period_and_hides_none(cycles):
    for phase in range(6):
        swing = 1 + 1e-4 * np.sin(2 * np.pi * cycles * T / 50 + phase)
        assert tb.energy((T, swing)).verdict == "bounded"
        if cycles > 5:
            assert tb.energy((T, swing + 2e-6 * T)).verdict == "growing"


def test_the_interval_holds_the_rate_in_noise_and_in_a_random_walk():
    noises = 1e-4 * np.random.default_rng(2).normal(size=(60, len(T)))
    drifting = [tb.energy((T, -2 + noise - 1e-5 * T)) for noise in noises]
    assert {x.verdict for x in drifting} == {"decaying"}
    assert sum(abs(x.rate + 1e-5 / 2) <= x.uncertainty for x in drifting) >= 54
    assert {tb.energy((T, 1 + noise)).verdict for noise in noises} == {"bounded"}
    walks = [tb.energy((T, 1 + noise.cumsum())) for noise in noises]
    verdicts = Counter(x.verdict for x in walks)
    assert verdicts["growing"] + verdicts["decaying"] <= 3
    assert sum(abs(x.rate) <= x.uncertainty for x in walks) >= 54


def test_a_jump_in_noise_is_kept_apart_from_the_drift():
    noise = 1e-4 * np.random.default_rng(3).normal(size=len(T))
    result = tb.energy((T, 1 + noise + 3e-3 * (T > 20.05) - 2e-5 * T))
    (jump,) = result.jumps
    assert (jump.t, jump.size) == pytest.approx((20.05, 3e-3), rel=0.05)
    assert result.rate == pytest.approx(-2e-5, rel=0.15)


@pytest.mark.parametrize(
    ("values", "verdict", "reason"),
    [
        (np.full(len(T), 0.1), "conserved", "unclaimed"),
        (1e-9 * T, "growing", "unclaimed"),
        (np.exp(-T), "decaying", "unclaimed"),
        (np.exp(T), "growing", "unclaimed"),
        (np.where(T < 30, 1, np.nan), "diverged", "blows-up"),
        (1 + 1e-6 * np.sin(9 * T) * np.exp(T / 10), "unresolved", "wanders"),
        (1 + 0.05 * np.sin(np.pi * T / 50), "unresolved", "wanders"),
        (1 + T[:5], "unresolved", "too-few-steps"),
    ],
)
def test_other_shapes(values, verdict, reason):
    result = tb.energy({"time": T[: len(values)], "E": values})
    assert (result.verdict, result.reason) == (verdict, reason)


def test_too_few_digits_decide_nothing(tmp_path):
    np.savetxt(tmp_path / "e.txt", np.c_[T, 1 + 1e-6 * T], fmt="%.2f")
    assert tb.energy(tmp_path / "e.txt").reason == "too-few-digits"


def test_several_steps_give_the_order(tmp_path, command):
    steps, files = [0.02, 0.005, 0.01], [tmp_path / f"{name}.csv" for name in "abc"]
    for dt, file in zip(steps, files, strict=True):
        t, energy = kepler("verlet", 0.5, dt, 5, round(0.04 / dt))
        pd.DataFrame({"t": t, "e": 0.5, "Total Energy (J)": energy}).to_csv(file, index=False)
    assert tb.energy(files, dt=steps).dt_exponent == pytest.approx(2, abs=0.05)
    assert tb.energy(files).dt_exponent is None
    assert command("energy", *files, "--dt", "0.02,0.005,0.01", "--order", 2).exit_code == 0
    assert tb.energy(files, dt=steps, order=4)[1].reason == "below-claim"
    every_step = [kepler("verlet", 0.5, dt, 2, 1) for dt in steps]
    assert tb.energy(every_step, order=2)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([DIMER, "--column", "TotEn"], "'TotEng'"),
        ([DIMER, "--method", "rk4"], "method"),
        ([DIMER, "--order", "2"], "order"),
        ([DIMER, DIMER, "--order", "2"], "dt"),
        ([DIMER, DIMER, "--dt", "0.1"], "dt"),
        (["missing.log"], "missing.log"),
        (["pendulum", "--column", "E"], "column"),
        (["pendulum", "--dt", "0.1", "--dt", "0.2"], "dt"),
    ],
)
def test_bad_input_is_named(command, arguments, named):
    result = command("energy", *arguments)
    assert result.exit_code == 2 and named in result.stderr


def test_a_time_that_starts_again_is_refused():
    with pytest.raises(tb.InputError, match="line 502"):
        tb.energy((np.r_[T, T], np.ones(2 * len(T))))


LIQUID = """
units lj
lattice fcc 0.8442
region box block 0 3 0 3 0 3
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 1.44 1 loop geom
pair_style {pair} 2.5
pair_coeff 1 1 1 1
neigh_modify every {every} delay 0 check {check}
fix warm all nvt temp 0.7 0.7 0.2
thermo 20
run 300
unfix warm
fix free all nve
timestep {dt}
thermo {thermo}
run {steps}
run {steps}
run 0
"""


@pytest.mark.slow
def test_real_lammps_logs(tmp_path):
    lammps = installed("lmp", "lmp_serial")

    def log(dt, pair="lj/smooth/linear", every=1, check="yes"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.log"
        script = LIQUID.format(thermo=round(0.04 / dt), steps=round(4 / dt), **locals())
        command = [lammps, "-screen", "none", "-log", path]
        subprocess.run(command, input=script, text=True, check=True, cwd=tmp_path)
        return path

    smooth = tb.energy([log(dt) for dt in (0.008, 0.004, 0.002)], order=2)
    assert [x.dt for x in smooth] == [0.008, 0.004, 0.002]
    assert smooth.dt_exponent == pytest.approx(2, abs=0.25) and smooth[-1].outcome != "fail"
    assert {x.verdict for x in smooth} == {"bounded"}
    assert smooth[0].deviation.x[-1] - smooth[0].deviation.x[0] == pytest.approx(8)
    # Each pair that crosses an unshifted cut-off changes the energy, whatever the step.
    assert abs(tb.energy([log(dt, "lj/cut") for dt in (0.008, 0.004)]).dt_exponent) < 0.7
    # Pairs that a stale list misses come within range with no work done.
    assert tb.energy(log(0.008, every=60, check="no")).verdict in ("growing", "decaying")
