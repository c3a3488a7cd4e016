"""A bundle is a named tuple that compiled functions pass to each other by its address.

numba passes a tuple as all its machine words, some ninety for a dozen arrays, and writes code to
take them apart and put them together at every call. That code takes longer to compile than the
numerics. numba has no type annotations, so its objects are `Any` here.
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


class _BundleType(types.Type):
    """The numba type of a pointer to a named tuple, whose own type is `contents`."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"&{contents}")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return digest(self.name), ()


def bundle(tuple_class: Class) -> Class:
    """Make compiled code take instances of this `NamedTuple` class by address.

    Compiled code may read the fields of a bundle, but may not make, keep or return one.
    """

    @typeof_impl.register(tuple_class)
    def _(value: Any, context: Any) -> _BundleType:
        return _BundleType(typeof_impl.dispatch(tuple)(value, context))

    return tuple_class


@register_model(_BundleType)
class _PointerModel(models.PrimitiveModel):
    """Tells numba that a bundle is represented by a single pointer."""

    def __init__(self, manager: Any, bundle_type: _BundleType) -> None:
        pointer_type = manager.lookup(bundle_type.contents).get_value_type().as_pointer()
        super().__init__(manager, bundle_type, pointer_type)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    """Tells numba the type of each field of a bundle."""

    key = _BundleType

    def generic_resolve(self, bundle_type: _BundleType, name: str) -> Any:
        contents = bundle_type.contents
        return dict(zip(contents.fields, contents, strict=True)).get(name)


@lower_getattr_generic(_BundleType)
def _load_field(
    context: Any, builder: Any, bundle_type: _BundleType, address: Any, name: str
) -> Any:
    """Emit the load of a field, and tell LLVM that the field never changes."""
    index = bundle_type.contents.fields.index(name)
    value = builder.load(cgutils.gep_inbounds(builder, address, 0, index))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@unbox(_BundleType)
def _unbox_bundle(bundle_type: _BundleType, argument: Any, unboxer: Any) -> Any:
    """Emit the code that turns a Python argument, a tuple or a pinned address, into a pointer."""
    builder = unboxer.builder
    pointer_type = unboxer.context.get_value_type(bundle_type)
    address = cgutils.alloca_once(builder, pointer_type)
    failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
    check_type = ir.FunctionType(ir.IntType(32), [argument.type])
    is_integer = cgutils.get_or_insert_function(builder.module, check_type, "PyIndex_Check")
    is_pinned = cgutils.is_not_null(builder, builder.call(is_integer, [argument]))
    with builder.if_else(is_pinned) as (then, otherwise):
        with then:
            raw_pointer = unboxer.pyapi.long_as_voidptr(argument)
            builder.store(builder.bitcast(raw_pointer, pointer_type), address)
        with otherwise:
            unboxed = unboxer.unbox(bundle_type.contents, argument)
            # Cleaning up this early is safe, because the tuple keeps its contents alive.
            if unboxed.cleanup:
                unboxed.cleanup()
            builder.store(cgutils.alloca_once_value(builder, unboxed.value), address)
            builder.store(unboxed.is_error, failed)
    return NativeValue(builder.load(address), builder.load(failed))


class _PinnedAddress(int):
    """The address of an unboxed bundle, which keeps alive the memory that it points to."""

    owners: tuple[Any, ...]


def pin_bundle(value: Any) -> Any:
    """Unbox a bundle once, and return an address that a compiled entry point takes in its place.

    Otherwise the bundle's arrays are unboxed at every call, which takes microseconds. A value that
    is not a bundle is returned unchanged.
    """
    numba_type = typeof(value)
    if not isinstance(numba_type, _BundleType):
        return value
    fields = value._make(map(pin_bundle, value))
    dispatcher: Any = _copy_to_buffer
    context = dispatcher.targetctx
    size = context.get_abi_sizeof(context.get_value_type(numba_type.contents))
    buffer = np.empty(size, np.uint8)
    dispatcher.compile((numba_type, typeof(buffer)))(fields, buffer)
    address = _PinnedAddress(buffer.ctypes.data)
    address.owners = fields, buffer
    return address


@intrinsic
def _store_in_buffer(typing_context: Any, source: Any, buffer: Any) -> Any:
    """Store the unboxed contents of the bundle `source` in an array of bytes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = context.make_array(buffer)(context, builder, args[1]).data
        builder.store(builder.load(args[0]), builder.bitcast(target, args[0].type))

    return types.void(source, buffer), generate


@compiled()
def _copy_to_buffer(source: Any, buffer: Any) -> None:
    _store_in_buffer(source, buffer)
