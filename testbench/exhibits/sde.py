"""What a report shows of a stochastic case: its definition, and a few of its paths."""

from testbench.base.jobs import Job
from testbench.contracts import Subject
from testbench.exhibits.ode import definitions_and_start
from testbench.experiments.sde.errors import REFERENCE_REFINEMENT
from testbench.experiments.sde.experiment import resolve_solver
from testbench.problems.sde.case import SdeCase
from testbench.results.exhibits import METHOD, Chart, Panel, remark, series
from testbench.results.records import CaseResult, Equation
from testbench.sentences import stochastic as sentences
from testbench.solvers.sde.run import solve

MAX_PANELS = 4
"""The most states that are drawn."""
DRAWN_PATHS = 3
"""This many paths show the spread, and can still be told apart."""
MAX_DRAWN_POINTS = 1000
"""A path is thinned to about this many points."""


def exhibit_jobs(subject: Subject) -> list[Job]:
    return [Job(subject.problem.name, 0.1, describe, (subject.problem,))]


def describe(case: SdeCase) -> CaseResult:
    """Return the head of a case's section."""
    ode, solver = case.deterministic, resolve_solver(case, None)
    file = ode.file
    runs = [solve(case, solver, None, 1, seed) for seed in range(DRAWN_PATHS)]
    every = slice(None, None, max(1, runs[0].steps // MAX_DRAWN_POINTS))
    panels = [
        Panel(
            "t", state, [series(f"seed {k}", x.t[every], x.y[i, every]) for k, x in enumerate(runs)]
        )
        for i, state in enumerate(case.states[:MAX_PANELS])
    ]
    lines = [
        Equation("other", f"f_{state}", text, f"the drift, which multiplies dt in d{state}")
        for state, text in file.derivatives.items()
    ]
    for key, text in case.texts["noise"].items():
        state, noise = key.split(", ", 1)
        sense = sentences.CALCULI[case.calculus]
        note = f"the diffusion, which multiplies d{noise} in d{state}, in the {sense} sense"
        lines.append(Equation("other", f"g_{state}", text, note))
    lines += definitions_and_start(ode)
    lines += [Equation("exact", *line) for line in case.texts["exact"].items() if case.exact]
    return CaseResult(
        case.name,
        case.title,
        description=ode.description,
        credit=file.credit,
        method=solver.name,
        time_unit=file.units.get("t", ""),
        equations=lines,
        parameters=dict(ode.parameters),
        units=dict(file.units),
        reference=sentences.reference(bool(case.exact), REFERENCE_REFINEMENT),
        span=list(case.span),
        solution=[
            Chart(f"{DRAWN_PATHS} paths by {METHOD}.", panels).of(solver.name),
            remark("Studies that do not apply", sentences.studies_left_out()),
        ],
    )
