"""These intrinsics move numbers between memory and `Lanes`.

Left to itself the compiler fetches each field of a neighbour with a gather instruction, which on
some processors is slower than no vectors at all. A record is one vector long, so here eight are
loaded in full and transposed.
"""

from collections import namedtuple
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from testbench.solvers.sph.compiled.lanes import VECTOR, lanes_type
from testbench.solvers.sph.compiled.layout import LANES

_ROWS_TYPE = types.UniTuple(types.intp, LANES)


@intrinsic
def rows_from(typing_context: Any, first: Any, last: Any) -> Any:
    """Return eight rows from `first` on. Any that would reach `last` repeat the one before it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int_type = args[0].type
        final = builder.sub(args[1], int_type(1))
        rows = [builder.add(args[0], int_type(lane)) for lane in range(LANES)]
        rows = [builder.select(builder.icmp_signed("<", i, final), i, final) for i in rows]
        return context.make_tuple(builder, _ROWS_TYPE, rows)

    return _ROWS_TYPE(types.intp, types.intp), generate


@intrinsic
def rows_at(typing_context: Any, table: Any, line: Any) -> Any:
    """Return the eight rows in one line of an interleaved neighbour list."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(table)(context, builder, args[0]).data
        int_type = args[1].type
        start = builder.gep(data, [builder.mul(args[1], int_type(LANES))])
        rows = [builder.load(builder.gep(start, [int_type(lane)])) for lane in range(LANES)]
        return context.make_tuple(builder, _ROWS_TYPE, [builder.zext(i, int_type) for i in rows])

    return _ROWS_TYPE(table, types.intp), generate


@intrinsic
def load(typing_context: Any, values: Any, first: Any) -> Any:
    """Return `values[first : first + 8]` as lanes. All eight must exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.gep(context.make_array(values)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(start, VECTOR.as_pointer()), align=8)

    return lanes_type(values, types.intp), generate


@intrinsic
def positive_mask(typing_context: Any, values: Any) -> Any:
    """Return a bit mask of the lanes that are above 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], ir.Constant(VECTOR, None))
        return builder.zext(builder.bitcast(above, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(lanes_type), generate


@intrinsic
def gather(typing_context: Any, records: Any, rows: Any) -> Any:
    """Return eight records as one, whose fields are lanes."""
    result = types.NamedUniTuple(lanes_type, LANES, _record_tuple(tuple(records.dtype.fields)))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = [
            builder.load(pointer, align=8)
            for pointer in _record_pointers(context, builder, signature, args)
        ]
        return context.make_tuple(builder, result, _transposed(builder, loaded))

    return result(records, _ROWS_TYPE), generate


@intrinsic
def scatter(typing_context: Any, records: Any, rows: Any, fields: Any) -> Any:
    """Store eight records, from a tuple with lanes for each field. This reverses `gather`."""
    if len(fields) != len(records.dtype.fields):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        typed = zip(cgutils.unpack_tuple(builder, args[2]), fields, strict=True)
        values = _transposed(
            builder, [context.cast(builder, *field, lanes_type) for field in typed]
        )
        for value, pointer in zip(
            values, _record_pointers(context, builder, signature, args), strict=True
        ):
            builder.store(value, pointer, align=8)

    return types.void(records, _ROWS_TYPE, fields), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, first: Any) -> Any:
    """Start to load `array[first : first + 8]` into the cache. Those rows need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        view = context.make_array(array)(context, builder, args[0])
        int32 = ir.IntType(32)
        start = builder.bitcast(view.data, cgutils.voidptr_t)
        stride = view.strides
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        fetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for lane in map(args[1].type, range(LANES)):
            offset = builder.mul(builder.add(args[1], lane), builder.extract_value(stride, 0))
            # The last three arguments ask for a read, of high locality, into the data cache.
            builder.call(fetch, [builder.gep(start, [offset]), int32(0), int32(3), int32(1)])

    return types.void(array, types.intp), generate


@intrinsic
def sum_lanes(typing_context: Any, values: Any, count: Any) -> Any:
    """Return the sum of the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = zero = ir.DoubleType()(0)
        for lane in map(args[1].type, range(LANES)):
            value = builder.extract_element(args[0], lane)
            counted = builder.icmp_signed("<", lane, args[1])
            result = builder.fadd(result, builder.select(counted, value, zero))
        return result

    return types.float64(lanes_type, types.intp), generate


@cache
def _record_tuple(fields: tuple[str, ...]) -> Any:
    """Return the named tuple that stands for a record with these fields."""
    if len(fields) != LANES:
        raise TypeError(f"a record of {fields} is not one vector long")
    return namedtuple("_".join(fields), fields)


def _record_pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return pointers to the records `args[0]` in the rows `args[1]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    start = builder.bitcast(data, VECTOR.as_pointer())
    return [builder.gep(start, [i]) for i in cgutils.unpack_tuple(builder, args[1])]


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Emit the transpose of eight vectors."""
    for _ in range(LANES.bit_length() - 1):  # perfect shuffles, which end in the transpose
        pairs = zip(vectors[: LANES // 2], vectors[LANES // 2 :], strict=True)
        vectors = [
            builder.shuffle_vector(a, b, _interleaving_mask(half))
            for a, b in pairs
            for half in (0, 1)
        ]
    return vectors


def _interleaving_mask(half: int) -> Any:
    """Return the shuffle mask that takes lanes from one half of two vectors, from each in turn."""
    lanes = [half * LANES // 2 + n // 2 + n % 2 * LANES for n in range(LANES)]
    return ir.Constant(ir.VectorType(ir.IntType(32), LANES), lanes)
