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
        parent = table
        for section in sections:
            parent = parent.setdefault(section, {})
        parent[key] = value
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
    with pytest.raises(InputError, match=r"'density'.*2\*half"):
        case.with_parameters({"density": 1})


def test_a_fluid_without_a_surface_has_no_level():
    with pytest.raises(InputError, match=r"quantities\.top: level: "):
        build(table_of("lid-driven-cavity"), quantities={"top": {"level": 0.5}})


def test_viscosity_and_rpm_can_be_set_without_being_parameters():
    case = build(bodies=[BAR | {"rpm": 1}]).with_parameters({"viscosity": 2, "rpm": 30})
    assert case.fluid.viscosity == 2
    assert case.geometry.solids[1].motion.poses(0.0)[5] == pytest.approx(3.141592653589793)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rmp": 1}, "'rmp'.*'rpm'"),
        ({"viscosity": -1}, "fluid.viscosity: .*-1"),
        ({"rpm": float("nan")}, "'rpm'.*nan"),
        ({"depth": 0.27}, r"bodies\[1\].*fluid.regions\[1\]"),
    ],
)
def test_bad_parameters_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        load("rotating-blade").with_parameters(values)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spaceing": 1}, "'spaceing'.*'spacing'"),
        ({"span": [1, 2]}, "span: .*1.*0"),
        ({"spacing": 0}, "spacing: .*0"),
        ({"spacing": 1e-5}, "1e-05.*4,000,000"),
        ({"spacing": 0.2}, r"regions\[1\].*0\.3"),
        ({"dt": "-dx"}, r"dt: .*-0\.02"),
        ({"parameters": {"x": 1}}, "parameters.x"),
        ({"fluid__density": "rho"}, "fluid.density: .*'rho'"),
        ({"fluid__density": "x"}, "fluid.density: .*'x'"),
        ({"fluid__regions": [{"x": [0, 1]}]}, r"regions\[1\]: .*radius"),
        ({"fluid__regions": [{"x": [1, 0], "y": [0, 1]}]}, r"regions\[1\]: x: .*1 to 0"),
        ({"fluid__regions": [{"x": [0, 1.1], "y": [0, 0.3]}]}, r"regions\[1\].*tank"),
        ({"fluid__regions": [{"x": [0, 1], "y": [0, 0.3]}] * 2}, r"regions\[2\].*regions\[1\]"),
        ({"bodies": [{"centre": [0.5, 0.15], "radius": 0.05}]}, r"bodies\[1\].*submerged"),
        ({"bodies": [{"x": [0.3, 0.7], "y": [0.5, 0.52]}]}, r"bodies\[1\] \D*0\.02"),
        ({"bodies": [BAR, {"x": [0.4, 0.46], "y": [0.35, 0.9]}]}, r"bodies\[2\].*bodies\[1\]"),
        ({"bodies": [BAR | {"rpm": 60, "pivot": [0.1, 0.5]}]}, r"bodies\[1\].*tank.*t = "),
        ({"bodies": [BAR | {"shift": ["t", 0]}]}, r"bodies\[1\].*tank.*t = 0\.3"),
        ({"bodies": [BAR | {"angle": "sqrt(t)"}]}, r"bodies\[1\]: .*t = 0\b"),
        ({"bodies": [BAR | {"angle": 1, "rpm": 1}]}, r"bodies\[1\]: .*rpm.*angle"),
        ({"tank__shift": [0, -1e12]}, r"1e\+12"),
        ({"periodic": {"x": [0, 1]}}, "periodic.x: .*tank"),
        ({"bounds": {"y": [0, 0.2]}}, "bounds.y"),
        ({"initial": {"u": "log(x - 0.5)"}}, "initial.u: "),
        ({"quantities": {"front": {"max": "x"}}}, "quantities.front: "),
        ({"quantities": {"top": {}}}, "quantities.top: .*rms"),
        ({"quantities": {"g": {"level": 1.01}}}, r"g: level: .*1\.01.*tank"),
        ({"quantities": {"g": {"at": [0.5, -0.01], "of": "p"}}}, r"g: at: .*-0\.01.*tank"),
        ({"quantities": {"g": {"at": [0.5, 1.01], "of": "p"}}}, r"g: at: .*1\.01.*tank"),
        ({"quantities": {"g": {"at": [0.5, 0.53], "of": "p"}}, "bodies": [BAR]}, r"at: .*bodies"),
        ({"quantities": {"g": {"at": [0.5, 0.1]}}}, "quantities.g: .*of = "),
        ({"quantities": {"g": {"at": [0.5, 0.1], "of": "rho"}}}, "g: of: .*'rho'"),
        ({"quantities": {"g": {"level": 0.5, "of": "p"}}}, "quantities.g: .*rms"),
        ({"parameters": {"a": "b", "b": "2*a"}}, "parameters"),
        ({"parameters": {"a": "t"}}, "parameters.a"),
        ({"parameters": {"a": 0, "b": "1/a"}}, "parameters.b: .*inf"),
        ({"study": {"quick_spacings": [0.2]}}, "study.quick_spacings"),
        ({"targets": {"max_sped": 1}}, "'max_sped'.*'max_speed'"),
        ({"exact": {"u": 0}}, r"exact: .*\bv\b"),
        ({"measured": [{"source": "", "quantity": "front", "values": [1, 2]}]}, "t: .*2"),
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
        ("taylor-green", {"exact__v": "U*sin(2*pi*x)*cos(2*pi*y)"}, "volume"),
        ("taylor-green", {"initial__u": 0}, "exact: .*initial.u"),
        ("taylor-couette", {"definitions__omega": "rpm/60"}, r"exact: .*bodies\[1\]"),
        ("oscillating-drop", {"fluid__attraction": 2}, "momentum"),
        ("hydrostatic-tank", {"exact__p": "g*(depth - y)"}, "momentum"),
    ],
)
def test_a_wrong_exact_solution_is_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        build(table_of(name), **changes)
