"""What a report shows of a field case: its equations, its meshes, its solution and its error."""

from collections.abc import Sequence

from testbench.base.jobs import Job
from testbench.contracts import OrderClaim, Subject
from testbench.exhibits.field_maps import error_map, local_order_map
from testbench.exhibits.field_mesh import mesh_figure, solution_figure, spacing_title
from testbench.experiments.field.errors import FieldRun
from testbench.experiments.field.experiment import FieldExperiment
from testbench.problems.field.case import FieldCase
from testbench.results.exhibits import METHOD, Exhibit
from testbench.results.findings import Finding
from testbench.results.records import NORMS, CaseResult, Convergence, Equation, Refined
from testbench.sentences.phrases import listed

MAX_MAPPED_GRIDS = 6
"""Only so many of the finest grids have their error mapped."""


def exhibit_jobs(subject: Subject) -> list[Job]:
    return [Job(subject.problem.name, 0.0, describe, (subject.problem,))]


def illustrate_finding(
    experiment: FieldExperiment, finding: Finding, runs: Sequence[FieldRun]
) -> list[CaseResult]:
    """Return a field's figures. They go with its finding in one norm, to be shown once."""
    if not (isinstance(finding, Convergence) and finding.norm == _norm_shown(experiment, finding)):
        return []
    draw = _time_figures if finding.refined == "dt" else _space_figures
    figures = [figure.of(finding.method) for figure in draw(finding, runs, experiment)]
    return [CaseResult(experiment.problem.name, solution=figures)]


def _norm_shown(experiment: FieldExperiment, finding: Convergence) -> str:
    """Return the norm whose finding the figures mark: one with a claim, and Linf if that has."""
    norms = [norm for norm in ("Linf", "L2", "L1") if norm in (experiment.chosen_norms or NORMS)]
    axis: Refined = "dt" if finding.refined == "dt" else "spacing"
    for norm in norms:
        claim = experiment.user_claim(finding.field or "", norm, axis)
        if isinstance(claim, OrderClaim):
            return norm
    return norms[0] if norms else "H1"


def describe(case: FieldCase) -> CaseResult:
    """Return the case's equations and solution, for the head of its section."""
    file = case.file
    origin = "made up here" if case.made_up_exact else "the case's own"
    ranges = dict(case.box)
    if case.span:
        ranges["t"] = case.span
    domain = ", ".join(f"{axis} from {low:g} to {high:g}" for axis, (low, high) in ranges.items())
    equations = [Equation("definition", name, text) for name, text in file.definitions.items()]
    for name, text in file.equations.items():
        equations.append(Equation("other", f"S_{name}", text, "the source"))
    for name, text in (file.exact | case.made_up_exact).items():
        equations.append(Equation("other", name, text, "exact"))
    return CaseResult(
        case.name,
        case.title,
        "external",
        description=case.description,
        credit=file.credit,
        equations=equations,
        parameters=case.parameters,
        span=[end for ends in ranges.values() for end in ends],
        reference=f"A manufactured solution, {origin}, for {domain}. The sources make it exact.",
    )


def _time_figures(
    finding: Convergence, runs: Sequence[FieldRun], experiment: FieldExperiment
) -> list[Exhibit]:
    """Return a map of the last change as the step is halved, if the finding did not pass."""
    name = finding.field or ""
    errors = [run.errors[name] for run in runs if name in run.errors]
    if finding.passed or len(errors) < 2:
        return []
    caption = f"The change in {name} from {METHOD} when its step is last halved, on one grid."
    return error_map(caption, {"": errors[-2].minus(errors[-1])}, experiment.reference.axes)


def _space_figures(
    finding: Convergence, runs: Sequence[FieldRun], experiment: FieldExperiment
) -> list[Exhibit]:
    """Return the meshes, the solution and the maps, each under the h of the finding's table."""
    name, reference = finding.field or "", experiment.reference
    pairs = zip(finding.levels, runs, strict=True)
    grids = {level.h: run.errors[name] for level, run in pairs if name in run.errors}
    if not grids:
        return []
    h, finest = list(grids.items())[-1]
    last_run = next(run for run in reversed(runs) if name in run.errors)
    sharing = [other for other, error in last_run.errors.items() if error.mesh is finest.mesh]
    figures = []
    if name == sharing[0]:
        meshes = {spacing: error.mesh for spacing, error in grids.items()}
        figures += mesh_figure(f"{listed(sharing)} from {METHOD}", meshes, reference.axes)
    label = f"{name} from {METHOD}"
    figures.append(solution_figure(name, label, finest, h, reference))
    errors = {h: grids[h] for h in list(grids)[-MAX_MAPPED_GRIDS:] if grids[h].is_above_floor}
    caption = f"The error of {label} at the spacings shown, as a fraction of its size."
    figures += error_map(caption, {spacing_title(h): x for h, x in errors.items()}, reference.axes)
    place = experiment.place_of(finding)
    return figures + local_order_map(finding, place, label, errors, reference.axes)
