import pytest

from testbench.sentences import rows
from testbench.sentences.coefficients import Difference, stage_share_label


def test_a_method_with_a_slip():
    method = rows.describe_method("RK4", [Difference(stage_share_label(4, 3, 4), 0.5, 1)])
    assert rows.identified(method, multistep=False, dt=None, steps_per_row=1, alternative=None) == (
        "The solver's steps are those of RK4, except that a43 (the share of k3 in the state for "
        "k4) is 1/2 and should be 1."
    )


def test_all_that_can_be_told_of_a_method():
    assert rows.identified("AB2", multistep=True, dt=0.01, steps_per_row=10, alternative="AM2") == (
        "After its start the solver's steps are those of AB2, at dt = 0.01, with one row for every "
        "10 steps; or of one that this case can't tell from it, such as AM2."
    )


@pytest.mark.parametrize(
    ("steps", "later_order", "text"),
    [
        (1, None, "in its first step."),
        (None, None, "in its first steps."),
        (4, 4.96, "in its first 4 steps; those that follow have order 5.0."),
    ],
)
def test_an_error_that_is_made_at_the_start(steps, later_order, text):
    assert text in rows.error_made_at_start(steps, later_order)
