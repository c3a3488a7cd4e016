"""What the conditions of real use add to the verdict on a solver."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from testbench.contracts import Defect, Evidence, Note
from testbench.diagnosis.conditions import problems
from testbench.diagnosis.conditions.catalogue import (
    Solver,
    Trial,
    control_trials,
    general_trials,
)
from testbench.diagnosis.conditions.runs import Setup
from testbench.diagnosis.conditions.trying import Examiner
from testbench.methods.rules import Needs, Rule
from testbench.results.records import Condition

PLAIN_SIZES = (2, 1, 3, 4, 6)
"""The first that a solver accepts is the size of its control problem."""
MOST_DESCRIBED = 2
"""Of the conditions under which it fails. The rest are only named."""


@dataclass(frozen=True)
class Coverage:
    """For each condition that a solver does not meet, the first trial that showed it, in words."""

    wrong: dict[Condition, str] = field(default_factory=dict)
    limited: dict[Condition, str] = field(default_factory=dict)

    def evidence(self, summary: str, failed_already: bool) -> list[Evidence]:
        """`summary` says how the solver did on the battery's problems."""
        evidence: list[Evidence] = [Note(facts={"failed_conditions": [*self.wrong]})]
        if not self.wrong:
            return evidence
        codes = [*self.wrong]
        said = [f"{_sentence(self.wrong[code])} ({code})." for code in codes[:MOST_DESCRIBED]]
        if rest := codes[MOST_DESCRIBED:]:
            said.append(f"It is also wrong under {', '.join(rest)}.")
        if failed_already:
            return [*evidence, Note(" ".join(said))]
        advice = f"If it is not meant for that, leave it out with --skip {codes[0]}."
        words = " ".join([summary, "But it gives a wrong answer without a warning.", *said, advice])
        return [*evidence, Defect("fails-condition", words)]

    def limits(self, untried: Mapping[str, str], skip: Sequence[str]) -> list[Note]:
        """`untried` describes, by code, the only problems that the solver could be given."""
        said = [f"It was tried only on problems with {', '.join(untried.values())}."] * bool(
            untried
        )
        said += [f"It was not tried under {', '.join(skip)}, as asked."] * bool(skip)
        said += [f"Limit ({code}): {words}." for code, words in self.limited.items()]
        codes = dict.fromkeys([*untried, *skip, *self.limited])
        return [*map(Note, said), Note(facts={"limits": [*codes]})]


def try_conditions(
    rule: Rule, needs: Needs, order: float | None, skip: Collection[str], failed_already: bool
) -> Coverage:
    """`needs` are those of the problems on which the solver has shown this `order`."""
    coverage = Coverage()
    for examiner, trial in _trials(rule, needs, order, failed_already):
        if trial.condition in skip or trial.condition in coverage.wrong:
            continue
        outcome = examiner.examine(trial)
        if outcome.kind == "wrong":
            coverage.limited.pop(trial.condition, None)
            coverage.wrong[trial.condition] = f"{trial.words}, {outcome.words}"
        elif outcome.kind == "limited":
            coverage.limited.setdefault(trial.condition, f"{trial.words}, {outcome.words}")
    return coverage


def _trials(
    rule: Rule, needs: Needs, order: float | None, failed_already: bool
) -> Iterator[tuple[Examiner, Trial]]:
    runner = rule.runner
    if runner is None or rule.obstacles:
        return
    may_interleave = needs.mechanical and not rule.needs.mechanical
    solver = Solver(needs, runner.abilities, rule.remembers, may_interleave)
    controlled = "fixed-steps" not in runner.abilities
    examiner = Examiner(
        runner,
        controlled,
        order,
        rule.remembers,
        rule.single_precision,
        bool(rule.difference_step),
        rule.timeout,
    )
    sizes = (1,) if needs.scalar or needs.mechanical else PLAIN_SIZES
    setups = (Setup(problems.coupled(size, needs)) for size in sizes)
    plain = next(filter(examiner.accepts, setups), None)
    # One that is wrong under no special condition would only be wrong under all of them too.
    if plain is None or (failed_already and not examiner.converges_on(plain)):
        return
    if "step-control" in runner.abilities:
        with_control = replace(examiner, controlled=True)
        yield from ((with_control, trial) for trial in control_trials(solver))
    yield from ((examiner, trial) for trial in general_trials(solver, plain))


def _sentence(words: str) -> str:
    return words[0].upper() + words[1:]
