"""Is this numerical solution right, and what did it cost?

What is exported here is the whole public API. It is imported on first use, so that the command line
starts without waiting for numpy and numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from testbench.api.advising import advise as advise
    from testbench.api.ensembles import solve_many as solve_many
    from testbench.api.manufacturing import mms as mms
    from testbench.api.reports import report as report
    from testbench.api.solving import solve as solve
    from testbench.api.verdicts import converge as converge
    from testbench.api.verdicts import energy as energy
    from testbench.api.verdicts import stability as stability
    from testbench.api.verifying import assert_order as assert_order
    from testbench.api.verifying import gci as gci
    from testbench.api.verifying import verify as verify
    from testbench.base.errors import InputError as InputError
    from testbench.problems.ode.model import Case as Case
    from testbench.usercode.cases import load as load

_HOMES = {
    "InputError": "base.errors",
    "load": "usercode.cases",
    "Case": "problems.ode.model",
    "solve": "api.solving",
    "solve_many": "api.ensembles",
    "advise": "api.advising",
    "converge": "api.verdicts",
    "stability": "api.verdicts",
    "energy": "api.verdicts",
    "report": "api.reports",
    "verify": "api.verifying",
    "mms": "api.manufacturing",
    "gci": "api.verifying",
    "assert_order": "api.verifying",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'testbench' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"testbench.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
