"""Every language's listing gives the values that the testbench itself works out for the case."""

import math

import numpy as np
import pytest

import testbench as tb
from testbench.expressions.operations import COMPARISONS, FUNCTIONS, SHORTHANDS
from testbench.expressions.partials import derivative
from tests.problems.field.running import LANGUAGES, run_listing

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BUILT_IN = [
    "heat", "poisson", "advection-diffusion", "burgers", "navier-stokes", "compressible-euler",
]  # fmt: skip
ONLY_IN_PYTHON = ["ellipk(0.3)*x", "ellipf(x, 0.3)", "sn(x, 0.3)", "cn(x, 0.3)", "dn(x, 0.3)"]
OF_ANY_NUMBER = (
    "cbrt exp expm1 sin cos tan asin acos atan sinh cosh tanh asinh atanh erf erfc abs sign floor "
    "ceil arcsin arccos arctan sech heaviside step"
)
OF_TWO_NUMBERS = "atan2 arctan2 hypot min max mod"
EVERY_OPERATION = [
    *(f"{name}(x*y)" for name in OF_ANY_NUMBER.split()),
    *(f"{name}(2 + x*y)" for name in ("sqrt", "log", "ln", "log1p", "log2", "log10", "acosh")),
    *(f"{name}(3*x, y - 0.1)" for name in OF_TWO_NUMBERS.split()),
    *(f"x*(x {op} y)" for op in COMPARISONS),
    "(x > 0 and y) + 2*(x > 0 or y > 0) + 4*(not x > y) + 8*(-0.5 < x < 0.5)",
    "-x^2 - (-y)^3 + x/(y + 2)/(x - 3) - (x - y) + x*-y + (x - 2)^-3 + 2^-x + x % 0.3",
    "pow(2 + x, y) + (2 + x)^(2 + y)^0.5 + clip(x, -0.2, y) + sum(sin(n*x)/n, n, 1, 3)",
    "where(x, y, 2) + if(x > y, x, y^2) + (x if y > 0 else -x) + piecewise(x < 0, 1, y < 0, y, x)",
]
GUARDED = [
    "where(x > 0.5, (x - 0.5)^4*log(x - 0.5), 0)",
    "where(x <= 0, y, x^2.5) + where(x > 0.1, x^2.5, 1)",
    "where(x == 0, 1, sin(x)/x)",
    "piecewise(x < -0.2, sqrt(-x)^3, x < 0.2, asin(4*x)^2, y > 0, log(x*y)^2, acosh(1 + x - y))",
    "where(x > 0, where(log(x) < -1, sqrt(-1 - log(x))^3, y), where(y > 0, log(y)^2, 0))",
    "where(x > 0 and log(x) < -0.5, log(x)^2, 1) + (y <= 0 or sqrt(y) + sqrt(y)^3 > 0.5)",
    "where(where(x > 0, log(x), 0) < -0.5, log(x), exp(y)) + exp(y)",
    "where(zero > 0, log(zero)*x, 2)^2 + where(zero > 0 and x > 0, 1/zero + log(zero - 1), y)",
    "where(x > 5, log(zero), 1) + where(zero < 1, x, y)",
    "where(y > 0, log(y), 0)*where(y > 0, log(y), 1)",
]
LARGE = [
    *(f"{name}({size}*x)" for name in ("floor", "ceil") for size in ("1e10", "1e19", "1e300")),
    "floor(2^40*x) - 2^40*x + 2*(ceil(2^40*y) - 2^40*y)",
    "mod(2^40*x, 7) + mod(2^40*y, -3)",
    "log1p(1e20*(2 + x)) + 1e20*log1p(1e-20*y)",
    "expm1(-2000*(2 + x)) + 1e20*expm1(1e-20*y)",
]
POINTS = [(0.3, 0.8), (-0.7, 0.6), (0.9, -0.4), (-0.15, -0.35), (0, 0), (0.75, 0.75)]


@pytest.fixture
def case_of(case_file):
    """A case in a square, with a field for each formula."""

    def load(formulas, definitions=""):
        equations = "\n".join(f'u{i} = "u{i} + d(u{i}, x, y)"' for i in range(len(formulas)))
        exact = "\n".join(f'u{i} = "{formula}"' for i, formula in enumerate(formulas))
        text = (
            "[domain]\nx = [-1, 1]\ny = [-1, 1]\n[parameters]\nzero = 0\n"
            f"[definitions]\n{definitions}\n[equations]\n{equations}\n[exact]\n{exact}\n"
        )
        return tb.load(case_file(text))

    return load


