"""A listing is saved as a file of its own, and called from another, as a user's code would."""

import subprocess

import numpy as np
import pytest

from tests.conftest import installed

COMPILED_AND_INTERPRETED = [
    "c",
    "fortran",
    pytest.param("matlab", marks=pytest.mark.slow),
    pytest.param("julia", marks=pytest.mark.slow),
]
LANGUAGES = ["python", *COMPILED_AND_INTERPRETED]

C_MAIN = """#include <fenv.h>
#include <stdio.h>
#include "mms.c"
int main(void) {{
{}
return fetestexcept(FE_INVALID | FE_DIVBYZERO) != 0;
}}
"""
MATLAB_CALL = """f = mms.{name}({columns});
assert(isreal(f) && isequal(size(f), [{count}, 1]));
assert(f, arrayfun(@(varargin) mms.{name}(varargin{{:}}), {columns}), 1e-12*max(abs(f)));
fprintf('%.17g\\n', f);
"""


def run_listing(source, language, names, points, folder):
    """A row of values for each function. An invalid operation anywhere fails the test."""
    points = np.asarray(points, float)
    if language == "python":
        return _run_python(source, names, points)

    def calls(template, number=repr):
        arguments = [", ".join(map(number, point)) for point in points.tolist()]
        return "\n".join(template.format(f"{name}({at})") for name in names for at in arguments)

    if language == "c":
        files = {"mms.c": source, "main.c": C_MAIN.format(calls('printf("%.17g\\n", {});'))}
        flags = "-std=c99 -pedantic -Wall -Wextra -Werror main.c -lm"
        commands = [[installed("gcc"), *flags.split()], ["./a.out"]]
    elif language == "fortran":
        prints = calls("print '(es26.17e3)', {}", lambda x: f"{x:.17e}".replace("e", "d"))
        files = {"mms.f90": source, "main.f90": f"use mms\n{prints}\nend\n"}
        flags = "-std=f2008 -Wall -Werror -ffpe-trap=invalid,zero mms.f90 main.f90"
        commands = [[installed("gfortran"), *flags.split()], ["./a.out"]]
    elif language == "matlab":
        columns = ", ".join(f"{column}'" for column in points.T.tolist())
        main = [MATLAB_CALL.format(name=x, columns=columns, count=len(points)) for x in names]
        files = {"mms.m": source, "main.m": "".join(main)}
        commands = [[installed("octave"), "--no-window-system", "--norc", "-q", "main.m"]]
    else:
        files = {"mms.jl": source, "main.jl": 'include("mms.jl")\n' + calls("println({})")}
        commands = [[installed("julia"), "--startup-file=no", "-O0", "main.jl"]]
    for name, text in files.items():
        (folder / name).write_text(text, "ascii")
    for command in commands:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return np.array(done.stdout.split(), float).reshape(len(names), len(points))


def _run_python(source, names, points):
    functions = {}
    exec(source, functions)
    with np.errstate(invalid="raise", divide="raise"):
        rows = np.array([functions[name](*points.T) for name in names])
        singly = [[functions[name](*at) for at in points.tolist()] for name in names]
    assert np.array(singly) == pytest.approx(rows, rel=1e-12)
    return rows
