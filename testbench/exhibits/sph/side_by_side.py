"""The figure of several schemes at the same spacings, to which each one's ladder gives a row."""

from collections.abc import Sequence
from dataclasses import replace

from testbench.exhibits.sph.pictures import particle_picture
from testbench.experiments.sph.scheme import SchemeExperiment
from testbench.experiments.sph.units import with_unit
from testbench.results.exhibits import METHOD, Exhibit, Particles
from testbench.results.records import CaseResult
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.solve import simulate


def row_section(experiment: SchemeExperiment, ladder: Sequence[SphRun]) -> CaseResult:
    """Show one scheme at the compared spacings. Only those that its ladder lacks are run."""
    case = experiment.problem
    if not experiment.compared_spacings:
        return CaseResult(case.name)
    runs = {run.spacing: run for run in ladder}
    frames = []
    for dx in experiment.compared_spacings:
        if dx not in runs:
            settings = choose_settings(case, experiment.name, spacing=dx, until=case.horizon)
            runs[dx] = simulate(settings, threads=1, samples=1)
        if runs[dx].status == "finished":
            title = f"{METHOD}, dx = {with_unit(case, 'spacing', dx)}"
            frames.append((title, dx, runs[dx].last))
    caption = f"The pressure by each scheme at t = {with_unit(case, 't', case.horizon, 4)}."
    row = particle_picture(case, caption, "pressure", frames)
    snapshots = [snapshot.of(experiment.name) for snapshot in row.snapshots]
    return CaseResult(case.name, solution=[replace(row, snapshots=snapshots)])


def join_rows(result: CaseResult) -> CaseResult:
    """Join the pictures that share a caption into one, and put it after the other pictures."""
    pictures = [each for each in result.solution if isinstance(each, Particles)]
    captions = [picture.caption for picture in pictures]
    rows = [picture for picture in pictures if captions.count(picture.caption) > 1]
    if not rows:
        return result
    others: list[Exhibit] = [each for each in result.solution if each not in rows]
    snapshots = [snapshot for row in rows for snapshot in row.snapshots]
    return replace(result, solution=[*others, replace(rows[0], snapshots=snapshots)])
