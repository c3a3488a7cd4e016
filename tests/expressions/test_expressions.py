import contextlib
import ctypes
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from testbench import InputError
from testbench.expressions.calculus import differentiate, magnitude
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, apply, nodes, number, symbol
from testbench.expressions.native import native
from testbench.expressions.operations import OPERATIONS
from testbench.expressions.parser import MAX_DEPTH, MAX_LENGTH, MAX_NODES
from testbench.expressions.scope import Scope


def read(text):
    return Scope(["x", "t"]).read(text)


def compiled(outputs, x):
    signature = ctypes.CFUNCTYPE(None, ctypes.c_double, *[ctypes.c_void_p] * 3)
    y, out = np.array([x]), np.empty(len(outputs))
    signature(native(outputs, ["x"], []))(0.5, y.ctypes.data, None, out.ctypes.data)
    return out


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x^2", -9),
        ("2*x^2 + 1", 19),
        ("2^x^2", 512),
        ("2**-x", 0.125),
        ("x - 1 - 1", 1),
        ("12/x/2", 2),
        ("x² − 2×x", 3),
        ("7 % x", 1),
        ("1 < x < 2", 0),
        ("x > 1 and not x > 5", 1),
        ("1 if x < 0 else 2 if x < 5 else 3", 2),
        ("piecewise(x < 1, 10, x < 5, 20, 30)", 20),
        ("clip(x, 0, 1) + max(1, x, 2)", 4),
        ("sum(n*x, n, 1, 4)", 30),
        ("ln(exp(x))*cos(pi)", -3),
        (".5e1 + 1.", 6),
    ],
)
def test_values(text, value):
    assert evaluate([read(text)], {"x": 3})[0] == approx(value)


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("__import__('os').system('true')", "'__import__'"),
        ("x.real", "'.' at column 2"),
        ("[x for x in x]", "'[' at column 1"),
        ("lambda: 1", "':' at column 7"),
        ("", "''"),
        ("2x", "2*x"),
        ("9,81*x", "comma"),
        ("9^9^9", "'^' of 9, 3.8742e+08"),
        ("1e999", "finite"),
        ("sqrt(-1)", "'sqrt' of -1"),
        ("x/(1 - 1)", "zero"),
        ("sin(x, x)", "sin() takes 1"),
        ("sine(x)", "'sin'"),
        ("X", "'x'"),
        ("(" * 500 + "x" + ")" * 500, f"{MAX_DEPTH}"),
        ("x+" * 6000 + "x", f"{MAX_LENGTH:,}"),
        ("sum(n*x, n, 1, 1e9)", f"{MAX_NODES:,}"),
    ],
)
def test_refusals(text, culprit):
    with pytest.raises(InputError, match=re.escape(culprit)):
        read(text)


def test_definitions_do_not_multiply_out():
    doubling = {f"a{i}": f"a{i + 1}*a{i + 1}" for i in range(200)} | {"a200": "x"}
    assert len(nodes([Scope(["x"], doubling).read("a0")])) == 201
    with pytest.raises(InputError, match="a -> b"):
        Scope([], {"a": "b", "b": "a"})


def sample(op):
    """The operation on smooth functions of x, within its domain at x = 0.3."""
    args = [read("x + 1.2" if op == "acosh" else "x + 0.1"), read("0.9 - x^2"), read("2*x")]
    partials = OPERATIONS[op].partials
    return apply(op, *(a if p else number(0.6) for a, p in zip(args, partials, strict=False)))


@pytest.mark.parametrize("op", OPERATIONS)
def test_derivatives_match_differences(op):
    formula = sample(op)
    low, high = evaluate([formula], {"x": np.array([0.3 - 1e-6, 0.3 + 1e-6])})[0]
    slope = evaluate(differentiate([formula], {"x": ONE}), {"x": 0.3})[0]
    assert slope == approx((high - low) / 2e-6, rel=1e-7, abs=1e-9)


def test_compiled_forms_match_numpy():
    formulas = [sample(op) for op, operation in OPERATIONS.items() if operation.compiled]
    formulas += [apply("^", symbol("x"), number(p)) for p in (0, 0.5, 1.5, 3, -2, 2.7)]
    assert compiled(formulas, 0.3) == approx(evaluate(formulas, {"x": 0.3}), rel=1e-14)


def test_special_functions():
    import mpmath

    values = evaluate([read("sn(x, 0.7)"), read("ellipk(0.7)"), read("kepler(x, 0.99)")], {"x": 2})
    assert values[:2] == approx([float(mpmath.ellipfun("sn", 2, m=0.7)), float(mpmath.ellipk(0.7))])
    assert values[2] - 0.99 * math.sin(values[2]) == approx(2, abs=1e-14)


def test_the_branch_not_taken_does_not_spoil_a_derivative():
    slope = differentiate([read("where(x > 0, sqrt(x), 2*x)")], {"x": ONE})
    assert evaluate(slope, {"x": -1})[0] == 2


def test_magnitude_does_not_cancel():
    assert evaluate([magnitude(read("2*x - 6"))], {"x": 3})[0] == 12


PIECES = [
    *"xt()+-*/^,<>%. 019",
    "**",
    "if",
    "else",
    "not",
    "sin(",
    "where(",
    "sum(",
    "e9",
    "pi",
    "'",
]
FORMULAS = st.recursive(
    st.sampled_from(["x", "t", "2", "0", "0.5", "pi"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from([*"+-*/^<%"]), inner).map(
            lambda p: "({} {} {})".format(*p)
        ),
        st.tuples(st.sampled_from(["sqrt", "log", "abs", "-"]), inner).map(
            lambda p: "{}({})".format(*p)
        ),
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.one_of(st.text(max_size=30), st.lists(st.sampled_from(PIECES), max_size=12).map("".join)))
def test_any_text_is_compiled_or_refused(text):
    with contextlib.suppress(InputError):
        formula = read(text)
        expected = evaluate([formula], {"x": 0.7, "t": 0.5})
        assert compiled([formula], 0.7) == approx(expected, nan_ok=True)


@settings(max_examples=40)
@given(FORMULAS)
def test_any_formula_compiles_to_its_value(text):
    with contextlib.suppress(InputError):
        formula = read(text)
        expected = evaluate([formula], {"x": 0.7, "t": 0.5})
        assert compiled([formula], 0.7) == approx(expected, nan_ok=True)
