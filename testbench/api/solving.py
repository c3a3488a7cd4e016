"""`tb.solve`."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from testbench.api.arguments import CaseLike, as_case, refuse_others, scheme_of
from testbench.api.runs import Run, SphRun
from testbench.base.errors import InputError
from testbench.base.progress import Progress, silent
from testbench.experiments.ode.choice import MethodLike, require_python, resolve_method
from testbench.methods.catalogue import METHODS, own_method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.sph.case import SphCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.standing import Standing, can_stand
from testbench.solvers.ode.whole import runs_whole

MOST_STANDING = 16
_FOR_SPH = "scheme", "spacing", "smoothing", "kernel", "stepper", "threads", "vtk"
_NOT_GIVEN, _SEEN = (None,) * len(_FOR_SPH), object()
_standing: dict[tuple[Any, ...], object] = {}
"""By all that `solve` was asked, but for the values of the parameters. The latest is last."""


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
    scheme: str | None = None,
    spacing: float | None = None,
    smoothing: float | None = None,
    kernel: str | None = None,
    stepper: str | None = None,
    threads: int | None = None,
    vtk: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Run | SphRun:
    """Run a case once; by default with its own method and step.

    `parameters` changes parameters or, by the name of a state, initial values. The arguments from
    `scheme` to `vtk` are for SPH cases. A run that diverges or fails does not raise: it says so in
    `status` and `message`, and keeps the solution so far. Only an error in the case does, such as a
    function that raises.
    """
    given = case if isinstance(case, FormulaCase) else as_case(case)
    if isinstance(given, OdeCase):
        others = scheme, spacing, smoothing, kernel, stepper, threads, vtk
        if others != _NOT_GIVEN:
            refuse_others(given, **dict(zip(_FOR_SPH, others, strict=True)))
        asked = given, method, form, dt, rtol, atol, until, max_steps, *(parameters or ())
        try:
            standing = _standing.pop(asked, None)  # so that no other thread uses it meanwhile
        except TypeError:  # a solver of the user's need not be hashable
            standing = None
        if isinstance(standing, Standing) and (solution := standing.solve(parameters)):
            _standing[asked] = standing
            changes = parameters and dict(parameters)
            return Run(standing.case, standing.method.name, solution, standing.rtol, changes)
        return _solve_ode(asked, standing is _SEEN, parameters or {}, progress)

    case = as_case(given, parameters)
    assert isinstance(case, SphCase)
    from testbench.solvers.sph.solve import (
        solve as solve_sph,  # an ODE run need not wait for this import
    )

    refuse_others(case, form=form, rtol=rtol, atol=atol, max_steps=max_steps)
    run = solve_sph(
        case,
        scheme_of(method, scheme),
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
    asked: tuple[Any, ...], again: bool, parameters: Mapping[str, float], progress: Progress
) -> Run:
    given, method, form, dt, rtol, atol, until, max_steps, *names = asked
    case = given.with_parameters(parameters).ending_at(until)
    require_python([method], form)
    chosen = own_method(case) if method is None else resolve_method(method, form)
    stepping = choose_stepping(case, chosen, dt, rtol, atol, max_steps)
    if runs_whole(chosen, case) and (case.dense_output or case.t_eval is not None):
        raise InputError(
            f"{chosen.name} is a whole loop, which gives its own rows and nothing between "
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
    solution = run(progress=progress)
    if solution.refusal:
        raise solution.refusal
    built_in = METHODS.get(chosen.name) is chosen  # a tableau's file may change
    if built_in and isinstance(case, FormulaCase) and can_stand(case, chosen, names, solution):
        for old in list(_standing)[:-MOST_STANDING]:
            _standing.pop(old, None)
        _standing[asked] = (
            Standing(case, chosen, stepping, names, solution.evaluations) if again else _SEEN
        )
    return Run(case, chosen.name, solution, stepping.rtol, again=run)
