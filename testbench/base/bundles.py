"""Named tuples that compiled functions hand each other by their address.

numba passes a tuple as all its words, some ninety for a dozen arrays, and writes code to take them
apart and put them together at every call. That code takes longer to compile than the numerics.
"""

from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from testbench.base.cache import digest
from testbench.base.jit import compiled

Class = TypeVar("Class", bound=type)


class _Bundle(types.Type):
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"&{contents}")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return digest(self.name), ()


def bundle(kind: Class) -> Class:
    """Compiled code may read the fields of this `NamedTuple`, but not make, keep or return one."""

    @typeof_impl.register(kind)
    def _(value: Any, context: Any) -> Any:
        return _Bundle(typeof_impl.dispatch(tuple)(value, context))

    return kind


@register_model(_Bundle)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Bundle) -> None:
        super().__init__(manager, kind, manager.lookup(kind.contents).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Bundle

    def generic_resolve(self, kind: _Bundle, name: str) -> Any:
        return dict(zip(kind.contents.fields, kind.contents, strict=True)).get(name)


@lower_getattr_generic(_Bundle)
def _field(context: Any, builder: Any, kind: _Bundle, address: Any, name: str) -> Any:
    index = kind.contents.fields.index(name)
    value = builder.load(cgutils.gep_inbounds(builder, address, 0, index))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@unbox(_Bundle)
def _unbox(kind: _Bundle, given: Any, c: Any) -> Any:
    builder, pointer = c.builder, c.context.get_value_type(kind)
    address = cgutils.alloca_once(builder, pointer)
    failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
    check = ir.FunctionType(ir.IntType(32), [given.type])
    is_number = cgutils.get_or_insert_function(builder.module, check, "PyIndex_Check")
    is_pinned = cgutils.is_not_null(builder, builder.call(is_number, [given]))
    with builder.if_else(is_pinned) as (then, otherwise):
        with then:
            builder.store(builder.bitcast(c.pyapi.long_as_voidptr(given), pointer), address)
        with otherwise:
            whole = c.unbox(kind.contents, given)
            if whole.cleanup:  # early, but the tuple keeps its contents alive
                whole.cleanup()
            builder.store(cgutils.alloca_once_value(builder, whole.value), address)
            builder.store(whole.is_error, failed)
    return NativeValue(builder.load(address), builder.load(failed))


class _Pinned(int):
    """The address of a bundle's words."""

    kept: tuple[Any, ...]


def pinned(value: Any) -> Any:
    """What a compiled function's own entry point takes in place of a bundle, and reads at once.

    Taking a bundle's arrays apart is otherwise done at each call, and takes microseconds.
    """
    if not isinstance(kind := typeof(value), _Bundle):
        return value
    fields = value._make(map(pinned, value))
    copy: Any = _copy
    context = copy.targetctx
    words = np.empty(context.get_abi_sizeof(context.get_value_type(kind.contents)), np.uint8)
    copy.compile((kind, typeof(words)))(fields, words)
    address = _Pinned(words.ctypes.data)
    address.kept = fields, words
    return address


@intrinsic
def _store(typing: Any, source: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = context.make_array(words)(context, builder, args[1]).data
        builder.store(builder.load(args[0]), builder.bitcast(target, args[0].type))

    return types.void(source, words), generate


@compiled()
def _copy(source: Any, words: Any) -> None:
    _store(source, words)
