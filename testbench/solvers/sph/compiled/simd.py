"""These intrinsics move numbers between memory and `Lanes`.

Left to itself the compiler fetches each field of a neighbour with a gather instruction, which on
some processors is slower than no vectors at all. Here adjacent fields are loaded together, and are
then transposed in registers.
"""

from collections import namedtuple
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from testbench.solvers.sph.compiled.lanes import INT32, LANES, VECTOR, lanes_type, repeated
from testbench.solvers.sph.compiled.layout import CACHE_LINE_BYTES

HALF = LANES // 2
"""Records are read half a vector at a time, since a load can fill either half with no shuffle."""
_HALF_VECTOR = ir.VectorType(ir.DoubleType(), HALF)
_ROW_VECTOR = ir.VectorType(INT32, LANES)
_ROWS_TYPE = types.UniTuple(types.intp, LANES)
_MASK = ir.IntType(LANES)
_BITS = np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1
_SET_BITS = np.argsort(-_BITS, axis=1, kind="stable").astype(np.uint32)
"""For each mask of lanes, this lists the positions of its set bits, and then those of the rest."""


@intrinsic
def zeros(typing_context: Any) -> Any:
    """Return lanes of 0, to start a sum.

    From a plain 0.0, whatever takes the sum would be compiled twice: for a float and for lanes.
    """
    return lanes_type(), lambda *_: VECTOR(None)


@intrinsic
def align_stack(typing_context: Any) -> Any:
    """Make the calling function's stack frame start on a cache line.

    Lanes that don't fit in the registers are kept there. LLVM leaves them wherever the caller's
    frame ends, and lying across two lines or pages they slow a loop by up to a half.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.alignstack = CACHE_LINE_BYTES
        builder.function.attributes.add("noinline")  # llvmlite drops an alignment that is alone

    return types.void(), generate


@intrinsic
def local_copy(typing_context: Any, records: Any) -> Any:
    """Return a copy of `records[0]`, which lasts until the calling function returns.

    No store can change a copy, so the compiler works out what follows from it only once.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        record = builder.load(_data(context, builder, records, args[0]))
        return cgutils.alloca_once_value(builder, record)

    return records.dtype(records), generate


@intrinsic
def rows_from(typing_context: Any, first: Any, last: Any) -> Any:
    """Return a row for each lane, from `first` on. Those from `last` on repeat `last - 1`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int_type = args[0].type
        final = builder.sub(args[1], int_type(1))
        rows = [builder.add(args[0], int_type(lane)) for lane in range(LANES)]
        rows = [builder.select(builder.icmp_signed("<", i, final), i, final) for i in rows]
        return context.make_tuple(builder, _ROWS_TYPE, rows)

    return _ROWS_TYPE(types.intp, types.intp), generate


@intrinsic
def rows_at(typing_context: Any, table: Any, line: Any) -> Any:
    """Return the rows in one line of an interleaved neighbour list."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int_type = args[1].type
        data = _data(context, builder, table, args[0])
        start = builder.gep(data, [builder.mul(args[1], int_type(LANES))])
        rows = [builder.load(builder.gep(start, [int_type(lane)])) for lane in range(LANES)]
        return context.make_tuple(builder, _ROWS_TYPE, [builder.zext(i, int_type) for i in rows])

    return _ROWS_TYPE(table, types.intp), generate


@intrinsic
def load(typing_context: Any, values: Any, first: Any) -> Any:
    """Return the lanes that start at the flat index `first` of `values`. All must exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.gep(_data(context, builder, values, args[0]), [args[1]])
        return builder.load(builder.bitcast(start, VECTOR.as_pointer()), align=8)

    return lanes_type(values, types.intp), generate


@intrinsic
def where(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` in the lanes where `condition` is above 0, and `if_false` in the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], VECTOR(None)), *args[1:])

    return lanes_type(lanes_type, lanes_type, lanes_type), generate


@intrinsic
def positive_mask(typing_context: Any, values: Any) -> Any:
    """Return a bit mask of the lanes that are above 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], VECTOR(None))
        return builder.zext(builder.bitcast(above, _MASK), ir.IntType(64))

    return types.int64(lanes_type), generate


