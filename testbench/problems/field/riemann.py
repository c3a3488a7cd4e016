"""This module solves the Riemann problems of the Euler, shallow-water and Burgers equations.

The solution is a row of regions, each a formula in x and t, so it serves as any other [exact] does.
Shallow water is a gas with p = g·h²/2. Its fans are those of γ = 2, and only its shocks differ.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from testbench.base.errors import InputError

SystemName = Literal["euler", "shallow-water", "burgers"]
State = Mapping[str, float]

MIN_WAVE_STRENGTH = 1e-11
"""A wave that changes the pressure or the density by less than this fraction is round-off."""


class System(NamedTuple):
    """A system of conservation laws in one dimension."""

    fields: tuple[str, ...]
    """The primitive variables. The first is a density, if there are several."""
    laws: tuple[tuple[str, str], ...]
    """For each field, a conserved quantity and its flux."""
    totals: tuple[str, ...]
    """What each conserved quantity is called."""
    constant: str | None = None
    default: float = 0
    """The value of the constant, unless a case gives it."""
    lowest: float = 0
    """The constant must be above this."""


_ENERGY = "p/(gamma - 1) + rho*u^2/2"
SYSTEMS: dict[SystemName, System] = {
    "euler": System(
        ("rho", "u", "p"),
        (("rho", "rho*u"), ("rho*u", "rho*u^2 + p"), (_ENERGY, f"({_ENERGY} + p)*u")),
        ("mass", "momentum", "energy"),
        "gamma",
        default=1.4,
        lowest=1,
    ),
    "shallow-water": System(
        ("h", "u"), (("h", "h*u"), ("h*u", "h*u^2 + g*h^2/2")), ("mass", "momentum"), "g", 9.81
    ),
    "burgers": System(("u",), (("u", "u^2/2"),), ("u",)),
}


class _Region(NamedTuple):
    """A plateau or a fan, which reaches as far as (x - at)/t = `end`."""

    end: float
    values: tuple[float | str, ...]
    """The density, velocity and pressure. In a fan they are formulas in {s}, which is x/t."""


class _Gas(NamedTuple):
    """A constant state."""

    rho: float
    u: float
    p: float


@dataclass(frozen=True)
class RiemannProblem:
    """Two constant states that meet at `at` when t is `start`."""

    system: SystemName
    left: State
    right: State
    at: float
    constant: float = 0
    """This is γ or g."""
    start: float = 0

    @property
    def has_vacuum(self) -> bool:
        """Whether a part of the solution is a vacuum or a dry bed."""
        return self.system != "burgers" and any(row.values[0] == 0 for row in self._regions())

    @property
    def speed_range(self) -> tuple[float, float]:
        """The speeds of the leftmost and the rightmost edge of a wave."""
        ends = [region.end for region in self._regions()[:-1]] or [0.0]
        return ends[0], ends[-1]

    def formulas(self, axis: str) -> dict[str, str]:
        """Return each field of the solution, as a formula in t and the coordinate `axis`."""
        distance = f"({axis} - {_text(self.at)})"
        time = f"(t - {_text(self.start)})" if self.start else "t"
        *inner, last = self._regions()
        formulas = {}
        for i, name in enumerate(SYSTEMS[self.system].fields):
            parts = [
                f"{distance} < {_text(row.end)}*{time}, {_text(row.values[i])}" for row in inner
            ]
            text = ", ".join([*parts, _text(last.values[i])]).format(s=f"{distance}/{time}")
            formulas[name] = f"piecewise({text})" if inner else text
        return formulas

    def with_pressures(self, factor: float) -> "RiemannProblem":
        """Return the problem with both of its pressures multiplied by `factor`."""
        left, right = ({**side, "p": factor * side["p"]} for side in (self.left, self.right))
        return replace(self, left=left, right=right)

    def _regions(self) -> list[_Region]:
        if self.system == "burgers":
            return _burgers_regions(self.left["u"], self.right["u"])
        left, right = self._gas(self.left), self._gas(self.right)
        mirrored = right._replace(u=-right.u)
        p = self._star_pressure(left, mirrored)
        # Each side is found as if it were the left one. A vacuum parts their velocities.
        u_left, u_right = self._velocity_behind(left, p), -self._velocity_behind(mirrored, p)
        if p:
            u_left = u_right = (u_left + u_right) / 2
        regions = self._side(left, u_left, p, sign=1) if left.rho else []
        if not p:
            regions.append(_Region(u_right if right.rho else math.inf, (0.0, 0.0, 0.0)))
        if right.rho:
            outermost_first = self._side(mirrored, -u_right, p, sign=-1)
            ends = [math.inf, *(-region.end for region in outermost_first[:-1])]
            regions += reversed(
                [row._replace(end=end) for row, end in zip(outermost_first, ends, strict=True)]
            )
        return regions

    @property
    def _gamma(self) -> float:
        return self.constant if self.system == "euler" else 2.0

    def _gas(self, state: State) -> _Gas:
        if self.system == "euler":
            return _Gas(state["rho"], state["u"], state["p"])
        return _Gas(state["h"], state["u"], self.constant * state["h"] ** 2 / 2)

    def _sound_speed(self, gas: _Gas) -> float:
        return math.sqrt(self._gamma * gas.p / gas.rho) if gas.rho else 0.0

    def _density_behind(self, gas: _Gas, p: float) -> float:
        """Return the density behind a wave that takes `gas` to the pressure `p`."""
        gamma, ratio = self._gamma, p / gas.p
        if ratio > 1 and self.system == "euler":
            mu = (gamma - 1) / (gamma + 1)
            return gas.rho * (ratio + mu) / (mu * ratio + 1)
        return float(gas.rho * ratio ** (1 / gamma))

    def _velocity_behind(self, gas: _Gas, p: float) -> float:
        """Return the velocity behind a wave that runs left into `gas`, and leaves it at `p`."""
        if not gas.rho:
            return 0.0
        if p > gas.p:
            compression = max(0.0, 1 / gas.rho - 1 / self._density_behind(gas, p))
            return gas.u - math.sqrt((p - gas.p) * compression)
        gamma = self._gamma
        cooling = 1 - (p / gas.p) ** ((gamma - 1) / (2 * gamma))
        return float(gas.u + 2 * self._sound_speed(gas) / (gamma - 1) * cooling)

    def _star_pressure(self, left: _Gas, mirrored: _Gas) -> float:
        """Return the pressure between the outer waves, which is 0 if a vacuum parts them."""
        from scipy.optimize import brentq  # slow to import

        def approach(p: float) -> float:
            return self._velocity_behind(left, p) + self._velocity_behind(mirrored, p)

        if not (left.rho and mirrored.rho) or approach(0) <= 0:
            return 0.0
        high = max(left.p, mirrored.p)
        while approach(high) > 0:
            high *= 4
        return float(brentq(approach, 0, high, xtol=1e-300, rtol=1e-15, maxiter=5000))

    def _side(self, gas: _Gas, u: float, p: float, sign: int) -> list[_Region]:
        """Return the regions from the left state to the contact, which moves at `u`.

        With a `sign` of -1 the values are reflected, but not the ends.
        """
        ahead = (gas.rho, sign * gas.u + 0.0, gas.p)
        if abs(p - gas.p) <= MIN_WAVE_STRENGTH * gas.p:
            return [_Region(u, ahead)]
        rho = self._density_behind(gas, p)
        behind = [_Region(u, (rho, sign * u + 0.0, p))] if p else []
        if p > gas.p:
            return [_Region((rho * u - gas.rho * gas.u) / (rho - gas.rho), ahead), *behind]
        gamma, c = self._gamma, self._sound_speed(gas)
        front = gas.u + 2 * c / (gamma - 1)
        slope = (gamma - 1) / (gamma + 1)
        # This is the speed of sound over c, which round-off must not take below 0 at a vacuum.
        ratio = f"max({_text(sign * slope / c)}*({_text(sign * front)} - {{s}}), 0)"
        fan = (
            f"{_text(gas.rho)}*{ratio}^{_text(2 / (gamma - 1))}",
            f"{_text(sign * slope * front)} + {_text(2 / (gamma + 1))}*{{s}}",
            f"{_text(gas.p)}*{ratio}^{_text(2 * gamma / (gamma - 1))}",
        )
        tail = u - self._sound_speed(_Gas(rho, u, p))
        return [_Region(gas.u - c, ahead), _Region(tail, fan), *behind]


def check_state(system: SystemName, state: State) -> None:
    """Refuse a state that no gas and no water can be in."""
    for name in sorted(state.keys() - {"u"}):
        if state[name] < 0:
            raise InputError(f"{name} is {state[name]:g}; give 0 or more.")
    if system == "euler" and (state["rho"] == 0) != (state["p"] == 0):
        raise InputError(
            "only one of rho and p is 0. Both are 0 in a vacuum, and neither elsewhere."
        )


def _burgers_regions(left: float, right: float) -> list[_Region]:
    last = _Region(math.inf, (right,))
    if left >= right:
        return [_Region((left + right) / 2, (left,)), last]
    return [_Region(left, (left,)), _Region(right, ("{s}",)), last]


def _text(value: float | str) -> str:
    """Return a number with all its digits, in brackets if it is negative, or a formula as it is."""
    if isinstance(value, str):
        return value
    text = repr(float(value)).removesuffix(".0")
    return f"({text})" if text.startswith("-") else text
