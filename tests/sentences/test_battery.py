from testbench.sentences import battery


def test_forcing_points_to_the_stage_times():
    groups = battery.groups_by_feature("forcing")
    assert battery.low_on_some_problems(4, groups, "1", wrong_stage_times=True) == (
        "Order 4 on autonomous problems but 1 with forcing: check the stage times."
    )


def test_a_further_order_with_forcing():
    groups = battery.groups_by_feature("nonlinearity-or-forcing")
    assert battery.low_on_some_problems(4, groups, "2", with_forcing="1") == (
        "Order 4 on linear autonomous problems but 2 on nonlinear ones and 1 with forcing."
    )


def test_the_same_order_on_every_problem_is_given_once():
    names = ["decay", "spring"]
    assert battery.low_on_every_problem(4, names, ["2", "2"]) == "Order 2 on all 2 problems, not 4."
    assert (
        battery.low_on_every_problem(4, names, ["3", "2"]) == "Order 3 (decay), 2 (spring), not 4."
    )


def test_a_lone_problem_is_named():
    assert battery.on_every_problem(["spring"]) == "on the spring problem"
