"""Sentences about how one step of a stochastic solver differs from the Itô–Taylor expansion."""

from collections.abc import Sequence

_MOMENTS = {1: "mean", 2: "mean square", 3: "third moment", 4: "fourth moment", 5: "fifth moment"}
_NOISES = {
    "diagonal": "a system with a noise for each state",
    "one-noise": "a system with one noise",
    "commuting": "a system with two noises that commute",
    "more-noises": "one equation with two noises",
    "non-commuting": "a system with two noises that do not commute",
    "many-noises": "a system with four noises that do not commute",
}


def _power(power: float) -> str:
    return {0.5: "√h", 1: "h", 2: "h²"}.get(power, f"h^{power:g}")


def _leaves(sense: str, order: float) -> str:
    if order:
        return f"That leaves a {sense} order of at most {order:g}."
    return f"The {sense} error therefore does not fall to zero."


def place(t: float, y: Sequence[float], problem: str) -> str:
    """Return a lower-case phrase for where a step was taken."""
    if problem in _NOISES:
        return f"on {_NOISES[problem]}"
    return f"from t = {t:g} and y = {y[0]:g} on a nonlinear equation"


def proven(fault: str, sense: str, order: float) -> str:
    return f"{fault} {_leaves(sense, order)} A run of single steps at other sizes confirms this."


def jumps(size: float, place: str) -> str:
    return f"However small h is, a step {place} moves the state by {size:.2g}."


def wrong_milstein_term(coefficients: tuple[float, float] | None, place: str) -> str:
    if coefficients is None:
        return (
            f"The Milstein term is wrong or missing in a step {place}: the random terms of size h "
            "are not those of the Itô–Taylor expansion."
        )
    found, right = coefficients
    return (
        f"The Milstein term is {'wrong' if found else 'missing'}: in a step {place}, dW² has the "
        f"coefficient {found:.4g}, where ½·g·g′ is {right:.4g}."
    )


def wrong_random_term(power: float, size: float, place: str) -> str:
    terms = "The noise term g·dW is" if power == 0.5 else "The terms in dZ, h·dW and dW³ are"
    return f"{terms} off by about {size:.2g}·{_power(power)} in a step {place}."


def wrong_correction(multiple: float) -> str:
    return (
        f"The mean of a step is off by {multiple:.2g}·g·g′·h, as when the correction between the "
        "two calculi, or the −h in the Milstein term, is wrong."
    )


def wrong_mean(degree: int, power: float, size: float, place: str) -> str:
    return f"The {_MOMENTS[degree]} of a step {place} is off by {size:.2g}·{_power(power)}."


def after_longer_step(fault: str) -> str:
    return (
        "The loop's step is wrong after a step of another size, as when one h or √h is used "
        f"throughout. {fault} If the loop is meant for equal steps, skip uneven-times."
    )


def extreme_state(state: float) -> str:
    return (
        f"A step is right from states near 1 and wrong from y = {state:g}, as when a value is held "
        "within fixed bounds, or is rounded. Far smaller steps confirm this. If that is meant, "
        "skip extreme-values."
    )


def weak_noise(strength: float) -> str:
    return (
        f"A step's noise is right where g is near 1 and wrong where it is near {strength:g}, as "
        "when g has a floor, or a small g is taken for zero. Far smaller steps confirm this. If "
        "that is meant, skip extreme-values."
    )


def strong_noise(strength: float) -> str:
    return (
        "The Milstein term is right where g and g′ are near 1 and wrong where they are near "
        f"{strength:g}, as when g′ is held within fixed bounds. Far smaller steps confirm this. If "
        "that is meant, skip extreme-values."
    )


def large_increment(deviations: float) -> str:
    return (
        f"A step is wrong for an increment of {deviations:g}·√h however small h is, as when "
        "increments are clipped. If that is meant, skip extreme-values."
    )


def wrong_moment(noises: Sequence[int], count: int, found: float, right: int, order: float) -> str:
    names = {k: f"dW{'₁₂'[k]}" if count > 1 else "dW" for k in noises}
    product = "·".join(name + " ²³⁴⁵"[noises.count(k) - 1].strip() for k, name in names.items())
    power = _power(len(noises) / 2)
    expected = f"{right}·{power}".removeprefix("1·") if right else "zero"
    return (
        f"The increments that the solver draws have the wrong distribution: the mean of {product} "
        f"is {found:.3g}·{power}, and should be {expected}. {_leaves('weak', order)} A second "
        "sample confirms this."
    )


def correlated_steps(ratio: float) -> str:
    return (
        "The increments that the solver draws are not independent from step to step: their sum "
        f"has {ratio:.3g} times the variance that it should. {_leaves('weak', 0)} A longer run "
        "confirms this."
    )


def one_equation_only(sense: str, order: float) -> str:
    return (
        f"The step is right for one equation, but has a {sense} order of at most {order:g} on a "
        "system whose drift couples its noisy states, as a scalar formula has when it is applied "
        "to each state. If it is meant for one equation, skip system-size."
    )


def not_compared() -> str:
    return (
        "Single steps could not be compared in full with the Itô–Taylor expansion, so a small "
        "term of lower order may be hidden."
    )
