import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import testbench as tb

# Each is exact on a parabola, and takes steps far longer than what it has to find.
EXACT = [
    ("rk4", {"dt": 0.8}),
    ("verlet", {"dt": 2}),
    ("yoshida6", {"dt": 0.7}),
    ("abm4", {"dt": 0.4}),
    ("gauss4", {"dt": 0.8}),
    ("bdf2", {"dt": 0.4}),
    ("dopri5", {}),
    ("ode45", {}),
    ("dop853", {}),
    ("radau5", {}),
    ("taylor", {}),
    ("scipy:RK45", {}),
]
every_method = pytest.mark.parametrize(("method", "settings_"), EXACT, ids=[m for m, _ in EXACT])


def event(when, **keys):
    return "\n".join(
        ["[[events]]", f'when = "{when}"', *(f"{k} = {v}" for k, v in keys.items()), ""]
    )


def times(run):
    return [occurrence.t for occurrence in run.events]


@pytest.fixture
def throw(make_case):
    return lambda *events: make_case([0, 3], "", "".join(events), x=("v", 0), v=("-10", 10))


@pytest.fixture
def ball(make_case):
    def make(end, rest=True, floor=0):
        rules = {"direction": '"falling"', "set": '{ v = "-e*v" }'}
        rules |= {"rest": f"{{ x = {floor}, v = 0 }}"} if rest else {}
        tables = "[parameters]\ne = 0.5\n" + event(f"x - {floor}", **rules)
        return make_case([0, end], "", tables, x=("v", floor + 5), v=("-10", 0), s=("1", 0))

    return make


@every_method
def test_two_roots_in_one_step(method, settings_, throw):
    run = tb.solve(throw(event("x - 4.9875")), method, **settings_)
    assert times(run) == approx([0.95, 1.05], abs=1e-11)


@every_method
def test_near_touch(method, settings_, throw):
    half = math.sqrt(1e-6 / 5)
    passing = tb.solve(throw(event("x - (5 - 1e-6)")), method, **settings_)
    assert times(passing) == approx([1 - half, 1 + half], abs=1e-9)
    assert not tb.solve(throw(event("x - (5 + 1e-6)")), method, **settings_).events


@pytest.mark.parametrize("method", ["dopri5", "tsit5", "dop853", "taylor", "radau5", "scipy:LSODA"])
def test_near_touch_of_a_cosine(method, make_case):
    def crossings(level):
        case = make_case([0, 3], "", event(f"x - {level}"), x=("v", 0), v=("-x", 1))
        return times(tb.solve(case, method, rtol=1e-11, atol=1e-11))

    rise = math.asin(1 - 1e-6)
    assert crossings(1 - 1e-6) == approx([rise, math.pi - rise], abs=1e-5)
    assert crossings(1 + 1e-6) == []


@every_method
def test_start_on_the_surface(method, settings_, throw):
    run = tb.solve(throw(event("x", stop="true")), method, **settings_)
    assert run.status == "stopped"
    assert times(run) == [run.t[-1]] == approx([2], abs=1e-12)


@every_method
def test_hop_shorter_than_a_step(method, settings_, ball):
    settings_ = {"dt": 0.25} if settings_ else {}
    run = tb.solve(ball(8.5), method, parameters={"e": 0.8}, **settings_)
    assert len(run.events) == 13
    assert run.final["x"] == approx(0.01497534288, abs=1e-10)


@every_method
def test_impacts_accumulate_and_the_rest_goes_on(method, settings_, ball):
    run = tb.solve(ball(4), method, **settings_)
    assert run.status == "accumulated"
    assert run.accumulation_time == approx(3, abs=1e-9)
    assert run.final == approx({"x": 0, "v": 0, "s": 4})
    assert run.steps < 500


def test_without_a_rest_the_run_ends_at_the_limit(ball):
    run = tb.solve(ball(4, rest=False))
    assert (run.status, run.t[-1]) == ("accumulated", approx(3, abs=1e-10))
    assert run.final == approx({"x": 0, "v": 0, "s": 3}, abs=1e-9)


@pytest.mark.parametrize("floor", [0, 1000])
@pytest.mark.parametrize("e", [0, 1e-6, 0.01, 0.3, 0.99])
@pytest.mark.parametrize("method", ["dopri5", "taylor", "rk4"])
def test_any_restitution_on_any_floor(e, floor, method, ball):
    run = tb.solve(ball(250, floor=floor), method, parameters={"e": e})
    assert run.accumulation_time == approx((1 + e) / (1 - e), rel=1e-5 if floor else 1e-9)
    assert run.y[0].min() > floor - 1e-9
    assert (run.t[-1], run.final["x"]) == (250, floor)


@pytest.mark.parametrize("method", ["dopri5", "taylor"])
def test_an_elastic_ball_never_accumulates(method, ball):
    run = tb.solve(ball(2000), method, parameters={"e": 1})
    assert run.status == "finished"
    assert times(run) == approx(np.arange(1, 2000, 2))


