"""The project's own benchmarks stay out of the default run, so see here that they still work."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_every_benchmark_runs():
    command = [sys.executable, "-m", "pytest", "tests/benchmarks", "-q", "--benchmark-disable"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout
