"""Named tuples that compiled functions hand each other by their address.

numba passes a tuple as all its words, some ninety for a dozen arrays, and writes code to take them
apart and put them together at every call. That code takes longer to compile than the numerics.
"""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from testbench.base.cache import digest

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
    whole = c.unbox(kind.contents, given)
    return NativeValue(
        cgutils.alloca_once_value(c.builder, whole.value), whole.is_error, whole.cleanup
    )
