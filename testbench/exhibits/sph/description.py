"""What an SPH case is, for the head of its section in a report."""

from dataclasses import replace

from testbench.exhibits.sph.tables import Cell, rounded_table
from testbench.experiments.sph.units import label_with_unit, unit_of
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.formulas import FIELDS
from testbench.results.exhibits import Table
from testbench.results.records import CaseResult, Equation
from testbench.solvers.sph.schemes import SCHEMES
from testbench.solvers.sph.settings import choose_settings


def describe(case: SphCase, schemes: list[str]) -> CaseResult:
    """Return the case's equations and reference, and how each of these schemes runs it."""
    return CaseResult(
        case.name,
        case.title,
        "sph",
        description=case.description,
        credit=case.file.credit,
        method=case.scheme,
        dt=choose_settings(case).dt,
        time_unit=unit_of(case, "t"),
        units={**case.file.units, "spacing": unit_of(case, "spacing")},
        glossary={name: SCHEMES[name].summary for name in schemes},
        equations=_equations(case, schemes),
        parameters=case.parameters,
        reference=_describe_reference(case),
        solution=[_settings_table(case, schemes)],
    )


def describe_flow(case: SphCase) -> CaseResult:
    """Return the description for a user's own code, which is none of the schemes."""
    return replace(describe(case, []), method="", dt=None, solution=[])


def _equations(case: SphCase, schemes: list[str]) -> list[Equation]:
    """Return the weakly compressible Navier–Stokes equations, and then the case's own formulas."""
    note = "following the fluid; a subscript on u, v or p is a derivative"
    clipped = "in the classic scheme, never below 0" if "classic" in schemes else ""
    equations = [
        Equation("derivative", "ρ", "-ρ*(u_x + v_y)", note),
        Equation("derivative", "u", "(μ*(u_xx + u_yy) - p_x)/ρ + g_x"),
        Equation("derivative", "v", "(μ*(v_xx + v_yy) - p_y)/ρ + g_y"),
        Equation("other", "p", "c^2*(ρ - ρ_0)", clipped),
    ]
    file = case.file
    equations += [Equation("definition", name, text) for name, text in case.formulas.definitions]
    for name, state in file.exact_states.items():
        equations.append(Equation("derivative", name, state.derivative, "of the reference"))
    for name in FIELDS:
        if text := getattr(file.initial, name):
            equations.append(Equation("initial", name, text))
    return equations + [Equation("exact", name, text) for name, text in file.exact.items()]


def _describe_reference(case: SphCase) -> str:
    sentences = []
    if "u" in case.exact.entries:
        momentum = "the momentum equation, " if "p" in case.exact.entries else ""
        sentences.append(
            f"An exact incompressible flow, checked against {momentum}the continuity equation and "
            "the initial velocity. The schemes are slightly compressible, which leaves a floor of "
            "the order of the Mach number squared."
        )
    elif case.exact.entries:
        sentences.append("The case's own formulas, taken on trust: they give no velocity to check.")
    else:
        sentences.append(
            "There is no exact solution, so each run is compared with a finer one up to "
            f"t = {case.horizon:.4g}."
        )
    for measured in case.measured:
        sentences.append(f"Published values of {measured.quantity} are from {measured.source}.")
    return " ".join(sentences)


def _settings_table(case: SphCase, schemes: list[str]) -> Table:
    columns = ["scheme", "kernel", "stepper", label_with_unit(case, "spacing"), "h/dx"]
    columns += [label_with_unit(case, "dt"), label_with_unit(case, "speed", "sound speed")]
    rows: list[list[Cell]] = []
    for scheme in schemes:
        settings = choose_settings(case, scheme)
        names = settings.scheme.name, settings.kernel.name, settings.stepper.name
        sound_speed = settings.stiffness**0.5
        rows.append([*names, settings.spacing, settings.smoothing, settings.dt, sound_speed])
    return rounded_table("How each scheme runs the case.", columns, rows)
