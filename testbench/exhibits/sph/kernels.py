"""The kernel study: why refining dx alone does not make plain SPH converge."""

from testbench.analysis.judge import decide
from testbench.contracts import OrderClaim, Sample
from testbench.results.exhibits import Chart, Exhibit, Panel, remark, series
from testbench.results.records import Level
from testbench.sentences import tanks as tank_sentences
from testbench.solvers.sph.consistency import OPERATORS, kernel_errors
from testbench.solvers.sph.kernels import KERNELS

SPACINGS = [2.0**-n for n in range(4, 15)]
"""The spacings at which each kernel is tried with its usual h/dx."""
SMOOTHING_RATIOS = [1.0, 1.2, 1.5, 1.8, 2.2, 2.6, 3.0, 3.5, 4.0]
"""The values of h/dx that are tried."""
FIXED_SPACING = 2.0**-9
"""The spacing at which h/dx is varied."""
DISORDERS = {"on a lattice": 0.0, "with particles moved by up to 0.2 dx": 0.2}
"""How far particles are moved off the lattice, in spacings, by the description of the layout."""

KernelErrors = dict[str, list[dict[str, float]]]
"""For each kernel and each point of a sweep, the error of each operator."""


def kernel_exhibits() -> list[Exhibit]:
    """Return the errors of the kernel sums against dx and against h/dx, for each layout."""
    exhibits: list[Exhibit] = []
    for layout, disorder in DISORDERS.items():
        by_spacing = {
            name: [kernel_errors(kernel, dx, kernel.smoothing, disorder) for dx in SPACINGS]
            for name, kernel in KERNELS.items()
        }
        by_ratio = {
            name: [
                kernel_errors(kernel, FIXED_SPACING, ratio, disorder) for ratio in SMOOTHING_RATIOS
            ]
            for name, kernel in KERNELS.items()
        }
        caption = f"Error of the plain kernel sums on sin(2πx)·sin(2πy), {layout}"
        spacing_panels = _panels("dx", SPACINGS, by_spacing)
        ratio_panels = _panels("h/dx", SMOOTHING_RATIOS, by_ratio)
        exhibits += [
            Chart(f"{caption}, each kernel at its usual h/dx.", spacing_panels),
            Chart(f"{caption}, at dx = 1/{1 / FIXED_SPACING:g}.", ratio_panels),
            remark(f"Kernel sums at fixed h/dx, {layout}", _summarise(by_spacing)),
        ]
    return exhibits


def _panels(axis: str, x: list[float], errors: KernelErrors) -> list[Panel]:
    """Return a panel for each operator, with a curve for each kernel."""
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


def _summarise(errors: KernelErrors) -> str:
    """Judge each operator and kernel against second order, and return the verdicts in words."""
    results = []
    for operator in OPERATORS:
        verdicts = []
        for rows in errors.values():
            levels = (Level(dx, row[operator]) for dx, row in zip(SPACINGS, rows, strict=True))
            samples = [Sample(level, saturates=False) for level in levels]
            verdicts.append(decide(samples, OrderClaim(2, "theory")).verdict)
        finest = [rows[-1][operator] for rows in errors.values()]
        results.append(tank_sentences.operator_verdicts(operator, verdicts, finest))
    return tank_sentences.kernel_summary(SPACINGS[-1], results)
