"""Finding why a code converges to the wrong discontinuous solution.

A wrong constant, end time or starting place gives the solution of another Riemann problem. Each is
fitted on the second finest grid, and is named only if it predicts every quantity on the finest.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.waves import MIN_DEVIATION, Profile, Quantity
from testbench.problems.field.riemann import SYSTEMS, RiemannProblem
from testbench.problems.field.waves import WavePattern, riemann_fields
from testbench.results.records import FailureCause
from testbench.sentences import shocks as shock_sentences

SEARCH_FACTORS = np.geomspace(1 / 10, 10, 9)
"""The search for γ - 1, g or the elapsed time starts from these multiples of the right value."""
MAX_UNEXPLAINED_FRACTION = 0.1
"""A cause may leave this fraction of a deviation, besides what finer grids could still change."""
MAX_SLIP_CHANGE = 0.2
"""A slip changes by less than this fraction from one grid to the next, where smearing would not."""
POINTS_FOR_TOTALS = 8000
"""A slip's totals come from this many points, which puts them within `MIN_DEVIATION`."""
TOTALS_WEIGHT = 2
"""Totals count this many times in a fit, since smearing does not bias them as it does L1."""
TIE_FACTOR = 1.2
"""Slips whose misfits are within this factor of the least are as good, unless it pulls ahead."""
MAX_VARIATION_ACROSS = 0.5
"""A run is not planar if averaging across the waves hides over this fraction of its error."""
MAX_SOURCE = 1e-6
"""A case is a conservation law if no source adds this fraction of a field over the span."""

Fields = Mapping[str, Floats]


class Cause(NamedTuple):
    """Why the solution is wrong, as a code and as a sentence."""

    code: FailureCause
    message: str


class _Slip(NamedTuple):
    """A mistake with one number in it."""

    code: FailureCause
    right: float
    trials: Floats
    """The values from which the search starts, in rising order."""
    solution: Callable[[float, Floats], Fields]
    """Returns the fields that a code with this value converges to, at some places."""
    sentence: Callable[[float], str]


def find_cause(quantities: Sequence[Quantity]) -> Cause:
    """Return the cause, given quantities of which at least one is proven wrong."""
    wrong = [quantity for quantity in quantities if quantity.trend == "wrong"]
    kinds = {quantity.kind for quantity in wrong}
    finest = wrong[0].profiles[-1]
    pattern = finest.pattern
    # The mean across such a run solves no Riemann problem, so no slip may be fitted to it.
    if min(profile.variation_across for profile in wrong[0].profiles[-2:]) > MAX_VARIATION_ACROSS:
        return Cause("not-planar", shock_sentences.not_planar(pattern.axis or ""))
    if _has_false_shock(quantities):
        return Cause("entropy", shock_sentences.no_entropy_fix())
    if _is_only_smeared(wrong):
        return Cause("diffusion", shock_sentences.fixed_diffusion())
    if pattern.riemann and (cause := _wrong_variable(pattern.riemann, quantities)):
        return cause
    # A slip has a number to fit, so it could match any one plateau, and the shocks beside it.
    has_only_shocks = all(wave.kind == "shock" for wave in pattern.waves)
    is_testable = "total" in kinds or (len(wrong) > 1 and not has_only_shocks)
    if pattern.riemann and is_testable and (cause := _best_slip(pattern.riemann, quantities)):
        if cause.code == "start-position" and not _has_moved(quantities):
            leak = shock_sentences.not_conservative([wrong[0].subject], is_only_clue=False)
            return Cause("total", shock_sentences.either(leak, cause.message))
        return cause
    if any(_is_at_an_end(quantity) for quantity in wrong):
        return Cause("end-state", shock_sentences.wrong_end_state())
    if "total" in kinds and _is_source_free(finest):
        names = [quantity.subject for quantity in wrong if quantity.kind == "total"]
        message = shock_sentences.not_conservative(names, is_only_clue=len(pattern.waves) < 2)
        return Cause("conservation", message)
    totals = [quantity for quantity in quantities if quantity.kind == "total"]
    conserves = len(totals) == len(finest.fields)
    conserves &= all(abs(total.deviation) < MIN_DEVIATION * total.scale for total in totals)
    return Cause(
        _what_is_wrong(quantities), shock_sentences.totals_are_right() if conserves else ""
    )


def _what_is_wrong(quantities: Sequence[Quantity]) -> FailureCause:
    kinds = {quantity.kind for quantity in quantities if quantity.trend == "wrong"}
    if "total" in kinds:
        return "total"
    return "position" if kinds <= {"position", "centroid", "width"} else "plateau"


def _has_false_shock(quantities: Sequence[Quantity]) -> bool:
    """Return whether a step stays at a sonic point, and not because no wave has moved at all."""
    steps = [q for q in quantities if q.kind == "sonic" and q.trend == "wrong" and q.deviation > 0]
    totals = [q for q in quantities if q.kind == "total" and q.trend == "wrong"]
    return bool(steps) and not totals


