"""Real solvers, other people's among them, refined in space and in time."""

import json
import os
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import fields
import numpy as np
import pytest
import skfem
from scipy import sparse
from scipy.sparse.linalg import splu, spsolve
from scipy.spatial import Delaunay
from skfem.models import laplace

import testbench as tb

EXAMPLE = Path(__file__).parents[3] / "examples/solvers/heat.py"
POISSON = tb.mms("poisson")


def outcomes_by_axis(found):
    return [{x.outcome for x in found if x.refined == axis} for axis in ("spacing", "dt")]


@pytest.mark.parametrize(("element", "order"), [(skfem.ElementTriP1, 2), (skfem.ElementTriP2, 3)])
@pytest.mark.parametrize("shaken", [0, 0.3])
def test_scikit_fem(element, order, shaken):
    def solve(n):
        points = np.mgrid[0 : n + 1, 0 : n + 1].reshape(2, -1) / n
        points += (
            np.random.default_rng(n).uniform(-1, 1, points.shape) * (points % 1 > 0) * shaken / n
        )
        mesh = skfem.MeshTri(points, np.ascontiguousarray(Delaunay(points.T).simplices.T))
        basis = skfem.Basis(mesh, element(), intorder=5)
        load = skfem.LinearForm(lambda v, w: POISSON.source_u(*w.x) * v).assemble(basis)
        given = POISSON.exact_u(*basis.doflocs)
        system = skfem.condense(laplace.assemble(basis), load, given, D=basis.get_dofs())
        return basis.doflocs, skfem.solve(*system)

    saved = [solve(n) for n in (8, 16, 32, 64)]
    assert {x.outcome for x in tb.verify("poisson", saved, order=order)} == {"pass"}
    if shaken:  # on an even mesh the nodes may superconverge
        assert tb.verify("poisson", saved, order=order + 1).outcome == "fail"


def test_fipy():
    import fipy

    def solve(n):
        mesh = fipy.Grid2D(nx=n, ny=n, dx=1 / n, dy=1 / n)
        u, centres = fipy.CellVariable(mesh), mesh.cellCenters.value
        u.constrain(POISSON.exact_u(*mesh.faceCenters.value), mesh.exteriorFaces)
        source = fipy.CellVariable(mesh, value=POISSON.source_u(*centres))
        (fipy.DiffusionTerm() + source).solve(u, fipy.LinearLUSolver(tolerance=1e-14))
        return mesh.cellCenters, u

    found = tb.verify("poisson", solve, order=2)
    assert found.passed and [x.order for x in found] == pytest.approx([2] * 3, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "outcomes", "place"),
    [
        ("solve", [{"pass"}, {"pass"}], None),
        ("one_sided", [{"fail"}, {"pass"}], "face x = 1"),
        ("lagged", [{"pass"}, {"fail"}], "faces"),
    ],
)
def test_a_fault_on_one_axis_is_not_blamed_on_the_other(name, outcomes, place):
    found = tb.verify("heat", f"{EXAMPLE}:{name}", order={"space": 2, "time": 2})
    assert outcomes_by_axis(found) == outcomes
    assert found.lost_at == place or found.lost_at.startswith(place)


EXPLICIT = r"""
#include <stdio.h>
#include <stdlib.h>
#include "mms.c"
int main(int count, char **words) {
    int n = atoi(words[1]), steps = atoi(words[2]);
    double h = 1.0 / n, dt = 0.5 / steps, u[n], next[n];
    if (count > 3 && 0.1 * dt > h * h / 2) return puts("the step is too large"), 3;
    for (int i = 0; i < n; i++) u[i] = exact_u(i * h, 0);
    for (int k = 0; k < steps; k++) {
        for (int i = 0; i < n; i++) {
            double a = u[(i + n - 1) % n], b = u[(i + 1) % n];
            next[i] = u[i] + dt * (source_u(i * h, k * dt) - (b * b - a * a) / (4 * h)
                                   + 0.1 * (a - 2 * u[i] + b) / (h * h));
        }
        for (int i = 0; i < n; i++) u[i] = next[i];
    }
    puts("x u");
    for (int i = 0; i < n; i++) printf("%.12g %.12g\n", i * h, u[i]);
}
"""


