"""Finds by probes which noise a user's solver is written for, its calculus, and how to batch it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from inspect import Parameter
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tracebacks import format_user_exception
from testbench.problems.sde.case import Calculus, SdeCase
from testbench.sentences import stochastic as sentences
from testbench.solvers.ode.user_code import guarding_user_code
from testbench.solvers.sde.paths import Paths, draw_paths
from testbench.solvers.sde.solver import Limit, Solved, StochasticSolver
from testbench.usercode.stochastic.calling import (
    Batching,
    Caller,
    Entries,
    Equation,
    Noise,
    seeded,
)
from testbench.usercode.stochastic.equations import equation_of
from testbench.usercode.stochastic.signature import NOISE_ROLES, read_roles

STACKED_PATHS = 64
"""This many paths go into one large system. More would slow a solver that forms its matrices."""
STEPS_PER_TIME_LIMIT = 64
"""The time limit is for each call, but calls share one until they have taken this many steps."""
SAME_PATH = 1e-7
"""Among others a path may change by this fraction, as an iteration then stops with the slowest."""
PROBE_STATE = 100.0
"""A probe starts here, far above its times, which shows which argument of f is the state."""
_NOISES: tuple[Noise, ...] = ("general", "diagonal", "one", "one-in-array", "scalar")
_BATCHINGS: tuple[Batching, ...] = ("last", "first", "columns", "stacked")


class SplitStepper(InputError):
    """The solver draws no noise, and takes its two functions as the parts of an ODE."""


@dataclass(frozen=True, eq=False, kw_only=True)
class UserSolver(StochasticSolver):
    """A user's step or loop."""

    caller: Caller
    timeout: float
    shares_noise: bool = False
    """Whether, given a noise for each state, it drives them all by one without complaint."""
    _batchings: dict[SdeCase | None, Batching] = field(default_factory=dict)

    def cannot_take(self, case: SdeCase) -> Limit | None:
        caller = self.caller
        knows_time = caller.is_loop or "t0" in caller.roles
        if case.is_forced and (caller.without_time or not knows_time):
            return "forcing"
        if caller.noise == "scalar" and len(case.states) > 1:
            return "system-size"
        if caller.noise == "general" or len(case.states) == len(case.noises) == 1:
            return None
        if not case.commutes:
            return "non-commuting-noise"
        if len(case.noises) == 1:
            has_shared_noise = caller.noise == "diagonal" and not case.is_diagonal
            return "commuting-noise" if has_shared_noise else None
        if case.is_diagonal:
            return None if caller.noise == "diagonal" else "diagonal-noise"
        return "commuting-noise"

    def paths_per_call(self, case: SdeCase) -> int | None:
        batching = self._batching(case)
        return {"single": 1, "stacked": STACKED_PATHS}.get(batching)

    def solve(self, case: SdeCase, paths: Paths) -> Solved:
        return self._solve(self.equation(case), paths, self._batching(case))

    def solve_like(self, case: SdeCase, equation: Equation, paths: Paths) -> Solved:
        """Solve another equation of a case's shape, on as many paths at once as the case allows."""
        return self._solve(equation, paths, self._batching(case))

    def solve_alone(self, equation: Equation, path: Paths) -> Solved:
        """Solve an equation on one path."""
        return self._solve(equation, path, "single")

    def visited(self, equation: Equation, path: Paths) -> Floats:
        """Return the first state at each call of the drift, on one path."""
        states = []

        def drift(t: float, y: Any) -> Floats:
            states.append(np.ravel(y)[0])
            return np.array(equation.functions["f"](t, list(np.ravel(y))), float)

        self.solve_alone(replace(equation, one_path={**equation.one_path, "f": drift}), path)
        return np.array(states)

    def probe(self, slope: float, paths: Paths) -> Solved:
        """Solve dy = g·dW from y = 1, where g is 1 at the start and has this slope in y."""
        return self._solve(probe_equation(slope), paths, self._batching(None))

    def equation(self, case: SdeCase) -> Equation:
        """Return a case's functions as this solver takes them."""
        return equation_of(case, self.calculus, self.caller.noise, "dg" in self.caller.roles)

    def _solve(self, equation: Equation, paths: Paths, batching: Batching) -> Solved:
        """Solve in as many calls as the batching needs. Arithmetic that fails gives NaN."""
        size = {"single": 1, "stacked": STACKED_PATHS}.get(batching, paths.count)
        parts = []
        per_limit = size * max(1, STEPS_PER_TIME_LIMIT // paths.steps)
        with seeded(paths) as generator:
            for first in range(0, paths.count, per_limit):
                with guarding_user_code(self.name, self.timeout):
                    for start in range(first, min(first + per_limit, paths.count), size):
                        some = paths[start : start + size]
                        parts.append(self._call(equation, some, batching, generator))
        return parts[0]._replace(ends=np.hstack([part.ends for part in parts]))

    def _call(
        self, equation: Equation, paths: Paths, batching: Batching, generator: np.random.Generator
    ) -> Solved:
        try:
            return self.caller.call(equation, paths, batching, generator)
        except (ArithmeticError, np.linalg.LinAlgError):
            lost = np.full((len(equation.initial), paths.count), np.nan)
            return Solved(lost, lost[:, :1], 0)
        except Exception as error:
            raise InputError(f"{self.name} raised {format_user_exception(error)}.") from None

    def _batching(self, case: SdeCase | None) -> Batching:
        """Return the first way to give many paths at once that changes no path's result.

        It must hold on a probe too, since a term that mixes the paths may vanish on the case.
        """
        if case not in self._batchings:
            trials = [(probe_equation(0.5), 1)]
            trials += [(self.equation(case), len(case.noises))] if case else []
            allowed = (x for x in _BATCHINGS if all(self._allows(x, *trial) for trial in trials))
            self._batchings[case] = next(allowed, "single")
        return self._batchings[case]

    def _allows(self, batching: Batching, equation: Equation, noises: int) -> bool:
        (paths,) = draw_paths(0, 0.07, 7, noises, 11, self.takes_integrals)
        with suppress(InputError):
            if self.draws_own_noise:
                # Each path must get noise of its own, and without noise nothing may change.
                ends = self._solve(equation, paths, batching).ends
                if len(np.unique(ends, axis=1).T) < 3:
                    return False
                equation = without_noise(equation)
            together = self._solve(equation, paths, batching)
            alone = self._solve(equation, paths[-3:], "single")
            tolerance = (1e-5 if together.single else SAME_PATH) * np.abs(alone.ends).max()
            return bool(np.abs(together.ends[:, -3:] - alone.ends).max() <= tolerance)
        return False


def probe_equation(slope: float, drift: float = 0.0) -> Equation:
    """Return dy = drift·dt + g·dW from y = 1, where g is 1 at the start and has this slope in y."""
    functions: dict[str, Entries] = {
        "f": lambda t, y: [drift],
        "g": lambda t, y: [1 + slope * (y[0] - 1)],
        "dg": lambda t, y: [slope],
    }
    return Equation(functions, 0.0, np.ones(1), [0])


def without_noise(equation: Equation) -> Equation:
    """Return the equation with a diffusion of zero."""
    g = equation.functions["g"]
    quiet = {"g": lambda t, y: [0 * entry for entry in g(t, y)]}
    return replace(equation, functions={**equation.functions, **quiet}, one_path={})


def read_solver(
    name: str,
    function: Callable[..., Any],
    form: str | None,
    calculus: Calculus | None,
    timeout: float,
) -> UserSolver:
    """Return a user's solver. Its calculus is found out, unless one is claimed."""
    roles = read_roles(name, function, form)
    draws_own_noise = not roles.keys() & {*NOISE_ROLES}
    with guarding_user_code(name, timeout):
        caller = _find_caller(name, function, roles)
        shares_noise = _shares_noise(caller)
    takes_areas = bool(roles.keys() & {"I", "J", "area"})
    solver = UserSolver(
        name=name,
        calculus="ito",
        draws_own_noise=draws_own_noise,
        takes_areas=takes_areas,
        takes_integrals=takes_areas or "dZ" in roles,
        reading=sentences.reading(name, list(roles), caller.is_loop, caller.noise, draws_own_noise),
        caller=caller,
        timeout=timeout,
        shares_noise=shares_noise,
    )
    if draws_own_noise:
        first, second = (solver.probe(1, probe_paths(solver, 1, 8, 16, seed)) for seed in (0, 1))
        if np.array_equal(first.ends, second.ends):
            # As a second part of the slope, g = 1 takes y from 1 to 2.
            is_split = np.allclose(solver.probe(0, probe_paths(solver, 1, 8, 1)).ends, 2)
            raise (SplitStepper if is_split else InputError)(
                f"{name} takes no increments, and gives the same path on every call. Let it take "
                "dW, or an rng or a seed from which it draws its noise."
            )
    return replace(solver, calculus=calculus or find_calculus(solver))


def probe_paths(
    solver: UserSolver, duration: float, steps: int, count: int, seed: int = 0
) -> Paths:
    """Return paths of one noise for `UserSolver.probe`."""
    return next(draw_paths(seed, duration, steps, 1, count, solver.takes_integrals))


def find_calculus(solver: UserSolver) -> Calculus:
    """Solve dy = y·dW, for which log y − W is −t/2 by Itô's calculus and 0 by Stratonovich's."""
    paths = probe_paths(solver, 1, 32, 1024 if solver.draws_own_noise else 32)
    w = 0 if solver.draws_own_noise else paths.increments.sum(axis=0)
    with np.errstate(all="ignore"):
        shift = np.mean(np.log(np.abs(solver.probe(1, paths).ends)) - w)
    return "stratonovich" if shift > -1 / 4 else "ito"


def _find_caller(name: str, function: Callable[..., Any], roles: Mapping[str, Parameter]) -> Caller:
    """Return the caller for the most general noise that gives results of the right shape.

    Whether the results are right plays no part, so that a fault can't narrow what is tried.
    """
    is_loop = bool(roles.keys() & {"n", "times", "t1", "span"})
    # A solver that is given a step and all the increments may count them itself.
    may_count = not is_loop and bool(roles.keys() & {*NOISE_ROLES})
    failures = {}
    for as_loop in (True, False) if may_count else (is_loop,):
        for noise in _NOISES:
            caller = Caller(function, roles, noise, as_loop)
            try:
                if _accepts(caller):
                    return caller
            except Exception as error:
                failures[noise] = format_user_exception(error)
    raise InputError(
        f"{name} can't be called as a stochastic solver. With a matrix from g it gave "
        f"{failures.get('general')}, and with a vector {failures.get('diagonal')}. The drift and "
        "the diffusion are functions of (t, y), and the solver returns the new state."
    )


def _shares_noise(caller: Caller) -> bool:
    """Return whether a solver of one noise also runs on several, and moves all states alike."""
    if caller.noise in ("one", "one-in-array"):
        with suppress(Exception):
            return not _accepts(replace(caller, noise="diagonal"))
    return False


def _accepts(caller: Caller) -> bool:
    """Return whether the solver runs with constant noise of the caller's kind."""
    states = 1 if caller.noise == "scalar" else 3
    noises = states if caller.noise in ("general", "diagonal") else 1
    g = np.eye(states).ravel() if caller.noise == "general" else np.ones(states)
    dg = np.zeros(states**3 if caller.noise == "general" else states)
    entries = {"f": np.zeros(states), "g": g, "dg": dg}
    functions: dict[str, Any] = {role: lambda t, y, x=x: x for role, x in entries.items()}
    equation = Equation(functions, 0.0, np.full(states, PROBE_STATE), range(states))
    (paths,) = draw_paths(0, 0.5, 7, noises, 4, with_integrals=True)
    with seeded(paths) as generator:
        runs = [caller.call(equation, paths[i : i + 1], "single", generator) for i in range(4)]
    if caller.is_loop and runs[0].evaluations < paths.steps and "times" not in caller.roles:
        return bool(caller.roles.keys() & {"n", "t1", "span"})
    ends = np.hstack([run.ends for run in runs])
    is_shared = (ends == ends[0]).all() and (ends != PROBE_STATE).any()
    return not (noises > 1 and is_shared)
