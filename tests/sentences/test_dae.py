from testbench.sentences import dae


def test_a_reduced_order_names_the_method_and_the_index():
    assert (
        dae.reduced_order(5, 3, 2) == "Radau IIA of order 5 has order 2 in a variable of index 3."
    )


def test_an_undecided_order_names_the_claim_that_settles_it():
    assert dae.order_depends_on_method("u", 2, 4, 2).endswith("--order 'u=2'.")


def test_a_low_stage_order_names_the_claim_that_settles_it():
    assert dae.order_of_low_stage_order("a", 2, 1).endswith("--order 'a=2'.")


def test_groups_have_names_that_can_be_typed():
    assert dae.group_name(1, is_algebraic=False) == "differential"
    assert dae.group_name(3, is_algebraic=True) == "algebraic-index3"
