"""This module describes, as data, the languages in which sources and solutions are printed."""

from dataclasses import dataclass

from testbench.expressions.operations import COMPARISONS
from testbench.expressions.printing import Notation


@dataclass(frozen=True)
class IfElse:
    """A language whose functions take numbers writes a `where` as an if statement."""

    start: tuple[str, ...]
    """These lines open the statement that sets {name}, on the condition that {test} is nonzero."""
    result: str
    """This line ends a branch, by setting {name} to {value}."""
    otherwise: str
    end: str


@dataclass(frozen=True)
class Masks:
    """A language whose functions take arrays works out each branch on the elements that take it."""

    expand: str
    """This line gives the argument {0} the shape of all the {arguments}, or of their {sum}."""
    start: tuple[str, ...]
    """These lines make an array {name} with the shape of {test}."""
    if_true: str
    """This follows an array's name, to index it where {} is nonzero."""
    if_false: str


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
    branching: IfElse | Masks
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
        },
        "np.{name}({arguments})",
        {"*": "*", "/": "/", "^": "**"},
    ),
    comment="# {}",
    head="import numpy as np\n",
    optional_head=((r"\bscipy\.", "import scipy.special\n"),),
    function="\n\ndef {name}({arguments}):\n{body}    return {value}\n",
    local="{name} = {value}",
    branching=Masks(
        expand="{0} = {0} + np.zeros(np.broadcast({arguments}).shape)",
        start=("{name} = np.zeros(np.shape({test}))",),
        if_true="[{} != 0]",
        if_false="[{} == 0]",
    ),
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
            "mod": "(fmod({0}, {1}) + (fmod({0}, {1})*{1} < 0 ? {1} : 0.0))",
        },
        signs={"*": "*", "/": "/"},
    ),
    comment="/* {} */",
    head="#include <math.h>\n",
    function="\ndouble {name}({arguments})\n{{\n{body}    return {value};\n}}\n",
    local="const double {name} = {value};",
    branching=IfElse(
        ("double {name};", "if ({test} != 0) {{"), "{name} = {value};", "} else {", "}"
    ),
    argument="double {}",
    unused="(void){};",
)

FORTRAN = Language(
    Notation(
        "Fortran",
        _fortran_number,
        {
            **_UNSUPPORTED_FUNCTIONS,
            **_logic_templates("merge(1d0, 0d0, TEST)", {"!=": "/=", "and": ".and.", "or": ".or."}),
            "cbrt": "sign(abs({0})**(1d0/3), {0})",
            "expm1": "(tanh({0}/2)*(exp({0}) + 1))",
            "log1p": "asinh({0}/2*((2 + {0})/(1 + {0})))",
            "log2": "(log({0})/log(2d0))",
            "sign": "merge(0d0, sign(1d0, {0}), {0} == 0)",
            # Fortran's own floor and ceiling return integers, which overflow.
            "floor": "(aint({0}) - merge(1d0, 0d0, aint({0}) > {0}))",
            "ceil": "(aint({0}) + merge(1d0, 0d0, aint({0}) < {0}))",
            "mod": "modulo({0}, {1})",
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
    declaration="double precision :: {}",
    local="{name} = {value}",
    branching=IfElse(("if ({test} /= 0) then",), "{name} = {value}", "else", "end if"),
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
        },
        signs={"*": " .* ", "/": " ./ ", "^": " .^ "},
    ),
    comment="% {}",
    # Another file can call only the first function in a file, but all the methods of a class.
    head=(
        "% Save this as mms.m, and call its functions as mms.source_NAME(...).\n"
        "classdef mms\nmethods (Static)\n"
    ),
    function="\nfunction f = {name}({arguments})\n{body}    f = {value};\nend\n",
    local="{name} = {value};",
    branching=Masks(
        expand="{0} = {0} + zeros(size({sum}));",
        start=("{name} = zeros(size({test}));",),
        if_true="({} ~= 0)",
        if_false="({} == 0)",
    ),
    broadcast=" + zeros(size({}))",
    tail="\nend\nend\n",
)

JULIA = Language(
    Notation(
        "Julia",
        repr,
        {
            **_UNSUPPORTED_FUNCTIONS,
            **_logic_templates("(TEST ? 1.0 : 0.0)", {"and": "&&", "or": "||"}),
            "atan2": "atan({0}, {1})",
            # Julia's own C library has these, so the listing needs no package.
            **{
                name: f"ccall((:{name}, Base.Math.libm), Float64, (Float64,), {{0}})"
                for name in ("erf", "erfc")
            },
        },
        signs={"*": " * ", "/": " / ", "^": "^"},
    ),
    comment="# {}",
    head="",
    function="\nfunction {name}({arguments})\n{body}    return {value}\nend\n",
    local="{name} = {value}",
    branching=IfElse(("if {test} != 0",), "{name} = {value}", "else", "end"),
)

LANGUAGES = {"python": PYTHON, "c": C, "fortran": FORTRAN, "matlab": MATLAB, "julia": JULIA}
