"""The lesson on the tank. Its runs are too heavy for a browser, so the page plays them back."""

import base64
from dataclasses import asdict, replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex

from testbench.base.arrays import Floats
from testbench.base.progress import Progress, portion
from testbench.problems.catalogue import load
from testbench.problems.sph.case import SphCase
from testbench.reporting.figures.painting import COLOUR_MAP
from testbench.reporting.style import nth_style, style_of
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.solve import simulate
from testbench.solvers.sph.theory import stable_dt
from testbench.teaching.page import Page, Slider

SCHEMES = {"classic": "the lecture's scheme", "delta": "δ⁺-SPH (delta)"}
SPACINGS = (2, 1, 2 / 3)
"""As multiples of the case's own."""
STEPS = (0.33, 0.88, 1.02, 1.1)
"""As multiples of the limit that theory gives for the lecture's scheme."""
UNTIL = 1.0
FRAMES = 51
WINDOW = (-0.1, 0.7)
"""The square that positions are stored in, with 12 bits an axis."""
FASTEST = 1.5
"""The top of the colour scale, in m/s."""
SHADES = 32


def tank(progress: Progress) -> Page:
    case = load("rotating-blade")
    assert isinstance(case, SphCase)
    own = choose(case)
    steps = sorted({own.dt, *(float(f"{stable_dt(own) * each:.2g}") for each in STEPS)})
    plans = [choose(case, spacing=own.spacing * each, until=UNTIL) for each in SPACINGS]
    plans += [
        choose(case, scheme, dt=dt, until=UNTIL)
        for scheme in SCHEMES
        for dt in steps
        if (scheme, dt) != (own.scheme.name, own.dt)
    ]
    runs = []
    for i, settings in enumerate(plans):
        run = _film(settings, portion(progress, i / len(plans), (i + 1) / len(plans)))
        runs.append(_recording(run) | {"limit": stable_dt(settings), "look": nth_style(i)})
    colours = matplotlib.colormaps[COLOUR_MAP](np.linspace(0, 1, SHADES))
    return Page(
        "tank.html",
        "The tank",
        "Tank",
        "tank",
        "tank",
        [Slider("dt", "step dt (s)", own.dt, steps, (steps[0], steps[-1]), snaps=True)],
        data={
            "runs": runs,
            "spacings": len(SPACINGS),
            "spacing": own.spacing,
            "schemes": [
                {"name": name, "title": title, **asdict(style_of(name))}
                for name, title in SCHEMES.items()
            ],
            "until": UNTIL,
            "window": WINDOW,
            "fastest": FASTEST,
            "shades": [to_hex(colour) for colour in colours],
        },
    )


def _film(settings: Settings, progress: Progress) -> SphRun:
    run = simulate(settings, frames=FRAMES, threads=1, progress=progress)
    if run.status != "diverged":
        return run
    # It may be over in a frame or two, so film it more closely.
    closer = simulate(replace(settings, until=run.last.t + run.dt), frames=FRAMES, threads=1)
    return closer if closer.status == "diverged" else run


def _recording(run: SphRun) -> dict[str, Any]:
    frames = [frame for frame in run.frames if frame.t < run.last.t] + [run.last]
    first = frames[0]
    moves = np.any([(f.solid_x != first.solid_x) | (f.solid_y != first.solid_y) for f in frames], 0)
    return {
        **{key: getattr(run, key) for key in ("scheme", "spacing", "dt", "status")},
        "particles": run.particles,
        "steps": run.steps,
        "t": run.t.tolist(),
        **{
            name: np.nan_to_num(run.quantities[name]).tolist()
            for name in ("kinetic_energy", "residual", "work")
        },
        "walls": _packed(first.solid_x[~moves], first.solid_y[~moves]),
        "frames": [
            {
                "t": frame.t,
                "water": _packed(frame.x, frame.y, np.hypot(frame.u, frame.v)),
                "blade": _packed(frame.solid_x[moves], frame.solid_y[moves]),
            }
            for frame in frames
        ],
    }


def _packed(x: Floats, y: Floats, speed: Floats | float = 0) -> str:
    """Four bytes a particle: x, y and the shade."""

    def level(values: Floats | float, low: float, high: float, count: int) -> np.ndarray:
        scaled = (np.nan_to_num(values) - low) / (high - low)
        return np.rint(np.clip(scaled, 0, 1) * (count - 1)).astype(np.uint32)

    across, up = level(x, *WINDOW, 4096), level(y, *WINDOW, 4096)
    words = across | up << 12 | level(speed, 0, FASTEST, SHADES) << 24
    return base64.b64encode(words.astype("<u4").tobytes()).decode()
