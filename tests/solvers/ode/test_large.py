"""Cases from the method of lines. Sine waves are eigenvectors of their differences."""

import numpy as np
import pytest
import scipy.sparse

import testbench as tb
from testbench.results import store
from testbench.solvers.ode.sparse.solvers import factorisation
from testbench.solvers.ode.spectrum import outer_spectrum


def laplacian(n):
    return scipy.sparse.diags_array([1.0, -2, 1], offsets=[-1, 0, 1], shape=(n, n)) * (n + 1) ** 2


def mode(n):
    """Return the slowest mode and its rate."""
    x = np.arange(1, n + 1) / (n + 1)
    return np.sin(np.pi * x), -4 * (n + 1) ** 2 * np.sin(np.pi / (2 * n + 2)) ** 2


def heat(n, end=0.1, **options):
    matrix = laplacian(n).tocsr()
    return tb.Case(lambda t, u: matrix @ u, (0, end), mode(n)[0], **options)


N = 400


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"jac_sparsity": laplacian(N)},
        {"jac_sparsity": laplacian(N).toarray() != 0},
        {"jac": laplacian(N)},
        {"jac": lambda t, u: laplacian(N).toarray()},
        {"lband": 1, "uband": 1},
        {"lband": 1, "uband": 1, "jac": lambda t, u: laplacian(N).data[::-1]},
    ],
)
def test_each_way_to_give_a_jacobian(options):
    run, (shape, rate) = tb.solve(heat(N, **options), "radau5"), mode(N)
    np.testing.assert_allclose(run.y, np.outer(shape, np.exp(rate * run.t)), atol=1e-7)
    assert run.steps < 30
    assert not options or run.evaluations < N


@pytest.mark.parametrize(
    ("method", "factor"),
    [
        ("backward-euler", lambda z: 1 / (1 - z)),
        ("trapezoid", lambda z: (2 + z) / (2 - z)),
        ("gauss4", lambda z: (12 + 6 * z + z**2) / (12 - 6 * z + z**2)),
    ],
)
def test_fixed_steps_follow_their_stability_functions(method, factor):
    run, (shape, rate) = tb.solve(heat(N, lband=1, uband=1), method, dt=0.02), mode(N)
    np.testing.assert_allclose(run.y[:, -1], shape * factor(0.02 * rate) ** 5, atol=1e-11)


@pytest.mark.parametrize("method", ["bdf2", "scipy:BDF", "scipy:LSODA"])
def test_other_implicit_methods(method):
    run, (shape, rate) = tb.solve(heat(N, jac=laplacian(N)), method), mode(N)
    np.testing.assert_allclose(run.y[:, -1], shape * np.exp(0.1 * rate), atol=1e-5)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("pattern", ["band", "ring", "plane", "full"])
def test_every_factorisation_solves_its_system(pattern, kind):
    n = 900
    matrix = {
        "band": scipy.sparse.diags_array([1.0, 2], offsets=[-2, 1], shape=(n, n)),
        "ring": scipy.sparse.diags_array([1.0] * 4, offsets=[1 - n, -1, 1, n - 1], shape=(n, n)),
        "plane": scipy.sparse.kronsum(laplacian(30), laplacian(30)),
        "full": scipy.sparse.coo_array(np.tri(n)),
    }[pattern].tocoo()
    random = np.random.default_rng(0)
    diagonal = np.complex128(40j) if kind is complex else np.float64(40)
    matrix.data, b = random.normal(size=matrix.nnz), random.normal(size=n).astype(kind)
    factor = factorisation(matrix.row.astype(int), matrix.col.astype(int), n)
    x = factor(matrix.data, diagonal)(b.copy())
    np.testing.assert_allclose(matrix @ x + diagonal * x, b, atol=1e-12)


def test_a_large_dense_jacobian_is_refused_and_the_limit_is_where_it_is_said_to_be():
    assert tb.solve(heat(2000, end=1e-9), "radau5").status == "finished"
    for function in tb.solve, tb.converge, tb.stability:
        with pytest.raises(tb.InputError, match="jac_sparsity"):
            function(heat(2001), "radau5")
    assert tb.solve(heat(2001, end=1e-6), "rk4", dt=1e-7).status == "finished"


def test_a_pattern_that_was_found_is_found_again_when_it_changes():
    def f(t, u):
        return 1e6 * (t > 0.5) * (u[::-1] - u) - u

    start = np.linspace(0, 2, N)
    run = tb.solve(tb.Case(f, (0, 1), start, break_points=[0.5]), "backward-euler", dt=0.1)
    np.testing.assert_allclose(run.y[:, -1], 1.1**-10, rtol=1e-9)
    assert run.jacobians > 2 and run.evaluations < 3 * N


def test_the_error_of_a_large_run():
    run, rate = tb.solve(heat(N, lband=1, uband=1), "backward-euler", dt=0.01), mode(N)[1]
    lag = np.abs((1 - 0.01 * rate) ** -np.arange(11.0) - np.exp(rate * run.t)).max()
    assert run.error == pytest.approx(lag, rel=1e-6)


def test_stability_without_a_matrix():
    finding = tb.stability(heat(N, end=0.002), "euler")
    assert finding.passed and finding.critical_dt == pytest.approx(0.5 / (N + 1) ** 2, rel=1e-3)


def test_the_outer_spectrum_of_a_wave_and_of_upwind_differences():
    matrix, start = laplacian(N), np.ones(2 * N)
    wave = tb.Case(lambda t, y: np.append(y[N:], matrix @ y[:N]), (0, 1), start)
    spectrum = outer_spectrum(wave, 0.0, start)
    outermost = spectrum[np.abs(spectrum).argmax()]
    assert outermost.real == 0 and abs(outermost) == pytest.approx(2 * (N + 1), rel=2e-3)
    # All its eigenvalues are −1, but von Neumann's analysis gives the circle about that.
    upwind = tb.Case(lambda t, u: -np.diff(u, prepend=0), (0, 1), start)
    assert np.abs(outer_spectrum(upwind, 0.0, start) + 1) == pytest.approx(1, abs=5e-3)


def test_a_report_summarises_the_states(tmp_path):
    written = tb.report(heat(N, lband=1, uband=1), method="trapezoid", out=tmp_path / "out")
    assert written.convergence.order == pytest.approx(2, abs=0.05)
    (chart,) = store.load(written.results).cases[0].solution
    assert "400 states" in chart.caption
    assert len(chart.panels) == 2 and written.html.stat().st_size < 1e6
