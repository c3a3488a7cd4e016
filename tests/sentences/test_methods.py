import pytest

from testbench.sentences import methods


def test_a_failed_order_condition_gives_its_formula_and_its_value():
    formula = methods.tree_condition("b", "(A·c)", 6)
    assert methods.order_condition_fails(3, formula, 0.125) == (
        "the order-3 condition b·(A·c) = 1/6 fails: it gives 0.125"
    )
    assert methods.tree_condition("b", None, 1) == "sum(b) = 1"


def test_a_multistep_condition_names_its_polynomial():
    assert [methods.multistep_condition(degree) for degree in range(3)] == [
        "sum(α) = 1",
        "y(1) = 1 for y = t",
        "y(1) = 1 for y = t^2",
    ]


@pytest.mark.parametrize(("velocity_first", "new"), [(True, "velocity"), (False, "position")])
def test_semi_implicit_euler_is_told_from_forward_euler(velocity_first, new):
    message = methods.not_forward_euler(velocity_first=velocity_first)
    assert message.startswith("That is not forward Euler, though both have order 1")
    assert f"the new {new}." in message


@pytest.mark.parametrize(
    ("clause", "fact"),
    [
        (methods.dense_jacobian_too_large(10_000, 5_000), "limit of 5,000, and would take 0.8 GB"),
        (methods.band_too_wide(1_200), "band is 1,200 wide"),
        (methods.needs_formulas(), "can't see inside a Python function"),
        (methods.needs_positions_and_velocities(), "positions with their velocities"),
        (methods.composition_gains_no_order("v"), "the forces depend on v,"),
        (methods.needs_mechanical_states(), "a position or a velocity"),
        (methods.needs_scalar_state(3), "has 3 states"),
        (methods.needs_autonomous_case(), "gives f no time"),
        (methods.needs_undamped_case("omega"), "depends on omega"),
        (methods.loop_runs_forwards_only(), "the case runs backwards"),
        (methods.loop_hides_events(), "the case has events"),
    ],
)
def test_a_reason_for_not_suiting_is_a_clause_with_a_subject(clause, fact):
    assert fact in clause
    assert clause.startswith(("the ", "a ")) and not clause.endswith(".")
