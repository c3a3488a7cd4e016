"""This module makes the numerical choices for one run, and checks them before any allocation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from testbench.base.errors import InputError, require_positive, suggest
from testbench.problems.sph.case import MIN_LAYERS, SphCase
from testbench.solvers.sph.kernels import KERNELS, Kernel
from testbench.solvers.sph.schemes import SCHEMES, STEPPERS, Scheme, Stepper

MAX_STEPS = 10**8
"""A run that needs more steps than this is refused."""
MAX_PAIRS = 400_000_000
"""A run is refused if its neighbour list would have more entries, at 4 bytes each."""
MIN_SUPPORT = 1.1
"""A kernel must reach this many spacings, which takes in a lattice's nearest neighbours."""
MAX_SUPPORT = 12.0
"""A kernel may reach at most this many spacings."""
DIFFUSION_DELTA = 0.1
"""This is the δ of δ-SPH: the density diffuses with the coefficient δ·h·c."""
VISCOUS_NUMBER = 0.125
"""The viscous limit on the step is this times width²/ν."""
FORCE_NUMBER = 0.25
"""The body force's limit on the step is this times √(width/acceleration)."""

Choice = TypeVar("Choice")


@dataclass(frozen=True, repr=False)
class Settings:
    """These are a case and every numerical choice for one run of it."""

    case: SphCase
    scheme: Scheme
    kernel: Kernel
    stepper: Stepper
    spacing: float
    smoothing: float
    until: float
    dt: float

    def __repr__(self) -> str:
        """Return text that differs for any two runs that differ, since it keys finished jobs."""
        names = self.scheme.name, self.kernel.name, self.stepper.name
        numbers = self.spacing, self.smoothing, self.until, self.dt
        return f"<Settings of {self.case.name} {self.case.fingerprint}: {(*names, *numbers)}>"

    @property
    def h(self) -> float:
        """Return the smoothing length."""
        return self.smoothing * self.spacing

    @property
    def support(self) -> float:
        """Return the distance at which the kernel ends."""
        return self.kernel.reach * self.h

    @property
    def layers(self) -> int:
        """Return how many layers of particles a wall needs to fill the kernel's support."""
        return max(MIN_LAYERS, math.ceil(self.support / self.spacing - 1e-9))

    @property
    def neighbours(self) -> float:
        """Return roughly how many neighbours a particle lists."""
        return math.pi * ((1 + self.scheme.skin) * self.support / self.spacing) ** 2

    @property
    def steps(self) -> int:
        """Return the number of steps. The last may be short, but round-off does not add one."""
        return max(1, math.ceil(self.until / self.dt * (1 - 1e-12)))

    @property
    def stiffness(self) -> float:
        """Return dp/dρ, the square of the speed of sound."""
        fluid = self.case.fluid
        return fluid.stiffness if self.scheme.name == "classic" else fluid.sound_speed**2

    @property
    def diffusion(self) -> float:
        """Return the density's diffusion coefficient δ·h·c, which `classic` lacks."""
        return (
            0.0
            if self.scheme.name == "classic"
            else DIFFUSION_DELTA * self.h * math.sqrt(self.stiffness)
        )

    @property
    def viscosity(self) -> float:
        """Return the dynamic viscosity, which for `delta` includes the artificial ρ·α·h·c/8."""
        fluid = self.case.fluid
        alpha = fluid.artificial_viscosity if self.scheme.name == "delta" else 0.0
        return fluid.viscosity + fluid.density * alpha * self.h * fluid.sound_speed / 8

    def limits(self) -> dict[str, float]:
        """Return the step that sound, viscosity and the body force each allow, with a margin."""
        fluid = self.case.fluid
        width = self.kernel.width(self.h)
        max_radius = abs(self.case.geometry.fluid_box.outline()).max()
        acceleration = math.hypot(*fluid.gravity) + fluid.attraction * max_radius
        nu = self.viscosity / fluid.density
        return {
            "acoustic": self.stepper.courant * width / (math.sqrt(self.stiffness) + fluid.speed),
            "viscous": VISCOUS_NUMBER * width**2 / nu if nu else math.inf,
            "force": FORCE_NUMBER * math.sqrt(width / acceleration) if acceleration else math.inf,
        }

    def default_dt(self) -> float:
        """Return the largest step within the limits that divides the run evenly."""
        steps = self.until / min(self.limits().values())
        return self.until / math.ceil(min(steps, 1e300))  # ceil refuses infinity


