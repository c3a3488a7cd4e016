import copy
import pickle
import subprocess
import sys

import pytest

from testbench.base.errors import InputError
from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case

TANK = {
    "span": [0, 1],
    "spacing": 0.02,
    "fluid": {"regions": [{"x": [0, 1], "y": [0, 0.3]}], "gravity": [0, -10]},
    "tank": {"x": [0, 1], "y": [0, 1], "open": ["top"]},
}
BAR = {"x": [0.3, 0.7], "y": [0.5, 0.56]}


def build(base=TANK, **changes):
    """`fluid__density=1` sets the key `density` of the table `fluid`."""
    table = copy.deepcopy(base)
    for path, value in changes.items():
        *sections, key = path.split("__")
        home = table
        for section in sections:
            home = home.setdefault(section, {})
        home[key] = value
    return build_sph_case("tank", table)


def table_of(name):
    return load(name).file.model_dump(exclude_none=True)


def test_reading_a_case_needs_no_compiler():
    code = "import sys, testbench.problems.sph.case, testbench.solvers.sph.schemes;"
    code += "import testbench.solvers.sph.run;"
    subprocess.run([sys.executable, "-c", code + "sys.exit('numba' in sys.modules)"], check=True)


def test_a_case_survives_pickling():
    case = load("oscillating-drop")
    assert pickle.loads(pickle.dumps(case)) == case


def test_parameters_reach_the_formulas_and_the_fingerprint():
    case = load("rotating-blade")
    slow = case.with_parameters({"rpm": 15, "viscosity": 3})
    assert slow.geometry.solids[1].motion.poses(1.0)[2] == pytest.approx(3.141592653589793 / 2)
    assert (slow.fluid.viscosity, case.fluid.viscosity) == (3, 1)
    assert slow.fingerprint != case.fingerprint == case.with_parameters({"rpm": 60}).fingerprint


def test_a_parameter_may_be_worked_out_from_the_others():
    case = build(parameters={"density": "2*half", "half": "1000/4"}, fluid__density="density")
    assert (case.parameters, case.fluid.density) == ({"half": 250}, 500)
    assert case.with_parameters({"half": 1}).fluid.density == 2
    with pytest.raises(InputError, match="worked out from others"):
        case.with_parameters({"density": 1})


def test_a_fluid_without_a_surface_has_no_level():
    with pytest.raises(InputError, match="has no level"):
        build(table_of("lid-driven-cavity"), quantities={"top": {"level": 0.5}})


