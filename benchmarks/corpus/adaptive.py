"""An adaptive Runge–Kutta solver with dials for planting faults. The pairs are SciPy's."""

from collections.abc import Iterator

import numpy as np
from scipy.integrate import RK23, RK45, DenseOutput, OdeSolver


class Polynomial(DenseOutput):
    def __init__(self, t_old, t, y_old, terms):
        super().__init__(t_old, t)
        self.y_old, self.terms = y_old, terms

    def _call_impl(self, t):
        theta = (t - self.t_old) / (self.t - self.t_old)
        powers = np.array([theta**k for k in range(1, self.terms.shape[1] + 1)])
        return ((self.terms @ powers).T + self.y_old).T


def solver(pair, name="correct", **dials) -> type:
    estimate, dense = dials.get("estimate", pair.E), dials.get("dense", pair.P)
    tolerance = dials.get("tolerance", lambda given: given)

    class Solver(OdeSolver):
        def __init__(
            self, fun, t0, y0, t_bound, rtol=1e-3, atol=1e-6, first_step=None, max_step=np.inf
        ):
            super().__init__(fun, t0, y0, t_bound, vectorized=False)
            self.rtol, self.atol = tolerance(rtol), atol * tolerance(rtol) / rtol
            self.size, self.most = first_step or 1e-3, max_step

        def _step_impl(self):
            t, y, k = self.t, self.y, np.zeros((len(pair.B) + 1, self.n))
            k[0] = self.fun(t, y)
            while self.size > 1e-14:
                t_new = t + self.direction * min(self.size, self.most)
                t_new = self.t_bound if (t_new - self.t_bound) * self.direction > 0 else t_new
                h = t_new - t
                for i in range(1, len(pair.B)):
                    k[i] = self.fun(t + pair.C[i] * h, y + h * pair.A[i, :i] @ k[:i])
                y_new = y + h * pair.B @ k[:-1]
                k[-1] = self.fun(t_new, y_new)
                allowed = self.atol + self.rtol * np.maximum(abs(y), abs(y_new))
                error = np.sqrt(np.mean((h * estimate @ k / allowed) ** 2)) + 1e-10
                self.size = abs(h) * min(10, max(0.2, 0.9 * error ** (-1 / pair.order)))
                if error <= dials.get("accepted", 1):
                    self.t, self.y, self.last = t_new, y_new, (y, h * k.T @ dense)
                    return True, None
            return False, self.TOO_SMALL_STEP

        def _dense_output_impl(self):
            return Polynomial(self.t_old, self.t, *self.last)

    Solver.__name__ = f"{pair.__name__}, {name}"
    return Solver


def faulty_solvers(seed: int) -> Iterator[type]:
    """Without end: faults in the estimator, the interpolant and the step control in turn."""
    rng = np.random.default_rng(seed)
    while True:
        pair = [RK23, RK45][rng.integers(2)]
        size = rng.choice([-1, 1]) * 10 ** rng.uniform(-3, -1)
        factor, clamp = 10 ** rng.uniform(4, 6), 10 ** -rng.uniform(3, 6)
        one, other = np.eye(len(pair.E))[rng.permutation(len(pair.E))[:2]]
        term, next_term = np.eye(pair.P.shape[1])[rng.permutation(pair.P.shape[1])[:2]]
        for name, dials in {
            "an estimator's weight": {"estimate": pair.E + size * one},
            "two of its weights": {"estimate": pair.E + size * (one - other)},
            "its scale": {"estimate": pair.E / factor},
            "an interpolant's weight": {"dense": pair.P + size * np.outer(one, term)},
            "two of its terms": {"dense": pair.P + size * np.outer(one, term - next_term)},
            "tolerance ignored": {"tolerance": lambda given, fixed=clamp: fixed},
            "tolerance clamped": {"tolerance": lambda given, least=clamp: max(given, least)},
            "tolerance scaled": {"tolerance": lambda given, factor=factor: given * factor},
            "tolerance's root": {"tolerance": np.sqrt},
            "no rejection": {"accepted": np.inf},
        }.items():
            yield solver(pair, f"{name} ({size:.0e}, {factor:.0e}, {clamp:.0e})", **dials)
