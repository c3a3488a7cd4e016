"""One SPH run."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError
from testbench.base.progress import Progress, silent
from testbench.problems.sph.case import SphCase
from testbench.results.records import Status
from testbench.solvers.sph.accuracy import exact_errors, profile_errors
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.recorder import Recorder
from testbench.solvers.sph.run import Diverged, Frame, SphRun
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.stepping import Integrator
from testbench.solvers.sph.theory import stable_dt

SAMPLES = 200
"""Intervals between rows of the quantities; fewer if there are fewer steps."""
VTK_FRAMES = 101
MAX_FRAMES = 10_000


def solve(
    case: SphCase,
    scheme: str | None = None,
    *,
    spacing: float | None = None,
    smoothing: float | None = None,
    dt: float | None = None,
    until: float | None = None,
    kernel: str | None = None,
    stepper: str | None = None,
    threads: int | None = None,
    frames: int = 0,
    vtk: Path | str | None = None,
    progress: Progress = silent,
) -> SphRun:
    """Run a case. The result keeps `frames` of the particles, evenly spaced from start to end.

    `vtk` is a folder for a ParaView series: of those frames, or else of `VTK_FRAMES`.
    """
    settings = choose(
        case,
        scheme,
        kernel=kernel,
        stepper=stepper,
        spacing=spacing,
        smoothing=smoothing,
        dt=dt,
        until=until,
    )
    if not 0 <= frames <= MAX_FRAMES:
        raise InputError(f"frames is {frames}; give a whole number from 0 to {MAX_FRAMES:,}.")
    return simulate(settings, threads=threads, frames=frames, vtk=vtk, progress=progress)


def simulate(
    settings: Settings,
    *,
    threads: int | None = None,
    seed: int | None = None,
    samples: int = SAMPLES,
    frames: int = 0,
    vtk: Path | str | None = None,
    progress: Progress = silent,
) -> SphRun:
    """`solve`, for settings already chosen. A `seed` perturbs the start."""
    kept: list[Frame] = []
    sinks: list[Callable[[Frame], None]] = [kept.append] if frames else []
    if vtk is not None:
        from testbench.solvers.sph.vtk import VtkSeries

        sinks.append(VtkSeries(Path(vtk), settings.case.name).add)
    shown = _evenly(settings, frames or VTK_FRAMES) if sinks else set()
    recorded = _evenly(settings, samples + 1) | shown
    label = f"{settings.case.name}: {settings.scheme.name}, spacing {settings.spacing:.3g}"
    progress(label, 0.0)

    flow = Flow(settings, threads, seed)
    with closing(flow.threads), np.errstate(all="ignore"):
        recorder = Recorder(integrator := Integrator(flow))
        seconds, reported, cause = 0.0, 0.0, ""
        try:
            while True:
                if integrator.steps in recorded or not flow.fluid:
                    recorder.record()
                for sink in sinks if integrator.steps in shown else ():
                    sink(flow.frame(integrator.t))
                if integrator.steps == settings.steps or not flow.fluid:
                    break
                started = time.perf_counter()
                try:
                    integrator.step()
                    recorder.after_step()
                finally:
                    seconds += time.perf_counter() - started
                if seconds > reported + 0.1:
                    reported = seconds
                    progress(label, integrator.steps / settings.steps)
        except Diverged as error:
            cause = str(error)
        run = _result(recorder, cause, seconds, kept)
    progress(label, 1.0)
    return run


def _evenly(settings: Settings, count: int) -> set[int]:
    """The steps nearest to `count` evenly spaced times. The last is always among them."""
    steps = np.rint(np.linspace(0, settings.until / settings.dt, count)[:-1]).astype(int)
    return {*steps.tolist(), settings.steps}


def _result(recorder: Recorder, cause: str, seconds: float, frames: list[Frame]) -> SphRun:
    integrator, settings, case = recorder.integrator, recorder.settings, recorder.case
    t, last = recorder.column("t"), recorder.flow.frame(integrator.t)
    quantities = {name: recorder.column(name) for name in case.recorded}
    status, message = _outcome(recorder, cause)
    errors = {}
    if status == "finished":
        errors = exact_errors(case, [last], t, quantities) | profile_errors(case, last)
    return SphRun(
        case=case.name,
        scheme=settings.scheme.name,
        spacing=settings.spacing,
        dt=settings.dt,
        status=status,
        message=message,
        t=t,
        quantities=quantities,
        errors=errors,
        error=next(iter(errors.values()), None),
        impulse=recorder.column("impulse"),
        steps=integrator.steps,
        evaluations=integrator.evaluations,
        pairs=integrator.pairs,
        seconds=seconds,
        particles=recorder.flow.fluid + recorder.lost,
        lost=recorder.lost,
        last=last,
        frames=frames,
    )


def _outcome(recorder: Recorder, cause: str) -> tuple[Status, str]:
    settings, t = recorder.settings, recorder.integrator.t
    limit, usual = min(settings.limits().items(), key=lambda pair: pair[1])
    lost = f" Particles lost out of bounds: {recorder.lost}." if recorder.lost else ""
    if cause:
        mend = f"Try a dt under {usual:.3g}, the {limit} limit."
        if settings.dt <= usual:
            mend = "Try a smaller dt, or a higher fluid.speed or viscosity."
        return "diverged", f"Diverged at t = {t:.4g}: {cause}.{lost} {mend}"
    if not recorder.flow.fluid:
        return "failed", f"All the fluid had left the bounds by t = {t:.4g}. Widen `bounds`."
    message = f"Finished at t = {t:g}.{lost}"
    if recorder.penetration >= settings.spacing:
        message += (
            f" Fluid went {recorder.penetration / settings.spacing:.1f} spacings into a solid."
        )
    if settings.dt > 2 * usual and min(settings.dt, t) > (edge := stable_dt(settings)):
        message += f" In theory a dt over {edge:.3g} is unstable: a longer run may diverge."
    mach = recorder.column("max_speed").max() / math.sqrt(settings.stiffness)
    if mach > 0.3 and settings.scheme.tension:
        message += (
            f" The flow reached Mach {mach:.2f}: raise fluid.speed to keep it incompressible."
        )
    return "finished", message
