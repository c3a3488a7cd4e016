import pickle
import warnings

import numpy as np
import pytest

import testbench as tb
from testbench.problems.catalogue import built_in_cases, is_field

SQUARE = "[domain]\nx = [0, 1]\ny = [0, 1]\n"
POISSON = SQUARE + '[equations]\nu = "-d(u, x, x) - d(u, y, y)"\n'
MANUFACTURED = [name for name in built_in_cases() if is_field(name) and not tb.load(name).riemann]


def warnings_of(case, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tb.mms(case, **options)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("name", MANUFACTURED)
def test_every_term_is_exercised_by_the_given_solution_and_by_a_made_up_one(name, case_file):
    bare = case_file(built_in_cases()[name].read_text("utf-8").partition("[exact]")[0])
    assert warnings_of(name) == warnings_of(bare) == ""
    case = pickle.loads(pickle.dumps(tb.load(bare)))
    values = case.values(list(case.exact.values()), case.sample_points)
    assert values.min() > 0.1 and values.max() < 2 and np.ptp(values, axis=1).min() > 0.3


def test_a_made_up_solution_has_no_symmetry_and_fits_its_box(case_file):
    u = tb.mms(case_file(POISSON.replace("[0, 1]", "[-3e-3, 3e-3]"))).exact_u
    values = u(*np.mgrid[-3e-3:3e-3:9j, -3e-3:3e-3:9j])
    for image in (values.T, values[::-1], values[:, ::-1], values[::-1, ::-1]):
        assert np.ptp(values - image) > 0.1 and np.ptp(values + image) > 0.1


def test_an_incompressible_flow_needs_no_source_of_mass(case_file):
    bare = built_in_cases()["navier-stokes"].read_text("utf-8").partition("[exact]")[0]
    for case in ("navier-stokes", case_file(bare)):
        assert tb.mms(case).source_p(0.3, 0.8, 0.1) == pytest.approx(0, abs=1e-13)


def test_a_made_up_solution_stays_where_the_equation_is_defined(case_file):
    case = case_file(SQUARE + '[equations]\nu = "d(u, x) + d(u, y) + sqrt(1 - u^2)"')
    assert np.isfinite(tb.mms(case).source_u(*np.mgrid[0:1:9j, 0:1:9j])).all()


def test_only_a_pressure_is_free(case_file):
    assert (
        tb.load("navier-stokes").up_to_constant,
        tb.load("compressible-euler").up_to_constant,
    ) == (["p"], [])
    assert tb.load("poisson").up_to_constant == []
    assert tb.load(case_file('up_to_constant = ["u"]\n' + POISSON)).up_to_constant == ["u"]


@pytest.mark.parametrize(
    ("exact", "order", "named"),
    [
        ("sin(x) + y", 2, "d(u, y, y)"),
        ("x*(1 - x)*y*(1 - y)", 2, "degree 2"),
        ("x^3 + y^3", 2, "degree 3"),
        ("x^4 + y^4", 2, None),
        ("x^4 + y^4", 4, "degree 4"),
    ],
)
def test_warnings(case_file, exact, order, named):
    warned = warnings_of(case_file(f'{POISSON}[exact]\nu = "{exact}"'), order=order)
    if named is None:
        assert not warned
    else:
        assert named in warned


def test_a_parameter_of_zero_leaves_a_term_out():
    assert "b*d(u, y)" in warnings_of("advection-diffusion", parameters={"b": 0})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (SQUARE + '[equations]\nu = "d(u, t)"', "'t'.*span"),
        (SQUARE + '[equations]\nu = "d(u, z)"', r"'z'.*\[domain\]"),
        (SQUARE + '[equations]\nu = "d(u, x, 2)"', r"d\(u, x, x\)"),
        (SQUARE + '[equations]\nu = "d(u, x) = 1"', "equations.u: .*="),
        (SQUARE + '[equations]\nu = "k*d(u, x)"', "equations.u: .*'k'"),
        (SQUARE + '[equations]\nu = "x"', "equations: .*'u'"),
        (SQUARE + '[equations]\nx = "d(x, x)"', r"equations.x: .*\[domain\]"),
        (SQUARE + '[equations]\nu = "d(u' + ", x" * 9 + ')"', r"equations.u: .*\b8\b"),
        (POISSON + '[exact]\nv = "x"', "exact: 'v'"),
        (POISSON + '[exact]\nu = "log(x - 0.5)"', r"exact.u: .*x = 0\.[0-4]"),
        (POISSON.replace("[0, 1]", "[1, 0]"), "domain.x: .*1.*0"),
        ('[domain]\n[equations]\nu = "u"', r"domain: .*x = \[0, 1\]"),
        ('[equations]\nu = "u"', "domain: "),
    ],
)
def test_bad_cases(case_file, text, named):
    with pytest.raises(tb.InputError, match=named):
        tb.load(case_file(text))


@pytest.mark.parametrize("line", ["solve heat", "converge heat", "demo heat", "report heat"])
def test_no_pde_is_solved(command, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command(*line.split())
    assert result.exit_code == 2 and "PDE" in result.stderr
