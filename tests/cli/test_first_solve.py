import os
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_what_is_compiled_ahead_is_what_the_solve_needs(tmp_path):
    def compiled_after(*arguments):
        env = os.environ | {"TESTBENCH_CACHE": str(tmp_path)}
        subprocess.run([sys.executable, "-m", *arguments], env=env, check=True, capture_output=True)
        return set((tmp_path / "compiled").glob("*.pickle"))

    ahead = compiled_after("testbench.api.ahead", "arenstorf")
    assert len(ahead) == 3  # a Runge–Kutta stepper, the Taylor one, and arrival at a break point
    assert compiled_after("testbench", "solve", "arenstorf") == ahead
