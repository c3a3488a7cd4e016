"""Sentences about implicit, Rosenbrock and split solvers.

A `part` is the name of one of a split solver's functions, or "" for a solver that is not split.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from testbench.sentences.coefficients import Label, format_coefficient
from testbench.sentences.phrases import counted, listed, paragraph

DAMPED_AWAY = 0.02
"""A mode that a step multiplies by less than this is said to be damped away."""
UNDAMPED = 0.98
"""A mode that a step multiplies by more than this is said not to be damped."""

DfdtSlip = Literal["sign", "lacks-h", "extra-h"]
"""A way in which all of a solver's terms in ∂f/∂t can be wrong."""

_DFDT_SLIPS: dict[DfdtSlip | None, str] = {
    "sign": "has the wrong sign",
    "lacks-h": "lacks a factor of h",
    "extra-h": "has one factor of h too many",
    None: "is wrong: in stage i its coefficient must be the sum of row i of Γ",
}
_NO_RESULT = "the solver raises or never ends"
_WRONG_STAGE_TIMES = (
    "The solver gives f a time that does not belong to the state beside it: check the stage times."
)
_REGAINED_AS_STATE = "The order comes back once t is made one of the states."


# The Jacobian


def transposes_given_jacobian() -> str:
    """Say that the solver transposes the Jacobian that it takes."""
    return (
        "The solver uses the Jacobian transposed: it is right when it is handed the transpose. "
        "Entry [i, j] is ∂f[i]/∂y[j]."
    )


def transposes_own_jacobian() -> str:
    """Say that the Jacobian which the solver works out is transposed."""
    return (
        "The solver's Jacobian is transposed, or is taken to be symmetric: the solver is right on "
        "systems where it is symmetric, and only on those. Moving y[j] gives column j."
    )


def negates_jacobian() -> str:
    """Say that the Jacobian enters with the wrong sign."""
    return (
        "The solver uses the Jacobian with the wrong sign: it is right when it is handed −J. Its "
        "matrix should be I − γ·h·J."
    )


def stale_jacobian() -> str:
    """Say that one Jacobian serves a whole run."""
    return (
        "The solver takes the Jacobian only at the start of a run, and has its order only where "
        "the Jacobian is constant. Take it anew in each step."
    )


def _missing_entries(used: Sequence[Sequence[bool]]) -> str:
    size = len(used)
    missing = {(i, j) for i in range(size) for j in range(size) if not used[i][j]}
    every = [(i, j) for i in range(size) for j in range(size)]
    shapes = {
        "the entries off the diagonal": {(i, j) for i, j in every if i != j},
        "the entries above the diagonal": {(i, j) for i, j in every if i < j},
        "the entries below the diagonal": {(i, j) for i, j in every if i > j},
        "the last row": {(i, j) for i, j in every if i == size - 1},
        "the last column": {(i, j) for i, j in every if j == size - 1},
    }
    each = listed([f"J[{i}, {j}]" for i, j in sorted(missing)], size**2)
    return next((name for name, shape in shapes.items() if shape == missing), each)


def incomplete_jacobian(used: Sequence[Sequence[bool]]) -> str:
    """Say which entries of the Jacobian a solver leaves out. `used` has a row for each row."""
    return (
        f"The solver's Jacobian is incomplete: with {len(used)} states it leaves out "
        f"{_missing_entries(used)}. The solver is right on a system whose Jacobian is zero there."
    )


def incomplete_own_jacobian() -> str:
    """Say that an iteration lacks some entries of the Jacobian that it works out."""
    return (
        "The solver's Jacobian is incomplete: it lacks entries off the diagonal. Its iteration "
        "gets by on a stiff system only if that is triangular."
    )


def missing_diagonal(states: Sequence[int], size: int) -> str:
    """Say in which states, counted from 1, the solver can't bear stiffness."""
    return (
        f"The solver's Jacobian is incomplete: of {size} states it bears stiffness in all but "
        f"number {listed([*map(str, states)])}."
    )


# The time


def wrong_stage_times() -> str:
    """Say that f gets times that do not belong to its states."""
    return f"{_WRONG_STAGE_TIMES} {_REGAINED_AS_STATE}"


def wrong_stage_times_in_loop() -> str:
    """Say the same of an adaptive loop, whose runs show an error and a cost but no order."""
    return f"{_WRONG_STAGE_TIMES} The solver does far better once t is made one of the states."


