from types import SimpleNamespace

import numpy as np
import pytest

from testbench.exhibits.sph.averages import _exhibits_by_spacing
from testbench.exhibits.sph.budget import NUMERICAL_LOSSES, work_exhibits
from testbench.exhibits.sph.sections import _history
from testbench.experiments.sph.averages import averaging_window, mean_between
from testbench.problems.catalogue import load


def test_the_window_is_the_whole_turns_after_the_first():
    start, end, over_turns = averaging_window(load("rotating-blade").with_parameters({"rpm": -90}))
    assert over_turns and (start, end) == pytest.approx((2 / 3, 8 / 3))


def test_a_mean_over_whole_turns_leaves_out_the_swing():
    t = np.linspace(0, 3, 121)
    run = SimpleNamespace(t=t, quantities={"lifted": t + np.sin(2 * np.pi * t)})
    assert mean_between(load("rotating-blade"), run, "lifted", 1, 3) == pytest.approx(2)


def test_the_numerics_take_their_own_terms_and_what_is_unaccounted_for():
    def run(spacing, viscous):
        final = dict.fromkeys(NUMERICAL_LOSSES, 10.0) | {"work": 200.0, "residual": -6.0}
        held = {"work": np.array([0, 200]), "kinetic_energy": np.ones(2)}
        return SimpleNamespace(
            scheme="delta",
            spacing=spacing,
            particles=1,
            final=final | {"viscous_loss": viscous},
            quantities=held | {"potential_energy": np.ones(2)},
        )

    chart, *_ = work_exhibits(load("rotating-blade"), [run(0.02, 40), run(0.02, 60), run(0.01, 90)])
    viscosity, numerics = chart.panels[0].series
    assert (viscosity.x, viscosity.y, numerics.y) == ([0.02, 0.01], [25, 45], [28, 28])


def test_a_spacing_with_one_run_has_no_standard_deviation():
    h, torques = np.array([0.02, 0.02, 0.02, 0.01]), np.array([24.0, 25, 26, 22])
    chart, _ = _exhibits_by_spacing(load("rotating-blade"), "delta", h, {"torque": torques}, "")
    (curve,) = chart.panels[0].series
    assert (curve.y, curve.spread) == ([25, 22], [1, None])


def test_the_drawn_loads_have_the_means_that_are_quoted():
    """The samples are 0, as if each fell between two pressure waves, and the integrals are not."""
    t = np.linspace(0, 3, 7)
    quantities = {"torque": 0 * t, "power": 0 * t, "work": 150 * t}
    run = SimpleNamespace(t=t, quantities=quantities, impulse=24 * t)
    assert _history(run, "torque")[1] == pytest.approx(24)
    assert _history(run, "power")[1] == pytest.approx(150)
