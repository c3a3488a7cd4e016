"""This module turns a listing in LLVM's assembly language into the address of a function.

numba takes a tenth of a second over the smallest function, and a minute over a long formula. Code
that is generated from a case has known types, so it goes to LLVM's code generator directly. Only
this file uses llvmlite's JIT.
"""

import threading
from functools import cache

import llvmlite.binding as llvm

from testbench.base.cache import digest, load_cached, store_cached

ENTRY = "@function"
"""Every listing defines one function, and gives it this name."""
MIN_CACHED_LINES = 300
"""A shorter listing compiles in about the time that it takes to write a file."""
MAX_OPTIMISED_LINES = 20_000
"""A longer listing is not optimised: scheduling and register allocation are worse than linear."""

_lock = threading.RLock()
_addresses: dict[str, int] = {}


def address_of(listing: str) -> int:
    """Compile a listing and return its function's address, which lasts as long as the process."""
    name = f"testbench_{digest(listing, _host())}"
    with _lock:
        if name not in _addresses:
            engine = _engine()
            engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(listing, name)))
            engine.finalize_object()
            _addresses[name] = engine.get_function_address(name)
        return _addresses[name]


def register_symbol(name: str, address: int) -> None:
    """Let listings call a function of ours by name, since its address changes from run to run."""
    llvm.add_symbol(name, address)


def _object_code(listing: str, name: str) -> bytes:
    """Return an object file that defines the listing's function as `name`, cached if it is long."""
    line_count = listing.count("\n")
    should_cache = line_count >= MIN_CACHED_LINES
    if should_cache and (cached := load_cached("machine-code", name)):
        return cached
    machine = _shared_machine(optimise=line_count <= MAX_OPTIMISED_LINES)
    module = llvm.parse_assembly(listing.replace(ENTRY, f"@{name}"), _context())
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    code = machine.emit_object(module)
    if should_cache:
        store_cached("machine-code", name, code)
    return code


@cache
def _host() -> tuple[str, str, str, tuple[int, ...]]:
    """Return the target triple, the processor's name and features, and LLVM's version."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # On some platforms LLVM can't list the features.
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, llvm.llvm_version_info


def _new_machine(optimise: bool) -> llvm.TargetMachine:
    triple, cpu, features, _ = _host()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=2 if optimise else 0, jit=True
    )


_shared_machine = cache(_new_machine)
# This is separate from numba's context, which another thread may be using.
_context = cache(llvm.create_context)


@cache
def _engine() -> llvm.ExecutionEngine:
    """Return the one engine that links all the object files of this process."""
    empty_module = llvm.parse_assembly("", _context())
    return llvm.create_mcjit_compiler(empty_module, _new_machine(optimise=False))
