"""The figures of the lecture's own program (CATTECH LAB)."""

import pytest

from testbench.problems.catalogue import load
from testbench.solvers.sph.solve import solve


@pytest.mark.parametrize(
    ("name", "steps", "expected"),
    [
        ("rotating-blade", 10, (0.6295279316532, 0.3, 0.0994626505429, 0.595)),
        ("rotating-blade", 100, (9.061235888, 0.3016952702845, 0.0965973099281, 0.5959135010175)),
        ("rotating-blade", 200, (9.146384, 0.314935652, 0.105189778, 0.596280562)),
        ("dam-break", 10, (0.4201207869745, 0.1, 0.1994624726508, 0.195)),
        ("dam-break", 100, (22.572870646, 0.1096964169374, 0.1672280637857, 0.2686278851554)),
        ("dam-break", 200, (57.382681, 0.159525693, 0.107387979, 0.458976596)),
    ],
)
def test_it_reproduces_the_lecture(name, steps, expected):
    run = solve(load(name), until=steps / 1000)
    final = [run.final[key] for key in ("kinetic_energy", "centre_x", "centre_y", "front")]
    assert final == pytest.approx(expected, rel=1e-10 if steps <= 100 else 1e-7)
    assert run.steps == run.evaluations == steps


@pytest.mark.parametrize(
    ("name", "water", "solid"), [("rotating-blade", 1200, 592 + 160), ("dam-break", 800, 592)]
)
def test_it_has_the_lectures_particles(name, water, solid):
    run = solve(load(name), until=0.001)
    assert (run.particles, len(run.last.solid_x)) == (water, solid)


@pytest.mark.parametrize(("spacing", "energy"), [(0.02, 60.55), (0.005, 56.67), (0.0025, 57.01)])
def test_the_dam_break_at_other_spacings(spacing, energy):
    run = solve(load("dam-break"), spacing=spacing, until=0.2, frames=2)
    assert run.final["kinetic_energy"] == pytest.approx(energy, abs=0.005)
    assert run.frames[0].density.max() == pytest.approx(957.11, abs=0.005)


def test_the_dam_break_throws_a_few_particles_out_and_counts_them():
    run = solve(load("dam-break"))
    assert 4 <= run.lost <= 12  # 7 or 8 in the lecture's program; the flow is chaotic
    assert len(run.last.x) == 800 - run.lost
    assert run.final["lost_energy"] > 0 and str(run.lost) in run.message
