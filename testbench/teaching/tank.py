"""The lesson on the tank. Its runs are too heavy for a browser, so the page plays them back."""

import base64
from dataclasses import asdict, replace

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from testbench.base.arrays import Floats
from testbench.base.progress import Progress, sub_progress
from testbench.problems.catalogue import load
from testbench.problems.sph.case import SphCase
from testbench.reporting.figures.painting import COLOUR_MAP
from testbench.reporting.style import GREEN, INDIGO, ORANGE, style_of
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose_settings
from testbench.solvers.sph.solve import simulate
from testbench.solvers.sph.theory import stable_dt
from testbench.teaching.page import Page, Slider

SCHEME_TITLES = {"classic": "the lecture's scheme", "delta": "δ⁺-SPH (delta)"}
SPACING_FACTORS = (2, 1, 2 / 3)
"""The spacings that are compared, as multiples of the case's own."""
SPACING_COLOURS = (GREEN, ORANGE, INDIGO)
"""The colours of those spacings, which differ from the schemes' colours on the same page."""
STEP_FACTORS = (0.33, 0.88, 1.02, 1.1)
"""The steps that are compared, as multiples of the predicted limit of the lecture's scheme."""
END_TIME = 1.0
"""The length of each run, in seconds."""
RECORDED_FRAMES = 51
"""The number of frames that are kept of each run."""
POSITION_LIMITS = (-0.1, 0.7)
"""Both coordinates are stored as 12 bits between these limits, in metres."""
MAX_COLOURED_SPEED = 1.5
"""The top of the colour scale, in m/s."""
SHADE_COUNT = 32
"""The number of colours on the scale."""


def tank_page(progress: Progress) -> Page:
    """Run the tank at several spacings, and by each scheme at several steps, for lesson 5."""
    case = load("rotating-blade")
    assert isinstance(case, SphCase)
    defaults = choose_settings(case)
    rounded_steps = (float(f"{stable_dt(defaults) * factor:.2g}") for factor in STEP_FACTORS)
    steps = sorted({defaults.dt, *rounded_steps})
    # The page finds the runs by spacing at the start of the list.
    all_settings = [
        choose_settings(case, spacing=defaults.spacing * factor, until=END_TIME)
        for factor in SPACING_FACTORS
    ]
    all_settings += [
        choose_settings(case, scheme, dt=dt, until=END_TIME)
        for scheme in SCHEME_TITLES
        for dt in steps
        if (scheme, dt) != (defaults.scheme.name, defaults.dt)
    ]
    runs = []
    for i, settings in enumerate(all_settings):
        run_progress = sub_progress(progress, i / len(all_settings), (i + 1) / len(all_settings))
        run = _record_run(settings, run_progress)
        runs.append(_run_json(run) | {"limit": stable_dt(settings)})
    colours = matplotlib.colormaps[COLOUR_MAP](np.linspace(0, 1, SHADE_COUNT))
    return Page(
        file="tank.html",
        title="The tank",
        short_title="Tank",
        template="tank",
        script="tank",
        sliders=[
            Slider("dt", "step dt (s)", defaults.dt, steps, (steps[0], steps[-1]), snaps=True)
        ],
        data={
            "runs": runs,
            "spacings": len(SPACING_FACTORS),
            "spacingColours": SPACING_COLOURS,
            "spacing": defaults.spacing,
            "schemes": [
                {"name": name, "title": title, **asdict(style_of(name))}
                for name, title in SCHEME_TITLES.items()
            ],
            "until": END_TIME,
            "window": POSITION_LIMITS,
            "maxSpeed": MAX_COLOURED_SPEED,
            "shades": [to_hex(colour) for colour in colours],
        },
    )


def _record_run(settings: Settings, progress: Progress) -> SphRun:
    """Return a run whose frames cover the span or, if it diverges, the time until it does."""
    run = simulate(settings, frames=RECORDED_FRAMES, threads=1, progress=progress)
    if run.status != "diverged":
        return run
    # The run may be over in a frame or two, so it is repeated with the frames closer together.
    shortened = replace(settings, until=run.last.t + run.dt)
    rerun = simulate(shortened, frames=RECORDED_FRAMES, threads=1)
    return rerun if rerun.status == "diverged" else run


def _run_json(run: SphRun) -> dict[str, object]:
    """Return what the page shows of a run. Solid particles that never move are stored once."""
    frames = [frame for frame in run.frames if frame.t < run.last.t] + [run.last]
    first = frames[0]
    is_moving = np.any(
        [(frame.solid_x != first.solid_x) | (frame.solid_y != first.solid_y) for frame in frames],
        axis=0,
    )
    return {
        "scheme": run.scheme,
        "spacing": run.spacing,
        "dt": run.dt,
        "status": run.status,
        "particles": run.particles,
        "steps": run.steps,
        "t": run.t.tolist(),
        **{
            name: np.nan_to_num(run.quantities[name]).tolist()
            for name in ("kinetic_energy", "residual", "work")
        },
        "walls": _pack_particles(first.solid_x[~is_moving], first.solid_y[~is_moving]),
        "frames": [
            {
                "t": frame.t,
                "water": _pack_particles(frame.x, frame.y, np.hypot(frame.u, frame.v)),
                "blade": _pack_particles(frame.solid_x[is_moving], frame.solid_y[is_moving]),
            }
            for frame in frames
        ],
    }


def _pack_particles(x: Floats, y: Floats, speed: Floats | float = 0) -> str:
    """Return base64 of 32 bits a particle: 12 for x, 12 for y, and then the shade of its speed."""
    x_bits = _quantise(x, *POSITION_LIMITS, levels=2**12)
    y_bits = _quantise(y, *POSITION_LIMITS, levels=2**12)
    shades = _quantise(speed, 0, MAX_COLOURED_SPEED, levels=SHADE_COUNT)
    packed = x_bits | y_bits << 12 | shades << 24
    return base64.b64encode(packed.astype("<u4").tobytes()).decode()


def _quantise(values: Floats | float, low: float, high: float, levels: int) -> NDArray[np.uint32]:
    """Map `low` to 0 and `high` to `levels` − 1, and clip what lies outside."""
    fractions = (np.nan_to_num(values) - low) / (high - low)
    return np.rint(np.clip(fractions, 0, 1) * (levels - 1)).astype(np.uint32)
