"""How long does a new user wait, beside an earlier commit?

    python benchmarks/waiting.py [solve] [terms] [report] [--against f20be4b] [--rounds 1]

Each command starts with an empty cache. The two versions take turns, and the best time counts.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SERIES = """span = [0, 1]
[derivatives]
y = "-y + 1e-4*sum(sin(n*y + t), n, 1, {})"
[initial]
y = 1
"""
TERMS = 330, 1100, 3300
COMMANDS = {
    "solve": [
        ["solve", name] for name in ("hanging-spring", "bouncing-ball", "arenstorf", "hires")
    ],
    "terms": [["solve", f"series-{count}.toml"] for count in TERMS],
    "report": [["report"]],
}


def seconds(code: Path, words: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for count in TERMS:
            Path(folder, f"series-{count}.toml").write_text(SERIES.format(count))
        caches = dict.fromkeys(("TESTBENCH_CACHE", "NUMBA_CACHE_DIR"), str(Path(folder, "cache")))
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "testbench", *words],
            cwd=folder,
            env={**os.environ, **caches, "PYTHONPATH": str(code)},
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(COMMANDS))
    parser.add_argument("--against", default="f20be4b")
    parser.add_argument("--rounds", type=int, default=1)
    asked = parser.parse_args()
    archive = subprocess.check_output(["git", "archive", asked.against], cwd=CHECKOUT)
    with tempfile.TemporaryDirectory() as earlier, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(earlier, filter="data")
        sides = Path(earlier), CHECKOUT
        for side in sides:  # as an install does
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", side / "testbench"], check=True
            )
        for words in (each for part in asked.parts for each in COMMANDS[part]):
            rounds = [[seconds(side, words) for side in sides] for _ in range(asked.rounds)]
            then, now = map(min, zip(*rounds, strict=True))
            print(
                f"{' '.join(words):24}{then:7.1f} s to{now:6.1f} s, {now / then:.2f}×", flush=True
            )


if __name__ == "__main__":
    main()
