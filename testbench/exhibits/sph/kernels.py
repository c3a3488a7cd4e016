"""The kernel study: why refining dx alone does not make plain SPH converge."""

from testbench.analysis.judge import decide
from testbench.contracts import OrderClaim, Sample
from testbench.results.exhibits import Chart, Exhibit, Panel, remark, series
from testbench.results.records import Level
from testbench.solvers.sph.consistency import OPERATORS, kernel_errors
from testbench.solvers.sph.kernels import KERNELS

SPACINGS = [2.0**-n for n in range(4, 15)]
SMOOTHINGS = [1.0, 1.2, 1.5, 1.8, 2.2, 2.6, 3.0, 3.5, 4.0]
FINE = 2.0**-9
"""The spacing at which h/dx is varied."""
DISORDERS = {"on a lattice": 0.0, "with particles moved by up to 0.2 dx": 0.2}


def kernel_exhibits() -> list[Exhibit]:
    exhibits: list[Exhibit] = []
    for layout, disorder in DISORDERS.items():
        by_spacing = {
            name: [kernel_errors(kernel, dx, kernel.smoothing, disorder) for dx in SPACINGS]
            for name, kernel in KERNELS.items()
        }
        by_smoothing = {
            name: [kernel_errors(kernel, FINE, ratio, disorder) for ratio in SMOOTHINGS]
            for name, kernel in KERNELS.items()
        }
        caption = f"Error of the plain kernel sums on sin(2πx)·sin(2πy), {layout}"
        exhibits += [
            Chart(
                f"{caption}, each kernel at its usual h/dx.", _panels("dx", SPACINGS, by_spacing)
            ),
            Chart(f"{caption}, at dx = 1/{1 / FINE:g}.", _panels("h/dx", SMOOTHINGS, by_smoothing)),
            remark(f"Kernel sums at fixed h/dx, {layout}", _summary(by_spacing)),
        ]
    return exhibits


def _panels(axis: str, x: list[float], errors: dict[str, list[dict[str, float]]]) -> list[Panel]:
    return [
        Panel(
            axis,
            "relative error",
            [series(name, x, (row[operator] for row in rows)) for name, rows in errors.items()],
            operator,
            log_x=axis == "dx",
            log_y=True,
        )
        for operator in OPERATORS
    ]


def _summary(errors: dict[str, list[dict[str, float]]]) -> str:
    parts = []
    for operator in OPERATORS:
        verdicts = []
        for rows in errors.values():
            levels = (Level(dx, row[operator]) for dx, row in zip(SPACINGS, rows, strict=True))
            samples = [Sample(level, saturates=False) for level in levels]
            verdicts.append(decide(samples, OrderClaim(2, "theory")).verdict)
        finest = [rows[-1][operator] for rows in errors.values()]
        found = " or ".join(dict.fromkeys(verdicts))
        parts.append(f"{operator} {found} (errors from {min(finest):.2g} to {max(finest):.2g})")
    return f"Down to dx = 1/{1 / SPACINGS[-1]:g}, over the kernels: {'; '.join(parts)}."