def assert_agrees(case, language, points, folder):
    roots = {f"source_{field}": root for field, root in case.sources.items()}
    for field, exact in case.exact.items():
        roots[f"exact_{field}"] = exact
        roots |= {f"exact_{field}_{by}": derivative(exact, by) for by in case.variables}
    at = dict(zip(case.variables, np.transpose(points), strict=True))
    wanted = case.values(list(roots.values()), at)
    values = run_listing(tb.mms(case, language), language, list(roots), points, folder)
    for name, row, wanted_row in zip(roots, values, wanted, strict=True):
        assert row == pytest.approx(wanted_row, rel=1e-11, abs=1e-12), name


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_cases(name, language, tmp_path):
    case = tb.load(name)
    points = np.transpose([case.sample_points[axis][:3] for axis in case.variables])
    assert_agrees(case, language, points, tmp_path)


def test_no_function_is_left_out():
    formulas = " ".join([*EVERY_OPERATION, *ONLY_IN_PYTHON])
    assert {name for name in [*FUNCTIONS, *SHORTHANDS] if f"{name}(" not in formulas} == {"kepler"}


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_function_and_operator(case_of, language, tmp_path):
    points = [point for point in POINTS if any(point)]
    for formulas in (EVERY_OPERATION[:30], EVERY_OPERATION[30:]):
        assert_agrees(case_of(formulas), language, points, tmp_path)


def test_special_functions(case_of, tmp_path):
    case = case_of(ONLY_IN_PYTHON)
    assert_agrees(case, "python", POINTS, tmp_path)
    with pytest.raises(tb.InputError, match="ellipf"):
        tb.mms(case, "c")


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("formulas", [GUARDED, LARGE], ids=["guarded", "large"])
def test_guards_and_large_numbers(case_of, formulas, language, tmp_path):
    assert_agrees(case_of(formulas), language, POINTS, tmp_path)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_front(case_file, language, tmp_path):
    case = case_file("""
        [domain]
        x = [0, 1]
        [equations]
        u = "u*d(u, x) - d(u, x, x)"
        [exact]
        u = "1 + sin(x) + where(x > 0.5, (x - 0.5)^4*log(x - 0.5), 0)"
    """)
    values = run_listing(tb.mms(case, language), language, ["source_u"], [[0.25], [0.5]], tmp_path)
    wanted = [(1 + math.sin(x)) * math.cos(x) + math.sin(x) for x in (0.25, 0.5)]
    assert values[0] == pytest.approx(wanted, rel=1e-14)


@pytest.mark.parametrize("language", LANGUAGES)
def test_many_pieces(case_of, language, tmp_path):
    pieces = ", ".join(f"x < {i / 60 - 1:.3f}, {i}*y" for i in range(120))
    assert_agrees(case_of([f"piecewise({pieces}, 0)"]), language, POINTS, tmp_path)


def test_arguments_of_different_shapes(case_of):
    x, y = np.array([[-0.5], [0.5]]), np.array([-1, 1, 2])
    exact = tb.mms(case_of(["where(x > 0, y*log(x), y)"])).exact_u0
    assert exact(x, y) == pytest.approx(np.array([y, y * math.log(0.5)]))
    assert exact(-1, 2).shape == ()


def nested(step, depth=30):
    steps = (f'a{i + 1} = "{step.format(a=f"a{i}", edge=i / 100)}"' for i in range(depth))
    return [f"a{depth}"], "\n".join(['a0 = "sin(x)"', *steps])


def test_what_every_branch_needs_is_written_once(case_of):
    case = case_of(*nested("piecewise(x > {edge}, {a}/2, y > {edge}, {a} + 1, -{a})"))
    assert tb.mms(case, "c").partition("exact_u0(")[2].count("sin(") == 1


def test_a_listing_that_would_double_at_each_level_is_refused(case_of):
    case = case_of(*nested("where(x > {edge}, {a}, 0) + where(y > {edge}, {a}, 1)"))
    with pytest.raises(tb.InputError, match="10,000"):
        tb.mms(case, "c")
