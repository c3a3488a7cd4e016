"""Neighbours laid side by side, so that a loop over them needs only plain vector loads.

Left to itself the compiler fetches each field with a gather instruction, which on some processors
is slower than no vectors at all. A particle is one vector long, so eight are loaded whole and
transposed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from testbench.base.jit import compiled
from testbench.solvers.sph.compiled.layout import PARTICLE, Records

LANES = PARTICLE.itemsize // 8
ROOM = 64
"""Neighbours that are laid out at a time."""
_FIELDS = X, Y, U, V, RHO, VOLUME = tuple(
    np.uint64(ROOM * PARTICLE.fields[name][1] // 8)  # type: ignore[index]
    for name in ("x", "y", "u", "v", "rho", "volume")
)
"""Where each field starts in the table. Unsigned, so that no index is checked for wrapping."""


@compiled(forceinline=True)
def lay_out(
    particles: Records, near: Records, i: int, first: int, last: int, table: Records
) -> np.uint64:
    """Put the neighbours `near[i, first:last]` in the table, and return how many places are filled.

    The last vector is made up with particle `i` itself, which exerts nothing on itself.
    """
    filled = (last - first + LANES - 1) // LANES * LANES
    for place in range(0, filled, LANES):
        _transpose(particles, near, i, first + place, last, table, place)
    return np.uint64(filled)


@intrinsic
def table_on_stack(typing: Any) -> Any:
    """A pointer to room for a table, good until the caller returns. Stepping allocates nothing."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.DoubleType(), LANES * ROOM)
        room.align = 8 * LANES
        return room

    return types.CPointer(types.float64)(), generate


@intrinsic
def _transpose(
    typing: Any, particles: Any, near: Any, i: Any, first: Any, last: Any, table: Any, place: Any
) -> Any:
    index = types.intp
    signature = types.void(particles, near, index, index, index, table, index)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, lists, target = (
            context.make_array(signature.args[n])(context, builder, args[n]) for n in (0, 1, 5)
        )
        own, start, end, column = args[2], args[3], args[4], args[6]
        number, vectors = own.type, ir.VectorType(ir.DoubleType(), LANES).as_pointer()
        row = builder.gep(lists.data, [builder.mul(own, builder.extract_value(lists.shape, 1))])
        rows = []
        for lane in range(LANES):
            n = builder.add(start, number(lane))
            listed = builder.icmp_signed("<", n, end)
            j = builder.load(builder.gep(row, [builder.select(listed, n, start)]))
            j = builder.select(listed, builder.zext(j, number), own)
            at = builder.gep(builder.bitcast(source.data, vectors), [j])
            rows.append(builder.load(at, align=8))
        for _ in range(LANES.bit_length() - 1):  # perfect shuffles, which end in the transpose
            pairs = zip(rows[: LANES // 2], rows[LANES // 2 :], strict=True)
            rows = [builder.shuffle_vector(a, b, _weave(half)) for a, b in pairs for half in (0, 1)]
        for field in map(int, _FIELDS):
            at = builder.gep(target.data, [builder.add(column, number(field))])
            builder.store(rows[field // ROOM], builder.bitcast(at, vectors), align=8)

    return signature, generate


def _weave(half: int) -> Any:
    """The lanes of one half of two vectors, taken from each in turn."""
    lanes = [half * LANES // 2 + n // 2 + n % 2 * LANES for n in range(LANES)]
    return ir.Constant(ir.VectorType(ir.IntType(32), LANES), lanes)
