import re
from xml.etree import ElementTree

import numpy as np
import pytest

from testbench.base.errors import InputError
from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.kernels import KERNELS
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.solve import solve

EACH_SCHEME = [
    ("rotating-blade", "classic"),
    ("rotating-blade", "delta"),
    ("lid-driven-cavity", "corrected"),
]


@pytest.mark.parametrize(("name", "scheme"), EACH_SCHEME)
def test_neither_threads_nor_frames_change_a_digit(name, scheme):
    case = load(name)
    until = 120 * choose_settings(case, scheme).dt
    one = solve(case, scheme, until=until, threads=1)
    three = solve(case, scheme, until=until, threads=3, frames=7)
    assert one.final == three.final and one.pairs == three.pairs
    assert np.array_equal(one.last.u, three.last.u)


@pytest.mark.parametrize(("name", "scheme"), EACH_SCHEME)
@pytest.mark.parametrize("factor", [6, 100, 1e6])
def test_an_unstable_step_diverges(name, scheme, factor):
    case = load(name)
    run = solve(case, scheme, dt=factor * choose_settings(case, scheme).dt)
    assert (run.status, run.error) == ("diverged", None)
    limit = min(choose_settings(case, scheme).limits().values())
    assert f"{limit:.3g}" in run.message


def test_a_step_just_past_the_limit_is_not_passed_off_as_finished():
    assert solve(load("dam-break"), dt=0.0016).status == "diverged"


@pytest.mark.parametrize(("dt", "until", "steps"), [(0.0003, 0.001, 4), (0.0006, 0.06, 100)])
def test_a_run_ends_on_time(dt, until, steps):
    run = solve(load("dam-break"), dt=dt, until=until)
    assert (run.steps, run.t[-1]) == (steps, until)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"scheme": "detla"}, "'detla'.*'delta'"),
        ({"scheme": "corrected"}, "'corrected'.*rotating-blade"),
        ({"scheme": "delta", "stepper": "leapfrog"}, "stepper.*'leapfrog'"),
        ({"kernel": "gauss"}, "kernel 'gauss'"),
        ({"spacing": 0.03}, r"bodies\[1\].*0\.04"),
        ({"spacing": 1e-200}, "1e-200.*4,000,000"),
        ({"spacing": 4e-4, "smoothing": 12}, "400,000,000"),
        ({"smoothing": 0.5}, r"smoothing.*0\.5"),
        ({"dt": 0}, r"^dt\b.* 0\b"),
        ({"dt": 1e-12}, "1e-12.*100,000,000"),
        ({"threads": 0}, r"^threads\b.* 0\b"),
    ],
)
def test_bad_settings_are_refused(options, named):
    with pytest.raises(InputError, match=named):
        solve(load("rotating-blade"), **options)


def falling(**keys):
    fluid = {"regions": [{"centre": [0, 0], "radius": 0.1}], "gravity": [0, -10]}
    return build_sph_case("drop", {"span": [0, 0.2], "spacing": 0.02, "fluid": fluid} | keys)


def test_a_free_drop_falls_as_a_stone_does():
    final = solve(falling(bounds={"y": [-1, 1]})).final
    assert final["centre_y"] == pytest.approx(-10 * 0.2**2 / 2, rel=1e-9)


def test_losing_all_the_fluid_is_a_failure_whose_energy_is_accounted_for():
    run = solve(falling(span=[0, 1]))
    assert (run.status, run.lost) == ("failed", run.particles)
    assert abs(run.final["residual"]) < 1e-4 * run.quantities["kinetic_energy"].max()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.slow
def test_every_kernel_runs_the_vortex(kernel):
    smoothing = 2.5 if kernel == "poly6" else None
    assert (
        solve(load("taylor-green"), kernel=kernel, smoothing=smoothing, spacing=0.04).error < 0.03
    )


@pytest.mark.parametrize(("stepper", "order"), [("midpoint", 2), ("heun", 2), ("rk4", 4)])
def test_each_stepper_has_its_order_with_a_moving_wall(variant, stepper, order):
    case = variant(
        "hydrostatic-tank", span=[0, 0.02], exact=None, targets=None, tank={"shift": ["100*t^3", 0]}
    )
    u = [
        solve(case, stepper=stepper, spacing=0.04, until=0.02, dt=0.02 / steps).last.u
        for steps in (80, 160, 320)
    ]
    ratio = np.linalg.norm(u[0] - u[1]) / np.linalg.norm(u[1] - u[2])
    assert np.log2(ratio) == pytest.approx(order, abs=0.15)


def test_frames_come_at_regular_times():
    run = solve(load("dam-break"), until=0.1, frames=5)
    assert [frame.t for frame in run.frames] == pytest.approx([0, 0.025, 0.05, 0.075, 0.1])
    assert list(run.to_frame().columns[:2]) == ["t", "kinetic_energy"]


def test_the_paraview_series_holds_the_particles(tmp_path):
    run = solve(load("dam-break"), spacing=0.02, until=0.02, frames=3, vtk=tmp_path / "series")
    listed = ElementTree.parse(tmp_path / "series/dam-break.pvd").findall(".//DataSet")
    assert [float(entry.get("timestep")) for entry in listed] == [0, 0.01, 0.02]
    data = (tmp_path / "series" / listed[-1].get("file")).read_bytes()
    assert f'NumberOfPoints="{200 + len(run.last.solid_x)}"'.encode() in data
    assert run.last.p.tobytes() in data
    assert len(list((tmp_path / "series").iterdir())) == 4


def test_a_folder_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=re.escape(str(tmp_path / "file"))):
        solve(load("dam-break"), vtk=tmp_path / "file")
