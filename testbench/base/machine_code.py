"""From LLVM's assembly language to the address of a function. Only this file uses llvmlite's JIT.

numba takes a tenth of a second over the smallest function, and a minute over a long formula. What
is generated from a case has its types known, so it goes to LLVM's code generator directly.
"""

import threading
from functools import cache

import llvmlite.binding as llvm

from testbench.base.cache import digest, recalled, remember

ENTRY = "@function"
"""What the one function in a listing is called."""
WORTH_KEEPING = 300
"""Lines. A shorter listing compiles in about the time that it takes to write a file."""
MOST_OPTIMISED = 20_000
"""Lines. Scheduling and register allocation take more than linear time."""

_lock = threading.RLock()
_addresses: dict[str, int] = {}


def address_of(listing: str) -> int:
    """The code stays for as long as the process does."""
    name = f"testbench_{digest(listing, _host())}"
    with _lock:
        if name not in _addresses:
            engine = _engine()
            engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(listing, name)))
            engine.finalize_object()
            _addresses[name] = engine.get_function_address(name)
        return _addresses[name]


def provide(name: str, address: int) -> None:
    """Let listings call a function of ours by name, since its address changes from run to run."""
    llvm.add_symbol(name, address)


def _object_code(listing: str, name: str) -> bytes:
    lines = listing.count("\n")
    if lines >= WORTH_KEEPING and (known := recalled("machine-code", name)):
        return known
    machine = _machine(optimise=lines <= MOST_OPTIMISED)
    module = llvm.parse_assembly(listing.replace(ENTRY, f"@{name}"), _context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    code = machine.emit_object(module)
    if lines >= WORTH_KEEPING:
        remember("machine-code", name, code)
    return code


@cache
def _host() -> tuple[str, str, str, tuple[int, ...]]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM can't tell on every platform
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, llvm.llvm_version_info


def _new_machine(optimise: bool) -> llvm.TargetMachine:
    triple, cpu, features, _ = _host()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=2 if optimise else 0, jit=True
    )


_machine = cache(_new_machine)
_context = cache(llvm.create_context)  # not numba's, which another thread may be using


@cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly("", _context()), _new_machine(False))