@pytest.fixture(scope="module")
def explicit(tmp_path_factory):
    if not shutil.which("gcc"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("gcc is not on the PATH")
    folder = tmp_path_factory.mktemp("explicit")
    (folder / "mms.c").write_text(tb.mms("burgers", "c"))
    (folder / "burgers.c").write_text(EXPLICIT)
    subprocess.run(["gcc", "-O2", "burgers.c", "-o", "burgers", "-lm"], cwd=folder, check=True)
    return folder / "burgers"


@pytest.mark.parametrize("past_its_limit", ["", "refuses"])
def test_an_explicit_programs_limit_is_respected(explicit, past_its_limit, command):
    program = f"{explicit} {{n}} {{steps}} {past_its_limit}"
    result = command(
        "verify",
        "burgers",
        "--command",
        program,
        "--order",
        "space=2",
        "--order",
        "time=1",
        "--json",
    )
    assert result.exit_code == 0, result.output
    orders = [each["order"] for each in json.loads(result.stdout)]
    assert orders == pytest.approx([2] * 3 + [1] * 3, abs=0.06)


@pytest.mark.slow
def test_in_a_report_and_the_gate(explicit, tmp_path, command):
    shutil.copy(explicit, tmp_path)
    entry = 'case = "burgers"\ncommand = "./burgers {n} {steps}"\norder = { space = 2, time = 1 }'
    (recipe := tmp_path / "gate.toml").write_text(f"[[cases]]\n{entry}\n")
    report = tb.report(recipe, out=tmp_path / "out")
    assert report.passed and "The local order of u" in report.html.read_text("utf-8")
    assert command("gate", recipe, "--update").exit_code == command("gate", recipe).exit_code == 0

    (tmp_path / "upwind.c").write_text(
        EXPLICIT.replace("(b * b - a * a) / (4", "(u[i] * u[i] - a * a) / (2")
    )
    build = ["gcc", "-O2", f"-I{explicit.parent}", "upwind.c", "-o", "burgers", "-lm"]
    subprocess.run(build, cwd=tmp_path, check=True)
    result = command("gate", recipe)
    assert result.exit_code == 1 and "u in L2" in result.stdout


ADVECTION = """
span = [0, 0.5]
[domain]
x = [0, 1]
[equations]
u = "d(u, t) + d(u, x)"
[exact]
u = "sin(2*pi*(x - t))"
"""


def advected(viscosity):
    def solve(n, steps):
        x, courant = np.arange(n) / n, 0.5 / steps * n
        u = np.sin(2 * np.pi * x)
        for _ in range(steps):
            a, b = np.roll(u, 1), np.roll(u, -1)
            u = u - courant / 2 * (b - a) + viscosity(courant) / 2 * (a - 2 * u + b)
        return x, u

    return solve


def test_schemes_that_mix_space_and_time(case_file):
    case = case_file(ADVECTION)
    lax_wendroff, upwind, lax_friedrichs = map(advected, (np.square, abs, lambda _: 1))
    assert outcomes_by_axis(tb.verify(case, lax_wendroff, order=2)) == [{"pass"}, {"pass"}]
    assert outcomes_by_axis(tb.verify(case, upwind, order=2)) == [{"fail"}, {"fail"}]
    assert outcomes_by_axis(tb.verify(case, lax_friedrichs, order={"space": 1}))[0] == {"pass"}
    assert tb.verify(case, lambda n: lax_friedrichs(n, n), order=1).passed


def test_a_code_that_keeps_to_its_own_limit(case_file):
    def solve(n, steps):
        """Forward Euler, whose error at its own limit would be first order in the grid too."""
        steps, x = max(steps, 8 * n), np.arange(n) / n
        growth = (1 - 0.5j * n * np.sin(2 * np.pi / n) / steps) ** steps
        return x, (growth * np.exp(2j * np.pi * x)).imag

    found = tb.verify(case_file(ADVECTION), solve, order={"space": 2, "time": 1})
    assert outcomes_by_axis(found) == [{"pass"}, {"pass"}]


def test_particles_that_move_and_change_places():
    flow = tb.load("taylor-green").exact

    def solve(h, dt):
        at = (np.mgrid[h / 2 : 1 : h, h / 2 : 1 : h].T @ [1, 1j]).ravel() + dt / 50
        at = np.random.default_rng(round(1 / dt)).permutation(at)
        u, v, _ = flow.fields(at, 0.2).values()
        return {"points": np.c_[at.real, at.imag], "velocity": np.c_[u, v] + h**2 + dt / 10}

    found = tb.verify("taylor-green", solve, order={"space": 2, "time": 1})
    assert outcomes_by_axis(found) == [{"pass"}, {"pass"}] and len(found) == 12


def test_noise_from_an_iteration_is_no_fault_in_time(case_file):
    def solve(n, steps):
        x = np.arange(n) / n
        noise = 1e-7 * np.random.default_rng(steps).standard_normal(n)
        turn = (1 - 0.25j * n * np.sin(2 * np.pi / n) / steps) ** (2 * steps)  # Crank–Nicolson's
        return x, (turn / abs(turn) * np.exp(2j * np.pi * x)).imag + noise

    assert tb.verify(case_file(ADVECTION), solve, order=2).passed


@pytest.mark.parametrize(
    ("weights", "place", "term"),
    [((1, 1, 1), None, None), ((1, 1, 0.8), "throughout", "d(u, z, z)")],
)
def test_in_three_dimensions(case_file, weights, place, term, tmp_path):
    box = "[domain]\nx = [0, 1]\ny = [0, 1]\nz = [0, 1]\n"
    case = case_file(box + '[equations]\nu = "-d(u, x, x) - d(u, y, y) - d(u, z, z)"')
    mms = tb.mms(case)

    def solve(n):
        at = np.mgrid[0 : n + 1, 0 : n + 1, 0 : n + 1].reshape(3, -1) / n
        a, b, c = (
            w * n**2 * sparse.diags([-1.0, 2, -1], [-1, 0, 1], (n + 1,) * 2) for w in weights
        )
        inner = (at % 1 > 0).all(axis=0)
        matrix = sparse.diags(inner * 1.0) @ sparse.kronsum(c, sparse.kronsum(b, a))
        right = np.where(inner, mms.source_u(*at), mms.exact_u(*at))
        return at, spsolve((matrix + sparse.diags(~inner * 1.0)).tocsc(), right)

    found = tb.verify(
        case, map(solve, (6, 10, 16)), order=2, out=tmp_path / "out" if term else None
    )
    assert (found.passed, found.lost_at, found.term) == (not term, place, term)
    assert not term or found.factor == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("factors", "term", "factor"),
    [
        ((1, 1, 1), None, None),
        ((1, -1, 1), "u*d(u, x)", pytest.approx(-1, abs=0.01)),
        ((1, 1, 0), "u*v", pytest.approx(0, abs=0.01)),
        ((1.0002, 1, 1), "d(u, x, x)", pytest.approx(1.0002, abs=5e-5)),
    ],
)
def test_a_term_of_coupled_nonlinear_equations(case_file, factors, term, factor):
    equations = 'u = "u*d(u, x) - d(u, x, x) + v"\nv = "u*v - d(v, x, x)"'
    case = case_file(f"[domain]\nx = [0, 1]\n[equations]\n{equations}")
    mms = tb.mms(case)

    def solve(n):
        x = np.linspace(0, 1, n + 1)
        inner, u, v = x % 1 > 0, mms.exact_u(x), mms.exact_v(x)
        second = sparse.diags([-1.0, 2, -1], [-1, 0, 1], (n + 1, n + 1)) * n**2
        matrix = splu((sparse.diags(inner * 1.0) @ second + sparse.diags(~inner * 1.0)).tocsc())
        for _ in range(60):
            right = (mms.source_u(x) - factors[1] * u * np.gradient(u, x) - v) / factors[0]
            u = matrix.solve(np.where(inner, right, u))
            v = matrix.solve(np.where(inner, mms.source_v(x) - factors[2] * u * v, v))
        return x, u, v

    found = tb.verify(case, solve, order=2)
    assert (found.passed, found.term, found.factor) == (term is None, term, factor)
    if term == "u*v":
        assert "equation for v" in found.message


