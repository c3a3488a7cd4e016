"""The lesson on the tank. Its runs are too heavy for a browser, so the page plays them back."""

import base64
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex

from testbench.base.arrays import Floats
from testbench.base.progress import Progress, portion
from testbench.problems.catalogue import load
from testbench.problems.sph.case import SphCase
from testbench.reporting.figures.painting import COLOUR_MAP
from testbench.reporting.style import nth_style
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import choose
from testbench.solvers.sph.solve import solve
from testbench.solvers.sph.theory import stable_dt
from testbench.teaching.page import Page, Slider

SPACINGS = (2, 1, 2 / 3)
"""As multiples of the case's own."""
STEPS = (0.33, 0.88, 1.02, 1.1)
"""As multiples of the limit that theory gives."""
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
    limit = stable_dt(own)
    steps = sorted({own.dt, *(float(f"{limit * each:.2g}") for each in STEPS)})
    plans: list[tuple[float, float | None]] = [(own.spacing * each, None) for each in SPACINGS]
    plans += [(own.spacing, dt) for dt in steps if dt != own.dt]
    runs = []
    for i, (spacing, dt) in enumerate(plans):
        share = portion(progress, i / len(plans), (i + 1) / len(plans))
        filmed = partial(solve, case, spacing=spacing, dt=dt, frames=FRAMES, threads=1)
        run = filmed(until=UNTIL, progress=share)
        if run.status == "diverged":  # it is over in a frame or two, so film it more closely
            closer = filmed(until=run.last.t + run.dt)
            run = closer if closer.status == "diverged" else run
        runs.append(_recording(run) | {"colour": nth_style(i).colour})
    colours = matplotlib.colormaps[COLOUR_MAP](np.linspace(0, 1, SHADES))
    return Page(
        "tank.html",
        "The tank",
        "tank",
        "tank",
        [Slider("dt", "step dt (s)", own.dt, steps, snaps=True)],
        data={
            "runs": runs,
            "spacings": len(SPACINGS),
            "spacing": own.spacing,
            "limit": limit,
            "until": UNTIL,
            "window": WINDOW,
            "fastest": FASTEST,
            "shades": [to_hex(colour) for colour in colours],
        },
    )


def _recording(run: SphRun) -> dict[str, Any]:
    frames = [frame for frame in run.frames if frame.t < run.last.t] + [run.last]
    first = frames[0]
    moves = np.any([(f.solid_x != first.solid_x) | (f.solid_y != first.solid_y) for f in frames], 0)
    return {
        **{key: getattr(run, key) for key in ("spacing", "dt", "status", "particles", "lost")},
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