def _is_only_smeared(wrong: Sequence[Quantity]) -> bool:
    """Return whether a jump stays wide, while it is in its place and the totals are right."""
    wide = {quantity.subject for quantity in wrong if quantity.kind == "width"}
    moved = {quantity.subject for quantity in wrong if quantity.kind == "position"}
    return bool(wide - moved) and all(quantity.kind != "total" for quantity in wrong)


def _has_moved(quantities: Sequence[Quantity]) -> bool:
    """Return whether more than one total speaks for another start, since a leak changes one too."""
    return sum(quantity.trend == "wrong" for quantity in quantities) > 1 or any(
        quantity.kind == "position" and abs(quantity.deviation) > quantity.remaining_change
        for quantity in quantities
        if quantity.trend == "faint"
    )


def _wrong_variable(problem: RiemannProblem, quantities: Sequence[Quantity]) -> Cause | None:
    """Return the one mix-up of variables that predicts every quantity, if there is one."""
    t = quantities[0].profiles[-1].pattern.t
    causes = [
        Cause("variable", shock_sentences.wrong_variable(*names))
        for names in _mix_ups(problem, t, np.array([problem.at]))
        if _predicts(partial(_with_mix_up, problem, t, names), quantities)
    ]
    return causes[0] if len(causes) == 1 else None


def _with_mix_up(problem: RiemannProblem, t: float, names: tuple[str, str], x: Floats) -> Fields:
    return {**riemann_fields(problem, x, t), **_mix_ups(problem, t, x)[names]}


def _mix_ups(problem: RiemannProblem, t: float, x: Floats) -> dict[tuple[str, str], Fields]:
    """Return the field that is read, by the variable that is expected and the one that is given."""
    if problem.system == "burgers" or problem.has_vacuum:
        return {}
    fields = riemann_fields(problem, x, t)
    rho, u = fields[SYSTEMS[problem.system].fields[0]], fields["u"]
    mix_ups: dict[tuple[str, str], Fields] = {("velocity", "momentum"): {"u": rho * u}}
    if problem.system == "euler":
        internal, kinetic = fields["p"] / (problem.constant - 1), rho * u**2 / 2
        mix_ups["pressure", "total energy"] = {"p": internal + kinetic}
        for name, energy in (
            ("internal energy per volume", internal),
            ("internal energy per mass", internal / rho),
            ("total energy per mass", (internal + kinetic) / rho),
        ):
            pressure = (problem.constant - 1) * (energy - kinetic)
            mix_ups["total energy per volume", name] = {"p": pressure}
    return mix_ups


def _is_at_an_end(quantity: Quantity) -> bool:
    """Return whether a quantity is a plateau that no wave has made, and is wrong up to an end."""
    finest = quantity.profiles[-1]
    if quantity.kind != "plateau" or not quantity.place:
        return False
    pattern, middle = finest.pattern, np.array([np.mean(quantity.place)])
    at_first = replace(pattern, t=pattern.t - (1 - 1e-9) * pattern.elapsed).fields_at(middle)
    if not np.allclose([*at_first.values()], [*pattern.fields_at(middle).values()], atol=0):
        return False
    errors = np.abs(finest.fields[quantity.subject] - finest.exact[quantity.subject])
    ends = zip(quantity.place, finest.pattern.ends, errors[[0, -1]], strict=True)
    return any(x == end and error > abs(quantity.deviation) / 2 for x, end, error in ends)


def _is_source_free(profile: Profile) -> bool:
    case = profile.pattern.case
    sources = np.abs(case.values(list(case.sources.values()), case.sample_points)).mean(axis=1)
    sizes = np.array([profile.sizes[name] for name in case.fields])
    return bool((sources * profile.pattern.elapsed < MAX_SOURCE * sizes).all())


def _best_slip(problem: RiemannProblem, quantities: Sequence[Quantity]) -> Cause | None:
    """Return the slip that fits the finest run best, among those that predicted it."""
    coarser, finest = quantities[0].profiles[-2:]
    confirmed = []
    for slip in _slips(problem, finest):
        earlier = _fit(slip, coarser)
        if not _predicts(partial(slip.solution, earlier), quantities):
            continue
        value = _fit(slip, finest)
        is_out_of_range = np.isclose(value, slip.trials[[0, -1]], rtol=0.01, atol=0).any()
        if not is_out_of_range and abs(value - earlier) < MAX_SLIP_CHANGE * abs(value - slip.right):
            cause = Cause(slip.code, slip.sentence(value))
            confirmed.append((_misfit(slip, finest, value), _misfit(slip, coarser, earlier), cause))
    if not confirmed:
        return None
    (least, least_before, best), *others = sorted(confirmed)
    for misfit, before, rival in others:
        # Smearing can favour the wrong slip, but by less and less as the grid is refined.
        pulls_ahead = misfit - least > before - least_before > 0
        if rival.code != best.code and misfit < TIE_FACTOR * least and not pulls_ahead:
            message = shock_sentences.either(best.message, rival.message)
            return Cause(_what_is_wrong(quantities), message)
    return best


