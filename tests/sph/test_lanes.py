import numpy as np
import pytest

from testbench.model.catalogue import load
from testbench.sph.compiled import lanes
from testbench.sph.compiled.layout import PARTICLE
from testbench.sph.flow import Flow
from testbench.sph.forces import Delta
from testbench.sph.settings import choose


@pytest.mark.parametrize(("first", "last"), [(0, 0), (0, 1), (0, 8), (3, 20), (6, 70)])
def test_neighbours_are_laid_out_by_field_and_made_up_with_the_particle_itself(first, last):
    rng = np.random.default_rng(0)
    particles = rng.random(100 * lanes.LANES).view(PARTICLE)
    near, table = rng.integers(0, 100, (3, 70), np.uint32), np.zeros(lanes.LANES * lanes.ROOM)
    filled = lanes.lay_out(particles, near, 2, first, last, table)
    rows = [*near[2, first:last], *[2] * ((first - last) % lanes.LANES)]
    assert filled == len(rows)
    for name in ("x", "y", "u", "v", "rho", "volume"):
        assert (table[getattr(lanes, name.upper()) :][:filled] == particles[name][rows]).all()


def test_more_neighbours_than_the_table_holds_are_all_counted():
    """In the flow u = x, density falls at the rate ρ."""
    flow = Flow(choose(load("dam-break"), "delta", smoothing=3), 1, None)
    water = flow.water
    water["u"], water["rho"], water["volume"] = water["x"], 1000, water["mass"] / 1000
    Delta(flow).evaluate()
    inside = np.hypot(water["x"] - 0.1, water["y"] - 0.2) < 0.02
    assert flow.neighbours.counts[: flow.fluid][inside, 0].min() > 2 * lanes.ROOM
    assert flow.rates["rho"][inside] == pytest.approx(-1000, rel=1e-3)
