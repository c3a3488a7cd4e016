"""Is this numerical solution right, and what did it cost?

| to | call |
|---|---|
| define a problem | `load`, `Case`, `mms` |
| solve it | `solve`, `solve_many`, `advise` |
| study a method on it | `converge`, `stability`, `energy`, `report` |
| check your own code or its results | `verify`, `assert_order`, `observed_order`, `gci` |

The names that are exported here are the public API. Each is imported on first use, so that the
command line starts without waiting for numpy and numba. The mark PYTEST_DONT_REWRITE stops pytest
from warning if the package is imported before its plugin is loaded.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from testbench.analysis.gci import Extrapolation
    from testbench.api.advising import Advice, Recommendation, advise
    from testbench.api.ensembles import solve_many
    from testbench.api.grids import gci
    from testbench.api.manufacturing import mms
    from testbench.api.orders import observed_order
    from testbench.api.reports import Report, report
    from testbench.api.results import (
        ConvergenceResult,
        EnergyResult,
        GciResult,
        StabilityResult,
        VerificationResult,
    )
    from testbench.api.runs import Run, SphRun
    from testbench.api.solving import solve
    from testbench.api.verdicts import converge, energy, stability
    from testbench.api.verifying import assert_order, verify
    from testbench.base.errors import InputError
    from testbench.problems.ode.model import Case
    from testbench.results.records import Convergence, Drift, Stability
    from testbench.solvers.ode.ensemble import Ensemble
    from testbench.solvers.sde.run import SdeRun
    from testbench.usercode.cases import load

__all__ = [
    "Advice",
    "Case",
    "Convergence",
    "ConvergenceResult",
    "Drift",
    "EnergyResult",
    "Ensemble",
    "Extrapolation",
    "GciResult",
    "InputError",
    "Recommendation",
    "Report",
    "Run",
    "SdeRun",
    "SphRun",
    "Stability",
    "StabilityResult",
    "VerificationResult",
    "advise",
    "assert_order",
    "converge",
    "energy",
    "gci",
    "load",
    "mms",
    "observed_order",
    "report",
    "solve",
    "solve_many",
    "stability",
    "verify",
]

_NAMES_BY_MODULE = {
    "testbench.analysis.gci": ["Extrapolation"],
    "testbench.api.advising": ["Advice", "Recommendation", "advise"],
    "testbench.api.ensembles": ["solve_many"],
    "testbench.api.grids": ["gci"],
    "testbench.api.manufacturing": ["mms"],
    "testbench.api.orders": ["observed_order"],
    "testbench.api.reports": ["Report", "report"],
    "testbench.api.results": [name for name in __all__ if name.endswith("Result")],
    "testbench.api.runs": ["Run", "SphRun"],
    "testbench.api.solving": ["solve"],
    "testbench.api.verdicts": ["converge", "energy", "stability"],
    "testbench.api.verifying": ["assert_order", "verify"],
    "testbench.base.errors": ["InputError"],
    "testbench.problems.ode.model": ["Case"],
    "testbench.results.records": ["Convergence", "Drift", "Stability"],
    "testbench.solvers.ode.ensemble": ["Ensemble"],
    "testbench.solvers.sde.run": ["SdeRun"],
    "testbench.usercode.cases": ["load"],
}

if not TYPE_CHECKING:  # a type checker would take this to mean that every name exists

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                from testbench.base.progress import loading

                with loading():
                    globals()[name] = getattr(importlib.import_module(module), name)
                return globals()[name]
        raise AttributeError(f"module 'testbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
