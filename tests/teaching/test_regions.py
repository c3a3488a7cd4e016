import numpy as np
import pytest

from testbench.methods.catalogue import METHODS
from testbench.teaching.regions import stability_region


def test_forward_eulers_is_the_unit_disc_round_minus_one():
    (ring,) = stability_region(METHODS["euler"].rule)
    assert np.abs(np.array(ring) @ [1, 1j] + 1) == pytest.approx(1, abs=0.005)


def test_semi_implicit_eulers_is_the_part_of_a_disc_left_of_the_imaginary_axis():
    (ring,) = stability_region(METHODS["symplectic-euler"].rule)
    z = np.array(ring) @ [1, 1j]
    assert np.maximum(z.real, np.abs(z - 2) - 8**0.5) == pytest.approx(0, abs=0.05)
    assert z.imag.max() == pytest.approx(2, abs=0.05)
