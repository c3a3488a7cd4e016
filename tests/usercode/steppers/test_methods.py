import numpy as np
import pytest
from scipy.integrate import RK23, OdeSolver, Radau, solve_ivp

import testbench as tb

HEUN = """
from neighbour import HALF
print("loading")

def heun(f, t, y, h):
    k = f(t, y)
    return list(y + HALF * h * (k + f(t + h, y + h * k)))
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(HEUN)
    (tmp_path / "neighbour.py").write_text("HALF = 0.5")
    return tmp_path


class Pair(RK23):
    pass


class Stiff(Radau):
    pass


class Midpoint(OdeSolver):
    def __init__(self, fun, t0, y0, t_bound, h=0.01):
        super().__init__(fun, t0, y0, t_bound, vectorized=False)
        self.h = h

    def _step_impl(self):
        t, y, h = self.t, self.y, min(self.h, self.t_bound - self.t)
        self.t, self.y = t + h, y + h * self.fun(t + h / 2, y + h / 2 * self.fun(t, y))
        return True, None


def test_a_file_stands_as_a_method_and_prints_nothing_to_stdout(folder, capsys):
    run = tb.solve("pendulum", f"{folder}/mine.py:heun", dt=0.01)
    assert run.y == pytest.approx(tb.solve("pendulum", "heun", dt=0.01).y, abs=1e-10)
    assert capsys.readouterr().out == ""


@pytest.mark.slow
def test_neighbours_of_one_name_in_two_folders_are_kept_apart(folder, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    (other / "mine.py").write_text(HEUN)
    (other / "neighbour.py").write_text("HALF = 0.4")
    assert tb.verify(f"{folder}/mine.py:heun", order=2).passed
    assert not tb.verify(f"{other}/mine.py:heun", order=2).passed


def test_a_recipe_finds_a_stepper_beside_it(folder):
    from testbench.experiments.ode.choice import methods_for
    from testbench.studies.recipe import load_recipe

    (folder / "recipe.toml").write_text('cases = ["pendulum"]\nmethods = ["mine.py:heun"]')
    (subject,) = load_recipe(folder / "recipe.toml").requests
    (method,) = methods_for(subject.case, subject.choices.methods)
    assert (method.name, method.order) == ("heun", 2)


def test_a_recovered_tableau_predicts_the_stability_limit():
    finding = tb.stability("hanging-spring", Pair)
    assert finding.critical_dt == pytest.approx(3**0.5 / 10, rel=1e-4)  # ω·dt < √3 at order 3
    assert finding.predicted_dt == pytest.approx(3**0.5 / 10, rel=1e-4)


def test_a_step_may_be_written_for_one_size_of_state():
    def euler(f, t, y, h):
        a, b, c = f(t, y)
        return y + h * np.array([a, b, c])

    ours, theirs = (tb.solve("lorenz", method, dt=0.01, until=1) for method in ("euler", euler))
    assert theirs.y == pytest.approx(ours.y)


def test_forward_euler_gains_energy():
    finding = tb.energy("hanging-spring", lambda f, t, y, h: y + h * f(t, y), dt=0.01, until=2)
    assert finding.verdict == "growing"


@pytest.mark.parametrize("solver", [Pair, Stiff])
def test_an_adaptive_solver_takes_its_own_steps(solver):
    def f(t, y):
        return [y[1], -9.80665 * np.sin(y[0])]

    theirs = solve_ivp(f, (0, 2), [2, 0], solver, rtol=1e-5, atol=1e-5)
    run = tb.solve("pendulum", solver, rtol=1e-5, atol=1e-5, until=2)
    assert run.t == pytest.approx(theirs.t, rel=1e-3)


@pytest.mark.slow
def test_a_fixed_step_solver_is_given_the_step():
    ours, theirs = (tb.solve("bouncing-ball", method, dt=0.05) for method in ("midpoint", Midpoint))
    assert theirs.y == pytest.approx(ours.y, abs=1e-9)
    assert "explicit midpoint" in tb.verify(Midpoint, order=2).message


def test_a_solver_that_raises_is_located():
    class Broken(RK23):
        def _step_impl(self):
            raise KeyError("oops")

    with pytest.raises(tb.InputError, match=r"Broken.*KeyError.*test_methods.py, line"):
        tb.solve("pendulum", Broken)


@pytest.mark.parametrize(
    ("source", "name", "named"),
    [
        ("def step(f, t, y, h): ...", ":stpe", "'stpe'.*'step'"),
        ("def step(f, t, y, h): ...", "", "bad.py:step"),
        ("def step(y, h): ...", ":step", r"\(y, h\)"),
        ("def step(f, t, y, h): y += h", ":step", "None"),
        ("def step(f, t, y, h): return 'done'", ":step", "'done'"),
        ("def step(f, t, y, h):\n  return k", ":step", "NameError.*bad.py, line 2"),
        ("\ndef step(:", ":step", "SyntaxError.*line 2"),
        (
            "import testbench\nc = testbench.Case(lambda t, y: y, (0, 1), [1])",
            ":c",
            r"^c\b.*case",
        ),
        ("raise SystemExit", ":step", "bad.py.*__main__"),
    ],
)
def test_bad_files(tmp_path, source, name, named):
    (tmp_path / "bad.py").write_text(source)
    with pytest.raises(tb.InputError, match=named):
        tb.verify(stepper=f"{tmp_path}/bad.py{name}")