def mistimed_jacobian() -> str:
    """Say that the Jacobian is taken at a time that does not belong to its state."""
    return f"The solver takes the Jacobian at another time than t. {_REGAINED_AS_STATE}"


def missing_dfdt() -> str:
    """Say that a Rosenbrock method lacks its term in ∂f/∂t."""
    return (
        "The ∂f/∂t term is missing: beside h·f, stage i needs γᵢ·h²·∂f/∂t, where γᵢ is the sum of "
        f"row i of Γ. {_REGAINED_AS_STATE}"
    )


def wrong_dfdt(slip: DfdtSlip | None) -> str:
    """Say what is wrong with the term in ∂f/∂t, as far as that is known."""
    return f"The ∂f/∂t term {_DFDT_SLIPS[slip]}. {_REGAINED_AS_STATE}"


# The iteration


def iteration_floor() -> str:
    """Say why a run's error is too small to measure."""
    return "at the floor that the tolerance of the solver's iteration sets"


def loose_tolerance(tolerance: float, factor: float) -> str:
    """Say that the iteration stops at an absolute tolerance that is too loose."""
    return (
        f"The solver's inner iteration stops too soon, at a residual of about {tolerance:g}. Its "
        f"coefficients are right: it has its order on a solution of size {factor:g}"
        ". Tighten the tolerance, or let it fall with the step."
    )


def needs_tighter_tolerance(report: str, parameters: Sequence[str]) -> str:
    """Add to a report on a small solution that the iteration's tolerance must be scaled to it."""
    return f"{report}, so scale {listed(parameters)} to the size of the solution"


def short_iteration(title: str | None, order: int, linear: bool, tolerance: float | None) -> str:
    """Say that the tableau is right where the iteration is exact, and is not followed elsewhere."""
    if linear:
        problems = "linear problems, which one Newton iteration solves"
    else:
        problems = "problems that two sweeps of an iteration solve"
    method = title or f"a method of order {order}"
    when = f", at a residual of about {tolerance:g}" if tolerance else ""
    return (
        f"The solver's inner iteration stops too soon{when}. Its coefficients are right: on "
        f"{problems}, its steps are those of {method}, and on others they are not."
    )


def few_sweeps(title: str, sweeps: int, is_only_reading: bool) -> str:
    """Say that explicit steps are those of an implicit method whose iteration is cut short."""
    method = f"{title} after {counted(sweeps, 'sweep')} of a fixed-point iteration"
    if is_only_reading:
        return f"The solver's inner iteration stops too soon: its steps are those of {method}."
    return f"The same steps are those of {method}: if that is meant, the iteration stops too soon."


# Coefficients. Stages are numbered from 1.


def diagonal_label() -> Label:
    """Label the one number on the diagonal of a singly implicit tableau."""
    return Label("γ", "the diagonal of A", "diagonals")


def family_label(symbol: str) -> Label:
    """Label the number from which a tableau is worked out."""
    return Label(symbol, "from which the tableau follows", "parameters")


def rosenbrock_share_label(symbol: str, row: int, column: int) -> Label:
    """Label a coefficient of the state at which a Rosenbrock stage takes f."""
    meaning = f"the share of stage {column} in the state for stage {row}"
    return Label(f"{symbol}{row}{column}", meaning, "shares of earlier stages")


def rosenbrock_coupling_label(symbol: str, row: int, column: int) -> Label:
    """Label a coefficient of an earlier stage in a Rosenbrock stage's linear system."""
    meaning = f"the share of stage {column} in the right-hand side for stage {row}"
    return Label(f"{symbol}{row}{column}", meaning, "couplings")


def rosenbrock_weight_label(symbol: str, stage: int) -> Label:
    """Label a weight of a Rosenbrock method."""
    return Label(f"{symbol}{stage}", f"the weight of stage {stage}", "weights")


def rosenbrock_gamma_label() -> Label:
    """Label the γ of a Rosenbrock method."""
    return Label("γ", "in the matrix I − γ·h·J", "diagonals")


def other_tableau(a: Sequence[Sequence[float]], b: Sequence[float], c: Sequence[float]) -> str:
    """Give a tableau that is near no known one."""
    rows = "; ".join(map(_row, a))
    return f"The solver's coefficients are A = [{rows}], b = [{_row(b)}] and c = [{_row(c)}]."


