"""Phrases about what an invariant's drift is measured against."""

from typing import Literal

EnergyScale = Literal["work", "kinetic", "potential", "typical"]
"""Which energy a tank's residual is a fraction of."""

_ENERGY_SCALES: dict[EnergyScale, str] = {
    "work": "the work done on the fluid",
    "kinetic": "the largest kinetic energy",
    "potential": "the potential energy released",
    "typical": "the kinetic energy at the case's typical speed",
}


def scale_name(scale: float, is_starting_value: bool) -> str:
    """Name the scale of an ODE's invariant, to follow "a fraction of"."""
    return "its starting value" if is_starting_value else f"the size of its terms, {scale:.4g}"


def energy_scale_name(kind: EnergyScale) -> str:
    """Name the scale of a tank's energy budget, to follow "a fraction of"."""
    return _ENERGY_SCALES[kind]


def physical_change(fraction: float) -> str:
    return f"A physical change of {fraction:+.3g} is taken off first."
