"""A whole study: from a recipe to its results."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import get_args

from testbench.analysis.cost import cheapest
from testbench.base.progress import Progress, portion
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.results.records import CaseResult, Results
from testbench.solvers.sph.schemes import SCHEMES
from testbench.studies.choice import MethodLike, methods_for, resolve_method
from testbench.studies.execute import Workers, execute
from testbench.studies.jobs import Job, merge
from testbench.studies.ode import plan as ode
from testbench.studies.provenance import provenance
from testbench.studies.recipe import Recipe, Study, Subject
from testbench.studies.sph import plan as sph


class _Plan:
    """What to run for one case. Methods or schemes that are `asked` for override the recipe's."""

    def __init__(self, subject: Subject, asked: Sequence[MethodLike], full: bool) -> None:
        case, choices = self.case, self.choices = subject.case, subject.choices
        self.studies = sorted(choices.studies or get_args(Study))
        self.methods: list[Method] = []
        full = full or choices.full
        schemes = [name for name in asked if isinstance(name, str) and name in SCHEMES]
        if isinstance(case, OdeCase):
            named = [name for name in asked if name not in schemes] or choices.methods or []
            self.methods = methods_for(case, named, full)
            options = ode.OdeOptions(
                self.studies + ["convergence"] * ("cost" in self.studies),
                tuple(choices.steps or ()),
                tuple(choices.tolerances or ()),
                choices.energy_dt,
                choices.energy_until,
            )
            self.jobs = ode.plan(case, self.methods, options)
        else:
            self.jobs = sph.plan(
                case,
                schemes or choices.schemes or [],
                full,
                choices.spacings or (),
                studies=self.studies,
            )

    def timing_jobs(self, result: CaseResult) -> list[Job]:
        if isinstance(self.case, OdeCase) and "cost" in self.studies:
            return ode.timing_jobs(self.case, self.methods, result.convergence)
        return []


def run_study(
    recipe: Recipe,
    methods: Sequence[MethodLike],
    full: bool,
    workers: Workers,
    command: str,
    progress: Progress,
) -> Results:
    # Here, so that a mistyped name is an error even if no case would use it.
    methods = [name if name in SCHEMES else resolve_method(name) for name in methods]
    plans = [_Plan(subject, methods, full) for subject in recipe.subjects]
    parts = _each([plan.jobs for plan in plans], workers, portion(progress, 0, 0.85))
    cases = [merge(each) for each in parts]

    timing = [plan.timing_jobs(case) for plan, case in zip(plans, cases, strict=True)]
    alone = Workers(fresh=workers.fresh)
    for i, timed in enumerate(_each(timing, alone, portion(progress, 0.85, 1))):
        if timed:
            ladders = merge(timed).convergence
            answer = cheapest(ladders, plans[i].choices.target_error)
            cases[i] = replace(cases[i], convergence=ladders, cheapest=answer)
    families: dict[str, str] = {m.name: m.family for plan in plans for m in plan.methods}
    return Results(recipe.title, cases, provenance(command), families)


def _each(groups: list[list[Job]], workers: Workers, progress: Progress) -> list[list[CaseResult]]:
    results = iter(execute([job for group in groups for job in group], workers, progress))
    return [list(islice(results, len(group))) for group in groups]