@pytest.mark.parametrize("method", ["euler", "symplectic-euler", "backward-euler"])
@pytest.mark.parametrize("dt", [0.01, 0.25, 1.3])
def test_first_order_methods_keep_the_ball_above_the_floor(method, dt, ball):
    run = tb.solve(ball(20), method, dt=dt)
    assert (run.t[-1], run.y[0].min()) == (20, approx(0, abs=1e-9))


@pytest.mark.parametrize(("v", "limit"), [(0, 0), (-10, 2), (10, 4)])
def test_a_ball_that_starts_on_the_floor(v, limit, ball):
    run = tb.solve(ball(5), parameters={"x": 0, "v": v})
    assert run.accumulation_time == approx(limit, abs=1e-9)
    assert run.y[0].min() > -1e-12


@pytest.mark.parametrize("method", ["dopri5", "taylor"])
def test_a_kick_wakes_a_resting_ball(method, make_case):
    bounce = event("x", direction='"falling"', set='{ v = "-v/2" }', rest="{ x = 0, v = 0 }")
    case = make_case(
        [0, 6], "", bounce + event("t - 5", set="{ v = 10 }"), x=("v", 5), v=("-10", 0)
    )
    assert tb.solve(case, method).final == approx({"x": 5, "v": 0}, abs=1e-9)


@pytest.mark.parametrize("stop", ["false", "true"])
@pytest.mark.parametrize(
    ("method", "dt"),
    [
        ("euler", 0.001),
        ("rk4", 0.25),
        ("rk4", 0.3),
        ("dopri5", None),
        ("taylor", None),
        ("radau5", None),
    ],
)
def test_events_at_one_instant(method, dt, stop, make_case):
    case = make_case([0, 2], "", event("x", stop=stop) + event("y"), x=("-1", 1), y=("-2", 2))
    assert sorted(tb.solve(case, method, dt=dt).events) == [("x", approx(1)), ("y", approx(1))]


@pytest.mark.parametrize(
    ("method", "dt"),
    [("rk4", 2), ("ab2", 0.3), ("dopri5", None), ("taylor", None), ("scipy:BDF", None)],
)
def test_time_runs_backwards(method, dt, make_case):
    events = event("y - 0.7", stop="true") + event("y - 0.8", stop="true")
    run = tb.solve(make_case([2, 0], "", events, y=("1", 2)), method, dt=dt)
    assert run.events == [("y - 0.8", approx(0.8))]
    assert run.t[-1] == approx(0.8)


@pytest.mark.parametrize(("method", "dt"), [("euler", 10), ("taylor", None)])
def test_hundreds_of_roots_in_one_step(method, dt, make_case):
    case = make_case([0, 10], "", event("sin(100*y)", direction='"rising"'), y=("1", 0.01))
    expected = np.arange(1, 160) * 2 * np.pi / 100 - 0.01
    assert times(tb.solve(case, method, dt=dt)) == approx(expected, abs=1e-12)


def test_creeping_up_to_a_level_is_no_crossing(make_case):
    assert not tb.solve(
        make_case([0, 100], "", event("y - 1"), y=("1 - y", 0)), "rk4", dt=0.1
    ).events


@pytest.mark.parametrize(
    "method", ["heun", "rk4", "verlet", "yoshida6", "abm4", "dopri5", "gauss4"]
)
def test_locating_an_event_keeps_the_order(method, make_case):
    wall = event("x + 0.5", direction='"falling"', set='{ v = "-0.8*v" }')
    case = make_case([0, 9], "", wall, x=("v", 1.0), v=("-sin(x)", 0.0))
    finding = tb.converge(case, method)
    assert finding.verdict == "confirmed"
    assert finding.refined == "dt"
    assert finding.levels[-1].events == 2


@settings(max_examples=60)
@given(
    first=st.floats(0.01, 4),
    gap=st.floats(1e-4, 4),
    g=st.floats(0.1, 100),
    dt=st.floats(0.05, 10),
    method=st.sampled_from(["midpoint", "verlet", "rk4", "trapezoid", "tsit5"]),
)
def test_event_times_on_random_parabolas(first, gap, g, dt, method):
    second = first + gap
    start = {"g": g, "z": -g * first * second / 2, "v": g * (first + second) / 2}
    run = tb.solve("vertical-throw", method, dt=dt, parameters=start)
    assert run.events == [
        ("apex", approx((first + second) / 2, abs=1e-11)),
        ("return", approx(second, abs=1e-11 / gap)),
    ]


def test_events_that_change_nothing_leave_the_solution_alone(make_case):
    run = tb.solve(make_case([0, 6], "", event("sin(2000*t + 1)"), y=("-y", 1)), "euler", dt=0.125)
    assert len(run.events) == int(12001 / math.pi)
    assert run.final["y"] == approx(0.875**48, rel=1e-13)
