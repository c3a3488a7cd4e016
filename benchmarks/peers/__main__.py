"""The testbench beside its peers, on the same work in one run.

    tox -e peers [-- series odes daes tanks start]

Each ratio is the other's time over the testbench's, so above 1 the testbench is ahead.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from testbench.problems.catalogue import built_in_cases
from testbench.studies.provenance import hardware


def start():
    """A new case has equations that have never been compiled; the steppers have been."""
    text = built_in_cases()["drag-projectile"].read_text("utf-8")

    def seconds(*words):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "testbench", *words], check=True, capture_output=True)
        return time.perf_counter() - started

    def new(folder):
        path = Path(folder, "new.toml")
        path.write_text(text.replace('"-g - ', f'"-g*{1 + random.random() / 100} - '), "utf-8")
        return seconds("solve", str(path))

    with tempfile.TemporaryDirectory() as folder:
        print("\na fresh process, best of 5")
        print(f"  --help               {min(seconds('--help') for _ in range(5)):.2f} s")
        known = min(seconds("solve", "bouncing-ball") for _ in range(5))
        print(f"  solve, a known case  {known:.2f} s")
        print(f"  solve, a new case    {min(new(folder) for _ in range(5)):.2f} s")


print(hardware())
for part in sys.argv[1:] or ["series", "odes", "daes", "tanks", "start"]:
    start() if part == "start" else __import__(part).main()
