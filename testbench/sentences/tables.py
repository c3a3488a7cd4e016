"""Sentences about ODE solvers that are known only by their tables: programs and saved runs.

A function that returns a clause gives the reason why one run can't be used. The judge may quote
only the part before its colon.
"""

from collections.abc import Iterable

from testbench.sentences.phrases import listed

# One table


def reached(until: float) -> str:
    return f"Reached t = {until:g}."


def not_finite(t: float) -> str:
    return f"The solution is not finite from t = {t:g}."


def not_finite_clause(t: float) -> str:
    return f"the solution is not finite: from t = {t:g}"


def stops_short_clause(first: float, last: float, until: float, passes_end: bool) -> str:
    """Say that no row is at `until`. If `passes_end`, the rows jump over it."""
    fault = "has no row near the end" if passes_end else "stops short"
    return f"the run {fault}: its times go from {first:.9g} to {last:.9g}, not to {until:g}"


def stops_short(source: str, clause: str, from_program: bool) -> str:
    """Put a `stops_short_clause` in a sentence that names the table, and say what to do."""
    if from_program:
        advice = "Have the program run to the end of the span, which {until} passes."
    else:
        advice = "Take every run to the same time."
    return f"In {source}, {clause}. {advice}"


def no_reference_clause(source: str, amplification: float | None) -> str:
    """Say why a saved run has no error. `amplification` is given only for a chaotic case."""
    if amplification is None:
        cause = source[0].lower() + source[1:-1]
    else:
        cause = f"errors grow {amplification:.0e} times over the span"
    return f"{cause}. Shorten the span with until"


def largest_error(state: str, t: float) -> str:
    return f"The error is largest in {state}, at t = {t:g}."


# What the comparison leaves out


def span_not_covered(until: float, end: float, would_pass: bool) -> str:
    sentence = f"The rows end at t = {until:g}, so the span up to {end:g} is not checked."
    if would_pass:
        sentence += f" If that is meant, give until as {until:g}."
    return sentence


def states_skipped(names: Iterable[str]) -> str:
    skipped = list(names)
    verb = "was" if len(skipped) == 1 else "were"
    return f"As asked, {listed(skipped, at_most=len(skipped))} {verb} left out."


def states_missing(names: list[str]) -> str:
    return (
        f"But no column was found for {listed(names)}, so not every state is checked. Name the "
        f"column after its state, or leave the state out with --skip {names[0]}."
    )


def trace_state(name: str, size: float, relative_error: float) -> str:
    return (
        f"But {name}, of size {size:.2g}, is wrong by {relative_error:.3g} times its own size. "
        "With so many unnamed states, all are measured as the values of one field, against the "
        "largest. Give the case names, and each is measured against its own size."
    )


# A ladder of tables


def same_table(refined: str) -> str:
    """Say that refining the "step" or the "tolerance" changes nothing."""
    return (
        f"The solver gives the same table whatever the {refined}. Check that it reads its "
        "arguments."
    )


def columns_differ() -> str:
    return "The tables do not all have the same states. Give each the same columns."


def too_few_tables() -> str:
    return "Give a table for each of several step sizes."


def other_tolerance(message: str, other: str) -> str:
    """Add to the `message` on a stalled error that the program's `other` tolerance may set it."""
    return (
        f"{message} The program's own {other} may be what stops the error from falling: pass "
        f"{{{other}}} too."
    )


def print_every_step() -> str:
    return "Print every step, or a line `# steps: N`."
