"""Records what a reader needs to reproduce a study."""

import os
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import testbench

LIBRARIES = ("numpy", "scipy", "numba")
"""Results depend on the versions of these libraries."""


def provenance(command: str) -> dict[str, str]:
    """Return the date, versions, hardware, commit and command, without any that is empty."""
    versions = [f"testbench {testbench.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {metadata.version(name)}" for name in LIBRARIES]
    facts = {
        "date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "versions": ", ".join(versions),
        "hardware": hardware(),
        "commit": _commit(),
        "command": command,
    }
    return {name: fact for name, fact in facts.items() if fact}


def hardware() -> str:
    """Return the processor, the number of cores and the operating system, in one line."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if "model name" in line).partition(":")[2].strip()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}"


def _commit() -> str:
    """Return the commit of the current directory's repository, where the user's cases are."""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12"]
    with suppress(OSError, subprocess.SubprocessError):
        process = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
        return process.stdout.strip()
    return "not run in a git repository"
