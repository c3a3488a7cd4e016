"""What the conditions of real use add to the verdict on a solver."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from testbench.contracts import Defect, Evidence, Note
from testbench.diagnosis.conditions import problems
from testbench.diagnosis.conditions.catalogue import (
    Challenge,
    SolverTraits,
    general_challenges,
    step_control_challenges,
)
from testbench.diagnosis.conditions.examiner import Examiner
from testbench.diagnosis.conditions.runs import Setup
from testbench.methods.rules import Rule, SolverRequirements, Tableau
from testbench.results.records import Condition
from testbench.sentences import conditions as sentences

CONTROL_SIZES = (2, 1, 3, 4, 6)
"""The first of these sizes that a solver accepts is the size of its control problem."""


@dataclass(frozen=True)
class Coverage:
    """For each condition that a solver does not meet, a report on the first run that showed it."""

    wrong: dict[str, str] = field(default_factory=dict)
    limited: dict[str, str] = field(default_factory=dict)

    def evidence(self, summary: str, failed_already: bool) -> list[Evidence]:
        """Return any defect. `summary` says how the solver did on the battery's problems."""
        facts = Note(facts={"failed_conditions": [*self.wrong]})
        if not self.wrong:
            return [facts]
        if failed_already:
            return [facts, Note(sentences.wrong_under(self.wrong))]
        return [facts, Defect("fails-condition", sentences.fails_condition(summary, self.wrong))]

    def limits(self, untried: Mapping[str, str], skip: Sequence[str]) -> list[Note]:
        """Return what is not covered. `untried` has the limits of the battery's own problems."""
        codes = list(dict.fromkeys([*untried, *skip, *self.limited]))
        return [Note(sentences.limits([*untried.values()], skip, self.limited), {"limits": codes})]


def try_conditions(
    rule: Rule,
    needs: SolverRequirements,
    order: float | None,
    skip: Collection[str],
    failed_already: bool,
) -> Coverage:
    """Try a solver under each condition. It has shown `order` on problems with these `needs`."""
    coverage = Coverage()
    for examiner, challenge in _challenges(rule, needs, order, failed_already):
        condition: Condition = challenge.condition
        if condition in skip or condition in coverage.wrong:
            continue
        grade = examiner.grade(challenge)
        report = f"{challenge.situation}, {grade.behaviour}"
        if grade.kind == "wrong":
            coverage.limited.pop(condition, None)
            coverage.wrong[condition] = report
        elif grade.kind == "limited":
            coverage.limited.setdefault(condition, report)
    return coverage


def _challenges(
    rule: Rule, needs: SolverRequirements, order: float | None, failed_already: bool
) -> Iterator[tuple[Examiner, Challenge]]:
    runner = rule.runner
    if runner is None or rule.obstacles:
        return
    may_interleave = needs.mechanical and not rule.needs.mechanical
    solver = SolverTraits(needs, runner.abilities, rule.remembers, may_interleave)
    examiner = Examiner(
        runner,
        controlled="fixed-steps" not in runner.abilities,
        order=order,
        remembers=rule.remembers,
        single_precision=rule.single_precision,
        differences_jacobian=bool(rule.difference_step),
        iteration_error=rule.iteration_error,
        estimate_sees_end=_estimate_sees_end(rule.embedded_pair),
        timeout=rule.timeout,
    )
    sizes = (1,) if needs.scalar or needs.mechanical else CONTROL_SIZES
    candidates = (Setup(problems.coupled(size, needs)) for size in sizes)
    plain = next(filter(examiner.accepts, candidates), None)
    # A solver that is wrong under no special condition would only be wrong under all of them too.
    if plain is None or (failed_already and not examiner.converges_on(plain)):
        return
    if "step-control" in runner.abilities:
        with_control = replace(examiner, controlled=True)
        yield from ((with_control, challenge) for challenge in step_control_challenges(solver))
    yield from ((examiner, challenge) for challenge in general_challenges(solver, plain))


def _estimate_sees_end(pair: Tableau | None) -> bool:
    """Whether the weights of a pair's error estimate at the end of the step do not cancel."""
    if not (pair and pair.errors):
        return False
    at_end = [weight for weight, time in zip(pair.errors[0], pair.c, strict=False) if time > 0.999]
    return abs(sum(at_end)) > 1e-3 * max(map(abs, pair.errors[0]))
