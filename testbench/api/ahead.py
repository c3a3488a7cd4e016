"""While a first solve compiles its stepper, a second core compiles what it will need next.

The two meet only in the cache, where one waits for what the other is making. So if this process
fails, nothing is lost but time.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from testbench.base.cache import cache_root
from testbench.base.pool import pool_size


@contextmanager
def compiling_ahead(case: str) -> Iterator[None]:
    """Compile in a second process during the block. Enter it before the slow imports."""
    with ExitStack() as stack:
        with suppress(OSError):
            first = not any((cache_root() / "compiled").glob("*.pickle"))
            pipe = Path(case).exists() and not Path(case).is_file()  # it can be read only once
            if first and not pipe and pool_size(None, 2) > 1:
                helper = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, case],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                stack.enter_context(helper)
                stack.callback(helper.kill)
        yield


def _compile_for(name: str) -> None:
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
    _compile_for(sys.argv[1])
