"""This module describes the SPH schemes and the time steppers, as data."""

from dataclasses import dataclass

from testbench.problems.sph.case import SphCase
from testbench.sentences import tank_runs as tank_sentences


@dataclass(frozen=True)
class Stepper:
    """A stepper is leapfrog, or a Runge–Kutta method whose stages each use only the one before."""

    name: str
    order: int
    courant: float
    """The default step is this fraction of the time that sound takes to cross a kernel's width."""
    weights: tuple[float, ...] = ()
    nodes: tuple[float, ...] = ()
    """`weights` and `nodes` are b and c of the Butcher tableau. Leapfrog has neither."""


STEPPERS = {
    stepper.name: stepper
    for stepper in (
        # The lecture's leapfrog is of first order, because its velocity starts half a step late.
        Stepper("leapfrog", 1, 1.0),
        Stepper("midpoint", 2, 0.5, weights=(0, 1), nodes=(0, 0.5)),
        Stepper("heun", 2, 0.5, weights=(0.5, 0.5), nodes=(0, 1)),
        Stepper("rk4", 4, 1.5, weights=(1 / 6, 1 / 3, 1 / 3, 1 / 6), nodes=(0, 0.5, 0.5, 1)),
    )
}


@dataclass(frozen=True)
class Scheme:
    """A scheme is a discretisation in space, with its default kernel and stepper."""

    name: str
    summary: str
    kernel: str
    stepper: str
    order: int | None
    """The scheme is held to this order as the spacing is refined, if any is claimed for it."""
    passes: int
    """A run's cost is estimated with this many passes over the neighbours in one evaluation."""
    skin: float = 0.15
    """Neighbours are listed this fraction beyond the support, so that a list lasts a few steps."""
    free_surface: bool = True
    """This says whether the scheme can run a flow with a free surface."""
    allows_tension: bool = True
    """This says whether the pressure can be negative, as it must be without a free surface."""

    def objection(self, case: SphCase) -> str:
        """Return why the scheme does not suit the case, or an empty string if it does."""
        if case.geometry.free_surface and not self.free_surface:
            return tank_sentences.needs_enclosed_fluid()
        if not case.geometry.free_surface and not self.allows_tension:
            return tank_sentences.lacks_negative_pressure()
        return ""


SCHEMES = {
    scheme.name: scheme
    for scheme in (
        Scheme(
            "classic",
            "The lecture's scheme: summed density, no tension, walls of fixed particles",
            kernel="poly6",
            stepper="leapfrog",
            order=None,
            passes=2,
            skin=0.6,  # its kernel is small and its steps are long
            allows_tension=False,
        ),
        Scheme(
            "delta",
            "Weakly compressible δ⁺-SPH, for tanks, free surfaces and moving bodies",
            kernel="wendland-c2",
            stepper="rk4",
            order=1,
            passes=1,
            skin=0.08,  # its lists last until nearby particles move relative to each other
        ),
        Scheme(
            "corrected",
            "Second order, with corrected gradients and shifting, for flows without a free surface",
            kernel="quintic",
            stepper="midpoint",
            order=2,
            passes=3,
            free_surface=False,
        ),
    )
}
