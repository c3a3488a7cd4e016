import pytest

from testbench.expressions.operations import FUNCTIONS
from testbench.reporting.figures.fonts import choose_fonts
from testbench.reporting.formats.typesetting import typeset_equations
from testbench.reporting.maths import typeset, typeset_name
from testbench.results.records import Equation


def right_side(formula):
    return typeset(Equation("definition", "q", formula), ["x"]).removeprefix("q = ")


@pytest.mark.parametrize(
    ("formula", "printed"),
    [
        ("a - (b - c)", "a - (b - c)"),
        ("(a - b) - c", "a - b - c"),
        ("a + (b + c)", "a + b + c"),
        ("a - -b", "a - (-b)"),
        ("a + -b*c", "a + (-b thin c)"),
        ("-(a + b)", "-(a + b)"),
        ("-a*b", "-a thin b"),
        ("(-a + b)*c", "(-a + b) thin c"),
        ("a*-b", "a thin (-b)"),
        ("2*3", "2 dot 3"),
        ("2*(1/3)", "2 dot frac(1, 3)"),
        ("(a + b)/(c*d)", "frac(a + b, c thin d)"),
        ("-a^2", "-attach(a, tr: 2)"),
        ("(-a)^2", "attach((-a), tr: 2)"),
        ("(a^b)^c", "attach((attach(a, tr: b)), tr: c)"),
        ("(a/b)^c", "attach((frac(a, b)), tr: c)"),
        ("(a < b)*c", "(a < b) thin c"),
        ("2.5e-7", "2.5 times attach(10, tr: -7)"),
        ("sum(a/n, n, 1, 40)*b", "(attach(sum, b: n = 1, t: 40) frac(a, n)) thin b"),
        ("x(t0)", "x#h(0pt);(t_0)"),
        ("1 if a < 0 else 2", 'cases(1 quad & "if " a < 0, 2 quad & "otherwise")'),
    ],
)
def test_brackets_keep_the_meaning(formula, printed):
    assert right_side(formula) == printed


def test_names():
    assert [typeset_name(each) for each in ("omega", "Omega", "lambda", "ω")] == [
        "ω",
        "Ω",
        "λ",
        "ω",
    ]
    assert typeset_name("vx") == "attach(v, br: x)" and typeset_name("dx") == 'upright("dx")'
    assert typeset_name("x1") == "attach(x, br: 1)"
    assert typeset_name("rho_max") == 'attach(ρ, br: upright("max"))'
    # Each of these means something to typst.
    assert all(typeset_name(each) == f'upright("{each}")' for each in ("dot", "read", "_", "a__b"))


def test_every_function_is_typeset():
    formulas = [f"{f}({', '.join('abc'[: FUNCTIONS[f].arity])})" for f in FUNCTIONS]
    formulas += [
        "a < b <= c and not (a == b or a != c)",
        "piecewise(a, 1, b, 2, 3)",
        "a % b",
        "1e999",
    ]
    equations = [Equation("definition", "é_ñ", formula) for formula in formulas]
    (group,) = typeset_equations({0: equations}, choose_fonts(""))[0]
    assert [line.text for line in group.lines if not line.svg] == []


@pytest.mark.parametrize(
    "formula",
    ['#read("x")', " + ".join(f"a*x^{n}" for n in range(30)), "a < (" * 60 + "b" + ") < c" * 60],
)
def test_what_does_not_parse_or_fit_is_shown_as_text(formula):
    ((line,),) = (
        x.lines
        for x in typeset_equations({0: [Equation("exact", "x", formula)]}, choose_fonts(""))[0]
    )
    assert (line.source, line.svg, line.text) == (None, None, f"x(t) = {formula}")
