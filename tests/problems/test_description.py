"""A description is true of a case's own values, so it names those that were changed."""

import pickle

import pytest

import testbench as tb
from testbench.problems.description import qualified
from testbench.teaching.explorer import explorer_page
from testbench.teaching.site import render_page


@pytest.mark.parametrize(
    ("name", "parameter"), [("lorenz", "rho"), ("sod", "gamma"), ("lid-driven-cavity", "viscosity")]
)
def test_a_changed_value_follows_the_description(name, parameter):
    case = tb.load(name)
    changed = case.with_parameters({parameter: 2}).with_parameters({parameter: 1.25})
    added = pickle.loads(pickle.dumps(changed)).description.removeprefix(case.description)
    assert added.endswith(f"with {parameter} = 1.25.")
    assert "may not hold" not in case.description


def test_many_changes_are_counted_and_no_description_gets_none():
    changes = {f"x{i}": 1.0 for i in range(9)}
    assert qualified("A chain.", changes).endswith("x5 = 1, and 3 more.")
    assert not qualified("", changes)


def test_a_page_does_not_put_changed_values_before_the_description():
    page = explorer_page(tb.load("damped-spring").with_parameters({"c": 0}))
    html = render_page(page, [page])
    assert '"description"><b>At' not in html and "with c = 0." in html
