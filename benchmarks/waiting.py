"""How long does a new user wait, beside an earlier commit?

    python benchmarks/waiting.py [PART ...] [--against c1ca45d] [--rounds 1] [--again]

Each command starts with an empty cache. The two versions take turns, and the best time counts. CPU
time is that of all the command's processes. With --again, what is timed is a second call, with the
cache that the first left. By default the parts are gci, verify, advise, solve-ivp and report.
"""

import argparse
import io
import os
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]
SERIES = """span = [0, 1]
[derivatives]
y = "-y + 1e-4*sum(sin(n*y + t), n, 1, {})"
[initial]
y = 1
"""
TERMS = 330, 1100, 3300
SOLVE_IVP = """import testbench as tb
from scipy.integrate import solve_ivp

f = lambda t, y, mu: [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]
solution = solve_ivp(f, (0, 5), [2, 0], args=(4,))
print(tb.verify(tb.Case(f, (0, 5), [2, 0], args=(4,)), solution, within=1e-3))
"""
ROBERTSON = """import testbench as tb

def rates(t, y):
    slow, medium, fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return [medium - slow, slow - medium - fast, fast]

case = tb.Case(rates, (0, 40), [1, 0, 0])
"""
FILES = {
    "check_solve_ivp.py": SOLVE_IVP,
    "robertson.py": ROBERTSON,
    **{f"series-{count}.toml": SERIES.format(count) for count in TERMS},
}
EXAMPLES = "solvers/grids.csv", "solvers/steppers.py", "models.py"
COMMANDS = {
    "gci": ["gci grids.csv --dimensions 2"],
    "verify": ["verify --stepper steppers.py:rk4 --order 4"],
    "advise": ["advise models.py:epidemic"],
    "solve-ivp": ["check_solve_ivp.py"],
    "report": ["report"],
    "advise-others": ["advise robertson.py:case", "advise pendulum"],
    "solve": [
        f"solve {name}" for name in ("hanging-spring", "bouncing-ball", "arenstorf", "hires")
    ],
    "terms": [f"solve series-{count}.toml" for count in TERMS],
}
"""Each is a script, or the arguments of `testbench`."""
DEFAULT_PARTS = ["gci", "verify", "advise", "solve-ivp", "report"]


class Times(NamedTuple):
    wall: float
    cpu: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(code: Path, command: str, calls: int) -> Times:
    """Return the times of the last of several calls, of which the first has an empty cache."""
    arguments = [command] if command in FILES else ["-m", "testbench", *command.split()]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for name in EXAMPLES:
            shutil.copy(CHECKOUT / "examples" / name, folder)
        caches = dict.fromkeys(("TESTBENCH_CACHE", "NUMBA_CACHE_DIR"), str(Path(folder, "cache")))
        for _ in range(calls):
            started, cpu_before = time.perf_counter(), children_cpu_seconds()
            done = subprocess.run(
                [sys.executable, *arguments],
                cwd=folder,
                env={**os.environ, **caches, "PYTHONPATH": str(code)},
                capture_output=True,
                text=True,
            )
            times = Times(time.perf_counter() - started, children_cpu_seconds() - cpu_before)
            if done.returncode:
                sys.exit(f"{command} failed with the code in {code}:\n{done.stderr}")
        return times


def comparison(name: str, before: list[float], now: list[float]) -> str:
    return f"{name}{min(before):7.2f} s to{min(now):7.2f} s, {min(now) / min(before):.2f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=DEFAULT_PARTS, help=", ".join(COMMANDS))
    parser.add_argument("--against", default="c1ca45d")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--again", action="store_true")
    asked = parser.parse_args()
    for part in set(asked.parts) - COMMANDS.keys():
        parser.error(f"unknown part '{part}'. The parts are {', '.join(COMMANDS)}.")
    archive = subprocess.check_output(["git", "archive", asked.against], cwd=CHECKOUT)
    with tempfile.TemporaryDirectory() as earlier, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(earlier, filter="data")
        sides = Path(earlier), CHECKOUT
        for side in sides:  # as an install does
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", side / "testbench"], check=True
            )
        calls = 2 if asked.again else 1
        for command in (each for part in asked.parts for each in COMMANDS[part]):
            rounds = [
                [time_command(side, command, calls) for side in sides] for _ in range(asked.rounds)
            ]
            before, now = zip(*rounds, strict=True)
            wall = comparison("wall", [each.wall for each in before], [each.wall for each in now])
            cpu = comparison("CPU", [each.cpu for each in before], [each.cpu for each in now])
            print(f"{command:44}{wall};  {cpu}", flush=True)


if __name__ == "__main__":
    main()
