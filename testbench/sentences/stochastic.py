"""Sentences about stochastic solvers."""

from collections.abc import Mapping, Sequence

from testbench.sentences.phrases import listed

CALCULI = {"ito": "Itô", "stratonovich": "Stratonovich"}
UNTRIED: Mapping[str, str] = {
    "system-size": "systems of equations",
    "forcing": "equations that depend on t",
    "multiplicative-noise": "noise that depends on the states",
    "diagonal-noise": "a noise for each state",
    "commuting-noise": "noises that several states share",
    "non-commuting-noise": "noises that do not commute",
    "uneven-times": "times that are unevenly spaced",
    "zero-values": "a start from zero",
    "noise-patterns": "a g with a pattern, such as a triangular one",
    "step-count": "a span that is not a whole number of steps in binary, such as 0.3 by 0.1",
    "many-steps": "runs of many thousands of steps",
    "integer-start": "initial values that are integers",
    "stored-arrays": "an f or g that returns its argument or a stored array",
    "extreme-values": "very large or small states and very large increments",
    "strong-order": "the strong order",
}
"""What each code in `limits` stands for."""
_NOISES = {
    "general": "any noise: g gives a matrix, with a column for each noise",
    "diagonal": "diagonal noise: g gives a vector, and each state has a noise of its own",
    "one": "one noise: g gives a vector, and all states share the increment",
    "scalar": "one equation, whose state is a plain number",
}
ERRORS = (
    "The strong error is the mean distance from the true final state on the same path. The weak "
    "error is that in the final state's first two moments."
)
TIMES = "Each time is for 1,000 paths."


def reading(name: str, roles: Sequence[str], is_loop: bool, noise: str, own_noise: bool) -> str:
    kind = "loop" if is_loop else "step"
    written_for = _NOISES[noise.removesuffix("-in-array")]
    sentence = f"{name} was read as a stochastic {kind} ({', '.join(roles)}) for {written_for}."
    if own_noise:
        return f"{sentence} The solver draws its own noise, so only its weak order is measured."
    return sentence


def cannot_take(limit: str) -> str:
    """Return a lower-case phrase for why a solver does not suit a case."""
    return f"the solver is not written for {UNTRIED[limit]}"


def not_covered(limits: Sequence[str]) -> str:
    return f"The verdict does not cover {listed([UNTRIED[limit] for limit in limits])}."


def finer_runs_by_converge() -> str:
    return (
        "The battery makes no finer runs, but `converge` does, on a case with noise whose dt is "
        "under a hundredth of its span."
    )


def holds_throughout(sense: str, problems: int, calculus: str) -> str:
    where = f"all {problems} problems" if problems > 1 else "the one problem that is left"
    return f"The {sense} error falls on {where}, as a solution of the {CALCULI[calculus]} equation."


def on_problem(problem: str, sense: str, message: str) -> str:
    return f"The {sense} error on '{problem}': {message}"


def refused(problem: str, error: str) -> str:
    return f"The problem '{problem}' is left out, since {error}"


def hidden_by_noise(problems: Sequence[str]) -> str:
    names = listed([f"'{problem}'" for problem in problems])
    return f"On {names} the weak error is too small beside the sampling noise to give an order."


def needs_areas() -> str:
    return "The noises do not commute, so without Lévy areas no solver has a strong order above ½."


def paths_lost(lost: int, count: int) -> str:
    return f"{lost:,} of {count:,} paths did not stay finite"


def paths_needed(used: int, needed: float) -> str:
    return f"The runs had {used:,} paths, and about {float(f'{needed:.1g}'):,.0f} would settle it."


def one_path_at_a_time() -> str:
    return (
        "The solver takes one path at a time, which limits its runs. Let it take arrays with an "
        "axis of paths, or try another seed."
    )


def reference_not_finite() -> str:
    return "The reference is not finite on every path. Give the case a smaller dt or shorter span."


def peer_too_coarse(peer: str) -> str:
    return f"These steps are too large for the built-in {peer} too. Give the case a smaller dt."


def divides_step(h: float) -> str:
    return (
        f"The solver divides steps of {h:.3g} and more into smaller ones of its own, so its error "
        "need not fall among those runs. To settle the verdict, lift its bound on the step."
    )


def peer_falls_short(peer: str, order: float) -> str:
    return (
        f"At these steps the built-in {peer} does not show order {order:g} on this case, which may "
        "not be smooth enough, or may need a smaller dt."
    )


def no_stability(case: str) -> str:
    return f"{case} has noise, and stability limits are found only for equations without it."


def no_energy(case: str) -> str:
    return f"{case} has noise, and invariants are followed only for equations without it."


def no_cost() -> str:
    return "The solvers are not ranked by cost; each run's time is for 1,000 paths."


def studies_left_out() -> str:
    return (
        "Stability limits and invariants are studied only for equations without noise, and the "
        "solvers are not ranked by cost."
    )


def reference(is_exact: bool, refinement: int) -> str:
    if is_exact:
        return "The reference is the exact solution on each Brownian path."
    return (
        f"The reference is stochastic Heun on the same paths, at 1/{refinement} of the finest step."
    )


def _confirmed(case: str) -> str:
    return f"A run on '{case}' confirms this."


def wrong_scale(factor: float, power: float, digits: int, case: str) -> str:
    powers = {0: "", 0.5: "√h", -0.5: "1/√h", 1: "h", -1: "1/h"}
    parts = [powers.get(power, f"h^{power:g}")]
    if not power or abs(factor - 1) > 0.05:
        parts.insert(0, f"{factor:.{digits}g}")
    return (
        f"The noise has the wrong scale: it is {'·'.join(filter(None, parts))} times what it "
        f"should be. An increment dW has variance h, and enters as g·dW. {_confirmed(case)}"
    )


