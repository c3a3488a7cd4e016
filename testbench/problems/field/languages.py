"""This module describes, as data, the languages in which sources and solutions are printed."""

from dataclasses import dataclass

from testbench.expressions.operations import COMPARISONS
from testbench.expressions.printing import Notation


@dataclass(frozen=True)
class Language:
    """A language is a notation for formulas, and templates for the code round them."""

    notation: Notation
    comment: str
    head: str
    function: str
    """This is the template of a function, with {name}, {arguments}, {body} and {value}."""
    local: str
    """This is the template of a line of the body, with {name} and {value}."""
    argument: str = "{}"
    declaration: str = ""
    """This declares local variables, ahead of the body."""
    unused: str = ""
    """This is a line for an argument that is not used, so that compilers don't warn."""
    broadcast: str = ""
    """This is added to the value for an unused argument, to give the result its shape."""
    tail: str = ""
    optional_head: tuple[tuple[str, str], ...] = ()
    """Each is a pattern, and text that is added to the head if the functions match it."""


def _logic_templates(form: str, spellings: dict[str, str]) -> dict[str, str | None]:
    """Return templates for comparisons and logic, each in `form`, which makes a test a number."""
    tests = {op: f"{{0}} {spellings.get(op, op)} {{1}}" for op in COMPARISONS}
    nonzero = f"{spellings.get('!=', '!=')} 0"
    tests |= {op: f"({{0}} {nonzero}) {spellings[op]} ({{1}} {nonzero})" for op in ("and", "or")}
    tests["not"] = "{0} == 0"
    return {op: form.replace("TEST", test) for op, test in tests.items()}


def _fortran_number(value: float) -> str:
    """Return a literal of double precision, which needs the exponent letter d."""
    text = repr(value)
    return text.replace("e", "d") if "e" in text else text + "d0"


_UNSUPPORTED_FUNCTIONS = dict.fromkeys(["ellipk", "ellipf", "sn", "cn", "dn", "kepler"])
"""Most of the languages have no built-in form of these special functions."""
_INVERSE_FUNCTIONS = ("asin", "acos", "atan", "asinh", "acosh", "atanh")

PYTHON = Language(
    Notation(
        "Python",
        repr,
        {
            **_logic_templates("np.where(TEST, 1.0, 0.0)", {"and": "&", "or": "|"}),
            **{name: f"np.arc{name[1:]}({{0}})" for name in _INVERSE_FUNCTIONS},
            **{name: f"scipy.special.{name}({{0}})" for name in ("erf", "erfc", "ellipk")},
            **{
                name: f"scipy.special.ellipj({{0}}, {{1}})[{i}]"
                for i, name in enumerate(["sn", "cn", "dn"])
            },
            "ellipf": "scipy.special.ellipkinc({0}, {1})",
            "kepler": None,
            "atan2": "np.arctan2({0}, {1})",
            "min": "np.minimum({0}, {1})",
            "max": "np.maximum({0}, {1})",
            "where": "np.where({0} != 0, {1}, {2})",
        },
        "np.{name}({arguments})",
        {"*": "*", "/": "/", "^": "**"},
    ),
    comment="# {}",
    head="import numpy as np\n",
    optional_head=((r"\bscipy\.", "import scipy.special\n"),),
    function="\n\ndef {name}({arguments}):\n{body}    return {value}\n",
    local="    {name} = {value}\n",
    broadcast=" + np.zeros(np.shape({}))",
)

C = Language(
    Notation(
        "C",
        repr,
        {
            **_UNSUPPORTED_FUNCTIONS,
            **_logic_templates("(TEST ? 1.0 : 0.0)", {"and": "&&", "or": "||"}),
            "^": "pow({0}, {1})",
            "abs": "fabs({0})",
            "min": "fmin({0}, {1})",
            "max": "fmax({0}, {1})",
            "sign": "({0} == 0 ? 0.0 : copysign(1.0, {0}))",
            "mod": "({0} - {1}*floor({0}/{1}))",
            "where": "({0} != 0 ? {1} : {2})",
        },
        signs={"*": "*", "/": "/"},
    ),
    comment="/* {} */",
    head="#include <math.h>\n",
    function="\ndouble {name}({arguments})\n{{\n{body}    return {value};\n}}\n",
    local="    const double {name} = {value};\n",
    argument="double {}",
    unused="    (void){};\n",
)

FORTRAN = Language(
    Notation(
        "Fortran",
        _fortran_number,
        {
            **_UNSUPPORTED_FUNCTIONS,
            **_logic_templates("merge(1d0, 0d0, TEST)", {"!=": "/=", "and": ".and.", "or": ".or."}),
            "cbrt": "sign(abs({0})**(1d0/3), {0})",
            "expm1": "(2*exp({0}/2)*sinh({0}/2))",
            "log1p": "(2*atanh({0}/(2 + {0})))",
            "log2": "(log({0})/log(2d0))",
            "sign": "merge(0d0, sign(1d0, {0}), {0} == 0)",
            "floor": "dble(floor({0}))",
            "ceil": "dble(ceiling({0}))",
            "mod": "modulo({0}, {1})",
            "where": "merge({1}, {2}, {0} /= 0)",
        },
        signs={"*": "*", "/": "/", "^": "**"},
        whole_powers=True,
    ),
    comment="! {}",
    head="module mms\n  implicit none\ncontains\n",
    function=(
        "\n  elemental function {name}({arguments}) result(f)\n"
        "    double precision, intent(in) :: {arguments}\n"
        "    double precision :: f\n{body}    f = {value}\n  end function\n"
    ),
    declaration="    double precision :: {}\n",
    local="    {name} = {value}\n",
    broadcast=" + 0*{}",
    tail="\nend module mms\n",
)

MATLAB = Language(
    Notation(
        "MATLAB",
        lambda value: repr(value).removesuffix(".0"),
        {
            **_UNSUPPORTED_FUNCTIONS,
            **_logic_templates("double(TEST)", {"!=": "~=", "and": "&", "or": "|"}),
            "cbrt": "nthroot({0}, 3)",
            "where": "mms_where({0}, {1}, {2})",
        },
        signs={"*": " .* ", "/": " ./ ", "^": " .^ "},
    ),
    comment="% {}",
    head="1;  % a script, so that its functions may have any names\n",
    optional_head=(
        (
            "mms_where",
            "\nfunction f = mms_where(test, a, b)\n    zero = zeros(size(test + a + b));\n"
            "    test = test + zero ~= 0;\n    a = a + zero;\n    f = b + zero;\n"
            "    f(test) = a(test);\nend\n",
        ),
    ),
    function="\nfunction f = {name}({arguments})\n{body}    f = {value};\nend\n",
    local="    {name} = {value};\n",
    broadcast=" + zeros(size({}))",
)

JULIA = Language(
    Notation(
        "Julia",
        repr,
        {
            **_UNSUPPORTED_FUNCTIONS,
            **_logic_templates("(TEST ? 1.0 : 0.0)", {"and": "&&", "or": "||"}),
            "atan2": "atan({0}, {1})",
            "where": "({0} != 0 ? {1} : {2})",
        },
        signs={"*": " * ", "/": " / ", "^": "^"},
    ),
    comment="# {}",
    head="",
    optional_head=((r"\berfc?\(", "using SpecialFunctions: erf, erfc\n"),),
    function="\nfunction {name}({arguments})\n{body}    return {value}\nend\n",
    local="    {name} = {value}\n",
)

LANGUAGES = {"python": PYTHON, "c": C, "fortran": FORTRAN, "matlab": MATLAB, "julia": JULIA}
