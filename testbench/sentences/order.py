"""Sentences about the order of convergence, and about why a run is left out of the fit.

A function that returns a lower-case phrase says so. Such a phrase is stored as a level's `reason`,
and other sentences quote it as their `cause`.
"""

from collections.abc import Iterable, Sequence

from testbench.results.findings import Reason
from testbench.sentences.phrases import counted, slopes

MIN_SHOWN_UNCERTAINTY = 0.01
"""An order is printed with two decimals, so a smaller uncertainty would be shown as 0.00."""
MIN_SHOWN_ERROR = 1e-16
"""An error that is smaller still, or exactly 0, is shown as the round-off of double precision."""


# What the rates show


def from_rates(
    reason: Reason,
    *,
    order: float,
    uncertainty: float,
    runs: int,
    rates: Sequence[float],
    claimed: float,
) -> str:
    """Say what a ladder's rates show. `order` and `uncertainty` are fitted to the finest `runs`."""
    fit = f"Order {_with_uncertainty(order, uncertainty)} from {runs} runs"
    shown = slopes(rates)
    sentences: dict[Reason, str] = {
        "as-claimed": f"{fit}, as expected ({claimed:g}).",
        "above-claim": (
            f"{fit}, above the {claimed:g} expected: on this problem the leading error term "
            "vanishes, or is too small to show."
        ),
        "unclaimed": f"{fit}. No order was claimed to compare it with.",
        "error-falls": (
            f"The error falls as the run is refined (slopes {shown}). Theory gives no order here."
        ),
        "below-claim": f"{fit}, below the {claimed:g} expected.",
        "order-drops": (
            f"The order drops below {claimed:g} as the run is refined (slopes {shown}): an error "
            "of lower order is taking over."
        ),
        "no-single-order": (
            f"The error follows no single order (slopes {shown}), and falls more slowly than at "
            f"order {claimed:g}."
        ),
        "error-stalls": f"Refining no longer reduces the error (slopes {shown}).",
        "error-grows": f"The error grows as the run is refined (slopes {shown}).",
        "unsteady-order": f"The error follows no single order (slopes {shown}).",
        "not-asymptotic": f"The slopes ({shown}) have not settled by the finest usable run.",
        "leaving-claim": (
            f"The slopes ({shown}) are moving away from {claimed:g}, so they do not show the "
            "order yet."
        ),
        "far-from-claim": (
            f"The only slope, {shown}, is far from the {claimed:g} claimed, and one slope can't "
            "show where the next is going."
        ),
        "too-few-runs": (
            f"The only slope is {shown}, and one slope can't show whether the error falls."
        ),
    }
    return sentences[reason]


def measured_order(order: float, uncertainty: float) -> str:
    return f"The measured order is {_with_uncertainty(order, uncertainty)}."


def interval_too_wide(order: float, uncertainty: float) -> str:
    return (
        f"The order is {_with_uncertainty(order, uncertainty)}, and sampling noise makes that "
        "interval too wide to decide."
    )


def samples_needed(factor: float) -> str:
    return f"About {float(f'{factor:.1g}'):,.0f} times as many samples would settle it."


def no_settled_order() -> str:
    return "The slopes have not settled on one order."


def fits_with_logarithm(rates: Sequence[float], claimed: float) -> str:
    return (
        f"The slopes ({slopes(rates)}) fit order {claimed:g} with a factor of log h, which theory "
        "allows in this norm."
    )


def too_few_runs_for_logarithm() -> str:
    return "There are too few runs to tell that from a lower order."


def reduced_by_stiffness(claimed: float, stage_order: int) -> str:
    return (
        f"The case is stiff at these steps, so the order falls from {claimed:g} towards the stage "
        f"order, {stage_order}."
    )


def finest_slope(rate: float) -> str:
    return f"The finest runs have a slope of {rate:.2f}."


def nothing_claimed() -> str:
    return "Nothing was claimed for this quantity."


def next_run(variable: str, value: float) -> str:
    return f"To settle the verdict, add a run with {variable} = {value:.3g}."


def _with_uncertainty(order: float, uncertainty: float) -> str:
    return f"{order:.2f} ± {max(uncertainty, MIN_SHOWN_UNCERTAINTY):.2f}"


# Errors that fall faster than any power


def spectral(rates: Sequence[float], decay: float | None, reaches_floor: bool) -> str:
    """Describe spectral convergence. `decay` is the c of exp(−c/h), if the error has that form."""
    if decay is None:
        manner = "faster than any power, though more slowly than exponentially"
    else:
        manner = f"exponentially, about as exp(−{decay:.2g}/h)"
    extent = "down to its floor" if reaches_floor else "as far as the runs go"
    return (
        f"The convergence is spectral {extent}: the error falls {manner} (slopes {slopes(rates)})."
    )


def collapses_to_floor(last_error: float) -> str:
    return (
        f"The convergence is spectral: the error drops from {last_error:.2g} to its floor in one "
        "refinement, as when the method is exact from some size on."
    )


def not_spectral(rates: Sequence[float], order: float | None) -> str:
    if order is None:
        return f"The convergence is not spectral: the slopes ({slopes(rates)}) do not keep growing."
    return (
        f"The convergence is not spectral: the error falls only as h to the power {order:.2f} "
        f"(slopes {slopes(rates)}). The method has a finite order, or the problem is not smooth."
    )


def not_yet_spectral(rates: Sequence[float]) -> str:
    return (
        f"The slopes ({slopes(rates)}) neither grow steadily, as spectral ones do, nor have "
        "settled on an order."
    )


# Ladders with too few usable runs for a fit


def too_few_runs(runs: int, needed: int, cause: str | None) -> str:
    """Say that a ladder is too short. `cause` is why its finest run is unusable, if it is."""
    sentence = f"Measuring an order needs {needed} runs, not {runs}."
    if cause is None:
        return sentence
    return f"{sentence} The finest run is unusable: {cause.rstrip('.')}."


def too_few_usable_runs(usable: int, needed: int, causes: Iterable[str]) -> str:
    """Say how many of the finest runs are usable, and why the other runs are not."""
    verb = "is" if usable == 1 else "are"
    return (
        f"Measuring an order needs {needed} usable runs in a row at the fine end, and there {verb} "
        f"{usable}. The others were left out: {'; '.join(causes)}."
    )


def too_few_runs_without_reference(needed: int) -> str:
    return (
        "With no exact solution each error takes two runs, so measuring an order needs "
        f"{counted(needed, 'run')}."
    )


def all_at_floor(cause: str) -> str:
    return f"Every error is {cause}, so no order can be measured."


def first_usable_at_floor(cause: str) -> str:
    return f"As soon as a run is fine enough to use, its error is {cause}."


def exact(largest_error: float) -> str:
    shown = max(largest_error, MIN_SHOWN_ERROR)
    return f"Even the coarsest run is exact but for round-off ({shown:.0e})."


def no_finite_error(cause: str) -> str:
    return f"Even the finest run has no finite error: {cause.rstrip('.')}."


def error_grows(finest_error: float) -> str:
    return f"The error grows as the run is refined, to {finest_error:.2g}."


def too_coarse(cause: str, finest_error: float) -> str:
    return f"Even in the finest run {cause} ({finest_error:.2g})."


# Lower-case phrases for why a run is left out


def error_not_finite() -> str:
    return "the error is not finite"


def error_as_large_as_solution() -> str:
    return "the error is as large as the solution"


def before_asymptotic_range() -> str:
    return "before the asymptotic range"


def too_few_to_fit() -> str:
    return "too few to fit"


def finer_run_unusable() -> str:
    return "the next finer run is unusable"
