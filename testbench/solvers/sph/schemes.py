"""The schemes and the time steppers, as data."""

from dataclasses import dataclass

from testbench.problems.sph.case import SphCase


@dataclass(frozen=True)
class Stepper:
    name: str
    order: int
    courant: float
    """Its usual step, as a fraction of the time that sound takes to cross the kernel's width."""
    weights: tuple[float, ...] = ()
    nodes: tuple[float, ...] = ()
    """Of a Runge–Kutta method in which each stage uses only the one before."""


STEPPERS = {
    stepper.name: stepper
    for stepper in (
        # First order as the lecture has it: the half-step velocity starts half a step late.
        Stepper("leapfrog", 1, 1.0),
        Stepper("midpoint", 2, 0.5, weights=(0, 1), nodes=(0, 0.5)),
        Stepper("heun", 2, 0.5, weights=(0.5, 0.5), nodes=(0, 1)),
        Stepper("rk4", 4, 1.5, weights=(1 / 6, 1 / 3, 1 / 3, 1 / 6), nodes=(0, 0.5, 0.5, 1)),
    )
}


@dataclass(frozen=True)
class Scheme:
    name: str
    summary: str
    kernel: str
    stepper: str
    order: int | None
    """What it is held to as the spacing is refined, if anyone claims an order for it."""
    passes: int
    """Over the fluid's neighbours, in one evaluation."""
    skin: float = 0.15
    """Neighbours are listed this fraction beyond the support, so that a list lasts a few steps."""
    free_surface: bool = True
    """It can have one."""
    tension: bool = True
    """Its pressure can be negative, as it must be in a flow without a free surface."""

    def objection(self, case: SphCase) -> str:
        """Why it does not suit the case, if it does not."""
        if case.geometry.free_surface and not self.free_surface:
            return "it needs the fluid to fill a closed tank or a periodic box"
        if not case.geometry.free_surface and not self.tension:
            return "it has no negative pressure, which a flow without a free surface needs"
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
            tension=False,
        ),
        Scheme(
            "delta",
            "Weakly compressible δ⁺-SPH, for tanks, free surfaces and moving bodies",
            kernel="wendland-c2",
            stepper="rk4",
            order=1,
            passes=1,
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
