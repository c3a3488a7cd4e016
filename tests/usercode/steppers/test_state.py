"""Steppers that remember earlier steps start afresh for each run, wherever they keep them."""

import itertools

import numpy as np
import pytest

import testbench as tb

AB2 = """
import collections, functools, types

def ab2(f, t, y, h, last):
    k = f(t, y)
    return k, y + h / 2 * (k + f(t + h, y + h * k) if last is None else 3 * k - last)

class Class:
    last = None
    def __call__(self, f, t, y, h):
        self.last, y = ab2(f, t, y, h, self.last)
        return y

class Slotted:
    __slots__ = ("last",)
    def step(self, f, t, y, h):
        self.last, y = ab2(f, t, y, h, getattr(self, "last", None))
        return y

class Shared:
    def __call__(self, f, t, y, h):
        Shared.last, y = ab2(f, t, y, h, getattr(Shared, "last", None))
        return y

def factory():
    last = None
    def step(f, t, y, h):
        nonlocal last
        last, y = ab2(f, t, y, h, last)
        return y
    return step

def default(f, t, y, h, past=collections.deque([None], 1)):
    k, y = ab2(f, t, y, h, past[0])
    past.append(k)
    return y

def attribute(f, t, y, h):
    attribute.last, y = ab2(f, t, y, h, getattr(attribute, "last", None))
    return y

def in_global(f, t, y, h):
    global last
    last, y = ab2(f, t, y, h, globals().get("last"))
    return y

def _kept(box, f, t, y, h):
    box.last, y = ab2(f, t, y, h, box.last)
    return y

instance, bound, closure = Class(), Slotted().step, factory()
partial = functools.partial(_kept, types.SimpleNamespace(last=None))
"""
FORMS = "Class Slotted Shared factory default attribute in_global instance bound closure partial"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "ab2.py").write_text(AB2)
    return tmp_path / "ab2.py"


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS.split())
def test_adams_bashforth_has_order_two_however_it_is_written(file, form):
    finding = tb.converge("forced-spring", f"{file}:{form}", until=3)
    assert (finding.verdict, finding.outcome, finding.expected_order) == ("confirmed", "pass", 2)
    assert finding.order == pytest.approx(2, abs=0.05)


def test_an_object_is_left_as_it_was_given():
    names = {"__name__": "mine"}
    exec(AB2, names)
    first, second = (tb.solve("pendulum", names["instance"], dt=0.01) for _ in range(2))
    assert np.array_equal(first.y, second.y) and names["instance"].last is None


def test_a_multistep_stepper_has_the_stability_limit_of_its_formula(file, make_case):
    finding = tb.stability(make_case([0, 1], y=("-50*y", 1)), f"{file}:instance")
    assert (finding.critical_dt, finding.outcome) == (pytest.approx(1 / 50, rel=2e-3), "measured")


def test_a_multistep_stepper_starts_again_after_an_impact(file):
    assert tb.solve("bouncing-ball", f"{file}:instance", dt=0.05).error < 1e-9  # a parabola


def test_a_stepper_without_memory_keeps_its_own_log():
    steps = []

    def euler(f, t, y, h):
        steps.append(h)
        return y + h * f(t, y)

    tb.solve("pendulum", euler, dt=0.125, until=1)
    assert steps[-8:] == [0.125] * 8


@pytest.mark.slow
def test_what_cannot_be_put_back_is_not_blamed_on_the_method():
    calls = itertools.count()
    finding = tb.converge(
        "pendulum", lambda f, t, y, h: y + h * f(t, y) * (1 + 1 / (1 + next(calls)))
    )
    assert (finding.outcome, finding.reason) == ("undecided", "keeps-state")
