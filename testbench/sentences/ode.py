"""Sentences about a solver's order on an ODE case, and about what the case lets it show."""


# What is claimed, and what it is measured against


def norm(measure: str, has_reference: bool = True) -> str:
    """Say how the error is measured, and against what."""
    return f"{measure}, against {'the reference' if has_reference else 'the next finer run'}"


def forces_depend_on_velocity(method: str, velocity: str, order: float) -> str:
    return (
        f"The forces depend on {velocity}, which {method} knows only half a step late, so it "
        f"falls from order {order} to 1."
    )


def order_from_resemblance(resembled: str) -> str:
    return f"No order was claimed; the solver seems meant to be {resembled}."


def passes_on_this_case_only() -> str:
    return "That holds on this case only."


def return_every_step() -> str:
    return "Return a row for each step."


# The reference


def no_solution(breakdown: str) -> str:
    return f"The true solution does not reach the end of the span. {breakdown}"


def no_reference(source: str, amplification: float | None) -> str:
    """Say why there is no reference. `amplification` is given only for a chaotic case."""
    return f"There is no reference: {_cause(source, amplification)}"


def self_convergence(source: str, amplification: float | None) -> str:
    """Say why runs are compared with each other, with the arguments of `no_reference`."""
    cause = _cause(source, amplification)
    return f"The order is from self-convergence, since there is no reference: {cause}"


def _cause(source: str, amplification: float | None) -> str:
    if amplification is None:
        return source
    return f"errors grow {amplification:.0e} times over the span."


# Events


def events_differ(count: int, true_count: int, time_error: float) -> str:
    return (
        f"The states converge, but the finest run has {count} events where the reference has "
        f"{true_count}, with times off by up to {time_error:.2g}. An event that only grazes its "
        "surface does this."
    )


def events_agree(time_error: float) -> str:
    return f"The finest run finds the reference's events, within {time_error:.1e} in time."


# Ladders that were never fine enough


def unstable_steps(method: str, limit: float, steps: float, finest_dt: float) -> str:
    return (
        f"{method} is stable here only for dt < {limit:.3g}, which is {steps:.2g} steps; the "
        f"finest run had dt = {finest_dt:.3g}."
    )


def time_scale_unresolved(time_scale: float, finest_dt: float) -> str:
    return (
        f"The solution can change by its own size in {time_scale:.2g}, and the finest run had "
        f"dt = {finest_dt:.3g}. The case needs smaller steps, or adaptive ones."
    )


def finest_run_failed(message: str) -> str:
    return f"Even the finest run fails. {message}"


def error_still_large(error: float) -> str:
    return (
        f"In the finest run the error is still {error:.2g}, so the asymptotic range lies at "
        "smaller steps."
    )


# Cases that limit the order


def not_smooth(t: float, can_declare_events: bool) -> str:
    advice = "Declare a fixed time in break_points"
    if can_declare_events:
        advice += "; make a condition on the state an event that sets a switch"
    return (
        f"The equations are not smooth at t = {t:.9g}, which limits any method's order unless a "
        f"step ends there. {advice}."
    )


def case_limits_order(order: float, t: float) -> str:
    """Say that an eighth-order method has only this `order` too, for a singularity near `t`."""
    return (
        "The case limits the order, not the solver: an eighth-order method has order "
        f"{order:.2f} here too. The solution is not smooth near t = {t:.3g}, as with a term such "
        f"as t^{order:.2g}. Try the solver on a smooth case."
    )


def samples_too_close(table: str, count: int) -> str:
    return (
        f"Every step ends on one of the {count:,} samples of the table '{table}' or before it. "
        "The samples are too close to show the solver's own order."
    )


def samples_limit_order(
    table: str, between: str, order: int, times_known: bool, aligned_steps: int | None
) -> str:
    """Say that steps which pass over a table's samples have `order` at best, and what to do.

    `aligned_steps` is the fewest even steps that end on every sample, if any do.
    """
    remedies = []
    if times_known:
        example = f", as with {aligned_steps:,} steps or a multiple" if aligned_steps else ""
        remedies.append(f"end the steps on the samples{example}")
    if between != "cubic":
        remedies.append('use between = "cubic"')
    features = "jumps" if between == "hold" else "kinks"
    return (
        f"The {features} at the samples of the table '{table}' limit the order, not the solver: "
        f"steps that pass over them have order {order} at best. To see the solver's own, "
        f"{', or '.join(remedies) or 'try a smooth case'}."
    )
