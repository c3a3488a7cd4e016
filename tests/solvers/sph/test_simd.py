import math

import numba
import numpy as np
import pytest

from testbench.solvers.sph.compiled.lanes import LANES
from testbench.solvers.sph.compiled.layout import PARTICLE, WALL
from testbench.solvers.sph.compiled.simd import (
    align_stack,
    gather,
    rows_from,
    scatter,
    sum_lanes,
    where,
)


def formulas(a):
    return a.x**5, -a.y, 2 - a.u / a.v, math.sqrt(a.rho), max(a.p, 0.5), min(0.5, a.p), 3, a.mass


@pytest.mark.parametrize("last", [4, 11, 20])
def test_lanes_give_what_each_record_would_alone_and_stop_at_the_last(last):
    records = np.random.default_rng(0).random(20 * len(PARTICLE)).view(PARTICLE).view(np.recarray)
    expected, rows = records.copy(), range(3, min(3 + LANES, last))
    for i in rows:
        expected[i] = formulas(records[i])
    assert _update(np.asarray(records), 3, last) == pytest.approx(records.mass[rows].sum())
    assert np.array(records.tolist()) == pytest.approx(np.array(expected.tolist()), rel=1e-14)


def test_fields_of_any_type_are_gathered_and_can_choose_between_lanes():
    walls = np.zeros(LANES, WALL)
    walls["solid"], walls["slip"] = np.arange(LANES), np.arange(LANES) % 2
    walls["depth"], walls["submerged_sum"] = np.random.default_rng(0).random((2, LANES))
    expected = np.where(walls["slip"], walls["depth"], walls["solid"] > walls["submerged_sum"])
    assert _choose(walls) == pytest.approx(expected.sum())


def test_the_alignment_of_the_stack_reaches_llvm():
    aligned = numba.njit("void()")(lambda: align_stack())
    assert "alignstack=64" in aligned.inspect_llvm(())


@numba.njit
def _choose(walls):
    wall = gather(walls, rows_from(0, LANES))
    return sum_lanes(where(wall.slip, wall.depth, wall.solid > wall.submerged_sum), LANES)


_formulas = numba.njit(formulas)


@numba.njit
def _update(records, first, last):
    rows = rows_from(first, last)
    a = gather(records, rows)
    scatter(records, rows, _formulas(a))
    return sum_lanes(a.mass, last - first)