def ignores_increment(which: str, case: str) -> str:
    return (
        f"The loop is off by one: its result does not depend on the {which} increment. "
        f"{_confirmed(case)}"
    )


def increment_too_early(case: str) -> str:
    return (
        "The loop is off by one: its first step uses the last increment, as dW[i - 1] does at "
        f"i = 0. {_confirmed(case)}"
    )


def biased_noise(mean: float, case: str) -> str:
    return (
        f"The increments have a mean of {mean:.2g}·√h, which should be zero. Draws from rand in "
        f"place of randn have a mean of ½. {_confirmed(case)}"
    )


def rows_all_alike(case: str) -> str:
    return (
        "Every state that the loop returns is its last, as when one array is stored at each step "
        f"and then changed in place. {_confirmed(case)}"
    )


def wrong_rows(case: str) -> str:
    return (
        "The loop ends with the right state, but the earlier ones that it returns are not those "
        f"at their times. {_confirmed(case)}"
    )


def assumes_equal_steps(case: str) -> str:
    return (
        "The loop takes any times, but is wrong if they are unevenly spaced, as when one step is "
        f"used throughout. {_confirmed(case)} If it is meant for equal steps, skip uneven-times."
    )


def scales_noise_evenly() -> str:
    return (
        "The loop's noise has the wrong variance on unevenly spaced times, as when it is scaled by "
        "one √h throughout. A run with the steps in reverse confirms this. If the loop is meant "
        "for equal steps, skip uneven-times."
    )


def corrects_drift_evenly() -> str:
    return (
        "The loop converges to another solution on unevenly spaced times, as when the −h in the "
        "Milstein term is the first or the mean step. A run with finer steps confirms this. If the "
        "loop is meant for equal steps, skip uneven-times."
    )


def weighs_increment_unevenly(weight: float) -> str:
    return (
        f"On unevenly spaced times an increment moves the solution of dy = dW by {weight:.3g} "
        "times itself, as when a multistep formula has a wrong ratio of steps. A run with finer "
        "steps confirms this. If the loop is meant for equal steps, skip uneven-times."
    )


def loses_second_order() -> str:
    return (
        "Without noise the loop has only order 1 on unevenly spaced times, and at least 2 on equal "
        "steps, as when a stage time or a weight is that of another step. A run with finer steps "
        "confirms this. If the loop is meant for equal steps, skip uneven-times."
    )


def not_finite_from_zero() -> str:
    return (
        "A run from y = 0 is not finite, though runs from just beside it are, as when a step "
        "divides by y, f or g. If the solver is not meant for such a start, skip zero-values."
    )


def wrong_from_zero(order: float) -> str:
    return (
        "A run from y = 0, where f, g or g′ is zero too, differs from the runs just beside it, as "
        f"when a loop takes a shortcut from its first values. The gap falls at order {order:.1f}. "
        "If the solver is not meant for such a start, skip zero-values."
    )


def mistakes_pattern(pattern: str) -> str:
    return (
        f"The solver is wrong on dy = g·dW if the matrix g {pattern}, and right for a g just "
        "beside that, as when a shortcut is taken on too weak a test. A run with finer steps "
        "confirms this. If the solver is not meant for such a g, skip noise-patterns."
    )


def rounds_time(h: float) -> str:
    return (
        f"The time that the loop gives to f does not keep up with steps of {h:g}, as when t + h is "
        "rounded at each step. A run with finer steps confirms this. If the loop is not meant for "
        "such steps, skip many-steps."
    )


def miscounts_steps(span: float, h: float) -> str:
    return (
        f"The loop ends a step early or late on a span of {span:g} with h = {h:g}, and not with a "
        "step that is exact in binary. Count the steps by round((T - t0) / h), or skip step-count."
    )


def loses_long_path(steps: int) -> str:
    return (
        f"The loop follows dy = dW in a short run, but not in a run of {steps:,} steps, as when an "
        "index starts again in each block. A run on another path confirms this."
    )


def repeats_draws(lag: int) -> str:
    return (
        f"The solver's draws come again after {lag:,} steps, as when a block of random numbers is "
        "not refilled. A run with another seed confirms this."
    )


def shares_noise() -> str:
    return (
        "The solver drives every state of a system by the same noise, as g·dW[0] or a single draw "
        "does. That is right for one noise, and wrong if each state has its own. If it is meant "
        "for one noise, skip diagonal-noise, and it passes."
    )


def not_an_ode_solver(name: str) -> str:
    return (
        f"{name} is a stochastic solver, so it needs a case with [noise]. To check it on problems "
        "of its own kind, use `testbench verify --stepper`."
    )


def cannot_be_gated(case: str) -> str:
    return (
        f"{case} has noise, and the gate holds stochastic solvers only on their battery. Give the "
        "entry a stepper and no case, or check it with `testbench report --strict`."
    )


def wrong_calculus(found: str, claimed: str, case: str) -> str:
    return (
        f"The solver solves the {CALCULI[found]} equation, and not the {CALCULI[claimed]} one: the "
        f"drifts of the two differ by ½·g·g′. {_confirmed(case)}"
    )


def wrong_milstein_term(factor: float, case: str) -> str:
    return (
        f"The Milstein term ½·g·g′·(dW² − h) is {factor:.2g} times what it should be. "
        f"{_confirmed(case)}"
    )


def missing_milstein_term(fades: bool, case: str) -> str:
    if fades:
        fault = (
            "fades as h falls, as when a supporting value moves by h·g where √h·g belongs, which"
        )
    else:
        fault = "is missing, which"
    return f"The Milstein term ½·g·g′·(dW² − h) {fault} leaves strong order ½. {_confirmed(case)}"
