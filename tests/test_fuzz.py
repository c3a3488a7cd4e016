"""Good inputs are damaged at random. Each must then be read, or refused with an `InputError`."""

import random
import re
from contextlib import suppress

import meshio
import numpy as np
import pytest
from pyevtk.hl import gridToVTK, imageToVTK

import testbench as tb
from testbench.experiments.field.errors import field_errors
from testbench.experiments.field.reference import field_reference
from testbench.expressions.calculus import differentiate
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE
from testbench.expressions.scope import Scope
from testbench.problems.ode.schema import TableSection
from testbench.readers.fields.arrays import read_arrays
from testbench.readers.tables.function_table import read_function_table
from testbench.readers.tables.reader import read_table
from testbench.readers.trajectory import trajectories

ROUNDS = 150
NUMBERS = "0 -1 1 2 3 7 0.5 -0 1e-320 1e-99 1e99 1e308 -1e308 1e999 nan inf 99999 4000000000 1/0"
MARKS = [*"()[]{},;|&\t\n\r \"'#%=:.-+*/^<>$\0−²٣é", "\n\n", " if ", "sum(", "2^", "e", "9" * 400]

FORMULAS = [
    "-2.5e-1*x^2 + sin(pi*t)/(1 + x²) % 3",
    "x if 0 < t <= 1 and not x == 2 else max(x, t, 3)",
    "sum(cos(n*x)/n**2, n, 1, 7) + piecewise(x > 1, sqrt(x), atan2(t, 2))",
    "hypot(x, 2) × erf(−t) - log(2, 3)*abs(tanh(x))^-0.5",
]
TABLES = [
    "t,x,v\n0,1,0\n0.5,0.88,-0.48\n1,0.54,-0.84\n1.5,0.07,-1\n",
    'sep=;\n"t [s]";x;v\n0;1.200,5;-\n0,5;(0,88);5%\n1;0,54 €;0,8-\n',
    "t=0 x=1 v=0\nt=0.5 x=8.8D-01 v=-0.48\nt=1 x=0.54 v=-0.84\n",
    "| h | L2 | order |\n|---|---|---|\n| 1/10 | 1.6(-2) | - |\n| 1/20 | 4(-3) | 2 |\n"
    "| 2^-6 | 4e-4 | 2 |\n",
    'VARIABLES="N","drag"\nZONE T="a"\n100 1.16\n400 1.04\n1600 1.01\nZONE\n100 2\n400 3\n',
    ",h,drag\n0,0.8,1.64\n1,0.4,1.16\n2,0.2,1.04\n3,0.1,1.01\n4,0.05,1.0025\n",
]


def damaged(data, seed):
    rng = random.Random(seed)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 1, 2, 8, 40])
        new = rng.choice([b"", rng.choice(MARKS).encode(), data[start:end] * 3, rng.randbytes(1)])
        numbers = [match.span() for match in re.finditer(rb"\d[\d.]*", data)]
        if numbers and rng.random() < 0.5:
            (start, end), new = rng.choice(numbers), rng.choice(NUMBERS.split()).encode()
        is_truncated = rng.random() <= 0.03
        data = data[:start] + new + (b"" if is_truncated else data[end:])
    return data


def formulas(folder):
    return [text.encode() for text in FORMULAS]


def read_formula(path):
    formula = Scope(["x", "t"]).read(path.read_text("utf-8", "replace"))
    evaluate([formula, *differentiate([formula], {"x": ONE})], {"x": 0.7, "t": 0.5})


def tables(folder):
    return [text.encode() for text in TABLES]


def read_run(path):
    trajectories(read_table(path), tb.load("pendulum"))


def read_grids(path):
    tb.gci(path, dimensions=2)


def read_forcing(path):
    read_function_table(path.parent, "x", TableSection(file=path.name, between="cubic"))


def fields(folder):
    side = np.linspace(0, 1, 4)
    x, y = np.array(np.meshgrid(side, side)).reshape(2, -1)
    np.savetxt(folder / "points.csv", np.c_[x, y, x * y, 1 + x], "%g", ",", header="x,y,u,volume")
    np.save(folder / "columns.npy", np.c_[x, y, x * y])
    np.savez(folder / "faces.npz", x=side, y=side, u=np.eye(3))
    return [path.read_bytes() for path in sorted(folder.iterdir())]


def meshes(folder):
    side = np.linspace(0, 1, 3)
    x, y = np.array(np.meshgrid(side, side)).reshape(2, -1)
    cells = [("quad", [[i, i + 1, i + 4, i + 3] for i in (0, 1, 3, 4)])]
    for i, data in enumerate([{"point_data": {"u": x * y}}, {"cell_data": {"u": [x[:4]]}}]):
        mesh = meshio.Mesh(np.c_[x, y, 0 * x], cells, **data)
        for binary in (False, True):
            meshio.vtu.write(folder / f"{i}{binary}.vtu", mesh, binary)
            meshio.write(folder / f"{i}{binary}.vtk", mesh, "vtk42", binary=binary)
    gridToVTK(str(folder / "grid"), side, side, np.zeros(1), pointData={"u": x.reshape(3, 3, 1)})
    imageToVTK(str(folder / "image"), spacing=(0.5, 0.5, 1), cellData={"u": np.ones((2, 2, 1))})
    return [path.read_bytes() for path in sorted(folder.iterdir())]


def read_field(path):
    reference = field_reference(tb.load("poisson"))
    field_errors(read_arrays(path, "", reference.axes, reference.fields), reference, averages=False)


READERS = [
    (formulas, read_formula),
    (tables, read_run),
    (tables, read_grids),
    (tables, read_forcing),
    (fields, read_field),
    pytest.param(meshes, read_field, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("samples", "read"), READERS)
def test_damage_is_read_or_refused(samples, read, tmp_path):
    good = samples(tmp_path)
    path = tmp_path / "damaged"
    passed = 0
    for seed in range(ROUNDS):
        path.write_bytes(damaged(good[seed % len(good)], seed))
        with suppress(tb.InputError):
            read(path)
            passed += 1
    assert 0 < passed < ROUNDS


@pytest.mark.slow
def test_a_vtk_file_that_was_cut_short_is_refused(tmp_path):
    """VTK's own reader crashes on some, and fills others from stray memory."""
    for data in meshes(tmp_path):
        (tmp_path / "cut").write_bytes(data[: -len(data) // 10])
        with pytest.raises(tb.InputError, match=r"cut.*VTK"):
            read_field(tmp_path / "cut")


def test_a_spline_over_absurdly_uneven_samples_is_refused(tmp_path):
    (tmp_path / "x.csv").write_text("t,x\n0,1\n0.5,0.88\n1e99,0.54\n")
    with pytest.raises(tb.InputError, match="line 4"):
        read_forcing(tmp_path / "x.csv")


def test_an_exponent_with_no_digits_before_it_is_no_number(tmp_path):
    (tmp_path / "x.csv").write_text("t,x\n0,1\n1,.-667\n2,0.5\n")
    with pytest.raises(tb.InputError, match=r"line 3.*-667"):
        read_forcing(tmp_path / "x.csv")
