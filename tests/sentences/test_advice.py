from testbench.sentences import advice


def test_stiffness_gives_a_time_scale_if_one_is_known():
    assert advice.not_stiff().startswith("The case is not stiff")
    assert advice.stiff(None, 40).endswith("sets the steps of an explicit method.")
    assert advice.stiff(1e-4, 40).endswith("a time scale of 0.0001, in a span of 40.")


def test_a_target_that_cannot_be_confirmed_says_what_to_change():
    assert "errors grow 3e+09 times over the span. Shorten" in advice.chaotic(1e-6, 3e9)
    assert advice.beyond_reference(1e-16, 2e-13).endswith("2e-13 at best. Give a larger target.")