@intrinsic
def copy_chosen(
    typing_context: Any, source: Any, first: Any, mask: Any, skipped: Any, target: Any, start: Any
) -> Any:
    """Copy the rows `source[first + lane]` whose bits are set in `mask`, and return their number.

    A row that equals `skipped` is left out. The rest go to `target`, from its flat index `start`.
    A whole vector is read and written, since a branch for each row would be mispredicted.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def vector_at(data: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(data, [index]), _ROW_VECTOR.as_pointer())

        rows = builder.load(vector_at(_data(context, builder, source, args[0]), args[1]), align=4)
        differs = builder.icmp_unsigned(
            "!=", rows, repeated(builder, builder.trunc(args[3], INT32))
        )
        chosen = builder.and_(args[2], builder.zext(builder.bitcast(differs, _MASK), args[2].type))
        table_type = types.Array(types.uint32, 2, "C")
        table = context.make_constant_array(builder, table_type, _SET_BITS)
        entry = builder.mul(chosen, chosen.type(LANES))
        lanes = builder.load(vector_at(_data(context, builder, table_type, table), entry), align=4)
        # This changes nothing, but without it the compiler would load the lanes one by one.
        lanes = builder.and_(lanes, _indices([2 * LANES - 1] * LANES))
        packed = _ROW_VECTOR(ir.Undefined)
        for n in map(INT32, range(LANES)):  # which the compiler makes into one permutation
            row = builder.extract_element(rows, builder.extract_element(lanes, n))
            packed = builder.insert_element(packed, row, n)
        builder.store(packed, vector_at(_data(context, builder, target, args[4]), args[5]), align=4)
        return builder.ctpop(chosen)

    return types.int64(source, types.intp, types.int64, types.intp, target, types.intp), generate


@intrinsic
def gather(typing_context: Any, records: Any, rows: Any) -> Any:
    """Return the records in `rows` as one, whose fields are lanes."""
    fields = records.dtype.members
    names = tuple(name for name, _ in fields)
    result = types.NamedUniTuple(lanes_type, len(names), _record_tuple(names))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = _record_pointers(context, builder, signature, args)
        values: list[Any] = []
        while len(values) < len(fields):
            name, field_type = fields[len(values)]
            offset = records.dtype.offset(name)
            if [kind for _, kind in fields[len(values) :][:HALF]] == [types.float64] * HALF:
                values += _load_floats(builder, pointers, offset)
            else:
                values.append(_load_field(context, builder, pointers, offset, field_type))
        return context.make_tuple(builder, result, values)

    return result(records, _ROWS_TYPE), generate


@intrinsic
def scatter(typing_context: Any, records: Any, rows: Any, fields: Any) -> Any:
    """Store records of floats, from a tuple with lanes for each field. This reverses `gather`."""
    if len(fields) != len(records.dtype.fields) or len(fields) % HALF:
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _record_pointers(context, builder, signature, args)
        typed = zip(cgutils.unpack_tuple(builder, args[2]), fields, strict=True)
        values = [context.cast(builder, *field, lanes_type) for field in typed]
        for first in range(0, len(values), HALF):
            vectors = _transposed_halves(builder, values[first : first + HALF])
            for lane, pointer in enumerate(pointers):
                vector, start = vectors[lane % HALF], lane - lane % HALF
                half = builder.shuffle_vector(vector, vector, _indices(range(start, start + HALF)))
                builder.store(half, _field(builder, pointer, 8 * first, _HALF_VECTOR), align=8)

    return types.void(records, _ROWS_TYPE, fields), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, first: Any) -> Any:
    """Start to load `array[first : first + LANES]` into the cache. Those rows need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = builder.gep(_data(context, builder, array, args[0]), [args[1]])
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        fetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for offset in range(0, LANES * array.dtype.size, CACHE_LINE_BYTES):
            address = _field(builder, start, offset, ir.IntType(8))
            # The last three arguments ask for a read, of high locality, into the data cache.
            builder.call(fetch, [address, INT32(0), INT32(3), INT32(1)])

    return types.void(array, types.intp), generate


@intrinsic
def sum_lanes(typing_context: Any, values: Any, count: Any) -> Any:
    """Return the sum of the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        limit = repeated(builder, builder.trunc(args[1], INT32))
        counted = builder.icmp_signed("<", _indices(range(LANES)), limit)
        total = builder.select(counted, args[0], VECTOR(None))
        for bit in reversed(range(LANES.bit_length() - 1)):
            partners = _indices(lane ^ 2**bit for lane in range(LANES))
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        return builder.extract_element(total, INT32(0))

    return types.float64(lanes_type, types.intp), generate


@cache
def _record_tuple(fields: tuple[str, ...]) -> Any:
    """Return the named tuple that stands for a record with these fields."""
    return namedtuple("_".join(fields), fields)


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Emit the pointer to an array's first item."""
    position = context.data_model_manager[array_type].get_field_position("data")
    return builder.extract_value(array, position)


def _indices(numbers: Iterable[int]) -> Any:
    """Return a constant vector of integers, such as the mask of a shuffle."""
    values = list(numbers)
    return ir.VectorType(INT32, len(values))(values)


def _record_pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Emit pointers to the records `args[0]` in the rows `args[1]`."""
    data = _data(context, builder, signature.args[0], args[0])
    return [builder.gep(data, [i]) for i in cgutils.unpack_tuple(builder, args[1])]


def _field(builder: Any, record: Any, offset: int, llvm_type: Any) -> Any:
    """Emit a pointer to the value that lies `offset` bytes into a record."""
    return builder.bitcast(builder.gep(record, [INT32(0), INT32(offset)]), llvm_type.as_pointer())


def _load_floats(builder: Any, records: list[Any], offset: int) -> list[Any]:
    """Emit lanes of each of the `HALF` floats that start `offset` bytes into the records."""
    halves = [builder.load(_field(builder, at, offset, _HALF_VECTOR), align=8) for at in records]
    pairs = zip(halves[:HALF], halves[HALF:], strict=True)
    whole = _indices(range(LANES))
    return _transposed_halves(builder, [builder.shuffle_vector(*pair, whole) for pair in pairs])


def _load_field(context: Any, builder: Any, records: list[Any], offset: int, kind: Any) -> Any:
    """Emit lanes of one field of any type, by loading it from each record in turn."""
    vector = VECTOR(ir.Undefined)
    for lane, record in enumerate(records):
        pointer = _field(builder, record, offset, context.get_data_type(kind))
        value = context.cast(
            builder, context.unpack_value(builder, kind, pointer), kind, types.float64
        )
        vector = builder.insert_element(vector, value, INT32(lane))
    return vector


def _transposed_halves(builder: Any, vectors: list[Any]) -> list[Any]:
    """Emit the transposes of the two squares that are the left and right halves of `HALF` vectors.

    Each round swaps the off-diagonal blocks of one size.
    """
    for size in (2**bit for bit in range(HALF.bit_length() - 1)):
        upper = _indices(LANES + n - size if n & size else n for n in range(LANES))
        lower = _indices(LANES + n if n & size else n + size for n in range(LANES))
        vectors = [
            builder.shuffle_vector(
                vectors[n & ~size], vectors[n | size], lower if n & size else upper
            )
            for n in range(HALF)
        ]
    return vectors
