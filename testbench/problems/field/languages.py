"""The languages in which sources and solutions are printed. Each is data."""

from dataclasses import dataclass

from testbench.expressions.operations import COMPARISONS
from testbench.expressions.printing import Notation


@dataclass(frozen=True)
class Language:
    notation: Notation
    comment: str
    head: str
    function: str
    """With {name}, {arguments}, {body} and {value}."""
    local: str
    """A line of the body, with {name} and {value}."""
    argument: str = "{}"
    declaration: str = ""
    """For each local, ahead of the body."""
    unused: str = ""
    """A line for an argument that is not used, so that compilers don't warn."""
    spread: str = ""
    """Added to the value for such an argument, to give the result its shape."""
    tail: str = ""
    needs: tuple[tuple[str, str], ...] = ()
    """A line of the head that is there only if the functions match a pattern."""


def _tests(form: str, spellings: dict[str, str]) -> dict[str, str | None]:
    """Comparisons and logic, each in `form`, which turns a truth into a number."""
    tests = {op: f"{{0}} {spellings.get(op, op)} {{1}}" for op in COMPARISONS}
    nonzero = f"{spellings.get('!=', '!=')} 0"
    tests |= {op: f"({{0}} {nonzero}) {spellings[op]} ({{1}} {nonzero})" for op in ("and", "or")}
    return {op: form.replace("TEST", test) for op, test in (tests | {"not": "{0} == 0"}).items()}


_SPECIAL = dict.fromkeys(["ellipk", "ellipf", "sn", "cn", "dn", "kepler"])
_ARCS = ("asin", "acos", "atan", "asinh", "acosh", "atanh")

PYTHON = Language(
    Notation(
        "Python",
        repr,
        {
            **_tests("np.where(TEST, 1.0, 0.0)", {"and": "&", "or": "|"}),
            **{name: f"np.arc{name[1:]}({{0}})" for name in _ARCS},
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
    needs=((r"\bscipy\.", "import scipy.special\n"),),
    function="\n\ndef {name}({arguments}):\n{body}    return {value}\n",
    local="    {name} = {value}\n",
    spread=" + np.zeros(np.shape({}))",
)

C = Language(
    Notation(
        "C",
        repr,
        {
            **_SPECIAL,
            **_tests("(TEST ? 1.0 : 0.0)", {"and": "&&", "or": "||"}),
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
        lambda value: repr(value).replace("e", "d") + "d0" * ("e" not in repr(value)),
        {
            **_SPECIAL,
            **_tests("merge(1d0, 0d0, TEST)", {"!=": "/=", "and": ".and.", "or": ".or."}),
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
    spread=" + 0*{}",
    tail="\nend module mms\n",
)

MATLAB = Language(
    Notation(
        "MATLAB",
        lambda value: repr(value).removesuffix(".0"),
        {
            **_SPECIAL,
            **_tests("double(TEST)", {"!=": "~=", "and": "&", "or": "|"}),
            "cbrt": "nthroot({0}, 3)",
            "where": "mms_where({0}, {1}, {2})",
        },
        signs={"*": " .* ", "/": " ./ ", "^": " .^ "},
    ),
    comment="% {}",
    head="1;  % a script, so that its functions may have any names\n",
    needs=(
        (
            "mms_where",
            "\nfunction f = mms_where(test, a, b)\n    zero = zeros(size(test + a + b));\n"
            "    test = test + zero ~= 0;\n    a = a + zero;\n    f = b + zero;\n"
            "    f(test) = a(test);\nend\n",
        ),
    ),
    function="\nfunction f = {name}({arguments})\n{body}    f = {value};\nend\n",
    local="    {name} = {value};\n",
    spread=" + zeros(size({}))",
)

JULIA = Language(
    Notation(
        "Julia",
        repr,
        {
            **_SPECIAL,
            **_tests("(TEST ? 1.0 : 0.0)", {"and": "&&", "or": "||"}),
            "atan2": "atan({0}, {1})",
            "where": "({0} != 0 ? {1} : {2})",
        },
        signs={"*": " * ", "/": " / ", "^": "^"},
    ),
    comment="# {}",
    head="",
    needs=((r"\berfc?\(", "using SpecialFunctions: erf, erfc\n"),),
    function="\nfunction {name}({arguments})\n{body}    return {value}\nend\n",
    local="    {name} = {value}\n",
)

LANGUAGES = {"python": PYTHON, "c": C, "fortran": FORTRAN, "matlab": MATLAB, "julia": JULIA}
