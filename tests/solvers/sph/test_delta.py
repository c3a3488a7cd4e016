"""What `delta` gets exactly right on any arrangement of particles, and what its walls do."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.compiled import layout
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.forces import Delta
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.solve import solve

DX, MU = 0.05, 3.0


def blob(u, v, p=lambda x, y: 0 * x, jitter=0.15, shifting=False, **settings):
    """A round blob of disordered particles, and the sums of its energy budget."""
    fluid = {"regions": [{"centre": [0, 0], "radius": 1}], "viscosity": MU, "speed": 1}
    table = {"span": [0, 1], "spacing": DX, "fluid": fluid | {"artificial_viscosity": 0}}
    flow = Flow(choose_settings(build_sph_case("blob", table), **settings), 1, None)
    flow.constants["shift_speed"] = max(shifting, 1e-30)
    water, rng = flow.water, np.random.default_rng(0)
    for axis in "xy":
        water[axis] += jitter * DX * rng.uniform(-1, 1, len(water))
    flow.search(sort=True)
    x, y = water["x"], water["y"]
    water["u"], water["v"], water["p"] = u(x, y), v(x, y), p(x, y)
    water["rho"] = 1000 + water["p"] / flow.settings.stiffness
    water["volume"] = water["mass"] / water["rho"]
    Delta(flow).evaluate()
    return flow, flow.block_sums.sum(axis=0)


@pytest.mark.parametrize("smoothing", [1.5, 3])
def test_in_a_linear_flow_the_density_follows_the_divergence(smoothing):
    flow, _ = blob(lambda x, y: 2 * x + y, lambda x, y: 3 * x - y, jitter=0.1, smoothing=smoothing)
    inside = np.hypot(flow.water["x"], flow.water["y"]) < 0.6
    assert flow.rates["rho"][inside] == pytest.approx(-1000, rel=1e-12)


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4])
def test_shear_along_any_direction_dissipates_what_it_should_right_up_to_the_surface(angle):
    c, s = np.cos(angle), np.sin(angle)
    _, block_sums = blob(
        lambda x, y: c * (c * y - s * x), lambda x, y: s * (c * y - s * x), jitter=0.02
    )
    assert block_sums[layout.VISCOUS] == pytest.approx(MU * np.pi, rel=1e-9)


def test_viscosity_leaves_a_rigid_rotation_alone():
    flow, _ = blob(lambda x, y: -y, lambda x, y: x, jitter=0.02)
    assert np.hypot(flow.rates["u"], flow.rates["v"]).max() < 1e-12


def test_forces_between_particles_conserve_momentum():
    flow, _ = blob(lambda x, y: np.sin(3 * y), lambda x, y: x * x, lambda x, y: 100 * np.exp(x))
    forces = flow.water["mass"] * (flow.rates["u"] + 1j * flow.rates["v"])
    assert abs(forces.sum()) < 1e-12 * np.abs(forces).sum()


def test_a_linear_density_does_not_diffuse_even_at_the_surface():
    _, block_sums = blob(
        lambda x, y: 0 * x, lambda x, y: 0 * x, lambda x, y: 1e3 * (2 + x), jitter=0.02
    )
    _, curved = blob(lambda x, y: 0 * x, lambda x, y: 0 * x, lambda x, y: 1e3 * x * x, jitter=0.02)
    assert abs(block_sums[layout.DIFFUSION]) < 1e-9 * curved[layout.DIFFUSION]


def test_the_shift_undoes_disorder_inside_and_slides_along_the_surface():
    ordered, moved = (
        blob(lambda x, y: 9 * x, lambda x, y: -9 * y, jitter=jitter, shifting=True)[0]
        for jitter in (0, 0.02)
    )
    before, place, shift = (
        (records["x"] + 1j * records["y"])[flow.ids.argsort()]
        for records, flow in ((ordered.water, ordered), (moved.water, moved), (moved.rates, moved))
    )
    edge = np.abs(before) > 1 - DX
    along = shift[edge] / (before[edge] / np.abs(before[edge]))
    assert np.abs(along.real).mean() < 0.2 * np.abs(along.imag).mean()
    assert np.vdot(place - before, shift).real < 0


def test_a_body_lowered_into_still_water_displaces_its_own_area():
    """Archimedes: the block ends up 0.06 under the old level, and the water rises round it."""
    table = {
        "span": [0, 1.6],
        "spacing": 0.01,
        "fluid": {
            "regions": [{"x": [0, 0.3], "y": [0, 0.1]}],
            "gravity": [0, -10],
            "viscosity": 10,
        },
        "tank": {"x": [0, 0.3], "y": [0, 0.25], "open": ["top"], "slip": True},
        "bodies": [
            {
                "x": [0.1, 0.2],
                "y": [0.13, 0.28],
                "shift": [0, "-0.09*sin(pi/2*min(t, 1))^2"],
                "slip": True,
            }
        ],
        "initial": {"p": "1e4*(0.1 - y)"},
        "quantities": {"left": {"level": 0.05}, "right": {"level": 0.25}, "under": {"level": 0.15}},
    }
    run = solve(build_sph_case("block", table))
    level = np.mean([run.quantities[name][run.t > 1.2] for name in ("left", "right")])
    # A block a spacing larger all round would raise it to 0.147.
    assert level == pytest.approx(0.1 + 0.06 * 0.1 / 0.2, abs=0.2 * 0.01)
    assert run.final["under"] == pytest.approx(0.04)


@pytest.fixture(scope="module")
def settled():
    return solve(load("dam-break").with_parameters({"viscosity": 5}), "delta", spacing=0.0125)


def test_a_broken_dam_leaves_no_clump_no_void_and_no_gap_at_the_floor(settled):
    last, dx = settled.last, 0.0125
    tree = KDTree(np.column_stack([last.x, last.y]))
    assert tree.query(tree.data, 2)[0][:, 1].min() > 0.5 * dx
    x, y = np.meshgrid(np.linspace(0, 0.6, 200), np.linspace(0, 0.06, 20))
    assert tree.query(np.column_stack([x.ravel(), y.ravel()]))[0].max() < 1.2 * dx
    assert np.median(last.y[last.y < dx]) == pytest.approx(dx / 2, abs=0.15 * dx)


@pytest.mark.parametrize("term", ["shifting_loss", "venting_loss", "diffusion_loss"])
def test_the_budget_would_not_close_without(settled, term):
    largest = {name: np.abs(settled.quantities[name]).max() for name in (term, "residual")}
    assert largest["residual"] < 0.2 * largest[term]
