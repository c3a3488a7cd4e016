"""`tb.solve`."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from testbench.api.arguments import CaseLike, as_case, chosen_scheme, refuse_inapplicable
from testbench.api.runs import Run, SphRun
from testbench.base.errors import InputError
from testbench.base.progress import Progress, no_progress, progress_or_line, showing_progress
from testbench.experiments.ode.choice import MethodLike, require_python_for_form, resolve_method
from testbench.experiments.sde.experiment import solve_with_noise
from testbench.methods.catalogue import METHODS, default_method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.sde.case import SdeCase
from testbench.problems.sph.case import SphCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reusable import ReusableSolver, can_reuse_solver
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.user_loop import uses_own_loop
from testbench.solvers.sde.run import SdeRun

MAX_REUSABLE_SOLVERS = 16
"""How many solvers are kept for calls that repeat. The one that was used longest ago goes first."""
_SPH_SETTINGS = "scheme", "spacing", "smoothing", "kernel", "stepper", "threads", "vtk"
_NO_SPH_SETTINGS = (None,) * len(_SPH_SETTINGS)
_CALLED_ONCE = object()
"""Marks a call whose solver is worth keeping if the same call is made again."""
_reusable_solvers: dict[tuple[Any, ...], object] = {}
"""The key is all of a call's arguments but the values of its parameters. The latest is last."""


def solve(
    case: CaseLike,
    method: MethodLike | None = None,
    *,
    form: str | None = None,
    dt: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    max_steps: int | None = None,
    paths: int | None = None,
    seed: int | None = None,
    scheme: str | None = None,
    spacing: float | None = None,
    smoothing: float | None = None,
    kernel: str | None = None,
    stepper: str | None = None,
    threads: int | None = None,
    vtk: str | os.PathLike[str] | None = None,
    progress: Progress = no_progress,
) -> Run | SphRun | SdeRun:
    """Solve a case once, by default with its own method and step.

    A run that diverges or fails does not raise an error. It says so in `status` and `message`, and
    keeps the solution so far.

    Parameters
    ----------
    case : str, path or case
        A built-in case's name, a case file's path, or what `load` or `Case` returns.
    method : str, path or callable, optional
        A built-in method's name, a tableau file's path, or a Python solver. By default, the case's
        own method.
    form : str, optional
        How a Python solver is called, if that can't be worked out. See `verify`.
    dt : float, optional
        The fixed step. An adaptive method that is given one does not adapt.
    rtol, atol : float, optional
        The tolerances of an adaptive method, which keeps each step's estimated error under
        `atol + rtol * abs(y)`.
    until : float, optional
        The end of the span, in place of the case's own.
    parameters : dict, optional
        New values for the case's parameters or, by the name of a state, its initial values.
    max_steps : int, optional
        The most steps that the run may take.
    paths, seed : int, optional
        For a case with noise: how many Brownian paths to take, and which. By default, 1 and 0.
    scheme : {"classic", "delta", "corrected"}, optional
        For an SPH case: the scheme.
    spacing : float, optional
        For an SPH case: the distance between particles at the start.
    smoothing : float, optional
        For an SPH case: the smoothing length, as a multiple of the spacing.
    kernel, stepper : str, optional
        For an SPH case: the kernel and the time stepper, in place of the scheme's own.
    threads : int, optional
        For an SPH case: how many threads to use.
    vtk : path, optional
        For an SPH case: a folder in which to write a time series for ParaView.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on.

    Returns
    -------
    Run, SphRun or SdeRun
        The solution, with its `error` against the case's reference and the work that it took.

    Raises
    ------
    InputError
        If an argument is wrong, or the case's own function raises an error.

    Examples
    --------
    >>> import testbench as tb
    >>> run = tb.solve("pendulum", "rk4", dt=0.01, until=2)
    >>> run.status, run.y.shape, run.error < 1e-6
    ('finished', (2, 201), True)
    """
    given = case if isinstance(case, FormulaCase) else as_case(case)
    if isinstance(given, SdeCase):
        unused = rtol, atol, max_steps, scheme, spacing, smoothing, kernel, stepper, threads, vtk
        names = "rtol", "atol", "max_steps", *_SPH_SETTINGS
        refuse_inapplicable(given, **dict(zip(names, unused, strict=True)))
        changed = given.with_parameters(parameters or {}).ending_at(until)
        return solve_with_noise(changed, method, form, dt, paths, seed)
    if paths is not None or seed is not None:
        refuse_inapplicable(given, paths=paths, seed=seed)
    if isinstance(given, OdeCase):
        sph_settings = scheme, spacing, smoothing, kernel, stepper, threads, vtk
        if sph_settings != _NO_SPH_SETTINGS:
            refuse_inapplicable(given, **dict(zip(_SPH_SETTINGS, sph_settings, strict=True)))
        call = given, method, form, dt, rtol, atol, until, max_steps, *(parameters or ())
        try:
            solver = _reusable_solvers.pop(call, None)  # so that no other thread uses it meanwhile
        except TypeError:  # a solver of the user's need not be hashable
            solver = None
        if isinstance(solver, ReusableSolver) and (solution := solver.solve(parameters)):
            _reusable_solvers[call] = solver
            changes = parameters and dict(parameters)
            return Run(solver.case, solver.method.name, solution, solver.rtol, changes)
        return _solve_ode(call, solver is _CALLED_ONCE, parameters or {}, progress)

    case = as_case(given, parameters)
    assert isinstance(case, SphCase)
    # An ODE run need not wait for this import.
    from testbench.solvers.sph.solve import solve as solve_sph

    refuse_inapplicable(case, form=form, rtol=rtol, atol=atol, max_steps=max_steps)
    run = showing_progress(solve_sph)(
        case,
        chosen_scheme(method, scheme),
        spacing=spacing,
        smoothing=smoothing,
        dt=dt,
        until=until,
        kernel=kernel,
        stepper=stepper,
        threads=threads,
        vtk=None if vtk is None else Path(vtk),
        progress=progress,
    )
    return SphRun(**vars(run), _case=case)