def choose_settings(
    case: SphCase,
    scheme: str | None = None,
    *,
    kernel: str | None = None,
    stepper: str | None = None,
    spacing: float | None = None,
    smoothing: float | None = None,
    dt: float | None = None,
    until: float | None = None,
) -> Settings:
    """Return the checked settings for a run.

    What is not given comes from the case file if the scheme is the case's own, and otherwise from
    the scheme's defaults.
    """
    given = {"spacing": spacing, "smoothing": smoothing, "dt": dt, "until": until}
    for name, value in given.items():
        require_positive(name, value)
    chosen_scheme = _look_up("scheme", scheme or case.scheme, SCHEMES)
    if case.geometry.free_surface and not chosen_scheme.free_surface:
        raise InputError(
            f"the scheme '{chosen_scheme.name}' can't run {case.name}, which has a free surface: "
            f"{chosen_scheme.objection(case)}. Use 'delta'."
        )
    file_dt = None
    if chosen_scheme.name == case.scheme:
        # The file's dt and smoothing were chosen for its own kernel and stepper.
        if not (kernel or stepper):
            file_dt = case.file.dt
        if not kernel:
            smoothing = smoothing or case.file.smoothing
        kernel = kernel or case.file.kernel
        stepper = stepper or case.file.stepper
    chosen_kernel = _look_up("kernel", kernel or chosen_scheme.kernel, KERNELS)
    settings = Settings(
        case,
        chosen_scheme,
        chosen_kernel,
        _look_up("stepper", stepper or chosen_scheme.stepper, STEPPERS),
        float(spacing or case.spacing),
        float(smoothing or chosen_kernel.smoothing),
        float(until or case.until),
        dt=math.nan,  # set below, since the default step depends on the rest
    )
    _check_settings(settings)
    if file_dt and not dt:
        dt = case.formulas.positive("dt", file_dt, {"dx": settings.spacing})
    dt = float(dt or settings.default_dt())
    if settings.until / dt > MAX_STEPS:
        raise InputError(
            f"dt = {dt:g} needs {settings.until / dt:.2g} steps, over the limit of "
            f"{MAX_STEPS:,}. Use a larger step or spacing, or a shorter run."
        )
    if settings.until > case.until:
        case.geometry.check_motion(settings.until)
    return replace(settings, dt=dt)


def _look_up(kind: str, name: str, known: Mapping[str, Choice]) -> Choice:
    """Return `known[name]`, or raise an error that suggests the nearest name."""
    if name not in known:
        raise InputError(f"unknown {kind} '{name}'. {suggest(name, known)}")
    return known[name]


def _check_settings(settings: Settings) -> None:
    """Refuse a stepper, a smoothing or a spacing with which the case can't be run."""
    geometry = settings.case.geometry
    kernel = settings.kernel
    if not settings.stepper.weights and settings.scheme.name != "classic":
        raise InputError(
            f"stepper: '{settings.stepper.name}' does not advance the density, which "
            f"'{settings.scheme.name}' needs. Use midpoint, heun or rk4."
        )
    min_smoothing, max_smoothing = MIN_SUPPORT / kernel.reach, MAX_SUPPORT / kernel.reach
    if not min_smoothing <= settings.smoothing <= max_smoothing:
        raise InputError(
            f"smoothing is {settings.smoothing:g}; for the {kernel.name} kernel give h/dx from "
            f"{min_smoothing:.3g} to {max_smoothing:.3g}."
        )
    geometry.check_spacing(settings.spacing, settings.layers)
    pairs = geometry.particle_count(settings.spacing, settings.layers) * settings.neighbours
    if pairs > MAX_PAIRS:
        raise InputError(
            f"the run needs about {pairs:.2g} pairs of neighbours, over the limit of "
            f"{MAX_PAIRS:,}. Use a larger spacing or less smoothing."
        )
    for axis, period in zip("xy", geometry.periods, strict=True):
        if 0 < period < 2 * settings.support:
            max_spacing = period / (2 * kernel.reach * settings.smoothing)
            raise InputError(
                f"periodic.{axis} is {period:g} long, so a kernel would overlap its own image. "
                f"Use a spacing under {max_spacing:.3g}."
            )
