"""Sentences about where an ODE case's reference comes from, and how accurate it is."""


def error_norm(min_scale_fraction: float | None) -> str:
    """Describe how errors are measured.

    On a grid, no state's size is taken as less than `min_scale_fraction` of the largest.
    """
    norm = (
        "the largest of any state over the whole path, as a fraction of that state's largest size"
    )
    if min_scale_fraction is None:
        return norm
    return f"{norm}, or of {min_scale_fraction:.0%} of the largest of all if that is more"


def exact_formula(round_off: float) -> str:
    """Describe an exact formula that no numerical solve could be compared with."""
    return (
        "The exact formula, checked against the equations and the initial values. "
        f"{_formula_round_off(round_off)}"
    )


def confirmed_exact_formula(round_off: float, difference: float, solver: str) -> str:
    """Describe an exact formula that agrees with a numerical solve to within `difference`."""
    return (
        "The exact formula, checked against the equations and the initial values, and within "
        f"{difference:.0e} of a solve with {solver}. {_formula_round_off(round_off)}"
    )


def _formula_round_off(bound: float) -> str:
    return f"The formula's round-off is at most {bound:.0e}."


def exact_function(difference: float, solver: str) -> str:
    """Describe a user's `exact` function that agrees with a solve to within `difference`."""
    return (
        f"The exact function, which is within {difference:.0e} of a solve with {solver}. Ten times "
        "that is taken as its error."
    )


def formula_not_used() -> str:
    """Say that the exact formula is wrong for the parameters that were given."""
    return "The exact formula does not hold for these values, and is not used."


def numerical_solve(solver: str, checker: str, error: float) -> str:
    """Describe a numerical reference, and the independent solve that estimates its error."""
    return (
        f"A solve with {solver}. An independent solve with {checker} differs from it by "
        f"{error:.1e}, which is taken as its error."
    )


def collocation(stages: int, steps: int) -> str:
    """Name the solver of a DAE's reference."""
    return f"{stages}-stage Radau IIA in {steps:,} steps"


def error_at_low_index(error: float) -> str:
    """Say that a DAE's reference is more accurate in some variables than in others."""
    return f"Each variable has its own error, which for those of index 1 is at most {error:.1e}."


def solve_did_not_finish(ending: str) -> str:
    """Say that there is no reference, given how its solve ended."""
    return f"No high-accuracy solve reached the end of the span, so there is no reference. {ending}"


def feature_too_brief(t: float) -> str:
    """Say that there is no reference, because every solve misses something near t."""
    return (
        f"Near t = {t:.9g} the equations change so briefly that every solve steps over the change, "
        "so there is no reference. Give the case break points or a max_step."
    )


def solve_unconfirmed(solver: str) -> str:
    """Say that there is no reference, because its error could not be estimated."""
    return f"No independent solve could confirm the one with {solver}, so there is no reference."


def too_stiff(why_unsuitable: str) -> str:
    """Say that a stiff case can't be solved, given why the implicit solver does not suit it."""
    return f"The case is stiff, and {why_unsuitable}."


def agrees_with_published(difference: float, credit: str) -> str:
    """Say how close the reference's end state is to a published one."""
    return f"The reference's end state is within {difference:.0e} of that from: {credit}."


def scan_resolution(points: int, time_fraction: float, state_fraction: float) -> str:
    """Say how narrow a feature of a Python model the reference may have missed.

    The fractions are the largest gaps between the points, of the span and of a state's range.
    """
    return (
        f"The reference was checked against the equations at {points:,} points. A pulse shorter "
        f"than 1/{1 / time_fraction:,.0f} of the span, or a window narrower than "
        f"1/{1 / state_fraction:,.0f} of a state's range, could still hide."
    )
