"""The four lessons on ODEs: their cases, sliders and methods. Their text is in templates/."""

from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Method
from testbench.problems.catalogue import load
from testbench.problems.ode.build import assemble
from testbench.problems.ode.formulas import FormulaCase
from testbench.reporting.style import INK
from testbench.teaching.page import EULER_METHODS, Page, Slider, offer_methods, stage_json
from testbench.teaching.page_data import min_typed_dt, page_model


def load_formula_case(name: str) -> FormulaCase:
    """Load a built-in ODE case."""
    case = load(name)
    assert isinstance(case, FormulaCase)
    return case


def with_resistance(case: FormulaCase, parameter: str, term: str) -> FormulaCase:
    """Return the case with `term` subtracted from dv/dt. The new `parameter` starts at 0."""
    file = case.file
    changes = {
        "parameters": file.parameters | {parameter: "0"},
        "derivatives": file.derivatives | {"v": f"{file.derivatives['v']} - {term}"},
    }
    return assemble(case.name, file.model_copy(update=changes))


def _methods(*names: str) -> list[Method]:
    return [METHODS[name] for name in names]


def _parameter_slider(
    case: FormulaCase,
    name: str,
    label: str,
    *,
    ends: tuple[float, float],
    step: float,
    allowed: tuple[float, float],
) -> Slider:
    """Return an evenly spaced slider that sets a parameter, and starts at the case's value."""
    return Slider(
        name, label, case.parameters[name], list(ends), allowed, parameter=name, step=step
    )


def divergence_page() -> Page:
    """Return lesson 1, on the stability of the three Euler methods for a spring."""
    case = with_resistance(load_formula_case("hanging-spring"), "c", "c*v/m")
    assert case.dt
    allowed_dt = (min_typed_dt(case), case.duration)
    methods = _methods(*EULER_METHODS, "verlet", "trapezoid", "rk4")
    return Page(
        file="index.html",
        title="Euler diverges",
        short_title="Euler",
        template="divergence",
        script="explorer",
        sliders=[
            Slider("dt", "step dt (s)", case.dt, [0.001, 0.3], allowed_dt, step=0.001),
            _parameter_slider(
                case, "k", "stiffness k (N/m)", ends=(10, 400), step=5, allowed=(0.1, 2500)
            ),
            _parameter_slider(
                case, "c", "damping c (N·s/m)", ends=(0, 6), step=0.1, allowed=(0, 100)
            ),
        ],
        models=[page_model(case)],
        methods=offer_methods(methods, case, with_regions=True),
        initial_methods=["euler", "symplectic-euler"],
        allows_several_methods=True,
        # The linear limit is the true one only without c. With damping a run can surge just under
        # the limit, which only a trial shows.
        data={"stage": stage_json(case, 2 * case.duration), "limitIsExactWithout": "c"},
    )


def order_page() -> Page:
    """Return lesson 2, on what halving dt does to the error of a thrown ball."""
    case = with_resistance(load_formula_case("vertical-throw"), "drag", "drag*v")
    assert case.dt
    ladder = [case.dt * 2.0**power for power in range(-1, 6)]
    methods = _methods("euler", "symplectic-euler", "midpoint", "ssprk3", "rk4")
    return Page(
        file="order.html",
        title="Order",
        short_title="Order",
        template="order",
        script="order",
        sliders=[
            Slider("dt", "step dt (s)", ladder[-2], ladder, allowed=(0.0005, 4)),
            _parameter_slider(
                case, "drag", "air drag (1/s)", ends=(0, 1), step=0.05, allowed=(0, 5)
            ),
        ],
        models=[page_model(case)],
        methods=offer_methods(methods, case),
        initial_methods=["symplectic-euler"],
        data={"launches": case.file.compare["launch"], "ladder": ladder},
    )


def frames_page() -> Page:
    """Return lesson 3, on animations that take one step a frame."""
    spring = load_formula_case("frame-spring")
    shifted_circle = load_formula_case("circular-motion")
    spiral = load_formula_case("circular-rotation")
    return Page(
        file="frames.html",
        title="Frame by frame",
        short_title="Frames",
        template="frames",
        script="frames",
        sliders=[
            _parameter_slider(
                spring, "k", "spring k", ends=(0.01, 4.2), step=0.01, allowed=(0.0001, 100)
            ),
            Slider(
                "period",
                "frames in a turn",
                30,
                [8, 120],
                allowed=(3, 1000),
                parameter="period",
                step=1,
                snaps=True,
            ),
        ],
        models=[page_model(case) for case in (spring, shifted_circle, spiral)],
        methods=[
            *offer_methods(_methods("symplectic-euler"), spring),
            *offer_methods(_methods("euler"), spiral),
        ],
    )


def ball_page() -> Page:
    """Return lesson 4, on a floor check after each step against located events."""
    ball = load_formula_case("bouncing-ball")
    case = assemble(ball.name, ball.file.model_copy(update={"span": ["0", "32"]}))
    methods = offer_methods(_methods("rk4", "euler", "symplectic-euler"), case)
    return Page(
        file="ball.html",
        title="The bouncing ball",
        short_title="Ball",
        template="ball",
        script="ball",
        sliders=[
            Slider("dt", "step dt (s)", 0.1, [0.01, 0.4], allowed=(0.0005, 1), step=0.01),
            _parameter_slider(
                case, "e", "restitution e", ends=(0.5, 0.92), step=0.01, allowed=(0.01, 1)
            ),
        ],
        models=[page_model(case)],
        # Here the colours stand for the two ways to bounce, so a method has none of its own.
        methods=[method | {"colour": INK} for method in methods],
        initial_methods=["rk4"],
    )
