"""Sentences about how an SPH run ended, and about why a scheme does not suit a case.

The causes of divergence and the objections to a scheme are clauses, which follow a colon.
"""

from testbench.sentences.phrases import paragraph


def value_not_finite() -> str:
    """Return the cause of a divergence to infinity or NaN."""
    return "a particle's position, velocity or density is no longer finite"


def kernel_crossed_in_one_step() -> str:
    """Return the cause of a divergence in which speed·dt exceeds the kernel's support."""
    return "a particle crosses a whole kernel in one step"


def density_off(relative_change: float) -> str:
    """Return the cause of a divergence in which |ρ/ρ₀ − 1| reached `relative_change`."""
    return f"the density is off by {relative_change:.0%}"


def particles_piled_up(count: int) -> str:
    """Return the cause of a divergence in which one particle has `count` neighbours."""
    return f"{count} particles have piled up within one kernel"


def energy_created() -> str:
    """Return the cause of a divergence that shows in the residual of the energy budget."""
    return "the run has created more energy than the flow had"


def diverged(t: float, cause: str, lost: int, dt: float, limit_name: str, limit_dt: float) -> str:
    """Return the message of a run that diverged. `limit_dt` is the tightest limit on its step."""
    if dt <= limit_dt:
        advice = "Try a smaller dt, or a higher fluid.speed or viscosity."
    else:
        advice = f"Try a dt under {limit_dt:.3g}, the {limit_name} limit."
    return paragraph([f"Diverged at t = {t:.4g}: {cause}.", _particles_lost(lost), advice])


def all_fluid_lost(t: float) -> str:
    """Return the message of a run that has no fluid left."""
    return f"All the fluid had left the bounds by t = {t:.4g}. Widen `bounds`."


def finished(t: float, lost: int) -> str:
    """Return the message of a run that reached its end, to which cautions may be added."""
    return paragraph([f"Finished at t = {t:g}.", _particles_lost(lost)])


def solid_penetrated(spacings: float) -> str:
    """Return the caution that fluid went this many spacings into a solid."""
    return f"Fluid went {spacings:.1f} spacings into a solid."


def unstable_in_theory(stable_dt: float) -> str:
    """Return the caution that a run finished with a step over the theoretical limit."""
    return f"In theory a dt over {stable_dt:.3g} is unstable: a longer run may diverge."


def high_mach_number(mach: float) -> str:
    """Return the caution that the flow was too fast to be nearly incompressible."""
    return f"The flow reached Mach {mach:.2f}: raise fluid.speed to keep it incompressible."


def needs_enclosed_fluid() -> str:
    """Return the objection to a scheme that can't have a free surface."""
    return "the scheme needs the fluid to fill a closed tank or a periodic box"


def lacks_negative_pressure() -> str:
    """Return the objection to a scheme without tension, in a flow without a free surface."""
    return "the scheme has no negative pressure, which a flow without a free surface needs"


def _particles_lost(count: int) -> str | None:
    return f"Particles lost out of bounds: {count}." if count else None
