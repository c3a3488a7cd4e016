"""From an empty cache, a first answer waits for nothing that it does not need."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
RK4 = f"{EXAMPLES / 'solvers' / 'steppers.py'}:rk4"
SCRIPT = """
import testbench as tb
from scipy.integrate import solve_ivp

f = lambda t, y: [y[1], 4 * (1 - y[0] ** 2) * y[1] - y[0]]
case = tb.Case(f, (0, 5), [2, 0])
print(tb.verify(case, solve_ivp(f, (0, 5), [2, 0]), within=1e-3).verdict)
print(tb.advise(case, 1e-4)[0].error <= 1e-4)
"""


@pytest.fixture
def first_use(tmp_path):
    """Runs Python with an empty cache, and gives its output and the modules that it imported."""

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *arguments],
            env=os.environ | {"TESTBENCH_CACHE": str(tmp_path)},
            capture_output=True,
            text=True,
            check=True,
        )
        assert not list(tmp_path.glob("compiled/*.pickle")), "something was compiled"
        return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    return run


def test_gci_on_a_table_imports_no_large_library(first_use, tmp_path):
    table = tmp_path / "grids.csv"
    table.write_text(
        "h,drag\n" + "".join(f"{h},{1 + h**2 + h**4}\n" for h in (0.02, 0.04, 0.08, 0.16))
    )
    output, modules = first_use("-m", "testbench", "gci", str(table))
    assert "monotone" in output and "numpy" in modules
    assert modules.isdisjoint({"numba", "scipy", "matplotlib", "pandas"})


@pytest.mark.slow
def test_verifying_a_python_stepper_compiles_nothing(first_use):
    output, modules = first_use("-m", "testbench", "verify", "--stepper", RK4, "--order", "4")
    assert "rk4: confirmed" in output
    assert modules.isdisjoint({"scipy.optimize", "scipy.special", "matplotlib"})


@pytest.mark.slow
def test_checking_and_advising_on_a_small_python_model_compile_nothing(first_use):
    assert first_use("-c", SCRIPT)[0].split() == ["outside", "True"]
