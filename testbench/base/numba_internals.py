"""This module holds the uses of numba's unpublished interfaces that compiling needs.

Each piece has a test in `tests/base/test_jit.py` or `tests/test_private_parts.py`, which says what
it counts on.
"""

import pickle
import sys
from typing import Any, Literal

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import codegen, compiler, serialize
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from testbench.base.cache import digest, load_cached, load_or_make
from testbench.base.collector import garbage_collection_paused
from testbench.base.progress import compiling

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
SKIPPED_PASSES = {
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
"""These passes serve parts of Python that loops over arrays don't use, such as closures."""
Loops = Literal["plain", "vectorised", "unrolled"]
"""How far loops are optimised. Each level adds to the last, and takes longer to compile."""
_compiled_callees: dict[tuple[Any, ...], Any] = {}
_entry_keys: dict[Any, str] = {}


class _CalleeLibrary(codegen.JITCodeLibrary):
    """A library of unoptimised LLVM code, which is optimised together with whatever calls it.

    Left to itself numba optimises each function and makes machine code of it, and then does both
    again inside each caller. That takes most of its compile time.
    """

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True


class _EntryLibrary(_CalleeLibrary):
    """A library that links a function with all that it calls, and optimises them once."""

    loops: Loops

    def finalize(self) -> None:
        module = self._final_module
        exported = {function.name for function in module.functions if not function.is_declaration}
        for library in reversed(_callees_first(self, {})):
            if library is not self:
                module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.name not in exported:
                function.linkage = "internal"
        tuning = llvm.create_pipeline_tuning_options(3)
        tuning.loop_vectorization = self.loops != "plain"
        tuning.slp_vectorization = False
        tuning.loop_unrolling = tuning.loop_interleaving = self.loops == "unrolled"
        builder = llvm.create_pass_builder(self.codegen._tm, tuning)
        builder.getModulePassManager().run(module, builder)
        self._finalize_final_module()


def _callees_first(library: Any, ordered: dict[Any, None]) -> dict[Any, None]:
    """Add a library to `ordered`, after every library that it calls, and return `ordered`.

    The order matters because LLVM links in only the functions that are already called for.
    """
    if library not in ordered:
        for callee in library._linking_libraries:
            _callees_first(callee, ordered)
        ordered[library] = None
    return ordered


class _ReducedCompiler(compiler.CompilerBase):
    """numba's nopython compiler, without the `SKIPPED_PASSES`."""

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes[:] = [
            (compiler_pass, description)
            for compiler_pass, description in manager.passes
            if compiler_pass.name() not in SKIPPED_PASSES
        ]
        manager.finalize()
        return [manager]


class CalleePipeline(_ReducedCompiler):
    """A pipeline that stops at LLVM code, for a function that only compiled code calls."""

    def compile_extra(self, function: Any) -> Any:
        # Otherwise numba would compile the function again for each constant argument.
        self.state.args = tuple(map(numba.types.unliteral, self.state.args))
        key = function, self.state.args
        if key not in _compiled_callees:
            _compiled_callees[key] = self._compile(function)
        return _compiled_callees[key]

    def _compile(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _CalleeLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # Callers find a function by its entry point, which must be a distinct built-in function.
        result = result._replace(entry_point=[].clear, metadata=None)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class ColdCalleePipeline(CalleePipeline):
    """A pipeline for a callee that LLVM is to keep small, and to leave out of its callers."""

    def _compile(self, function: Any) -> Any:
        result = super()._compile(function)
        compiled = result.library.get_function(result.fndesc.llvm_func_name)
        compiled.add_function_attribute("cold")
        compiled.add_function_attribute("optsize")
        return result


class EntryPipeline:
    """A pipeline that gives machine code, through the testbench's cache.

    numba's own cache is not used, because it trusts whatever it finds on the disk.
    """

    def __init__(self, key: str, loops: Loops, *compiler_args: Any) -> None:
        self.loops = loops
        self.compiler_args = compiler_args
        self.result = None
        _, self.context, _, argument_types, *_ = compiler_args
        self.key = _entry_key(key, argument_types, self.context)

    def compile_extra(self, function: Any) -> Any:
        stored = load_cached("compiled", self.key)
        if stored is None:
            with compiling(), garbage_collection_paused():
                stored = load_or_make("compiled", self.key, lambda: self._compile(function))
        return self.result or self._load(stored)

    def _compile(self, function: Any) -> bytes:
        """Compile the function, keep it as `self.result`, and return it serialised."""
        library = _EntryLibrary(self.context.codegen(), function.__qualname__)
        library.loops = self.loops
        library.enable_object_caching()
        pipeline = _ReducedCompiler(*self.compiler_args)
        pipeline.state.library = library
        result = pipeline.compile_extra(function)
        self.result = result
        assert not library.has_dynamic_globals, "an address in this process can't be cached"
        return serialize.dumps(result._reduce())

    def _load(self, stored: bytes) -> Any:
        rtsys.initialize(self.context)
        result = compiler.CompileResult._rebuild(self.context, *pickle.loads(stored))
        self.context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def _entry_key(key: str, argument_types: tuple[Any, ...], context: Any) -> str:
    return digest(key, argument_types, _VERSIONS, context.codegen().magic_tuple())


def is_compiled(function: Any, *examples: Any) -> bool:
    """Return whether an entry point, which has one signature, is compiled or in the cache."""
    if function.overloads:
        return True
    if function not in _entry_keys:
        key, _ = function._compiler.pipeline_class.args
        argument_types = tuple(map(numba.typeof, examples))
        _entry_keys[function] = _entry_key(key, argument_types, function.targetctx)
    return load_cached("compiled", _entry_keys[function]) is not None


def size_in_bytes(numba_type: Any) -> int:
    """Return the size in bytes of a value of this numba type."""
    context = cpu_target.target_context
    return context.get_abi_sizeof(context.get_value_type(numba_type))


def compilation_id(function: Any) -> int:
    """Return a number that changes whenever a jitted function is compiled again."""
    return hash(tuple(overload.entry_point for overload in function.overloads.values()))


def native_address(function: Any, *examples: Any) -> int:
    """Compile `function` for arguments like `examples`. Return an address for `call_at_address`."""
    argument_types = tuple(map(numba.typeof, examples))
    function.compile(argument_types)
    result = function.overloads[argument_types]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def call_at_address(typing_context: Any, address: Any, first: Any, second: Any) -> Any:
    """Call a compiled `f(first, second) -> bool` at its `native_address`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention = context.call_conv
        argument_types = signature.args[1:]
        function_type = convention.get_function_type(numba.boolean, argument_types)
        function = builder.inttoptr(args[0], function_type.as_pointer())
        _, result = convention.call_function(
            builder, function, numba.boolean, argument_types, args[1:]
        )
        return result

    return numba.boolean(address, first, second), generate