@pytest.mark.slow
def test_a_sample_of_planted_faults():
    results = [result for result, _ in islice(fields.faults(seed=3, unsteady=99), 12)]
    assert not {"PASSED", "undecided", "wrong term named"} & {*results}
    assert sum(result.startswith("placed") for result in results) >= 0.8 * len(results)
    assert {result for result, _ in islice(fields.correct(seed=4, unsteady=99), 6)} == {"pass"}


def planted(n):
    x, y = np.mgrid[0 : n + 1, 0 : n + 1] / n
    return x, y, POISSON.exact_u(x, y) + x * y / n**2


def test_a_program_may_write_an_archive(tmp_path):
    (tmp_path / "mms.py").write_text(tb.mms("poisson", "python"))
    (tmp_path / "code.py").write_text(
        "import sys, numpy as np, mms\nh = float(sys.argv[1])\n"
        "x, y = np.mgrid[0:1 + h/2:h, 0:1 + h/2:h]\n"
        "np.savez(sys.argv[2], x=x, y=y, u=mms.exact_u(x, y) + h**2)"
    )
    assert tb.verify(
        "poisson", command=[sys.executable, tmp_path / "code.py", "{h}", "{out}"], order=2
    ).passed


@pytest.mark.parametrize(
    ("case", "solver", "reason"),
    [
        ("poisson", lambda n: planted(16), "ignores-step"),
        ("poisson", lambda n: 1 / 0, "crashed"),
        ("poisson", lambda n: (*planted(n)[:2], np.nan * planted(n)[2]), "error-grows"),
        (
            "burgers",
            lambda n, dt: (
                np.arange(n) / n,
                tb.mms("burgers").exact_u(np.arange(n) / n, 0.5) + n**-2.0,
            ),
            "ignores-step",
        ),
    ],
)
def test_codes_that_are_broken_outright(case, solver, reason):
    assert tb.verify(case, solver, order=2).reason == reason


@pytest.mark.parametrize(
    ("case", "options", "fault"),
    [
        ("poisson", {"stepper": lambda n: planted(n)[2]}, "coordinates"),
        ("poisson", {"stepper": lambda n, kappa: None}, "'kappa'"),
        ("poisson", {"command": "a {n} {steps}"}, "poisson is steady"),
        ("heat", {"command": "a {steps}"}, "{n} or {h}"),
        ("heat", {"command": "a {n}", "order": {"time": 2}}, "order: .*{steps}"),
        ("heat", {"command": "a {n}", "order": {"v": 2}}, "'v'"),
        ("pendulum", {"command": "a {n}"}, "pendulum .*{n}"),
    ],
)
def test_bad_requests(case, options, fault):
    with pytest.raises(tb.InputError, match=fault):
        tb.verify(case, **options)
