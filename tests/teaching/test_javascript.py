import itertools

import numpy as np

from testbench.expressions.graph import apply, number, symbol
from testbench.expressions.operations import OPERATIONS
from testbench.teaching.javascript import JAVASCRIPT_FORMS, javascript_function

VALUES = [-7.3, -2.0, -1.0, -0.4, 0.0, 0.3, 0.5, 0.95, 1.0, 1.99, 2.0, 3.0, 11.5]
MODULI = [0.0, 0.3, 0.95]


def test_every_operation_has_a_form():
    assert JAVASCRIPT_FORMS.keys() == OPERATIONS.keys()


def test_every_form_gives_the_values_of_numpy_and_scipy(case_page):
    _, page = case_page("uniform-motion")
    for op, operation in OPERATIONS.items():
        names = "abc"[: operation.arity]
        grids = [VALUES, MODULI] if operation.compiled is None else [VALUES] * 3
        points = list(itertools.product(*grids[: operation.arity]))
        source = javascript_function([apply(op, *map(symbol, names))], names, [])
        actual = page.evaluate(f"(all) => all.map((y) => ({source})(0, y, [], [])[0])", points)
        with np.errstate(all="ignore"):
            expected = operation.evaluate(*np.array(points).T)
        np.testing.assert_allclose(np.array(actual), expected, rtol=1e-11, atol=1e-14, err_msg=op)


def test_names_never_reach_the_source():
    source = javascript_function([apply("-", symbol("alert"), number(-1.5))], ["alert"], [])
    assert "alert" not in source
    assert "y[0] - (-1.5)" in source
