"""While a first `solve` or `advise` compiles, a second core compiles what it will need next.

The two meet only in the cache, where one waits for what the other is making. So if this process
fails, nothing is lost but time.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from testbench.base.cache import cache_root
from testbench.base.pool import pool_size

if TYPE_CHECKING:
    from testbench.problems.ode.case import OdeCase

ADVISED_LAST = ("gauss4", "abm4", "verlet")
"""A method of each family that `advise` comes to last. They are half of all that it compiles."""


def compiling_ahead(case: str) -> AbstractContextManager[None]:
    """Compile for a first solve during the block. Enter it before the slow imports."""
    with suppress(OSError):
        first = not any((cache_root() / "compiled").glob("*.pickle"))
        pipe = Path(case).exists() and not Path(case).is_file()  # it can be read only once
        if first and not pipe:
            return _second_process(case)
    return nullcontext()


def compiling_ahead_of_advice(case: "OdeCase") -> AbstractContextManager[None]:
    """Compile, during the block, the families of methods that advice on this case needs last."""
    from testbench.base.numba_internals import is_compiled
    from testbench.methods.catalogue import METHODS
    from testbench.solvers.ode.marching import stepper_for
    from testbench.solvers.ode.settings import Stepping
    from testbench.solvers.ode.workspace import workspace

    if case.large:
        return nullcontext()
    method = METHODS[ADVISED_LAST[0]]
    work, events, binding = workspace(case, method, Stepping(case.duration), False, None)
    function, arguments = stepper_for(case, method, work, binding)
    is_needed = not is_compiled(function, work, events, *arguments)
    return _second_process() if is_needed else nullcontext()


@contextmanager
def _second_process(*case: str) -> Iterator[None]:
    """Compile for a solve of the case, or without one for advice, if there is a core to spare."""
    with ExitStack() as stack:
        with suppress(OSError):
            if pool_size(None, 2) > 1:
                helper = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, *case],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                stack.enter_context(helper)
                stack.callback(helper.kill)
        yield


def _compile_for_advice() -> None:
    from testbench.methods.catalogue import METHODS
    from testbench.problems.ode.formulas import FormulaCase
    from testbench.solvers.ode.marching import build_march
    from testbench.solvers.ode.settings import Stepping
    from testbench.solvers.ode.workspace import workspace
    from testbench.usercode.cases import load

    small = load("free-fall")  # compiled code is the same for every case
    assert isinstance(small, FormulaCase)
    for method in (METHODS[name] for name in ADVISED_LAST):
        build_march(small, method, *workspace(small, method, Stepping(small.duration), False, None))


def _compile_for_solve(name: str) -> None:
    """Compile the event search and the reference's steppers. A user's Python is not run twice."""
    from testbench.methods.catalogue import METHODS
    from testbench.problems.ode.formulas import FormulaCase
    from testbench.solvers.ode.compiled.events import search_address
    from testbench.solvers.ode.compiled.timeline import open_break_points
    from testbench.solvers.ode.marching import build_march
    from testbench.solvers.ode.settings import Stepping
    from testbench.solvers.ode.workspace import workspace
    from testbench.usercode.cases import load
    from testbench.usercode.loading import is_python

    if is_python(name) or not isinstance(case := load(name), FormulaCase):
        return
    small = load("free-fall")  # compiled code is the same for every case
    assert isinstance(small, FormulaCase)
    stepping = Stepping(None, 1e-6, 1e-6)
    work, events, binding = workspace(small, METHODS["dop853"], stepping, False, None)
    if case.equations.events:
        search_address(work, events)
    for method in ["dop853"] if case.exact else ["taylor", "dop853"]:
        build_march(small, METHODS[method], work, events, binding)
    open_break_points(work)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        _compile_for_solve(sys.argv[1])
    else:
        _compile_for_advice()
