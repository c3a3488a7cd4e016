"""What an SPH case is, for the head of its section in a report."""

from dataclasses import replace

from testbench.exhibits.sph.tables import table
from testbench.experiments.sph.units import labelled, unit_of
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.formulas import FIELDS
from testbench.results.exhibits import Table
from testbench.results.records import CaseResult, Equation
from testbench.solvers.sph.schemes import SCHEMES
from testbench.solvers.sph.settings import Settings, choose


def describe(case: SphCase, schemes: list[str]) -> CaseResult:
    return CaseResult(
        case.name,
        case.title,
        "sph",
        description=case.description,
        credit=case.file.credit,
        method=case.scheme,
        dt=choose(case).dt,
        time_unit=unit_of(case, "t"),
        units={**case.file.units, "spacing": unit_of(case, "spacing")},
        glossary={name: SCHEMES[name].summary for name in schemes},
        equations=_equations(case, schemes),
        parameters=case.parameters,
        reference=_reference(case),
        solution=[_settings(case, [choose(case, scheme) for scheme in schemes])],
    )


def describe_flow(case: SphCase) -> CaseResult:
    """For another code, which is none of the schemes."""
    return replace(describe(case, []), method="", dt=None, solution=[])


def _equations(case: SphCase, schemes: list[str]) -> list[Equation]:
    note = "following the fluid; a subscript on u, v or p is a derivative"
    clipped = "in the classic scheme, never below 0" if "classic" in schemes else ""
    laws = [
        Equation("derivative", "ρ", "-ρ*(u_x + v_y)", note),
        Equation("derivative", "u", "(μ*(u_xx + u_yy) - p_x)/ρ + g_x"),
        Equation("derivative", "v", "(μ*(v_xx + v_yy) - p_y)/ρ + g_y"),
        Equation("other", "p", "c^2*(ρ - ρ_0)", clipped),
    ]
    file = case.file
    initial = {name: text for name in FIELDS if (text := getattr(file.initial, name))}
    own = [
        *(Equation("definition", name, text) for name, text in case.formulas.definitions),
        *(
            Equation("derivative", n, s.derivative, "of the reference")
            for n, s in file.exact_states.items()
        ),
        *(Equation("initial", name, text) for name, text in initial.items()),
        *(Equation("exact", name, text) for name, text in file.exact.items()),
    ]
    return laws + own


def _reference(case: SphCase) -> str:
    sentences = []
    if "u" in case.exact.entries:
        checked = "the momentum equation, " if "p" in case.exact.entries else ""
        sentences.append(
            f"An exact incompressible flow, checked against {checked}the continuity equation and "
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
    sentences += [f"Published values of {m.quantity} are from {m.source}." for m in case.measured]
    return " ".join(sentences)


def _settings(case: SphCase, chosen: list[Settings]) -> Table:
    spacing, dt = labelled(case, "spacing"), labelled(case, "dt")
    return table(
        "How each scheme runs the case.",
        [
            "scheme",
            "kernel",
            "stepper",
            spacing,
            "h/dx",
            dt,
            labelled(case, "speed", "sound speed"),
        ],
        [
            [
                s.scheme.name,
                s.kernel.name,
                s.stepper.name,
                s.spacing,
                s.smoothing,
                s.dt,
                s.stiffness**0.5,
            ]
            for s in chosen
        ],
    )
