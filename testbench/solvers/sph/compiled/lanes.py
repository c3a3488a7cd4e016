"""Eight numbers side by side, one for each of eight particles, with the arithmetic of a float.

So a formula is written once, as for one particle, and is compiled to vector instructions.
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

from testbench.solvers.sph.compiled.layout import FAST, LANES

Lanes = Any
"""In compiled code. A float that meets one is spread over all the lanes."""
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FLAGS = sorted(FAST)


class _LanesType(types.Type):
    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float) else None


lanes_type = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)

    def get_data_type(self) -> Any:
        """In memory, where numba does not align it as a vector would need."""
        return ir.ArrayType(ir.DoubleType(), LANES)

    get_return_type = get_data_type

    def as_data(self, builder: Any, value: Any) -> Any:
        each = [builder.extract_element(value, ir.IntType(32)(n)) for n in range(LANES)]
        return cgutils.pack_array(builder, each)

    def from_data(self, builder: Any, value: Any) -> Any:
        return _vector(builder, cgutils.unpack_tuple(builder, value, LANES))

    as_return, from_return = as_data, from_data


def _vector(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(VECTOR, ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


@lower_cast(types.Number, _LanesType)
def _spread(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _vector(builder, [context.cast(builder, value, source, types.float64)] * LANES)


def _define(function: Any, arity: int, generate: Callable[..., Any]) -> None:
    """Let `function` take lanes, or a mixture of lanes and numbers."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, keywords: Any) -> Any:
            return lanes_type(*args) if lanes_type in args and len(args) == arity else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typed = zip(args, signature.args, strict=True)
        return generate(builder, *(context.cast(builder, *each, lanes_type) for each in typed))

    infer_global(function, types.Function(Template))
    mixed = [(_LanesType, types.Number), (types.Number, _LanesType)] if arity == 2 else []
    for kinds in [(_LanesType,) * arity, *mixed]:
        lower_builtin(function, *kinds)(lower)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, *args: getattr(builder, name)(*args, flags=_FLAGS)


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, value: Any) -> Any:
        kind, full = ir.FunctionType(VECTOR, [VECTOR]), f"llvm.{name}.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full), [value])

    return call


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _instruction(_code))
    _define(getattr(operator, f"i{_name}"), 2, _instruction(_code))
_define(operator.neg, 1, _instruction("fneg"))
_define(math.sqrt, 1, _llvm("sqrt"))
_define(np.rint, 1, _llvm("rint"))
_define(max, 2, _choice(">"))
_define(min, 2, _choice("<"))


@infer_global(operator.pow)
class _Power(AbstractTemplate):
    """To a whole power that is written out in the source."""

    prefer_literal = True

    def generic(self, args: Any, keywords: Any) -> Any:
        whole = args[0] == lanes_type and isinstance(args[1], types.IntegerLiteral)
        return lanes_type(*args) if whole else None


@lower_builtin(operator.pow, _LanesType, types.IntegerLiteral)
def _power(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    result = args[0]
    for bit in f"{signature.args[1].literal_value:b}"[1:]:
        result = builder.fmul(result, result, flags=_FLAGS)
        result = builder.fmul(result, args[0], flags=_FLAGS) if bit == "1" else result
    return result