def test_viscosity_and_rpm_can_be_set_without_being_parameters():
    case = build(bodies=[BAR | {"rpm": 1}]).with_parameters({"viscosity": 2, "rpm": 30})
    assert case.fluid.viscosity == 2
    assert case.geometry.solids[1].motion.poses(0.0)[5] == pytest.approx(3.141592653589793)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rmp": 1}, "Did you mean 'rpm'"),
        ({"viscosity": -1}, "fluid.viscosity: is -1"),
        ({"rpm": float("nan")}, "finite"),
        ({"depth": 0.27}, r"bodies\[1\] overlaps fluid"),
    ],
)
def test_bad_parameters_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        load("rotating-blade").with_parameters(values)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spaceing": 1}, "Did you mean 'spacing'"),
        ({"span": [1, 2]}, "starts at 0"),
        ({"spacing": 0}, "spacing: is 0"),
        ({"spacing": 1e-5}, "over the limit"),
        ({"spacing": 0.2}, r"regions\[1\] is 0.3 across"),
        ({"dt": "-dx"}, "dt: is -0.02"),
        ({"parameters": {"x": 1}}, "parameters.x"),
        ({"fluid__density": "rho"}, "fluid.density: unknown name 'rho'"),
        ({"fluid__density": "x"}, "can't depend on 'x'"),
        ({"fluid__regions": [{"x": [0, 1]}]}, "is not a shape"),
        ({"fluid__regions": [{"x": [1, 0], "y": [0, 1]}]}, "smaller one first"),
        ({"fluid__regions": [{"x": [0, 1.1], "y": [0, 0.3]}]}, "walls of the tank"),
        ({"fluid__regions": [{"x": [0, 1], "y": [0, 0.3]}] * 2}, r"regions\[2\] overlaps"),
        ({"bodies": [{"centre": [0.5, 0.15], "radius": 0.05}]}, "submerged = true"),
        ({"bodies": [{"x": [0.3, 0.7], "y": [0.5, 0.52]}]}, r"bodies\[1\] is 0.02 across"),
        ({"bodies": [BAR, {"x": [0.4, 0.46], "y": [0.35, 0.9]}]}, r"\[2\] overlaps bodies\[1\]"),
        ({"bodies": [BAR | {"rpm": 60, "pivot": [0.1, 0.5]}]}, "overlaps tank at t ="),
        ({"bodies": [BAR | {"shift": ["t", 0]}]}, "overlaps tank at t = 0.3"),
        ({"bodies": [BAR | {"angle": "sqrt(t)"}]}, "not finite at t = 0"),
        ({"bodies": [BAR | {"angle": 1, "rpm": 1}]}, "both rpm and angle"),
        ({"tank__shift": [0, -1e12]}, "from the origin"),
        ({"periodic": {"x": [0, 1]}}, "walls are in the way"),
        ({"bounds": {"y": [0, 0.2]}}, "bounds.y"),
        ({"initial": {"u": "log(x - 0.5)"}}, "initial.u: is not finite"),
        ({"quantities": {"front": {"max": "x"}}}, "built-in"),
        ({"quantities": {"top": {}}}, "give one of"),
        ({"quantities": {"g": {"level": 1.01}}}, "g: level: x = 1.01 is outside the tank"),
        ({"quantities": {"g": {"at": [0.5, -0.01], "of": "p"}}}, "is outside the tank"),
        ({"quantities": {"g": {"at": [0.5, 1.01], "of": "p"}}}, "is outside the tank"),
        ({"quantities": {"g": {"at": [0.5, 0.53], "of": "p"}}, "bodies": [BAR]}, "inside bodies"),
        ({"quantities": {"g": {"at": [0.5, 0.1]}}}, "needs both keys"),
        ({"quantities": {"g": {"at": [0.5, 0.1], "of": "rho"}}}, "unknown name 'rho'"),
        ({"quantities": {"g": {"level": 0.5, "of": "p"}}}, "give one of"),
        ({"parameters": {"a": "b", "b": "2*a"}}, "parameters"),
        ({"parameters": {"a": "t"}}, "parameters.a"),
        ({"parameters": {"a": 0, "b": "1/a"}}, "parameters.b: is inf"),
        ({"study": {"quick_spacings": [0.2]}}, "study.quick_spacings"),
        ({"targets": {"max_sped": 1}}, "Did you mean 'max_speed'"),
        ({"exact": {"u": 0}}, "only one of u and v"),
        ({"measured": [{"source": "", "quantity": "front", "values": [1, 2]}]}, "t: give 2"),
    ],
)
def test_a_fault_is_refused_with_its_key(changes, message):
    with pytest.raises(InputError, match=message):
        build(**changes)


def test_shapes_may_touch():
    regions = [{"x": [0, 0.1 + 0.2], "y": [0, 0.3]}, {"x": [0.3, 0.6], "y": [0, 0.1]}]
    case = build(fluid__regions=regions, bodies=[{"x": [0.6, 1], "y": [0, 0.2]}])
    assert len(case.geometry.solids) == 2


@pytest.mark.parametrize(
    ("name", "free"),
    [
        ("dam-break", True),
        ("oscillating-drop", True),
        ("taylor-green", False),
        ("poiseuille", False),
        ("taylor-couette", False),
        ("lid-driven-cavity", False),
    ],
)
def test_a_free_surface_is_recognised(name, free):
    assert load(name).geometry.free_surface is free


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("taylor-green", {"definitions__decay": "exp(-4*pi^2*viscosity*t)"}, "momentum"),
        ("taylor-green", {"exact__v": "U*sin(2*pi*x)*cos(2*pi*y)"}, "keep its volume"),
        ("taylor-green", {"initial__u": 0}, "start from initial.u"),
        ("taylor-couette", {"definitions__omega": "rpm/60"}, r"stick to bodies\[1\]"),
        ("oscillating-drop", {"fluid__attraction": 2}, "momentum"),
        ("hydrostatic-tank", {"exact__p": "g*(depth - y)"}, "momentum"),
    ],
)
def test_a_wrong_exact_solution_is_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        build(table_of(name), **changes)