def _solve_ode(
    call: tuple[Any, ...], is_repeated: bool, parameters: Mapping[str, float], progress: Progress
) -> Run:
    """Solve an ODE case from the start, and keep the solver if the call is a repeated one."""
    given, method, form, dt, rtol, atol, until, max_steps, *names = call
    case = given.with_parameters(parameters).ending_at(until)
    require_python_for_form([method], form)
    chosen = default_method(case) if method is None else resolve_method(method, form)
    stepping = choose_stepping(case, chosen, dt, rtol, atol, max_steps)
    if uses_own_loop(chosen, case) and (case.dense_output or case.t_eval is not None):
        raise InputError(
            f"{chosen.name} is a loop, which returns its own rows and nothing between "
            "them. Leave out t_eval and dense_output."
        )
    run = partial(
        integrate,
        case,
        chosen,
        stepping,
        keep_dense=case.dense_output,
        times=None if case.dense_output else case.t_eval,
        specialise=True,
    )
    with progress_or_line(progress) as shown:
        solution = run(progress=shown)
    if solution.refusal:
        raise solution.refusal
    built_in = METHODS.get(chosen.name) is chosen  # a tableau's file may change
    if (
        built_in
        and isinstance(case, FormulaCase)
        and can_reuse_solver(case, chosen, names, solution)
    ):
        for old in list(_reusable_solvers)[:-MAX_REUSABLE_SOLVERS]:
            _reusable_solvers.pop(old, None)
        _reusable_solvers[call] = (
            ReusableSolver(case, chosen, stepping, names, solution.evaluations)
            if is_repeated
            else _CALLED_ONCE
        )
    return Run(case, chosen.name, solution, stepping.rtol, again=run)
