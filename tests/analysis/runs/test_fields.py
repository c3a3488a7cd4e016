"""Fields and profiles, made as a known solution plus a known error, or by real solvers."""

import numpy as np
import pytest
from corpus.simulations import STRUCTURED, UNSTRUCTURED
from error_bars import trials

import testbench as tb


def truth(x, y=0.0, z=0.0):
    return np.sin(3 * x + y) + z * z


def error(x, y=0.0, z=0.0):
    return np.cos(5 * x - 2 * y + z)  # It changes sign.


def field(n, dimensions=2, layout="nodes", order=2, length=1):
    line = (
        np.linspace(0, 1, n + 1) if layout in ("nodes", "stretched") else (np.arange(n) + 0.5) / n
    )
    if layout == "stretched":
        line = line + 0.5 * line * (1 - line)
    x = length * np.array(np.meshgrid(*[line] * dimensions)).reshape(dimensions, -1)
    if layout == "particles":
        x += np.random.default_rng(n).uniform(-0.3, 0.3, x.shape) / n
    return dict(zip("xyz", x, strict=False)) | {"u": truth(*x) + error(*x) / n**order}


def coverage_and_width(band):
    errors = np.abs(band.values - truth(*band.coordinates.values()))
    return np.mean(errors <= band.uncertainty), np.median(band.uncertainty / (errors + 1e-300))


@pytest.mark.parametrize("layout", ["nodes", "centres", "stretched", "particles"])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_one_order_and_a_band_that_holds(dimensions, layout):
    sizes = (11, 7, 16) if dimensions == 3 else (23, 15, 41)
    result = tb.gci([field(n, dimensions, layout) for n in sizes], order=2)
    held, width = coverage_and_width(result.pointwise)
    assert result.passed and result.order == pytest.approx(2, abs=0.12)
    assert held >= 0.95 and width < 3
    assert result.unconverged_in is None and "right equations" in result.message


@pytest.mark.parametrize("name", STRUCTURED)
def test_real_solvers_on_grids(name):
    for trial in trials(STRUCTURED[name], seed=1):
        assert trial.held >= 0.95 and trial.width <= 3 and trial.outcome != "fail"


@pytest.mark.slow
@pytest.mark.parametrize("name", UNSTRUCTURED)
def test_scikit_fem_on_meshes_that_are_not_nested(name):
    found = [trial for seed in range(8) for trial in trials(UNSTRUCTURED[name], seed)]
    held, width, outcomes = zip(*found, strict=True)
    assert np.mean(held) >= 0.9 and np.median(width) <= 5 and "fail" not in outcomes


@pytest.mark.parametrize("layout", ["nodes", "particles"])
def test_it_takes_four_grids_to_refute_a_claim(layout):
    runs = [field(n, layout=layout, order=1) for n in (12, 24, 48, 96)]
    three = tb.gci(runs[:3], order=2)
    assert (three.outcome, three.next_run) == ("undecided", pytest.approx(1 / 96, rel=0.02))
    assert coverage_and_width(three.pointwise)[0] > 0.99
    assert tb.gci(runs, order=2).reason == "below-claim"


def test_interpolation_does_not_limit_a_high_order():
    result = tb.gci([field(n, 1, "centres", order=5) for n in (17, 26, 41)], order=5)
    assert result.passed and coverage_and_width(result.pointwise)[0] == 1


def test_differences_that_are_only_interpolation_give_no_order():
    runs = [{"x": (x := np.linspace(0, 1, n)), "u": np.sin(25 * x)} for n in (14, 21, 33)]
    result = tb.gci(runs, order=2)
    assert (result.reason, result.order) == ("other-floor", None)


def test_differences_that_are_only_rounding_give_no_order():
    runs = [field(n, 1, order=6) for n in (16, 32, 64)]
    result = tb.gci([run | {"u": run["u"].round(5)} for run in runs], order=2)
    assert result.reason == "too-few-digits" and coverage_and_width(result.pointwise)[0] == 1


@pytest.mark.parametrize("layout", ["centres", "particles"])
def test_a_singular_corner_is_found(layout):
    def singular(n):
        run = field(n, layout=layout)
        return run | {"u": run["u"] + np.exp(-n * np.hypot(run["x"] - 1, run["y"]) / 2)}

    region = tb.gci([singular(n) for n in (24, 48, 96)]).unconverged_in
    assert region["x"][0] > 0.8 and region["y"][1] < 0.2


@pytest.mark.parametrize(
    ("amplitudes", "verdict"), [((16, -4, 1), "oscillatory"), ((1, 2, 4), "diverging")]
)
def test_runs_that_do_not_settle_have_no_order(amplitudes, verdict):
    runs = [field(n, order=20) for n in (8, 16, 32)]
    for run, amplitude in zip(runs, amplitudes, strict=True):
        run["u"] += 1e-3 * amplitude * error(run["x"], run["y"])
    result = tb.gci(runs, order=2)
    assert (result.verdict, result.outcome, result.order) == (verdict, "undecided", None)


@pytest.mark.parametrize("stretch", [0, 0.5])
def test_cell_averages_are_restricted_conservatively(stretch):
    """Taken as point values, these means would differ at second order."""

    def means(n):
        faces = np.linspace(0, 1, n + 1)
        faces += stretch * faces * (1 - faces)
        along = np.diff(np.sin(3 * faces)) / np.diff(faces)
        return {"x": faces, "y": faces, "u": np.outer(along, along) + 1 / n**4}

    runs = [means(n) for n in (14, 20, 33)]
    assert tb.gci(runs, averages=True).order == pytest.approx(4, abs=0.05)
    assert tb.gci(runs).order == pytest.approx(2, abs=0.1)


