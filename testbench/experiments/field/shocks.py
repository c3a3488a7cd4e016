"""A code, or its saved files, on a solution that has jumps.

The step is always refined with the grid, as such codes are run. Errors are judged in L1, by a line
through all the grids, and the totals, plateaus and waves can prove a fault that the line hides.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial

from testbench.analysis.judge import decide
from testbench.analysis.judge.fitted import FitOnly, FittedOrder
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.errors import InputError
from testbench.contracts import (
    Axis,
    Bound,
    Choices,
    Claim,
    Evidence,
    Experiment,
    Judgement,
    MeasureOnly,
    Note,
    Obstacle,
    OrderClaim,
    Request,
    Sample,
    Setting,
    Subject,
)
from testbench.diagnosis.waves import MIN_DEVIATION
from testbench.experiments.field.errors import FieldRun
from testbench.experiments.field.experiment import CodeExperiment, FieldExperiment, FilesExperiment
from testbench.experiments.field.reference import field_reference
from testbench.experiments.field.shock_evidence import WaveEvidence
from testbench.experiments.field.shock_runs import (
    ShockRun,
    is_still_changing,
    shock_sample,
    spacing_across_waves,
    to_shock_run,
    weighting_density,
)
from testbench.experiments.field.step_extrapolation import MAX_TIME_STEPS
from testbench.experiments.field.subject import field_subject, python_functions, user_code_subject
from testbench.problems.field.case import FieldCase
from testbench.problems.field.waves import WavePattern
from testbench.readers.fields.conserved import with_primitives
from testbench.sentences import fields as field_sentences
from testbench.sentences import shocks as shock_sentences
from testbench.sentences.phrases import paragraph

ROUTINE_CELLS = {1: (40, 80, 160, 320, 640, 1280), 2: (20, 40, 80, 160), 3: (10, 20, 40)}
"""The cells a side of each grid, by the number of dimensions. Tenths of the box fall on faces."""
FURTHER_CELLS = {1: (2560, 5120), 2: (320,), 3: (80,)}
"""These grids are added while a finding is undecided."""
COURANT_NUMBERS = (0.4, 0.2, 0.1, 0.05)
"""A code that is given its step gets the first of these at which its coarsest grids are stable."""
MAX_NEXT_RUN_FRACTION = 0.5
"""No grid is added that is expected to take more than this fraction of the time limit."""
MAX_STABLE_ERROR = 1.5
"""An error of more than this many times a field's size is an instability, and no smeared jump."""
MIN_CELLS_FOR_STALL = 1000
"""On this many cells an error that stalls is a fault, even if the runs still differ."""
MIN_SHARPNESS = 0.1
"""A shock is sharp if its steepening, squared, times the time is this much of the fastest speed
times the box. A weaker one spreads as a contact does, even on a hundred cells."""
HIGHEST_ORDERS = {"L1": 1.0, "L2": 0.5}
"""These are the orders of a jump that is smeared over a fixed number of cells."""
JUMP_NORMS = (*HIGHEST_ORDERS, "Linf")
"""A solution that jumps has an error in these norms, but none in H1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ShockExperiment(FieldExperiment):
    """A code or its files on a discontinuous solution."""

    solver: FieldExperiment
    """The experiment that would be made on a smooth solution, which has the code or the files."""
    choices: Choices
    pattern_at: Callable[[float], WavePattern]
    _code_runs: dict[tuple[int, int], ShockRun] = field(default_factory=dict, init=False)

    @cached_property
    def pattern(self) -> WavePattern:
        """The waves at the time of the saved files, or else at the end of the span."""
        t = self.reference.span[1] if self.reference.span else 0.0
        if isinstance(self.solver, FilesExperiment):
            finest = self.solver.runs_by_spacing[min(self.solver.runs_by_spacing)]
            t = next(iter(finest.errors.values())).t or 0.0
        return self.pattern_at(t)

    @property
    def waves(self) -> WaveEvidence:
        """What the totals, plateaus and waves of the finest runs show."""
        return self._ladder[1]

    def axes(self) -> list[Axis]:
        runs, _ = self._ladder
        return [axis for name in self.reference.fields for axis in self._axes_of(name, runs)]

    def run(self, setting: Setting) -> ShockRun:
        if isinstance(self.solver, CodeExperiment):
            n = max(1, round(self.reference.side / setting.spacing)) if setting.spacing else 1
            return self._run_code(n, self._courant_number)
        return self._saved_runs[setting.spacing or min(self._saved_runs)]

    def measure(self, run: FieldRun, h: float) -> Sample:
        return shock_sample(self.reference, self.pattern, self.reference.fields[0], "L1", run, h)

    def diagnose(
        self, axis: Axis, runs: Mapping[float, FieldRun], judgement: Judgement
    ) -> list[Evidence]:
        return self._gather(axis, runs, self.waves)

    # The runs

    @cached_property
    def _ladder(self) -> tuple[dict[float, ShockRun], WaveEvidence]:
        """The runs by their spacing, from the coarsest, and what their waves show."""
        if not isinstance(self.solver, CodeExperiment):
            return self._saved_runs, _wave_evidence(self._saved_runs)
        if self.solver.spacings:
            chosen = {h: self.run(Setting(spacing=h)) for h in self.solver.spacings}
            return chosen, _wave_evidence(chosen)
        dimensions = len(self.reference.axes)
        runs: dict[float, ShockRun] = {}
        for n in (*ROUTINE_CELLS[dimensions], *FURTHER_CELLS[dimensions]):
            h = self.reference.side / n
            run = self.run(Setting(spacing=h))
            if len(runs) >= MIN_RUNS and run.timeout_fraction >= 1:
                break  # Running out of time on a grid that nobody asked for is no fault.
            runs[h] = run
            waves = _wave_evidence(runs)
            next_fraction = run.timeout_fraction * 2 ** (dimensions + 1)
            must_stop = not run.errors or next_fraction > MAX_NEXT_RUN_FRACTION
            if len(runs) >= MIN_RUNS and (must_stop or 2 * run.steps > MAX_TIME_STEPS):
                break
            if n >= ROUTINE_CELLS[dimensions][-1] and not self._needs_finer_grid(runs, waves):
                break
        return runs, waves

    def _needs_finer_grid(self, runs: Mapping[float, ShockRun], waves: WaveEvidence) -> bool:
        """Return whether a finer grid could decide a finding, or show a fault or its cause."""
        if cause := waves.cause:
            # A total or a width that is not yet proven off, or explained, may give the cause.
            totals = [quantity for quantity in waves.quantities if quantity.kind == "total"]
            has_clue = any(abs(q.deviation) > MIN_DEVIATION * q.scale for q in totals)
            has_clue |= any(quantity.kind == "width" for quantity in waves.with_trend("unclear"))
            return has_clue and cause.code in ("total", "plateau", "position")
        if waves.with_trend("faint"):
            return True
        for name in self.reference.fields:
            for axis in self._axes_of(name, runs):
                samples = self._samples(axis, runs)
                judgement = decide(samples, axis.claim, self._gather(axis, runs, waves))
                if judgement.next_run or (judgement.outcome == "fail" and axis.norm == "L1"):
                    return True
        return False

    @cached_property
    def _saved_runs(self) -> dict[float, ShockRun]:
        assert isinstance(self.solver, FilesExperiment)
        runs: dict[float, FieldRun] = {}
        for run in self.solver.runs_by_spacing.values():
            h = float(f"{spacing_across_waves(self.pattern, next(iter(run.errors.values()))):.12g}")
            errors = {**runs[h].errors, **run.errors} if h in runs else run.errors
            runs[h] = replace(run, errors=errors)
        convert = partial(
            to_shock_run,
            reference=self.reference,
            averages=self.averages,
            pattern_at=self.pattern_at,
        )
        return {h: convert(runs[h]) for h in sorted(runs, reverse=True)}

    def _run_code(self, n: int, courant: float | None) -> ShockRun:
        assert isinstance(self.solver, CodeExperiment)
        steps = 0
        if courant:
            crossings = self.pattern.fastest_speed * self.reference.duration / self.reference.side
            steps = min(MAX_TIME_STEPS, math.ceil((crossings or 1) * n / courant))
        if (n, steps) not in self._code_runs:
            run = self.solver.code.run(self.reference, self.averages, n, steps)
            self._code_runs[n, steps] = to_shock_run(
                run, self.reference, self.averages, self.pattern_at
            )
        return self._code_runs[n, steps]

    @cached_property
    def _courant_number(self) -> float | None:
        """The Courant number at which the code is run, or None if it chooses its own step."""
        if not (isinstance(self.solver, CodeExperiment) and self.solver.code.takes_steps):
            return None
        chosen = [round(self.reference.side / h) for h in self.solver.spacings]
        grids = (chosen or ROUTINE_CELLS[len(self.reference.axes)])[:MIN_RUNS]

        def is_stable(run: ShockRun) -> bool:
            error = shock_sample(
                self.reference, self.pattern, self.reference.fields[0], "Linf", run, 1.0
            ).error
            return error < MAX_STABLE_ERROR

        for courant in COURANT_NUMBERS:
            if all(is_stable(self._run_code(n, courant)) for n in grids):
                return courant
        return COURANT_NUMBERS[-1]

    # The claims

    def _axes_of(self, name: str, runs: Mapping[float, ShockRun]) -> list[Axis]:
        spacings = [h for h, run in runs.items() if name in run.errors or not run.errors]
        return [
            Axis(
                "spacing",
                self._claim(name, norm, is_single_run=len(spacings) == 1),
                spacings,
                norm=norm,
                field=name,
                measure=partial(shock_sample, self.reference, self.pattern, name, norm),
            )
            for norm in JUMP_NORMS
            if norm in (self.chosen_norms or JUMP_NORMS)
        ]

    def _claim(self, name: str, norm: str, is_single_run: bool) -> Claim:
        """Return what is judged of one field in one norm.

        An order that names no norm is for L1. If it is 1, it is taken for the scheme's formal
        order, of which theory leaves less at a contact or in a fan.
        """
        given = self.user_claim(name, norm, "spacing")
        names_norm = bool({norm, f"{name}.{norm}"} & self.choices.order.keys())
        if is_single_run and not isinstance(given, OrderClaim):
            return Bound(self.choices.within if norm == "L1" else None)
        if isinstance(given, OrderClaim) and (names_norm or (norm == "L1" and given.order != 1)):
            return FittedOrder(given.order)
        stands_in = norm == "L2" and "L1" not in (self.chosen_norms or JUMP_NORMS)
        if norm == "Linf" and set(self.chosen_norms) == {norm}:
            return FittedOrder(1)  # so that the finding says why nothing is judged
        if isinstance(given, MeasureOnly) or not (norm == "L1" or stands_in):
            return FitOnly()
        return self._theory(norm)

    def _theory(self, norm: str) -> FittedOrder:
        """Return the order that any consistent, stable and conservative scheme has."""
        pattern = self.pattern
        least = MIN_SHARPNESS * pattern.fastest_speed * pattern.length
        is_flat = all(region.is_plateau for region in pattern.regions)
        is_sharp = bool(pattern.waves) and is_flat
        is_sharp &= all(wave.steepening**2 * pattern.elapsed > least for wave in pattern.waves)
        kinds = [wave.kind for wave in pattern.waves]
        note = shock_sentences.order_by_theory(kinds, is_sharp, is_flat)
        return FittedOrder(HIGHEST_ORDERS[norm] * (1 if is_sharp else 0.5), "theory", note)

    # The evidence

    def _samples(self, axis: Axis, runs: Mapping[float, FieldRun]) -> list[Sample]:
        assert axis.measure and isinstance(axis.ladder, Sequence)
        return [axis.measure(runs[h], h) for h in axis.ladder]

    def _gather(
        self, axis: Axis, runs: Mapping[float, FieldRun], waves: WaveEvidence
    ) -> list[Evidence]:
        name, finest = axis.field or "", runs[min(runs)]
        if finest.refusal:
            raise finest.refusal
        evidence = self._reading(name, runs)
        if finest.status == "failed":
            return [*evidence, Obstacle("crashed", finest.message)]
        counts = [len(run.errors[name].values) for run in runs.values() if name in run.errors]
        if len(counts) > 1 and counts[-1] <= counts[-2]:
            return [*evidence, Obstacle("ignores-step", field_sentences.ignores_grid())]
        if axis.norm == "Linf":
            message = shock_sentences.linf_not_judged()
            is_claimed = isinstance(axis.claim, FittedOrder)
            return [*evidence, Obstacle("not-smooth", message) if is_claimed else Note(message)]
        if axis.norm == "L1":
            evidence += waves.shapes(name)
        if not isinstance(axis.claim, FittedOrder):
            return evidence
        if len(runs) < MIN_RUNS:
            evidence.append(Note(field_sentences.too_few_files()))
        highest = HIGHEST_ORDERS[axis.norm]
        if axis.claim.order > highest and not waves.with_trend("wrong"):
            theory = self._theory(axis.norm)
            from_waves = self._from_waves(axis, runs, waves, theory)
            by_theory = decide(self._samples(axis, runs), theory, from_waves)
            if by_theory.outcome != "fail" and by_theory.reason != "exact":
                message = shock_sentences.order_out_of_reach(axis.claim.order, highest, axis.norm)
                message = paragraph([message, shock_sentences.without_claim(by_theory.message)])
                return [*evidence, Obstacle("case-limits-order", message)]
        return evidence + self._from_waves(axis, runs, waves, axis.claim)

    def _from_waves(
        self, axis: Axis, runs: Mapping[float, FieldRun], waves: WaveEvidence, claim: FittedOrder
    ) -> list[Evidence]:
        """Return what the waves show, and keep a slow start from refuting what theory promises."""
        errors = [run.errors.get(axis.field or "") for run in runs.values()]
        if len(errors) < MIN_RUNS or not (errors[-1] and errors[-2]):
            return []
        reason = decide(self._samples(axis, runs), claim).reason
        is_fine = self.pattern.length / min(runs) >= MIN_CELLS_FOR_STALL
        is_doubtful = reason == "below-claim" or (reason == "error-stalls" and not is_fine)
        is_promised = claim.order <= self._theory(axis.norm).order
        if is_doubtful and is_promised and is_still_changing(errors[-2], errors[-1]):
            message = shock_sentences.still_changing()
            return [*waves.shared, Obstacle("not-asymptotic", message, "failure")]
        return waves.shared

    def _reading(self, name: str, runs: Mapping[float, FieldRun]) -> list[Evidence]:
        """Return how the finest run of a field was read, and where its error is largest."""
        errors = [run.errors[name] for run in runs.values() if name in run.errors]
        if not errors:
            return []
        error, size = errors[-1], self.reference.sizes[name].largest
        grid = error.mesh.grid
        shape = [len(line) for line in grid.lines] if grid else None
        points = field_sentences.layout(len(error.values), shape, error.mesh.even)
        sentences = [
            field_sentences.reading_in_space(
                name,
                points,
                error.t,
                size,
                averages=self.averages,
                free=name in self.reference.free,
            )
        ]
        if density := weighting_density(self.pattern, name):
            sentences.append(shock_sentences.velocity_weighted(density))
        if self._courant_number:
            sentences.append(shock_sentences.step_from_courant_number(self._courant_number))
        worst_at = dict(zip(self.reference.axes, error.worst_at, strict=True))
        return [
            Note(facts={"reading": paragraph([*sentences, *error.notes]), "worst_at": worst_at})
        ]


def _wave_evidence(runs: Mapping[float, ShockRun]) -> WaveEvidence:
    profiles = [run.profile for run in runs.values() if run.profile]
    is_refined = len({profile.h for profile in profiles}) == len(profiles)
    return WaveEvidence(profiles if is_refined else [])


def any_field_subject(case: FieldCase, request: Request) -> Subject:
    """Return the experiments on a field case, whether its solution is smooth or has jumps."""
    case.require_continuous_fluxes()
    if not case.is_discontinuous:
        return field_subject(case, request)
    choices = request.choices
    if any(name.rpartition(".")[2] in ("time", "H1") for name in (*choices.order, *choices.norm)):
        raise InputError(
            f"order: {case.name} has jumps, so it shows no order in time or in H1. Claim an order "
            "in L1 or none, and verify the others on a smooth case."
        )
    pattern_at = cache(partial(WavePattern, case))
    reference = field_reference(case)
    if problem := pattern_at(case.span[1] if case.span else 0.0).riemann:
        reference = replace(reference, derive=partial(with_primitives, problem, list(case.box)))
    functions = python_functions(request.methods) or python_functions(choices.methods or ())
    request = replace(request, methods=functions)
    subject = user_code_subject(case, reference, request, choices.spacings or ())

    def with_shocks(solver: Experiment) -> Experiment:
        assert isinstance(solver, FieldExperiment)
        shared = {spec.name: getattr(solver, spec.name) for spec in fields(FieldExperiment)}
        if isinstance(solver, CodeExperiment) and not solver.spacings:
            coarsest = reference.side / ROUTINE_CELLS[len(case.box)][0]
            shared["gate_setting"] = Setting(spacing=coarsest)
        return ShockExperiment(**shared, solver=solver, choices=choices, pattern_at=pattern_at)

    experiments = {with_shocks(solver): studies for solver, studies in subject.experiments.items()}
    return replace(subject, experiments=experiments)
