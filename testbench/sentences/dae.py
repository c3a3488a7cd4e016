"""Sentences about a DAE's variables and constraints, and the studies that do not apply to one."""


def group_name(index: int, *, is_algebraic: bool) -> str:
    """Name the variables of one kind and index, in a case with too many to judge one by one."""
    kind = "algebraic" if is_algebraic else "differential"
    return kind if index == 1 else f"{kind}-index{index}"


def step_underflow() -> str:
    """Return the clause for a run of a DAE whose steps became too small to move the clock."""
    return (
        "the step size underflowed. Either the constraints stop determining the algebraic "
        "variables there, or the solution blows up or jumps, or the tolerance is too tight."
    )


def left_constraints() -> str:
    """Return the clause for a run of a DAE that ends near no consistent state."""
    return (
        "no state near this one satisfies the hidden constraints. Either they are singular there, "
        "or round-off has swamped the steps, and a looser tolerance may get through."
    )


def reduced_order(classical: float, index: int, order: float) -> str:
    """Say why a variable is held to a lower order than the method has on an ODE."""
    variable = f"a variable of index {index}"
    if index == 1:
        variable = "positions, where the equations are not linear in the multipliers"
    return f"Radau IIA of order {classical:g} has order {order:g} in {variable}."


def order_depends_on_method(name: str, index: int, claimed: float, lowest: float) -> str:
    """Say that a shortfall proves nothing, since sound methods of the claimed order differ."""
    return (
        f"In a variable of index {index}, BDF of order {claimed:g} keeps its order, but other "
        f"sound methods have as little as {lowest:g}. Claim what your method should have, as in "
        f"--order '{name}={lowest:g}'."
    )


def order_of_low_stage_order(name: str, order: int, stage_order: int) -> str:
    """Say that a shortfall at index 2 is that of a sound diagonally implicit method."""
    return (
        f"At index 2, a sound method of stage order {stage_order}, such as a diagonally implicit "
        f"one, may have only order {stage_order + 1} in the variables of index 1, and "
        f"{stage_order} in the others. Claim what your method should have, as in "
        f"--order '{name}={order}'."
    )


def first_steps_left_out(steps: int, *, has_breaks: bool) -> str:
    """Say which rows of a run are not compared."""
    breaks = ", and those as near to a break point," if has_breaks else ""
    return (
        f"The first {steps} steps{breaks} are left out, as a sound method may need them to settle."
    )


def variable_norm(*, is_group: bool) -> str:
    """Describe how the error of one variable, or of a group of them, is measured."""
    subject = "any variable of the group" if is_group else "the variable"
    return f"the largest of {subject} over the whole path, as a fraction of its largest size"


def variable_missing(name: str) -> str:
    """Return the clause for a run that has no column for a variable."""
    return f"the table has no column for {name}"


def not_compared(name: str) -> str:
    """Say that a variable is missing from a solver's table, and what to do."""
    return f"The table has no column for {name}. Add one, or leave it out with --skip {name}."


def is_constraint(name: str) -> str:
    """Say that what was followed is a constraint, and not the variable that it is named after."""
    return f"Here '{name}' is the residual of a constraint."


def no_stability_limit(case: str) -> str:
    """Say why a DAE has no study of stability."""
    return (
        f"{case} has constraints or a mass matrix, and a largest stable step is sought only for "
        "y′ = f. The built-in methods that solve it damp every decaying mode at any step. Use "
        "`converge` to see which steps are accurate."
    )


def no_cost_comparison() -> str:
    """Say why the methods' costs on a DAE are not read from their ladders."""
    return "Each variable of a DAE has its own error. `advise` compares costs at the largest."


def only_implicit_methods(index: int) -> str:
    """Say, in place of whether a DAE is stiff, what it takes to solve one."""
    kind = f"is a DAE of index {index}" if index else "has a mass matrix"
    return f"The case {kind}, so only radau5, bdf2 and backward-euler were tried."
