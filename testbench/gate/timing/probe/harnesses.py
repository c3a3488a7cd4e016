"""Asks Google Benchmark and Catch2 for short runs, and for reports that can be read.

Short runs let the two sides take many turns, which is what cancels the machine's noise.
"""

import mmap
import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

GOOGLE_MIN_SECONDS = "0.01"
"""Google Benchmark runs each benchmark for this long. Before version 1.8 it allows no unit."""
CATCH_OPTIONS = {
    "--benchmark-no-analysis": "",
    "--benchmark-samples": "10",
    "--benchmark-warmup-time": "10",
}
"""Catch2 gets each of these options, unless the command has it already."""

_SIMPLE_COMMAND = re.compile(r"""(?:"[^"]*"|'[^']*'|[^;&|()\n"'])+""")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"'])+""")
_CATCH_OUTPUT_OPTION = re.compile(rf"\s(-r|--reporter|-o|--out)[\s=]+{_WORD.pattern}")
_BEFORE_PROGRAM = re.compile(r"\w+=.*|env|exec|time|nice")


def google_variables(reports: Path) -> dict[str, str]:
    """Return the variables that reach a Google Benchmark program, even under a script."""
    return {
        "BENCHMARK_OUT": str(reports / "google.json"),
        "BENCHMARK_OUT_FORMAT": "json",
        "BENCHMARK_MIN_TIME": os.environ.get("BENCHMARK_MIN_TIME", GOOGLE_MIN_SECONDS),
    }


def with_catch_options(text: str, folder: Path, reports: Path) -> str:
    """Return a command line in which each Catch2 program saves XML in `reports`."""

    def rewrite(part: re.Match[str]) -> str:
        nonlocal folder
        words = [word for word in _WORD.finditer(part[0]) if not _BEFORE_PROGRAM.fullmatch(word[0])]
        names = [word[0].strip("\"'") for word in words]
        if len(names) > 1 and names[0] == "cd":
            folder /= names[1]
        if not (names and _is_catch_program(names[0], folder)):
            return part[0]
        options = ["--reporter", "xml", "--out", str(reports / f"catch-{part.start():06}.xml")]
        for option, value in CATCH_OPTIONS.items():
            if option not in part[0]:
                options += filter(None, (option, value))
        quoted = subprocess.list2cmdline(options) if os.name == "nt" else shlex.join(options)
        end = words[0].end()
        return f"{part[0][:end]} {quoted}{_CATCH_OUTPUT_OPTION.sub('', part[0][end:])}"

    return _SIMPLE_COMMAND.sub(rewrite, text)


def _is_catch_program(name: str, folder: Path) -> bool:
    """Return whether a compiled program holds the name of one of Catch2's options, or links it."""
    program = shutil.which(folder / name if Path(name).name != name else name)
    if not program:
        return False
    with (
        suppress(OSError, ValueError),
        Path(program).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        marks = b"--benchmark-warmup-time\0", b"libCatch2.so"
        return any(content.find(mark) >= 0 for mark in marks)
    return False