def _row(values: Sequence[float]) -> str:
    return ", ".join(map(format_coefficient, values))


# Split solvers


def lost_in_coupling(parts: Sequence[str], expected: float, order: float | None) -> str:
    """Say that each part has the order alone, and both together do not."""
    return (
        f"The order is lost in the coupling: {listed(parts)} each reach order {expected:g} alone, "
        f"but together the solver {_has_order(order)}."
    )


def lost_in_parts(orders: Mapping[str, float | None], kept: Sequence[str], expected: float) -> str:
    """Name the parts that lose the order alone, with their orders, and any that keeps it."""
    clauses = [
        f"with {part} alone the solver {_has_order(order)}" for part, order in orders.items()
    ]
    clauses += [f"with {part} alone it reaches order {expected:g}" for part in kept]
    where = f"the part {listed([*orders])}" if len(orders) == 1 else "both parts"
    return f"The order is lost in {where}: {', and '.join(clauses)}."


def part_unused() -> str:
    """Say that a part has no effect."""
    return "The state never changes, so that part does not reach the result."


def lost_in_iteration(parts: Sequence[str], cause: str) -> str:
    """Name the parts whose iteration is to blame."""
    return f"The order is lost in the iteration for {listed(parts)}. {cause}"


def with_cause_in_part(message: str, part: str, cause: str) -> str:
    """Add the cause that was found with one part alone."""
    return paragraph([message, f"With {part} alone, {cause[0].lower()}{cause[1:]}"])


def _has_order(order: float | None) -> str:
    if order is None:
        return "falls short"
    return f"has order {round(order, 1):g}" if order > 0.1 else "does not converge"


# Stiff problems


def _in_part(part: str) -> str:
    return f" in {part}" if part else ""


def on_stiff_system(part: str, behaviour: str) -> str:
    """Report what the solver does on a stiff linear system."""
    return f"on a stiff system{_in_part(part)}, {behaviour}"


def with_cause(report: str, cause: str) -> str:
    """Add to a report on a system that the solver refuses why it does, with no full stop."""
    return f"{report}. {cause.removesuffix('.')}"


def on_stiff_mode(part: str, behaviour: str) -> str:
    """Report what the solver does on one very stiff mode."""
    return f"on a very stiff mode{_in_part(part)}, {behaviour}"


def fails_when_coupled(error: float | None) -> str:
    """Say that a solver is off by `error`, or raises, only if the modes are coupled."""
    if error is None:
        failure = "raises or never ends"
    elif error < 1e3:
        failure = f"is off by {error:.2g} of the initial state"
    else:
        failure = "blows up"
    return (
        f"the solver {failure}, though it solves the same modes where the Jacobian has no entries "
        "off its diagonal"
    )


def fails_when_uncoupled(refuses: bool) -> str:
    """Say that a solver fails on stiff modes that are not even coupled."""
    return _NO_RESULT if refuses else "the solver blows up"


def iteration_diverges() -> str:
    """Say that a stable method blows up, which leaves only its iteration to blame."""
    return "the solver blows up where its method is stable: check the matrix of its iteration"


def unstable(factor: float, stiffness: float) -> str:
    """Say that a stiff mode grows."""
    growth = f"multiplies it by {factor:.2g}" if factor < 1e3 else "blows up"
    return f"a step with λ·h = −{stiffness:g} {growth}"


def refuses_stiffness() -> str:
    """Say that the solver gives no result on any stiff mode that was tried."""
    return _NO_RESULT


def damping(part: str, factor: float, stiffness: float) -> str:
    """Say how far a step damps a very stiff mode."""
    if factor < DAMPED_AWAY:
        effect = "damped away"
    else:
        effect = "not damped" if factor > UNDAMPED else "only partly damped"
    return (
        f"Very stiff modes{_in_part(part)} are {effect}: a step with λ·h = −{stiffness:g} "
        f"multiplies the size of one by {factor:.2g}."
    )


def stiff_order(order: float | None, largest_error: float, rate: float) -> str:
    """Give the order on Prothero and Robinson's problem."""
    problem = f"On a stiff problem (Prothero and Robinson's, with λ = −{rate:g})"
    if order is None:
        return f"{problem} the errors show no steady order, and the largest is {largest_error:.1e}."
    return f"{problem} the order is {order:.1f}."
