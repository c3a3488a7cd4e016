import pytest

from testbench.solvers.sph.consistency import kernel_errors
from testbench.solvers.sph.kernels import KERNELS


@pytest.mark.parametrize("spacing", [1e-6, 1e-7])
def test_at_fixed_smoothing_the_error_stalls_at_the_lattice_sum(spacing):
    error = kernel_errors(KERNELS["cubic"], spacing, 1.2, 0)["interpolation"]
    assert error == pytest.approx(2.426932678e-4, rel=1e-6)


def test_with_many_neighbours_every_sum_is_of_second_order():
    coarse, fine = (kernel_errors(KERNELS["quintic"], dx, 4, 0) for dx in (0.004, 0.002))
    for operator, error in fine.items():
        assert coarse[operator] / error == pytest.approx(4, rel=0.02)


def test_disorder_makes_the_laplacian_worse_as_the_spacing_shrinks():
    coarse, fine = (kernel_errors(KERNELS["cubic"], dx, 1.2, 0.2) for dx in (0.002, 0.001))
    assert fine["Laplacian"] / coarse["Laplacian"] == pytest.approx(2, rel=0.05)
