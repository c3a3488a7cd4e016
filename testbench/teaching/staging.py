"""How to picture a case in motion, judged from the form of its equations."""

from dataclasses import dataclass

import numpy as np

from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase

MOST_ANGLES = 16


@dataclass(frozen=True)
class Staging:
    state: int
    """The one to follow: the first position, or else the first state."""
    planes: list[tuple[int, int]]
    """Pairs of states that are named as x and y are, and so move in a plane."""
    spring: bool
    """Whether it is one mass that is pulled back in proportion to its distance."""


def staging_of(case: OdeCase) -> Staging:
    index = {state: i for i, state in enumerate(case.states)}
    partners = {i: "y" + state[1:] for state, i in index.items() if state.startswith("x")}
    planes = [(i, index[name]) for i, name in partners.items() if name in index]
    position, velocity = next(iter(case.equations.velocity_of.items()), (0, None))
    spring = False
    linear = not (case.dependence.nonlinear or case.dependence.unsteady)
    if linear and len(index) == 2 and velocity is not None and not planes:
        jacobian = case.jacobians(case.initial[:1] * 0, case.initial[:, None])[0]
        spring = bool(jacobian[velocity, position] < 0)
    return Staging(position, planes, spring)


def angles_of(case: FormulaCase) -> list[int]:
    """The positions that swing as a pendulum does.

    A whole turn changes nothing, and the pull is towards 0 from anywhere on either side.
    """
    angles, swing = [], np.array([-2.9, -1.3, -0.4, 0.4, 1.3, 2.9])
    for position, velocity in list(case.equations.velocity_of.items())[:MOST_ANGLES]:
        y = np.zeros((len(case.states), 2 * len(swing)))
        y[position] = np.append(swing, swing + 2 * np.pi)
        with np.errstate(all="ignore"):
            force = [case.equations.derivatives[velocity]]
            pull, turned = np.split(case.values(force, np.full(y.shape[1], case.span[0]), y)[0], 2)
            if np.allclose(pull, turned, atol=0) and ((pull - pull[::-1]) * swing < 0).all():
                angles.append(position)
    return angles


def label(case: OdeCase, name: str) -> str:
    unit = case.file.units.get(name)
    return f"{name} ({unit})" if unit else name


def real_seconds(case: OdeCase) -> float | None:
    """The length of the span, if that is a time worth watching at its true speed."""
    in_seconds = case.file.units.get("t") == "s"
    return case.duration if in_seconds and 2 <= case.duration <= 40 else None
