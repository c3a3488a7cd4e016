from types import SimpleNamespace

import numpy as np
import pytest

from testbench.adapters.sph.averages import compare_spacings, window_means, windows
from testbench.problems.catalogue import load


def test_windows_are_whole_turns_after_the_first():
    edges, name = windows(load("rotating-blade").with_parameters({"rpm": -90}))
    assert name == "turn" and edges == pytest.approx([2 / 3, 4 / 3, 2, 8 / 3])


def test_a_mean_over_whole_turns_leaves_out_the_swing():
    t = np.linspace(0, 3, 121)
    run = SimpleNamespace(t=t, quantities={"lifted": t + np.sin(2 * np.pi * t)})
    assert window_means(run, "lifted", np.array([1.0, 2, 3])) == pytest.approx([1.5, 2.5])


def test_only_a_change_beyond_the_spread_is_put_down_to_the_spacing():
    message = compare_spacings([4, 2, 1], np.array([9, 5, 4.9]), np.full(3, 0.2))
    assert "from 4 to 2 exceeds" in message and "2 to 1" not in message
    assert "No change" in compare_spacings([4, 2, 1], np.array([9, 5, 4.9]), np.full(3, 4.0))