def test_averages_over_triangles(tmp_path):
    import meshio
    from corpus.simulations import triangles

    for n in (8, 16, 32):
        mesh = triangles(np.random.default_rng(n), n)
        corners = mesh.p[:, mesh.t]
        x, y = (corners + np.roll(corners, 1, axis=1)) / 2  # The midpoints integrate a quadratic.
        means = (x * x + 3 * x * y).mean(axis=0) + 0.1 / n**3
        points = np.column_stack([*mesh.p, 0 * mesh.p[0]])
        saved = meshio.Mesh(points, {"triangle": mesh.t.T}, cell_data={"u": [means]})
        saved.write(tmp_path / f"{n}.vtu")
    result = tb.gci(sorted(tmp_path.iterdir()), averages=True, order=3)
    assert result.passed and result.cells == [2048, 512, 128]


@pytest.mark.parametrize("layout", ["nodes", "centres", "particles"])
def test_a_line_through_a_field(layout):
    result = tb.gci([field(n, layout=layout) for n in (15, 23, 41)], along="x = 0.37", order=2)
    band = result.pointwise
    errors = np.abs(band.values - truth(0.37, band.coordinates["y"]))
    assert result.passed and list(band.coordinates) == ["y"]
    assert (errors <= band.uncertainty).all() and np.median(band.uncertainty / errors) < 3


def test_two_grids_give_a_band_with_a_factor_of_three():
    table = tb.gci({"h": [0.2, 0.1], "drag": [1.04, 1.01]}, order=2)
    assert (table.uncertainty, table.extrapolated) == pytest.approx((0.03, 1))
    runs = [field(n) for n in (16, 32)]
    result = tb.gci(runs, order=2)
    assert result.uncertainty == pytest.approx(3 / 32**2, rel=0.01)
    assert (table.reason, result.reason, result.order) == ("too-few-runs", "too-few-runs", None)
    with pytest.raises(tb.InputError, match="--order"):
        tb.gci(runs)


def test_the_grid_for_a_target_meets_it():
    predicted = tb.gci([field(n) for n in (10, 20, 40)], target=1e-4).target_h
    n = round(1 / predicted / 4)
    assert tb.gci([field(n * k) for k in (1, 2, 4)]).gci == pytest.approx(1e-4, rel=0.05)


def test_only_the_axis_that_is_refined_sets_the_size():
    def strip(n):
        x, y = np.linspace(0, 1, n + 1), np.linspace(0, 1, 7)
        return {"x": x, "y": y, "u": truth(x[:, None], y) + 1 / n}

    result = tb.gci([strip(n) for n in (10, 20, 40)])
    assert result.order == pytest.approx(1) and "not refined along y" in result.reading


def test_no_claim_passes_while_an_axis_that_matters_is_not_refined():
    def strip(n, slope):
        x, y = np.linspace(0, 1, n + 1), np.linspace(0, 1, 7)
        return {"x": x, "y": y, "u": truth(x[:, None], slope * y) + 1 / n}

    runs = [strip(n, 1) for n in (10, 20, 40)]
    assert tb.gci(runs, order=1).reason == "other-floor"
    assert tb.gci(runs, order=1, along="y=0.5").reason == "other-floor"
    assert tb.gci(lambda n: strip(n, 1), order=1, size={"n": [10, 20, 40]}).reason == "other-floor"
    assert tb.gci(runs, order=1, size={"n": [10, 20, 40]})
    assert tb.gci([strip(n, 0) for n in (10, 20, 40)], order=1)


def test_a_code_that_ignores_its_size_has_not_converged():
    assert tb.gci(lambda n: field(12), order=2).reason == "ignores-step"


def test_a_finest_run_that_explodes_is_not_put_down_to_a_floor():
    runs = [field(n, 1, order=30) for n in (8, 16, 32)]
    runs[-1]["u"] += 1e25 * (-1) ** np.arange(33)
    assert tb.gci(runs, order=2).verdict == "diverging"


def rename(run, old, new):
    return {new if name == old else name: values for name, values in run.items()}


@pytest.mark.parametrize(
    ("last", "options", "culprit"),
    [
        (field(32, length=1.05), {}, "1.05"),
        (field(32, layout="particles", length=2), {}, "outside the domain"),
        (field(32, dimensions=1), {}, "along x in run 3"),
        (rename(field(32), "u", "v"), {}, "no 'u'"),
        (field(32) | {"t": 1.1}, {}, "t = 1.1"),
        (field(16), {}, "not refined"),
        (field(32) | {"u": np.full(33**2, np.inf)}, {}, "not finite"),
        (field(32), {"size": {"h": [0.1, 0.2]}}, "2 values for 3"),
        (field(32), {"size": {"h": [0.1, 0.2, 0.4]}}, "another order"),
        (field(32), {"size": "width=1,2,3"}, "'width'"),
        (field(32), {"along": "x=2"}, "outside"),
        (field(32), {"along": "z=0"}, "'z'"),
        (field(32), {"along": "x"}, "x=0.5"),
        (field(32), {"order": {"w": 2}}, "'w'"),
    ],
)
def test_runs_that_cannot_be_compared(last, options, culprit):
    with pytest.raises(tb.InputError, match=culprit):
        tb.gci([field(8) | {"t": 1.0}, field(16) | {"t": 1.0}, last], **options)
