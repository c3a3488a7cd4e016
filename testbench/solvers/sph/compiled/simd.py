"""Moving numbers between memory and `Lanes`.

Left to itself the compiler fetches each field of a neighbour with a gather instruction, which on
some processors is slower than no vectors at all. A record is one vector long, so here eight are
loaded whole and transposed.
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

_rows = types.UniTuple(types.intp, LANES)


@intrinsic
def rows_from(typing: Any, first: Any, last: Any) -> Any:
    """Eight rows from `first` on. The one before `last` is repeated, if they would pass it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = args[0].type
        final = builder.sub(args[1], number(1))
        rows = [builder.add(args[0], number(lane)) for lane in range(LANES)]
        rows = [builder.select(builder.icmp_signed("<", i, final), i, final) for i in rows]
        return context.make_tuple(builder, _rows, rows)

    return _rows(types.intp, types.intp), generate


@intrinsic
def rows_at(typing: Any, table: Any, line: Any) -> Any:
    """The eight rows in one line of a table of them."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, number = context.make_array(table)(context, builder, args[0]).data, args[1].type
        start = builder.gep(data, [builder.mul(args[1], number(LANES))])
        rows = [builder.load(builder.gep(start, [number(lane)])) for lane in range(LANES)]
        return context.make_tuple(builder, _rows, [builder.zext(i, number) for i in rows])

    return _rows(table, types.intp), generate


@intrinsic
def load(typing: Any, values: Any, first: Any) -> Any:
    """`values[first : first + 8]`, all of which must exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.gep(context.make_array(values)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(start, VECTOR.as_pointer()), align=8)

    return lanes_type(values, types.intp), generate


@intrinsic
def positive(typing: Any, values: Any) -> Any:
    """A bit for each lane, set if it is above 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], ir.Constant(VECTOR, None))
        return builder.zext(builder.bitcast(above, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(lanes_type), generate


@intrinsic
def gather(typing: Any, records: Any, rows: Any) -> Any:
    """Eight records as one, whose fields are lanes."""
    result = types.NamedUniTuple(lanes_type, LANES, _named(tuple(records.dtype.fields)))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = [builder.load(at, align=8) for at in _places(context, builder, signature, args)]
        return context.make_tuple(builder, result, _transposed(builder, loaded))

    return result(records, _rows), generate


@intrinsic
def scatter(typing: Any, records: Any, rows: Any, fields: Any) -> Any:
    """The reverse of `gather`, from a tuple with lanes for each field in order."""
    if len(fields) != len(records.dtype.fields):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        typed = zip(cgutils.unpack_tuple(builder, args[2]), fields, strict=True)
        values = _transposed(builder, [context.cast(builder, *each, lanes_type) for each in typed])
        for value, at in zip(values, _places(context, builder, signature, args), strict=True):
            builder.store(value, at, align=8)

    return types.void(records, _rows, fields), generate


@intrinsic
def prefetch(typing: Any, array: Any, first: Any) -> Any:
    """Start `array[first : first + 8]` on its way to the cache. It need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        whole, word = context.make_array(array)(context, builder, args[0]), ir.IntType(32)
        start, stride = builder.bitcast(whole.data, cgutils.voidptr_t), whole.strides
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for lane in map(args[1].type, range(LANES)):
            offset = builder.mul(builder.add(args[1], lane), builder.extract_value(stride, 0))
            builder.call(fetch, [builder.gep(start, [offset]), word(0), word(3), word(1)])

    return types.void(array, types.intp), generate


@intrinsic
def total(typing: Any, values: Any, count: Any) -> Any:
    """The sum of the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = zero = ir.DoubleType()(0)
        for lane in map(args[1].type, range(LANES)):
            value = builder.extract_element(args[0], lane)
            counted = builder.icmp_signed("<", lane, args[1])
            result = builder.fadd(result, builder.select(counted, value, zero))
        return result

    return types.float64(lanes_type, types.intp), generate


@cache
def _named(fields: tuple[str, ...]) -> Any:
    if len(fields) != LANES:
        raise TypeError(f"a record of {fields} is not one vector long")
    return namedtuple("_".join(fields), fields)


def _places(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Pointers to the records `args[0]` in the rows `args[1]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    start = builder.bitcast(data, VECTOR.as_pointer())
    return [builder.gep(start, [i]) for i in cgutils.unpack_tuple(builder, args[1])]


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    for _ in range(LANES.bit_length() - 1):  # perfect shuffles, which end in the transpose
        pairs = zip(vectors[: LANES // 2], vectors[LANES // 2 :], strict=True)
        vectors = [builder.shuffle_vector(a, b, _weave(half)) for a, b in pairs for half in (0, 1)]
    return vectors


def _weave(half: int) -> Any:
    """The lanes of one half of two vectors, taken from each in turn."""
    lanes = [half * LANES // 2 + n // 2 + n % 2 * LANES for n in range(LANES)]
    return ir.Constant(ir.VectorType(ir.IntType(32), LANES), lanes)
