"""This module defines a numba type that holds several numbers and has the arithmetic of a float.

There is one lane for each of several particles. So a formula is written once, as for one particle,
and is compiled to vector instructions. A comparison gives 1 in the lanes where it holds, or else 0.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from testbench.solvers.sph.compiled.layout import FASTMATH_FLAGS


def has_avx512() -> bool:
    """Return whether numba compiles for AVX-512, which `NUMBA_CPU_FEATURES` may rule out."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten() if config.ENABLE_AVX else ""
    return "+avx512f" in features.split(",")


LANES = 8 if has_avx512() else 4
"""This many numbers fill a register. With more, the sums of a loop would spill into memory."""
Lanes = Any
"""This marks such values in compiled code. A float that meets one is broadcast to all lanes."""
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
INT32 = ir.IntType(32)
_FLAGS = sorted(FASTMATH_FLAGS)


class _LanesType(types.Type):
    """This is numba's type for `Lanes`. A variable that starts as a float may become one."""

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float) else None


lanes_type = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    """Lanes are one LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def repeated(builder: Any, value: Any) -> Any:
    """Emit a vector with one scalar in every lane."""
    single = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(INT32, LANES)(None))


@lower_cast(types.Number, _LanesType)
@lower_cast(types.Boolean, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Emit lanes that all hold one number."""
    return repeated(builder, context.cast(builder, value, source, types.float64))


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


def _comparison(comparison: str) -> Callable[..., Any]:
    """Return a generator of `a <comparison> b`, as 1 or 0 in each lane."""
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(comparison, a, b), VECTOR)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload(getattr(operator, _name), 2, _instruction(_code))
    _overload(getattr(operator, f"i{_name}"), 2, _instruction(_code))
_overload(operator.neg, 1, _instruction("fneg"))
_overload(math.sqrt, 1, _llvm_intrinsic("sqrt"))
_overload(np.rint, 1, _llvm_intrinsic("rint"))
_overload(operator.gt, 2, _comparison(">"))
_overload(operator.lt, 2, _comparison("<"))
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
