"""What compiling needs of numba that numba does not publish.

Each piece has a test in `tests/base/test_jit.py` or `tests/test_private_parts.py`, which says what
it counts on.
"""

import gc
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import codegen, compiler, serialize
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from testbench.base.cache import digest, made_once, recalled
from testbench.base.progress import compiling

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
NEEDLESS_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "rewrite_semantic_constants",
    "dead_branch_prune",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "inline_overloads",
    "nopython_rewrites",
}
"""They serve parts of Python that loops over arrays have no use for, such as closures."""
_helpers: dict[tuple[Any, ...], Any] = {}


class _HelperCode(codegen.JITCodeLibrary):
    """LLVM code as it was written, to be optimised together with whatever calls it.

    Left to itself numba optimises each function and makes machine code of it, and then does both
    again inside each caller. That is most of its time.
    """

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True


class _EntryCode(_HelperCode):
    """A function with all that it calls, optimised once."""

    unrolled = False

    def finalize(self) -> None:
        module = self._final_module
        own = {each.name for each in module.functions if not each.is_declaration}
        for library in reversed(_callees_first(self, {})):
            if library is not self:
                module.link_in(library._get_module_for_linking(), preserve=True)
        for each in module.functions:
            if not each.is_declaration and each.name not in own:
                each.linkage = "internal"
        tuning = llvm.create_pipeline_tuning_options(3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_interleaving, tuning.loop_unrolling = True, self.unrolled
        builder = llvm.create_pass_builder(self.codegen._tm, tuning)
        builder.getModulePassManager().run(module, builder)
        self._finalize_final_module()


def _callees_first(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    """LLVM links in only what is already called for, so the order matters."""
    if library not in found:
        for each in library._linking_libraries:
            _callees_first(each, found)
        found[library] = None
    return found


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes[:] = [x for x in passes.passes if x[0].name() not in NEEDLESS_PASSES]
        passes.finalize()
        return [passes]


class HelperPipeline(_Compiler):
    """Stops short of machine code."""

    def compile_extra(self, function: Any) -> Any:
        # numba would compile it again for each constant that it is called with.
        self.state.args = tuple(map(numba.types.unliteral, self.state.args))
        if (key := (function, self.state.args)) not in _helpers:
            _helpers[key] = self._compile(function)
        return _helpers[key]

    def _compile(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _HelperCode(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # Callers find a function by its entry point, which must be a built-in, and its own.
        result = result._replace(entry_point=[].clear, metadata=None)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class EntryPipeline:
    """Gives machine code, through our cache. numba's own trusts whatever it finds on the disk."""

    def __init__(self, key: str, unrolled: bool, *given: Any) -> None:
        self.unrolled, self.given, self.result = unrolled, given, None
        _, self.context, _, arguments, *_ = given
        self.key = digest(key, arguments, _VERSIONS, self.context.codegen().magic_tuple())

    def compile_extra(self, function: Any) -> Any:
        if (stored := recalled("compiled", self.key)) is None:
            with compiling(), _without_collections():
                stored = made_once("compiled", self.key, lambda: self._compile(function))
        return self.result or self._load(stored)

    def _compile(self, function: Any) -> bytes:
        pipeline = _Compiler(*self.given)
        pipeline.state.library = code = _EntryCode(self.context.codegen(), function.__qualname__)
        code.unrolled = self.unrolled
        code.enable_object_caching()
        self.result = result = pipeline.compile_extra(function)
        assert not code.has_dynamic_globals, "an address in this process can't be kept"
        return serialize.dumps(result._reduce())

    def _load(self, stored: bytes) -> Any:
        rtsys.initialize(self.context)
        result = compiler.CompileResult._rebuild(self.context, *pickle.loads(stored))
        self.context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


@contextmanager
def _without_collections() -> Iterator[None]:
    """Compiling makes many objects and little garbage, so looking for any is a tenth of it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def bytes_of(kind: Any) -> int:
    """The size of a value of this numba type."""
    context = cpu_target.target_context
    return context.get_abi_sizeof(context.get_value_type(kind))


def version_of(function: Any) -> int:
    """It changes whenever a jitted function is compiled again."""
    return hash(tuple(each.entry_point for each in function.overloads.values()))


def inner_address(function: Any, *examples: Any) -> int:
    """Of `function`, compiled for such arguments, for `call_inner`."""
    kinds = tuple(map(numba.typeof, examples))
    function.compile(kinds)
    result = function.overloads[kinds]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def call_inner(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Call a compiled `f(first, second) -> bool` at its `inner_address`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention, kinds = context.call_conv, signature.args[1:]
        kind = convention.get_function_type(numba.boolean, kinds)
        function = builder.inttoptr(args[0], kind.as_pointer())
        return convention.call_function(builder, function, numba.boolean, kinds, args[1:])[1]

    return numba.boolean(address, first, second), generate
