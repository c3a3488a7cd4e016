"""The numerical choices for one run, checked before anything is allocated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from testbench.base.errors import InputError, require_positive, suggest
from testbench.problems.sph.case import MIN_LAYERS, SphCase
from testbench.solvers.sph.kernels import KERNELS, Kernel
from testbench.solvers.sph.schemes import SCHEMES, STEPPERS, Scheme, Stepper

MAX_STEPS = 10**8
MAX_PAIRS = 400_000_000
SUPPORTS = (1.1, 12.0)
"""The least and the most that a kernel may reach, in spacings."""
DELTA = 0.1
"""The density diffuses at δ·h·c."""
VISCOUS_NUMBER = 0.125
FORCE_NUMBER = 0.25

Choice = TypeVar("Choice")


@dataclass(frozen=True, repr=False)
class Settings:
    case: SphCase
    scheme: Scheme
    kernel: Kernel
    stepper: Stepper
    spacing: float
    smoothing: float
    until: float
    dt: float

    def __repr__(self) -> str:
        """Finished jobs are keyed by it, so it tells apart any two that would run differently."""
        names = self.scheme.name, self.kernel.name, self.stepper.name
        numbers = self.spacing, self.smoothing, self.until, self.dt
        return f"<Settings of {self.case.name} {self.case.fingerprint}: {(*names, *numbers)}>"

    @property
    def h(self) -> float:
        return self.smoothing * self.spacing

    @property
    def support(self) -> float:
        return self.kernel.reach * self.h

    @property
    def layers(self) -> int:
        return max(MIN_LAYERS, math.ceil(self.support / self.spacing - 1e-9))

    @property
    def neighbours(self) -> float:
        """About how many a particle lists."""
        return math.pi * ((1 + self.scheme.skin) * self.support / self.spacing) ** 2

    @property
    def steps(self) -> int:
        """The last may be short, but round-off in the division does not add one."""
        return max(1, math.ceil(self.until / self.dt * (1 - 1e-12)))

    @property
    def stiffness(self) -> float:
        """dp/dρ, the square of the speed of sound."""
        fluid = self.case.fluid
        return fluid.stiffness if self.scheme.name == "classic" else fluid.sound_speed**2

    @property
    def diffusion(self) -> float:
        return 0.0 if self.scheme.name == "classic" else DELTA * self.h * math.sqrt(self.stiffness)

    @property
    def viscosity(self) -> float:
        """Dynamic: the fluid's own, and for `delta` the artificial ρ·α·h·c/8."""
        fluid = self.case.fluid
        alpha = fluid.artificial_viscosity if self.scheme.name == "delta" else 0.0
        return fluid.viscosity + fluid.density * alpha * self.h * fluid.sound_speed / 8

    def limits(self) -> dict[str, float]:
        """The step that sound, viscosity and the body force each allow, with a margin."""
        fluid, width = self.case.fluid, self.kernel.width(self.h)
        reach = abs(self.case.geometry.fluid_box.outline()).max()
        force = math.hypot(*fluid.gravity) + fluid.attraction * reach
        nu = self.viscosity / fluid.density
        return {
            "acoustic": self.stepper.courant * width / (math.sqrt(self.stiffness) + fluid.speed),
            "viscous": VISCOUS_NUMBER * width**2 / nu if nu else math.inf,
            "force": FORCE_NUMBER * math.sqrt(width / force) if force else math.inf,
        }

    def usual_dt(self) -> float:
        """The largest step within the limits that divides the run."""
        return self.until / math.ceil(min(self.until / min(self.limits().values()), 1e300))


def choose(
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
    """What is not given comes from the file if the scheme is the case's own, else the scheme."""
    given = {"spacing": spacing, "smoothing": smoothing, "dt": dt, "until": until}
    for name, value in given.items():
        require_positive(name, value)
    chosen = _named("scheme", scheme or case.scheme, SCHEMES)
    if case.geometry.free_surface and not chosen.free_surface:
        raise InputError(
            f"the scheme '{chosen.name}' can't run {case.name}: {chosen.objection(case)}. "
            "Use 'delta'."
        )
    own_dt = None
    if chosen.name == case.scheme:
        own_dt = None if kernel or stepper else case.file.dt
        smoothing = smoothing or (None if kernel else case.file.smoothing)
        kernel, stepper = kernel or case.file.kernel, stepper or case.file.stepper
    shape = _named("kernel", kernel or chosen.kernel, KERNELS)
    settings = Settings(
        case,
        chosen,
        shape,
        _named("stepper", stepper or chosen.stepper, STEPPERS),
        float(spacing or case.spacing),
        float(smoothing or shape.smoothing),
        float(until or case.until),
        math.nan,
    )
    _check(settings)
    if own_dt and not dt:
        dt = case.formulas.positive("dt", own_dt, {"dx": settings.spacing})
    dt = float(dt or settings.usual_dt())
    if settings.until / dt > MAX_STEPS:
        raise InputError(
            f"dt = {dt:g} needs {settings.until / dt:.2g} steps, over the limit of "
            f"{MAX_STEPS:,}. Use a larger step or spacing, or a shorter run."
        )
    if settings.until > case.until:
        case.geometry.check_motion(settings.until)
    return replace(settings, dt=dt)


def _named(kind: str, name: str, known: Mapping[str, Choice]) -> Choice:
    if name not in known:
        raise InputError(f"unknown {kind} '{name}'. {suggest(name, known)}")
    return known[name]


def _check(settings: Settings) -> None:
    geometry, kernel = settings.case.geometry, settings.kernel
    if not settings.stepper.weights and settings.scheme.name != "classic":
        raise InputError(
            f"stepper: '{settings.stepper.name}' does not advance the density, which "
            f"'{settings.scheme.name}' needs. Use midpoint, heun or rk4."
        )
    least, most = (support / kernel.reach for support in SUPPORTS)
    if not least <= settings.smoothing <= most:
        raise InputError(
            f"smoothing is {settings.smoothing:g}; for the {kernel.name} kernel give h/dx from "
            f"{least:.3g} to {most:.3g}."
        )
    geometry.check_spacing(settings.spacing, settings.layers)
    pairs = geometry.particle_count(settings.spacing, settings.layers) * settings.neighbours
    if pairs > MAX_PAIRS:
        raise InputError(
            f"this needs about {pairs:.2g} pairs of neighbours, over the limit of {MAX_PAIRS:,}. "
            "Use a larger spacing or less smoothing."
        )
    for axis, period in zip("xy", geometry.periods, strict=True):
        if 0 < period < 2 * settings.support:
            finest = period / (2 * kernel.reach * settings.smoothing)
            raise InputError(
                f"periodic.{axis} is {period:g} long, so a kernel would meet itself. "
                f"Use a spacing under {finest:.3g}."
            )
