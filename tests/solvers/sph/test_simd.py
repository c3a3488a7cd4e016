import numpy as np
import pytest

from testbench.problems.catalogue import load
from testbench.solvers.sph.compiled import simd
from testbench.solvers.sph.compiled.layout import PARTICLE
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.forces import Delta
from testbench.solvers.sph.settings import choose


@pytest.mark.parametrize(("first", "last"), [(0, 0), (0, 1), (0, 8), (3, 20), (6, 70)])
def test_neighbours_are_laid_out_by_field_and_made_up_with_the_particle_itself(first, last):
    rng = np.random.default_rng(0)
    particles = rng.random(100 * simd.LANES).view(PARTICLE)
    near, table = rng.integers(0, 100, (3, 70), np.uint32), np.zeros(simd.LANES * simd.ROOM)
    filled = simd.lay_out(particles, near, 2, first, last, table)
    rows = [*near[2, first:last], *[2] * ((first - last) % simd.LANES)]
    assert filled == len(rows)
    for name in ("x", "y", "u", "v", "rho", "volume"):
        assert (table[getattr(simd, name.upper()) :][:filled] == particles[name][rows]).all()


def test_more_neighbours_than_the_table_holds_are_all_counted():
    """In the flow u = x, density falls at the rate ρ."""
    flow = Flow(choose(load("dam-break"), "delta", smoothing=3), 1, None)
    water = flow.water
    water["u"], water["rho"], water["volume"] = water["x"], 1000, water["mass"] / 1000
    Delta(flow).evaluate()
    inside = np.hypot(water["x"] - 0.1, water["y"] - 0.2) < 0.02
    assert flow.neighbours.counts[: flow.fluid][inside, 0].min() > 2 * simd.ROOM
    assert flow.rates["rho"][inside] == pytest.approx(-1000, rel=1e-3)