def _predicts(solution: Callable[[Floats], Fields], quantities: Sequence[Quantity]) -> bool:
    """Return whether a solution explains each wrong quantity, and spoils none that is right."""
    finest = quantities[0].profiles[-1]
    pattern = finest.pattern
    predicted = replace(finest, fields=solution(finest.x))
    means = dict(zip(pattern.densities, _means(solution, pattern), strict=True))
    for quantity in quantities:
        if quantity.trend == "unread" or quantity.kind in ("sonic", "width"):
            continue
        if quantity.kind == "total":
            expected = means[quantity.subject] * pattern.volume
        else:
            expected = quantity.read(predicted).value
        allowed = np.nan_to_num(quantity.remaining_change)
        allowed += MAX_UNEXPLAINED_FRACTION * abs(quantity.deviation)
        allowed += quantity.reading.allowance * (0.5 if quantity.trend == "wrong" else 1)
        # A wave that the slip takes out of the box has no position, and so refutes nothing.
        if abs(expected - quantity.reading.value) > allowed:
            return False
    return True


def _fit(slip: _Slip, profile: Profile) -> float:
    from scipy.optimize import minimize_scalar  # slow to import

    misfit = partial(_misfit, slip, profile)
    best = int(np.argmin([misfit(value) for value in slip.trials.tolist()]))
    low, high = slip.trials[[max(best - 1, 0), min(best + 1, len(slip.trials) - 1)]]
    options = {"xatol": 1e-4 * (high - low)}
    return float(minimize_scalar(misfit, bounds=(low, high), method="bounded", options=options).x)


def _misfit(slip: _Slip, profile: Profile, value: float) -> float:
    """Return how far a run is from a slip's solution: in L1, and in its totals, which are sharp."""
    pattern = profile.pattern
    computed, model, exact = (
        pattern.case.values(list(pattern.densities.values()), fields)
        for fields in (profile.fields, slip.solution(value, profile.x), profile.exact)
    )
    errors = np.abs(computed - model) @ profile.weights
    means = _means(partial(slip.solution, value), pattern)
    errors += TOTALS_WEIGHT * np.abs(computed @ profile.weights - means)
    sizes = np.abs(exact).max(axis=1)
    return float((errors / np.where(sizes > 0, sizes, 1)).sum())


def _means(solution: Callable[[Floats], Fields], pattern: WavePattern) -> Floats:
    """Return the mean of each conserved quantity in a solution."""
    x = pattern.ends[0] + pattern.length * (np.arange(POINTS_FOR_TOTALS) + 0.5) / POINTS_FOR_TOTALS
    return pattern.case.values(list(pattern.densities.values()), solution(x)).mean(axis=1)


def _slips(problem: RiemannProblem, finest: Profile) -> Iterator[_Slip]:
    """Yield the mistakes that turn one Riemann problem into another."""
    pattern = finest.pattern
    if len(pattern.densities) < len(SYSTEMS[problem.system].fields):
        return

    if problem.system == "shallow-water":
        yield _Slip(
            "constant",
            problem.constant,
            problem.constant * SEARCH_FACTORS,
            lambda g, x: riemann_fields(replace(problem, constant=g), x, pattern.t),
            partial(shock_sentences.wrong_constant, "g", problem.constant, []),
        )
    if problem.system == "euler":
        for uses in list(product([True, False], repeat=len(shock_sentences.USES_OF_GAMMA)))[:-1]:
            yield _Slip(
                "constant",
                problem.constant,
                1 + (problem.constant - 1) * SEARCH_FACTORS,
                partial(_with_wrong_gamma, problem, pattern.t, uses),
                partial(shock_sentences.wrong_constant, "γ", problem.constant, uses),
            )
    if len(pattern.waves) == len(pattern.jumps) == 1:
        return  # Any fault at all just puts a lone jump in another place.
    yield _Slip(
        "end-time",
        pattern.elapsed,
        pattern.elapsed * np.append(0, SEARCH_FACTORS),
        lambda elapsed, x: riemann_fields(problem, x, problem.start + elapsed),
        lambda elapsed: shock_sentences.wrong_end_time(
            pattern.t, problem.start + _rounded(elapsed, pattern)
        ),
    )
    yield _Slip(
        "start-position",
        problem.at,
        np.linspace(*pattern.ends, 11),
        lambda at, x: riemann_fields(replace(problem, at=at), x, pattern.t),
        partial(shock_sentences.wrong_start_position, pattern.axis or "", problem.at),
    )


def _rounded(elapsed: float, pattern: WavePattern) -> float:
    """Return a time without the digits that the fit does not know, so that none at all is 0."""
    return round(elapsed / pattern.elapsed, 4) * pattern.elapsed


def _with_wrong_gamma(
    problem: RiemannProblem, t: float, uses: Sequence[bool], gamma: float, x: Floats
) -> Fields:
    """Return the solution if this γ is used for the starting energy, the flux, or the last p."""
    start, flux, output = (gamma if is_used else problem.constant for is_used in uses)
    changed = replace(problem.with_pressures((flux - 1) / (start - 1)), constant=flux)
    fields = riemann_fields(changed, x, t)
    return fields | {"p": fields["p"] * (output - 1) / (flux - 1)}
