"""`tb.converge`, `tb.stability` and `tb.energy`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from testbench.api.arguments import CaseLike, Methods, as_case, as_list, refuse_inapplicable
from testbench.api.results import ConvergenceResult, EnergyResult, StabilityResult
from testbench.api.series import Columns, SeriesLike, is_saved_series, judge_series
from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_by_name
from testbench.base.progress import Progress, no_progress, showing_progress
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.contracts import Choices, Request, Setting
from testbench.problems.ode.case import OdeCase
from testbench.problems.sde.case import SdeCase
from testbench.problems.sph.case import SphCase
from testbench.results.records import CaseResult
from testbench.solvers.sde.paths import checked_seed
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import declined_studies, run_studies
from testbench.studies.subjects import build_subjects
from testbench.usercode.program import Command, Program


@showing_progress
def converge(
    case: CaseLike,
    method: Methods = None,
    *,
    form: str | None = None,
    order: Orders = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    seed: int | None = None,
    progress: Progress = no_progress,
) -> ConvergenceResult:
    """Measure the order at which a method's error falls, and hold it against the claim.

    The step is halved until the order has settled or round-off is reached. An adaptive method is
    also run at ever tighter tolerances, and an SPH scheme is refined in spacing as well as in time.

    Parameters
    ----------
    case : str, path or case
        A built-in case's name, a case file's path, or what `load` or `Case` returns.
    method : str, path, callable or a list of those, optional
        A built-in method's name, a tableau file's path, or a Python solver. By default, every
        built-in method that suits the case.
    form : str, optional
        How a Python solver is called, if that can't be worked out. See `verify`.
    order : float or dict, optional
        The order that you claim, for all methods or by name. A built-in method claims its own.
    until : float, optional
        The end of the span, in place of the case's own.
    parameters : dict, optional
        New values for the case's parameters or, by the name of a state, its initial values.
    scheme : str or list of str, optional
        For an SPH case: "classic", "delta" or "corrected".
    seed : int, optional
        For a case with noise: chooses the Brownian paths. By default, 0.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on.

    Returns
    -------
    ConvergenceResult
        A finding for each method. An SPH scheme has one in spacing and one in time, and then one
        with a `title` for each of the tank's checks. A stochastic solver has one for its strong
        order and one for its weak order.

    Examples
    --------
    >>> import testbench as tb
    >>> result = tb.converge("pendulum", ["euler", "rk4"])
    >>> [(finding.method, round(finding.order)) for finding in result]
    [('euler', 1), ('rk4', 4)]
    """
    loaded = as_case(case, parameters, until)
    if not isinstance(loaded, SdeCase):
        refuse_inapplicable(loaded, seed=seed)
    choices = Choices(
        studies=["convergence", "cost"],
        order=orders_by_name(order),
        form=form,
        seed=checked_seed(seed),
    )
    found = _study(Request(loaded, choices), method, scheme, progress)
    return ConvergenceResult([*found.convergence, *found.checks])


@showing_progress
def stability(
    case: CaseLike,
    method: Methods = None,
    *,
    form: str | None = None,
    command: Command | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = no_progress,
) -> StabilityResult:
    """Find the largest step at which a method's runs stay bounded, and hold it against theory.

    Parameters
    ----------
    case : str, path or case
        A built-in case's name, a case file's path, or what `load` or `Case` returns.
    method : str, path, callable or a list of those, optional
        A built-in method's name, a tableau file's path, or a Python solver. By default, every
        built-in method that suits the case.
    form : str, optional
        How a Python solver is called, if that can't be worked out. See `verify`.
    command : str or list of str, optional
        A program to study in place of a method. It is given `{dt}` or `{steps}`, and perhaps
        `{until}` and `{out}`, and prints a table of the time and the states.
    parameters : dict, optional
        New values for the case's parameters or, by the name of a state, its initial values.
    scheme : str or list of str, optional
        For an SPH case: "classic", "delta" or "corrected".
    timeout : float, default 60
        The time limit on each run of your own code, in seconds.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on.

    Returns
    -------
    StabilityResult
        A finding for each method, with its `critical_dt` and `predicted_dt`.

    Examples
    --------
    >>> import testbench as tb
    >>> decay = tb.Case(lambda t, y: -10 * y, (0, 5), [1.0])
    >>> round(tb.stability(decay, "euler").critical_dt, 4)
    0.2
    """
    loaded = as_case(case, parameters)
    program = Program.from_command(command, timeout) if command else None
    choices = Choices(studies=["stability"], form=form)
    request = Request(loaded, choices, program=program, timeout=timeout)
    return StabilityResult(_study(request, method, scheme, progress).stability)


@showing_progress
def energy(
    case: "CaseLike | SeriesLike | Sequence[SeriesLike]",
    method: Methods = None,
    *,
    column: Columns = None,
    order: float | None = None,
    within: float | None = None,
    form: str | None = None,
    command: Command | None = None,
    dt: float | Sequence[float] | None = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    scheme: str | Sequence[str] | None = None,
    spacing: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = no_progress,
) -> EnergyResult:
    """Measure what a method does to the energy and the case's other invariants.

    Physical gains and losses, as from damping, are taken off first. In place of a case, give the
    energy that your own code saved, to learn whether it is bounded or drifts, and where it jumps.

    Parameters
    ----------
    case : str, path, case, series or list of series
        A built-in case's name, a case file's path, or what `load` or `Case` returns. A series is
        the path of a log or a table, a DataFrame, a dict of columns or `(t, energy)`. Series at
        several steps also give the order at which the fluctuation falls.
    method : str, path, callable or a list of those, optional
        A built-in method's name, a tableau file's path, or a Python solver. By default, every
        built-in method that suits the case.
    column : str, int or a list of those, optional
        For a series: the column to judge, by its name or its number from 1. By default, the energy.
    order : float, optional
        For series at several steps: the order at which you claim that the fluctuation falls.
    within : float, optional
        For a series: the largest change that it may have, as a fraction of its starting value.
    form : str, optional
        How a Python solver is called, if that can't be worked out. See `verify`.
    command : str or list of str, optional
        A program to study in place of a method. It is given `{dt}` or `{steps}`, and perhaps
        `{until}` and `{out}`, and prints a table of the time and the states.
    dt : float or list of float, optional
        The step, in place of the case's own. For series, the step of each, if they do not tell it.
    until : float, optional
        The end of the span, in place of the case's own.
    parameters : dict, optional
        New values for the case's parameters or, by the name of a state, its initial values.
    scheme : str or list of str, optional
        For an SPH case: "classic", "delta" or "corrected".
    spacing : float, optional
        For an SPH case: the particle spacing.
    timeout : float, default 60
        The time limit on each run of your own code, in seconds.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on.

    Returns
    -------
    EnergyResult
        A finding for each method and invariant, with its `drift` and `max_deviation`.

    Examples
    --------
    >>> import testbench as tb
    >>> result = tb.energy("hanging-spring", ["euler", "verlet"])
    >>> [finding.verdict for finding in result]
    ['growing', 'bounded']

    >>> import numpy as np
    >>> t = np.linspace(0, 100, 1001)
    >>> saved = tb.energy((t, 2 + 1e-3 * np.sin(5 * t) + 2e-4 * t))
    >>> saved.verdict, round(saved.rate, 6)
    ('growing', 0.0001)
    """
    if is_saved_series(case):
        for_a_case: dict[str, object] = {
            "method": method,
            "form": form,
            "command": command,
            "until": until,
        }
        for_a_case |= {"parameters": parameters, "scheme": scheme, "spacing": spacing}
        for name, value in for_a_case.items():
            if value:
                raise InputError(
                    f"{name} is for a case, and a saved series is given. Leave {name} out. "
                    "Several series go in one list."
                )
        return judge_series(case, column, dt, order, within)
    loaded = as_case(cast(CaseLike, case), parameters)
    for name, setting in {"column": column or None, "order": order, "within": within}.items():
        if setting is not None:
            raise InputError(f"{name} is for a saved series, and {loaded.name} is a case.")
    if isinstance(dt, Sequence):
        raise InputError(f"dt is {dt!r:.60}, and a case is run at one step. Give one number.")
    program = Program.from_command(command, timeout) if command else None
    if isinstance(loaded, OdeCase):
        refuse_inapplicable(loaded, spacing=spacing)
    request = Request(
        loaded,
        Choices(studies=["energy"], form=form),
        program=program,
        drift_setting=Setting(dt, spacing=spacing, until=until),
        timeout=timeout,
        checked=False,
    )
    return EnergyResult(_study(request, method, scheme, progress).energy)


def _study(
    request: Request, method: Methods, scheme: str | Sequence[str] | None, progress: Progress
) -> CaseResult:
    """Run a request with these methods or schemes.

    A report lists a study that a method can't take part in as not run. Here the user has asked for
    just that study, so it is an error.
    """
    case, named = request.case, as_list(method)
    if isinstance(case, OdeCase | SdeCase):
        refuse_inapplicable(case, scheme=scheme or None)
        choices = request.choices.model_copy(update={"methods": named})
    else:
        assert isinstance(case, SphCase)
        refuse_inapplicable(case, form=request.choices.form)
        named += as_list(scheme)
        choices = request.choices.model_copy(update={"schemes": list(map(str, named))})
    (subject,) = build_subjects([replace(request, choices=choices)])
    if named and subject.unsuitable:
        name, why = next(iter(subject.unsuitable.items()))
        raise InputError(f"{name} does not suit {case.name}: {why}. Choose another method.")
    study = choices.chosen_studies[0]
    refusals = [why[study] for why in map(declined_studies, subject.experiments) if study in why]
    if refusals and (named or len(refusals) == len(subject.experiments)):
        raise InputError(refusals[0])
    (result,) = run_studies([subject], UNCACHED_WORKERS, progress)
    return result
