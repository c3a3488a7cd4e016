"""The four lessons on ODEs: their cases, sliders and methods. Their words are in templates/."""

from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Method
from testbench.problems.catalogue import load
from testbench.problems.ode.build import assemble
from testbench.problems.ode.formulas import FormulaCase
from testbench.teaching.export import least_dt, model_of
from testbench.teaching.page import Page, Slider, offered, stage

EULERS = ("euler", "symplectic-euler", "backward-euler")
Notches = tuple[float, float, float]
"""A slider's ends, and its step."""


def built_in(name: str) -> FormulaCase:
    case = load(name)
    assert isinstance(case, FormulaCase)
    return case


def with_resistance(case: FormulaCase, parameter: str, term: str) -> FormulaCase:
    """The case with `term` taken off its acceleration. It is unchanged while `parameter` is 0."""
    file = case.file
    changes = {
        "parameters": file.parameters | {parameter: "0"},
        "derivatives": file.derivatives | {"v": f"{file.derivatives['v']} - {term}"},
    }
    return assemble(case.name, file.model_copy(update=changes))


def _methods(*names: str) -> list[Method]:
    return [METHODS[name] for name in names]


def _sets(
    case: FormulaCase, name: str, label: str, slides: Notches, allowed: tuple[float, float]
) -> Slider:
    *ends, step = slides
    return Slider(name, label, case.parameters[name], ends, allowed, name, step)


def divergence() -> Page:
    case = with_resistance(built_in("hanging-spring"), "c", "c*v/m")
    assert case.dt
    return Page(
        "index.html",
        "Euler diverges",
        "Euler",
        "divergence",
        "explorer",
        [
            Slider(
                "dt",
                "step dt (s)",
                case.dt,
                [0.001, 0.3],
                (least_dt(case), case.duration),
                step=0.001,
            ),
            _sets(case, "k", "stiffness k (N/m)", (10, 400, 5), (0.1, 2500)),
            _sets(case, "c", "damping c (N·s/m)", (0, 6, 0.1), (0, 100)),
        ],
        [model_of(case)],
        offered(_methods(*EULERS, "verlet", "trapezoid", "rk4"), case, regions=True),
        chosen=list(EULERS[:2]),
        several=True,
        # With damping a run can surge just under the limit, which only a trial shows.
        data={"stage": stage(case, 2 * case.duration), "exactWithout": "c"},
    )


def order() -> Page:
    case = with_resistance(built_in("vertical-throw"), "drag", "drag*v")
    assert case.dt
    halvings = [case.dt * 2.0**power for power in range(-1, 6)]
    return Page(
        "order.html",
        "Order",
        "Order",
        "order",
        "order",
        [
            Slider("dt", "step dt (s)", halvings[-2], halvings, (0.0005, 4)),
            _sets(case, "drag", "air drag (1/s)", (0, 1, 0.05), (0, 5)),
        ],
        [model_of(case)],
        offered(_methods(*EULERS[:2], "midpoint", "ssprk3", "rk4"), case),
        chosen=[EULERS[1]],
        data={"launches": case.file.compare["launch"], "ladder": halvings},
    )


def frames() -> Page:
    spring, shifted, spiral = map(
        built_in, ["frame-spring", "circular-motion", "circular-rotation"]
    )
    return Page(
        "frames.html",
        "Frame by frame",
        "Frames",
        "frames",
        "frames",
        [
            _sets(spring, "k", "spring k", (0.01, 4.2, 0.01), (0.0001, 100)),
            Slider(
                "period", "frames in a turn", 30, [8, 120], (3, 1000), "period", step=1, snaps=True
            ),
        ],
        [model_of(case) for case in (spring, shifted, spiral)],
        [*offered(_methods(EULERS[1]), spring), *offered(_methods(EULERS[0]), spiral)],
    )


def ball() -> Page:
    own = built_in("bouncing-ball")
    case = assemble(own.name, own.file.model_copy(update={"span": ["0", "32"]}))
    return Page(
        "ball.html",
        "The bouncing ball",
        "Ball",
        "ball",
        "ball",
        [
            Slider("dt", "step dt (s)", 0.1, [0.01, 0.4], (0.0005, 1), step=0.01),
            _sets(case, "e", "restitution e", (0.5, 0.92, 0.01), (0.01, 1)),
        ],
        [model_of(case)],
        offered(_methods("rk4", *EULERS[:2]), case),
        chosen=["rk4"],
    )
