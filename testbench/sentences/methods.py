"""These sentences are about methods: their order conditions, and why one does not suit a case.

The order conditions and the reasons are clauses, which the caller puts into a sentence of its own.
A reason does not name the method, so that a report can list together the methods that share it.
"""

DRIFTS_SUM_TO_ONE = "that the drifts add up to 1"
"""This is the first order condition of a splitting, in the place of a formula."""


def order_condition_fails(order: int, formula: str, value: float) -> str:
    """Return the clause for an order condition whose left-hand side comes to `value`."""
    shown = value if abs(value) > 1e-15 else 0  # less is the round-off of a fitted zero
    return f"the order-{order} condition {formula} fails: it gives {shown:.12g}"


def tree_condition(weights: str, stage_product: str | None, density: int) -> str:
    """Return a rooted-tree condition, as in "b·(A·c) = 1/6" or "sum(b) = 1"."""
    left = f"sum({weights})" if stage_product is None else f"{weights}·{stage_product}"
    right = f"1/{density}" if density > 1 else "1"
    return f"{left} = {right}"


def multistep_condition(degree: int) -> str:
    """Return the condition that a multistep formula is exact for y = t^degree."""
    if degree == 0:
        return "sum(α) = 1"
    if degree == 1:
        return "y(1) = 1 for y = t"
    return f"y(1) = 1 for y = t^{degree}"


def not_forward_euler(*, velocity_first: bool) -> str:
    """Say how semi-implicit Euler differs from forward Euler, for which it is often mistaken."""
    if velocity_first:
        difference = "updates the velocity, then moves with the new velocity"
    else:
        difference = "moves the position, then takes the force at the new position"
    return (
        f"That is not forward Euler, though both have order 1: the solver {difference}. For "
        "forward Euler, work out every derivative from the old state before you change any part "
        "of it."
    )


def dense_jacobian_too_large(states: int, max_states: int) -> str:
    """Say that an implicit method would need a dense Jacobian of too many states."""
    gigabytes = 8e-9 * states**2
    return (
        f"a dense Jacobian of {states:,} states is over the limit of {max_states:,}, and would "
        f"take {gigabytes:.2g} GB. Give the case its sparsity, as jac_sparsity or as lband and "
        "uband"
    )


def band_too_wide(bandwidth: int) -> str:
    """Say that a method can use only a banded Jacobian, and the case's band is too wide."""
    return f"the method takes no sparse Jacobian, and this Jacobian's band is {bandwidth:,} wide"


def takes_no_mass_matrix(index: int, *, users_code: bool) -> str:
    """Say that a solver of y′ = f can't run a case that has a mass matrix."""
    kind = f"is a DAE of index {index}" if index else "has a mass matrix"
    if users_code:
        return (
            f"the case {kind}, and a Python stepper is given only y′ = f. Verify your solver by "
            "its results, its program or a function that runs it"
        )
    return f"the case {kind}, and the method solves only y′ = f"


def explicit_on_dae(index: int) -> str:
    """Say that an explicit method can't run a DAE."""
    return f"the case is a DAE of index {index}, and an explicit method can't solve its constraints"


def unproven_on_dae(index: int) -> str:
    """Say that an implicit method outside the families for DAEs is not run on one."""
    return (
        f"the case is a DAE of index {index}, and only Radau IIA and BDF methods are sure to end "
        "each step on its constraints and to damp the errors of its algebraic variables"
    )


def needs_formulas() -> str:
    """Say that the Taylor method can't run a case that is a Python function."""
    return "the method expands the formulas of a case file, and can't see inside a Python function"


def needs_positions_and_velocities() -> str:
    """Say that a splitting can't run a case that has no position."""
    return (
        "the method needs positions with their velocities, and no state's derivative is another "
        "state"
    )


def composition_gains_no_order(velocity: str) -> str:
    """Say that a composition of Verlet steps is useless where a force depends on a velocity."""
    return (
        f"the forces depend on {velocity}, so the method's Verlet steps are not symmetric and "
        "composing them gains no order"
    )


def needs_mechanical_states() -> str:
    """Say that the case has a state that a solver of positions and velocities can't hold."""
    return "the solver needs every state to be a position or a velocity"


def needs_scalar_state(states: int) -> str:
    """Say that the case has too many states for a solver that takes no arrays."""
    return f"the solver takes plain numbers, and the case has {states} states"


def needs_autonomous_case() -> str:
    """Say that a solver which passes no time to f can't run a forced case."""
    return "the solver gives f no time, and the case depends on time"


def needs_undamped_case(velocity: str) -> str:
    """Say that a solver which passes only positions to the force can't run a damped case."""
    return f"the solver gives the force no velocity, and the case's force depends on {velocity}"


def loop_runs_forwards_only() -> str:
    """Say that a user's loop can't run a case backwards in time."""
    return "a solver that is written as a loop is run forwards only, and the case runs backwards"


def loop_hides_events() -> str:
    """Say that events can't be located inside a user's loop."""
    return (
        "the case has events, and the solver's loop can't be taken apart into steps to look for "
        "them"
    )
