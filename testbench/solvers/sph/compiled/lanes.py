"""This module defines a numba type that holds eight numbers and has the arithmetic of a float.

There is one lane for each of eight particles. So a formula is written once, as for one particle,
and is compiled to vector instructions.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from testbench.solvers.sph.compiled.layout import FASTMATH_FLAGS, LANES

Lanes = Any
"""This marks such values in compiled code. A float that meets one is broadcast to all lanes."""
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FLAGS = sorted(FASTMATH_FLAGS)


class _LanesType(types.Type):
    """This is numba's type for `Lanes`. A variable that starts as a float may become one."""

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float) else None


lanes_type = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    """In registers, lanes are one LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)

    def get_data_type(self) -> Any:
        """Return an array type for memory, where numba does not align as a vector would need."""
        return ir.ArrayType(ir.DoubleType(), LANES)

    get_return_type = get_data_type

    def as_data(self, builder: Any, value: Any) -> Any:
        elements = [builder.extract_element(value, ir.IntType(32)(n)) for n in range(LANES)]
        return cgutils.pack_array(builder, elements)

    def from_data(self, builder: Any, value: Any) -> Any:
        return _make_vector(builder, cgutils.unpack_tuple(builder, value, LANES))

    as_return, from_return = as_data, from_data


def _make_vector(builder: Any, values: list[Any]) -> Any:
    """Emit a vector of the given scalars."""
    vector = ir.Constant(VECTOR, ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Emit a vector with one number in every lane."""
    return _make_vector(builder, [context.cast(builder, value, source, types.float64)] * LANES)


def _overload(function: Any, arity: int, generate: Callable[..., Any]) -> None:
    """Let `function` take lanes, or a mixture of lanes and numbers, by the code from `generate`."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, keywords: Any) -> Any:
            return lanes_type(*args) if lanes_type in args and len(args) == arity else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typed = zip(args, signature.args, strict=True)
        return generate(
            builder, *(context.cast(builder, *argument, lanes_type) for argument in typed)
        )

    infer_global(function, types.Function(Template))
    mixed = [(_LanesType, types.Number), (types.Number, _LanesType)] if arity == 2 else []
    for argument_types in [(_LanesType,) * arity, *mixed]:
        lower_builtin(function, *argument_types)(lower)


def _instruction(name: str) -> Callable[..., Any]:
    """Return a generator of the named LLVM instruction, with the fast-math flags."""
    return lambda builder, *args: getattr(builder, name)(*args, flags=_FLAGS)


def _llvm_intrinsic(name: str) -> Callable[..., Any]:
    """Return a generator of a call to the named LLVM intrinsic of one vector."""

    def call(builder: Any, value: Any) -> Any:
        function_type = ir.FunctionType(VECTOR, [VECTOR])
        intrinsic_name = f"llvm.{name}.v{LANES}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, intrinsic_name), [value]
        )

    return call


def _select(comparison: str) -> Callable[..., Any]:
    """Return a generator of `a if a <comparison> b else b`, lane by lane."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload(getattr(operator, _name), 2, _instruction(_code))
    _overload(getattr(operator, f"i{_name}"), 2, _instruction(_code))
_overload(operator.neg, 1, _instruction("fneg"))
_overload(math.sqrt, 1, _llvm_intrinsic("sqrt"))
_overload(np.rint, 1, _llvm_intrinsic("rint"))
_overload(max, 2, _select(">"))
_overload(min, 2, _select("<"))


@infer_global(operator.pow)
class _Power(AbstractTemplate):
    """This types lanes raised to an integer power that is a literal in the source."""

    prefer_literal = True

    def generic(self, args: Any, keywords: Any) -> Any:
        is_literal_power = args[0] == lanes_type and isinstance(args[1], types.IntegerLiteral)
        return lanes_type(*args) if is_literal_power else None


@lower_builtin(operator.pow, _LanesType, types.IntegerLiteral)
def _power(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit the power by repeated squaring."""
    result = args[0]
    for bit in f"{signature.args[1].literal_value:b}"[1:]:
        result = builder.fmul(result, result, flags=_FLAGS)
        if bit == "1":
            result = builder.fmul(result, args[0], flags=_FLAGS)
    return result
