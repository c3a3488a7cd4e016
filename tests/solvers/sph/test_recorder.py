import pytest

from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.recorder import Recorder
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.stepping import Integrator

BLOCK = {"x": [0.6, 0.9], "y": [0.6, 0.8]}
TURNED = BLOCK | {"pivot": [0.6, 0.6], "angle": "pi/2"}  # to x = [0.4, 0.6] and y = [0.6, 0.9]
SQUARE_TANK = {"tank": {"x": [0, 1], "y": [0, 1], "open": ["top"]}}


@pytest.mark.parametrize(
    ("solids", "point", "depth"),
    [
        (SQUARE_TANK, (0.8, -0.02), 0.02),
        (SQUARE_TANK, (1.01, 0.9), 0.01),
        (SQUARE_TANK, (0.99, 0.9), 0),
        ({"tank": {"centre": [0.3, 0.3], "radius": 0.6}}, (0.3, 0.93), 0.03),
        ({"bodies": [BLOCK]}, (0.7, 0.79), 0.01),
        ({"bodies": [TURNED]}, (0.5, 0.88), 0.02),
        ({"bodies": [BLOCK, {"centre": [0.2, 0.8], "radius": 0.1}]}, (0.2, 0.73), 0.03),
    ],
)
def test_a_particle_in_a_solid_is_recorded_at_its_depth(solids, point, depth):
    fluid = {"regions": [{"x": [0.1, 0.4], "y": [0.1, 0.4]}], "speed": 1}
    case = build_sph_case("box", {"span": [0, 1], "spacing": 0.05, "fluid": fluid} | solids)
    flow = Flow(choose_settings(case), 1, None)
    flow.water["x"][0], flow.water["y"][0] = point
    flow.search(sort=True)
    recorder = Recorder(Integrator(flow))
    recorder.penetration = 0.99 * depth  # so that an underestimate would go unmeasured
    recorder.record()
    assert recorder.rows[0]["penetration"] == pytest.approx(depth)
