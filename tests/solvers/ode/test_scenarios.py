"""The tutorials' own runs. Expected values are closed forms, or the figures of the scenarios."""

import math

import numpy as np
import pytest
from pytest import approx

import testbench as tb

G = 9.80665
IMPACTS = [
    (2.224316832959398, 10.61847446670189),
    (4.391352438408763, 9.556627020031702),
    (6.341684483313192, 8.600964318028531),
    (8.096983323727178, 7.740867886225678),
    (9.676752280099766, 6.96678109760311),
]


def test_free_fall_reaches_the_ground():
    (event,) = tb.solve("free-fall", "rk4").events
    assert event.t == approx(4.947038418232698, abs=1e-12)
    assert tb.solve("free-fall", "rk4", until=event.t).final["v"] == approx(-48.51387430416169)


def test_apex_and_return_do_not_stop_the_throw():
    run = tb.solve("vertical-throw", "verlet")
    assert run.status == "finished"
    assert dict(run.events) == approx({"apex": 5.098581064889641, "return": 10.19716212977928})
    top = tb.solve("vertical-throw", "verlet", until=run.events[0].t)
    assert top.final["z"] == approx(127.464526622241, abs=1e-10)


@pytest.mark.parametrize(
    ("method", "z"),
    [("symplectic-euler", 51.50677725), ("euler", 52.830675 + G * 9 * 0.015), ("heun", 52.830675)],
)
def test_the_two_eulers_miss_the_throw_on_opposite_sides(method, z):
    run = tb.solve("vertical-throw", method, until=9)
    assert run.steps == 300
    assert run.final["z"] == approx(z, abs=1e-10)


@pytest.mark.parametrize("launch", [10, 20, 30, 40, 50])
def test_five_balls(launch):
    run = tb.solve("vertical-throw", parameters={"launch": launch})
    assert run.y[0] == approx(launch * run.t - G * run.t * (run.t + 0.03) / 2, abs=1e-10)


def spring_energy(run):
    energy = run.y[1] ** 2 + 100 * (run.y[0] - 0.0980665) ** 2
    return energy / energy[0]


def test_hanging_spring_exactly():
    run = tb.solve("hanging-spring", "dop853", rtol=1e-14, atol=1e-14)
    assert run.final == approx({"x": 8.13032498807788, "v": 58.76317777241382}, abs=1e-10)
    assert np.hypot(run.y[0] - 0.0980665, run.y[1] / 10) == approx(9.952300590236523)
    assert run.error < 1e-12


def test_hanging_spring_as_the_tutorial_steps_it():
    run = tb.solve("hanging-spring")
    assert (run.method, run.steps) == ("symplectic-euler", 1000)
    assert run.final == approx({"x": 8.600770211571565, "v": 55.18548894248486}, abs=1e-11)
    energy = spring_energy(run)
    assert (energy.min(), energy.max()) == approx((0.9429, 1.0421), abs=1e-4)
    xi, v = run.y[0] - 0.0980665, run.y[1]
    shadow = v**2 + 100 * xi**2 - 0.01 * 100 * xi * v
    assert shadow == approx(shadow[0], rel=1e-12)


def test_hanging_spring_at_and_about_its_limit():
    def swing(dt, steps):
        return np.abs(tb.solve("hanging-spring", dt=dt, until=dt * steps).y[0]).max()

    assert swing(0.199, 4000) < 1.01 * swing(0.199, 1000)
    assert swing(0.2, 2000) / swing(0.2, 1000) == approx(2, rel=0.01)
    assert swing(0.201, 200) / swing(0.201, 100) > 1e8


def test_forward_euler_pumps_the_spring():
    run = tb.solve("hanging-spring", "euler")
    assert run.final["x"] == approx(822.9391996217078, rel=1e-12)
    assert spring_energy(run) == approx(1.01 ** np.arange(1001), rel=1e-11)
    assert spring_energy(run)[-1] == approx(20959.1556, abs=1e-4)


@pytest.mark.parametrize("method", ["euler", "symplectic-euler", "verlet", "rk4", "ode45"])
def test_uniform_motion_is_exact(method):
    run = tb.solve("uniform-motion", method)
    assert run.y[0] == approx(20 + 4 * run.t, rel=1e-14)


def test_projectile_frame_by_frame():
    run = tb.solve("projectile")
    assert run.y[0] == approx(5 * run.t)
    assert run.y[1] == approx(12 * run.t - 0.25 * run.t * (run.t + 1) / 2, abs=1e-12)


def test_eulers_circle_is_shifted_and_closes():
    run = tb.solve("circular-motion")
    half = math.pi / 60
    centre = run.y[:, :-1].mean(axis=1, keepdims=True)
    assert np.hypot(*(run.y - centre)) == approx(100 * half / math.sin(half))
    assert np.hypot(*centre[:, 0]) == approx(100 * half, rel=1e-3)
    assert run.y[:, -1] == approx([100, 0], abs=1e-11)
    assert run.error > 0.1  # though it is zero at the end


def test_eulers_rotation_spirals_out():
    radius = np.hypot(*tb.solve("circular-rotation").y)
    assert radius[1:] / radius[:-1] == approx(math.sqrt(1 + (math.pi / 30) ** 2))


@pytest.mark.parametrize("k", [0.1, 1, 3.9])
def test_frame_spring_period(k):
    xi = tb.solve("frame-spring", parameters={"k": k}).y[0] - 200
    turn = math.acos(1 - k / 2)
    assert xi[2:] + xi[:-2] == approx(2 * math.cos(turn) * xi[1:-1], abs=1e-9)
    if k == 1:
        assert xi[6:] == approx(xi[:-6])


def test_frame_spring_blows_up_past_four():
    assert abs(tb.solve("frame-spring", parameters={"k": 4.1}).final["x"]) > 1e15


def test_bouncing_ball():
    run = tb.solve("bouncing-ball")
    assert (run.method, run.status) == ("ode45", "finished")
    assert [event.t for event in run.events] == approx([t for t, _ in IMPACTS], abs=1e-11)
    assert run.final == approx({"y": 1.739999571582825, "v": 3.798953442580815}, abs=1e-10)
    for event, (_, speed) in zip(run.events, IMPACTS, strict=True):
        assert run.y[1, run.t == event.t] == approx([-speed / 0.9, speed])


def test_bouncing_ball_comes_to_rest():
    run = tb.solve("bouncing-ball", until=30)
    assert (run.status, run.t[-1], run.final) == ("accumulated", 30, {"y": 0, "v": 0})
    assert run.accumulation_time == approx(23.89467288745305, abs=1e-10)
    assert run.steps < 1000
    assert run.y[0].min() > -1e-12
    assert run.error < 1e-10


def test_ode45_follows_matlabs_rules(make_case):
    case = make_case([0, 20], y=("-y", 1.0))
    run = tb.solve(case, "ode45")
    assert len(run.t) == 4 * run.steps + 1
    steps = np.diff(run.t[::4])
    assert steps[0] == approx(0.8 * 1e-3**0.2)
    assert steps[:-1].max() <= 2 + 1e-12
    assert (steps[1:] / steps[:-1]).max() <= 5
    assert run.y[0] == approx(np.exp(-run.t), abs=1e-3)
    flat = tb.solve(make_case([0, 20], y=("0", 1.0)), "ode45")
    assert flat.t[::4] == approx(np.arange(0, 21, 2))
