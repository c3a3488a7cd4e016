"""Tensors are read through the few methods that PyTorch gives them, without PyTorch."""

import numpy as np
import pytest

import testbench as tb


class Tensor:
    """Like a tensor that records gradients, this refuses NumPy until it is detached."""

    def __init__(self, values, dtype="float32", detached=False):
        self.values, self.detached = np.asarray(values, dtype), detached
        self.dtype, self.shape = f"torch.{dtype}", self.values.shape

    def __array__(self, *args, **kwargs):
        raise RuntimeError("Can't call numpy() on Tensor that requires grad.")

    def __len__(self):
        return len(self.values)

    def detach(self):
        return Tensor(self.values, self.values.dtype.name, detached=True)

    def cpu(self):
        return self

    def is_complex(self):
        return False

    def double(self):
        return Tensor(self.values, "float64", self.detached)

    def numpy(self):
        assert self.detached
        return self.values

    def solve(self):
        """A tensor has this method, as a user's solver may."""


T = np.linspace(0, 0.3, 9)  # the end is no 32-bit float
Y = np.column_stack([np.cos(T), -np.sin(T)])


@pytest.fixture
def spring(make_case):
    return make_case([0, 0.3], x=("v", 1), v=("-x", 0))


@pytest.mark.parametrize(
    "given",
    [
        (Tensor(T), Tensor(Y)),
        (Tensor(T), Tensor(Y[:, None])),
        ([Tensor(t) for t in T], [Tensor(y) for y in Y]),
        (Tensor(T), Tensor(Y[:, 0]), Tensor(Y[:, 1])),
        (Tensor(T[-1:]), Tensor(Y[-1:])),
        {"t": Tensor(T), "y": Tensor(Y)},
        Tensor(np.column_stack([T, Y])),
    ],
)
def test_tensors_are_a_run_in_single_precision(spring, given):
    found = tb.verify(spring, given, within=1e-5)
    assert (found.verdict, found.levels[0].trusted) == ("within", False)


def test_half_precision_is_refused(spring):
    with pytest.raises(tb.InputError, match="half precision"):
        tb.verify(spring, (T, Tensor(Y, "float16")))


def test_a_model_may_return_a_tensor():
    run = tb.solve(tb.Case(lambda t, y: Tensor([y[1], -y[0]]), (0, 0.3), [1, 0]), "rk4", dt=0.01)
    assert run.y[:, -1] == pytest.approx(Y[-1], abs=1e-6)
