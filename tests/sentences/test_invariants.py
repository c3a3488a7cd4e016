from typing import get_args

from testbench.sentences import invariants


def test_the_scale_is_the_start_or_the_size_of_the_terms():
    assert invariants.scale_name(2.5, True) == "its starting value"
    assert invariants.scale_name(2.5, False) == "the size of its terms, 2.5"


def test_each_scale_of_a_tank_has_its_own_name():
    kinds = get_args(invariants.EnergyScale)
    assert len({invariants.energy_scale_name(kind) for kind in kinds}) == len(kinds)


def test_a_physical_change_has_its_sign():
    assert invariants.physical_change(0.25) == "A physical change of +0.25 is taken off first."
