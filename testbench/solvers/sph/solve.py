"""This module runs an SPH case from its start to its end."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError
from testbench.base.progress import Progress, no_progress
from testbench.problems.sph.case import SphCase
from testbench.results.records import Status
from testbench.sentences import tank_runs as tank_sentences
from testbench.sentences.phrases import paragraph
from testbench.solvers.sph.accuracy import exact_errors, profile_errors
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.recorder import Recorder
from testbench.solvers.sph.run import Diverged, Frame, SphRun
from testbench.solvers.sph.settings import Settings, choose_settings
from testbench.solvers.sph.stepping import Integrator
from testbench.solvers.sph.theory import stable_dt

RECORD_INTERVALS = 200
"""The quantities are recorded at the ends of this many intervals, or at every step if fewer."""
VTK_FRAMES = 101
"""A ParaView series has this many frames, unless `frames` is given."""
MAX_FRAMES = 10_000
"""A run may keep at most this many frames, each of which is a copy of every particle."""
MAX_MACH = 0.3
"""A faster flow is not nearly incompressible, and the run's message says so."""
PROGRESS_SECONDS = 0.1
"""Progress is reported after each such interval of stepping."""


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
    progress: Progress = no_progress,
) -> SphRun:
    """Run a case, and keep `frames` copies of the particles, evenly spaced from start to end.

    `vtk` is a folder for a ParaView series of those frames, or of `VTK_FRAMES` if none are kept.
    """
    settings = choose_settings(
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
    samples: int = RECORD_INTERVALS,
    frames: int = 0,
    vtk: Path | str | None = None,
    progress: Progress = no_progress,
) -> SphRun:
    """Run as `solve` does, with settings that are already chosen. A `seed` perturbs the start."""
    kept_frames: list[Frame] = []
    sinks: list[Callable[[Frame], None]] = [kept_frames.append] if frames else []
    if vtk is not None:
        from testbench.solvers.sph.vtk import VtkSeries

        sinks.append(VtkSeries(Path(vtk), settings.case.name).add)
    frame_steps = _evenly_spaced_steps(settings, frames or VTK_FRAMES) if sinks else set()
    record_steps = _evenly_spaced_steps(settings, samples + 1) | frame_steps
    label = f"{settings.case.name}: {settings.scheme.name}, spacing {settings.spacing:.3g}"
    progress(label, 0.0)

    flow = Flow(settings, threads, seed)
    with closing(flow.threads), np.errstate(all="ignore"):
        integrator = Integrator(flow)
        recorder = Recorder(integrator)
        last_reported = 0.0
        last_step = settings.steps
        divergence_cause: str | None = None
        try:
            while True:
                if integrator.steps in record_steps or not flow.n_fluid:
                    recorder.record()
                if integrator.steps in frame_steps:
                    for sink in sinks:
                        sink(flow.frame(integrator.t))
                if integrator.steps == last_step or not flow.n_fluid:
                    break
                started = time.perf_counter()
                try:
                    integrator.step()
                    recorder.after_step()
                finally:
                    integrator.seconds += time.perf_counter() - started
                if integrator.seconds > last_reported + PROGRESS_SECONDS:
                    last_reported = integrator.seconds
                    progress(label, integrator.steps / last_step)
        except Diverged as error:
            divergence_cause = str(error)
        run = _make_run(recorder, divergence_cause, kept_frames)
    progress(label, 1.0)
    return run


def _evenly_spaced_steps(settings: Settings, count: int) -> set[int]:
    """Return the steps nearest to `count` evenly spaced times. The last is always among them."""
    steps = np.rint(np.linspace(0, settings.until / settings.dt, count)[:-1]).astype(int)
    return {*steps.tolist(), settings.steps}


def _make_run(recorder: Recorder, divergence_cause: str | None, frames: list[Frame]) -> SphRun:
    """Return the record of a run that has ended, with its errors if it finished."""
    integrator, settings, case = recorder.integrator, recorder.settings, recorder.case
    t = recorder.column("t")
    last = recorder.flow.frame(integrator.t)
    quantities = {name: recorder.column(name) for name in case.recorded}
    status, message = _status_and_message(recorder, divergence_cause)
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
        seconds=integrator.seconds,
        particles=recorder.flow.n_fluid + recorder.lost,
        lost=recorder.lost,
        last=last,
        frames=frames,
    )


def _status_and_message(recorder: Recorder, divergence_cause: str | None) -> tuple[Status, str]:
    """Return the run's status and message. `divergence_cause` says why it diverged, if it did."""
    settings = recorder.settings
    t = recorder.integrator.t
    limit_name, limit_dt = min(settings.limits().items(), key=lambda item: item[1])
    if divergence_cause is not None:
        message = tank_sentences.diverged(
            t, divergence_cause, recorder.lost, settings.dt, limit_name, limit_dt
        )
        return "diverged", message
    if not recorder.flow.n_fluid:
        return "failed", tank_sentences.all_fluid_lost(t)

    sentences = [tank_sentences.finished(t, recorder.lost)]
    if recorder.penetration >= settings.spacing:
        sentences.append(tank_sentences.solid_penetrated(recorder.penetration / settings.spacing))
    if settings.dt > 2 * limit_dt:
        critical_dt = stable_dt(settings)
        if min(settings.dt, t) > critical_dt:
            sentences.append(tank_sentences.unstable_in_theory(critical_dt))
    mach = recorder.column("max_speed").max() / math.sqrt(settings.stiffness)
    if mach > MAX_MACH and settings.scheme.allows_tension:
        sentences.append(tank_sentences.high_mach_number(mach))
    return "finished", paragraph(sentences)
