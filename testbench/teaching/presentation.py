"""How to picture a case in motion, judged from the form of its equations."""

from dataclasses import dataclass

import numpy as np

from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.reporting.wording import with_unit

MAX_POSITIONS_TO_TEST = 16
"""Only this many of a case's positions are tested for swinging like a pendulum."""
MIN_REAL_TIME_SECONDS = 2
"""A span shorter than this is not played at its true speed."""
MAX_REAL_TIME_SECONDS = 40
"""A span longer than this is not played at its true speed."""


@dataclass(frozen=True)
class Presentation:
    """Which states a picture of a case shows, and as what. A state is given by its index."""

    main_state: int
    """The state to follow: the first position, or else the first state."""
    planes: list[tuple[int, int]]
    """Pairs of states with names such as x1 and y1, which are drawn moving in a plane."""
    is_spring: bool
    """Whether the case is one mass that is pulled back in proportion to its displacement."""


def presentation_of(case: OdeCase) -> Presentation:
    """Choose a case's presentation from the names of its states and from its Jacobian."""
    index_of = {state: i for i, state in enumerate(case.states)}
    planes = [
        (i, index_of["y" + state[1:]])
        for state, i in index_of.items()
        if state.startswith("x") and "y" + state[1:] in index_of
    ]
    position, velocity = next(iter(case.equations.velocity_of.items()), (0, None))
    is_linear = not (case.dependence.nonlinear or case.dependence.time_varying_jacobian)
    is_spring = False
    if is_linear and len(case.states) == 2 and velocity is not None and not planes:
        jacobian = case.jacobians(np.zeros(1), case.initial[:, None])[0]
        is_spring = bool(jacobian[velocity, position] < 0)
    return Presentation(position, planes, is_spring)


def pendulum_angles(case: FormulaCase) -> list[int]:
    """Return the indices of the positions that swing as a pendulum does.

    The acceleration of such a position has a period of 2π, and pulls towards 0 from either side.
    """
    samples = np.array([-2.9, -1.3, -0.4, 0.4, 1.3, 2.9])
    angles = []
    for position, velocity in list(case.equations.velocity_of.items())[:MAX_POSITIONS_TO_TEST]:
        y = np.zeros((len(case.states), 2 * len(samples)))
        y[position] = np.append(samples, samples + 2 * np.pi)
        t = np.full(y.shape[1], case.span[0])
        with np.errstate(all="ignore"):
            values = case.values([case.equations.derivatives[velocity]], t, y)[0]
            acceleration, after_a_turn = np.split(values, 2)
            is_periodic = np.allclose(acceleration, after_a_turn, atol=0)
            odd_part = acceleration - acceleration[::-1]
            if is_periodic and (odd_part * samples < 0).all():
                angles.append(position)
    return angles


def axis_label(case: OdeCase, name: str) -> str:
    """Return the name of a state, a parameter or t, with its unit if the case gives one."""
    return with_unit(name, case.file.units.get(name, ""))


def real_time_seconds(case: OdeCase) -> float | None:
    """Return the length of the span if it is worth watching at its true speed, or else None."""
    is_in_seconds = case.file.units.get("t") == "s"
    if is_in_seconds and MIN_REAL_TIME_SECONDS <= case.duration <= MAX_REAL_TIME_SECONDS:
        return case.duration
    return None
