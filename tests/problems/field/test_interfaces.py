import numpy as np
import pytest

import testbench as tb

LINE = "[domain]\nx = [0, 1]\n"
SQUARE = LINE + "y = [0, 1]\n"
CONDUCTION = '[equations]\nT = "-d(k*d(T, x), x) - d(k*d(T, y), y)"\n'
WALL = LINE + '[definitions]\nk = "where(x < 0.5, 1, 20)"\n[equations]\nT = "-d(k*d(T, x), x)"\n'


@pytest.mark.parametrize(
    ("k", "point", "normal", "ratio"),
    [
        ("where(x < 0.5, 1, 20)", (0.5, 0.3), (1, 0), 20),
        ("1 + 9*step(x + y - 1)", (0.3, 0.7), (1, 1), 10),
        ("where(hypot(x - 0.5, y - 0.5) < 0.25, 100, 1)", (0.65, 0.7), (3, 4), 0.01),
        ("where(max(abs(x - 0.5), abs(y - 0.5)) < 0.25, 1, 8)", (0.4, 0.75), (0, 1), 8),
        ("where((x < 0.5) == (y < 0.5), 5, 1)", (0.5, 0.2), (1, 0), 0.2),
        ("piecewise(y < 0.25, 1, y < 0.75, 10, 2)*(1 + T^2)", (0.4, 0.75), (0, 1), 0.2),
    ],
)
def test_a_made_up_solution_has_a_continuous_flux_that_is_not_zero(
    case_file, k, point, normal, ratio
):
    mms = tb.mms(case_file(f'{SQUARE}[definitions]\nk = "{k}"\n{CONDUCTION}'))
    sides = np.array(point)[:, None] + np.outer(normal, [-1e-10, 1e-10])
    before, after = normal @ np.array([mms.exact_T_x(*sides), mms.exact_T_y(*sides)])
    assert np.ptp(mms.exact_T(*sides)) < 1e-7
    assert before == pytest.approx(ratio * after, rel=1e-6) and abs(before) > 1e-3
    assert np.isfinite(mms.source_T(*np.mgrid[0:1:9j, 0:1:9j])).all()


def test_a_jump_outside_the_flux_needs_no_kink(case_file):
    mms = tb.mms(case_file(WALL.replace("-d(k*d(T, x), x)", "k*T - k*d(T, x, x)")))
    assert np.ptp(mms.exact_T_x(0.5 + np.array([-1e-10, 1e-10]))) < 1e-8


def test_an_advected_flux_is_continuous_too(case_file):
    text = "span = [0, 1]\n" + WALL.replace("-d(k*d(T, x), x)", "d(T, t) + d(k*T, x)")
    before, after = tb.mms(case_file(text)).exact_T(0.5 + np.array([-1e-10, 1e-10]), 0.3)
    assert before == pytest.approx(20 * after) and before > 0.1


def test_a_solution_with_no_flux_at_the_interface_is_warned_of(case_file):
    with pytest.warns(UserWarning, match="interface x = 0.5"):
        tb.mms(case_file(WALL + '[exact]\nT = "cos(3*(x - 0.5))"'))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (WALL + '[exact]\nT = "sin(x)"', r"k\*d\(T, x\) jumps from 0.87758.* 17.5516.*x = 0.5"),
        (WALL + '[exact]\nT = "sin(x)/k"', "T jumps from 0.47942.*x = 0.5"),
        (WALL.replace("d(k*d(T, x), x)", "d(k*d(T, x, x), x, x)"), r"equations: .*\[exact\]"),
    ],
)
def test_a_flux_that_jumps_at_an_interface_is_refused(case_file, text, named):
    with pytest.raises(tb.InputError, match=named):
        tb.load(case_file(text))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (WALL.replace("where(x < 0.5, 1, 20)", "1") + '[exact]\nT = "abs(x - 0.3)"', "x = 0.3"),
        (
            f'span = [0, 0.5]\n{LINE}[equations]\nu = "d(u, t) + d(u^2/2, x)"\n'
            '[exact]\nu = "x < 0.2 + t"',
            "exact: .*speed",
        ),
    ],
)
def test_no_code_is_held_to_a_flux_that_jumps_elsewhere(case_file, text, named):
    with pytest.raises(tb.InputError, match=named):
        tb.verify(case_file(text), lambda n: None)
