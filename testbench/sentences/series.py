"""Sentences about a saved series of the energy, or of another invariant.

A change is a fraction of the starting value if `is_relative`, and otherwise in the column's unit.
"""

from collections.abc import Sequence

from testbench.sentences.phrases import counted, slopes

# What the series does


def _measure(is_relative: bool) -> str:
    return "of its starting value" if is_relative else "in its own unit"


def stays_between(name: str, lowest: float, highest: float, is_relative: bool) -> str:
    return f"{name} changes by between {lowest:+.3g} and {highest:+.3g} {_measure(is_relative)}."


def drifts(name: str, drift: float, is_relative: bool) -> str:
    verb = "gains" if drift > 0 else "loses"
    return f"{name} {verb} {abs(drift):.3g} {_measure(is_relative)} over the run."


def rate(value: float, uncertainty: float, is_drift: bool, scale: float | None) -> str:
    """Give the rate of the trend. `scale` turns it into the column's unit, if it is relative."""
    statement = f"{value:+.3g} ± {uncertainty:.2g} per unit of time"
    if not is_drift and abs(value) > uncertainty:
        return f"The trend, {statement}, is too slight beside the fluctuation to call a drift."
    if not is_drift:
        return f"No drift shows: the trend is {statement}."
    if scale is None:
        return f"The rate is {statement}."
    return f"The rate is {statement}, or {value * scale:+.3g} in the column's unit."


def jumps_add_up(count: int) -> str:
    return f"The drift comes in {counted(count, 'jump')}."


def blows_up(name: str, t: float) -> str:
    return f"{name} is not finite from t = {t:.6g} on, so the run blew up."


def stopped(error: str) -> str:
    return f"The run did not finish, as its log says: {error:.200}"


def largest_change() -> str:
    """Return the subject of a sentence about a bound."""
    return "The largest change, with any jumps,"


# Why the drift can't be estimated


def too_few_rows(rows: int, needed: int) -> str:
    return (
        f"Estimating drift needs at least {needed} rows, and the series has {rows}. Print the "
        "value more often."
    )


def hidden_by_digits(noise: float) -> str:
    return f"A change under {noise:.0e} is hidden by the digits printed. Print more digits."


def wanders() -> str:
    return (
        "The series moves away from its early range, but not steadily enough to tell a drift from "
        "a random walk or a slow swing. A run several times as long would settle it."
    )


# Runs at several steps


def falls_with_step(exponent: float, rates: Sequence[float]) -> str:
    return f"The fluctuation goes as dt to the power {exponent:.2f} (slopes {slopes(rates)})."


def independent_of_step(rates: Sequence[float]) -> str:
    return (
        f"A smaller dt does not reduce the fluctuation (slopes {slopes(rates)}), so it comes from "
        "something else, such as a potential that is cut off and not shifted, or a thermostat."
    )


def about_fluctuation(message: str) -> str:
    return f"Taking the fluctuation as the error: {message}"


def fluctuation_hidden() -> str:
    return "Too few of the runs have a fluctuation that can be measured to give its order in dt."


def steps_unknown() -> str:
    return "The files do not show a different step for each run. Give each one's dt."


def step_from_rows() -> str:
    return "The step is taken to be the time between rows."


# How a file was read


def columns_read(value: str, time: str | None, step: str | None, dt: float | None) -> str:
    """Say which columns were read. Each is given by its title."""
    if time:
        against = time if dt is None else f"{time}, with dt = {dt:g}"
    elif step:
        against = f"{step}, so times are in steps" if dt is None else f"{step} times dt = {dt:g}"
    else:
        against = "the row's number, as no column is the time"
    return f"Read {value} against {against}."


def repeats_dropped(count: int) -> str:
    return f"Left out {counted(count, 'row')} whose time the next row repeats."


def earlier_runs(count: int, line: int) -> str:
    return (
        f"Left out {counted(count, 'earlier run')}, before line {line}, as the settings may have "
        "changed there."
    )


def under_thermostat(style: str) -> str:
    return (
        f"The run has a fix {style}, which adds or removes energy, so only `econserve` should be "
        "constant."
    )
