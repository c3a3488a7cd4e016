"""Which programs and shared libraries this process uses, and those that it starts.

Python tells of the programs that it starts itself. glibc's loader, when asked, writes down every
program and library of the processes further down, as under a shell script.
"""

import ctypes
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_LOGGED = re.compile(r"\t(calling init|initialize program): (.+)")


class Loads:
    def __init__(self, logs: str | None) -> None:
        """`logs` is a folder for the loader's notes. With none, other processes go unwatched."""
        self.logs, self.watching = logs, False
        self.asking = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{logs}/process"}
        self.programs: set[str] = set()
        self.folders, self.paths = {str(Path.cwd())}, {os.environ.get("PATH", "")}
        """That the other processes were started with, for names that are not whole paths."""
        if logs:
            self._watch(True)
            sys.addaudithook(self._hear)

    def _watch(self, on: bool) -> None:
        self.watching = on
        for name, value in self.asking.items():
            if on:
                os.environ[name] = value
            else:
                os.environ.pop(name, None)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Taking notes costs time, and the untimed call has shown what a benchmark runs."""
        self._watch(False)
        try:
            yield
        finally:
            self._watch(bool(self.logs))

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event not in ("subprocess.Popen", "os.system") or not self.watching:
            return
        program, _, folder, environment = details if details[1:] else ("sh", (), None, None)
        if isinstance(environment, dict):
            environment.update(self.asking)
        folder = str(Path(os.fsdecode(folder or ".")).absolute())
        path = os.pathsep.join(os.get_exec_path(environment))
        self.folders.add(folder)
        self.paths.add(path)
        if program:
            self.programs.update(_found(os.fsdecode(program), folder, path))

    def seen(self) -> dict[str, object]:
        notes = list(Path(self.logs).iterdir()) if self.logs else []
        logged = {x for note in notes for x in _LOGGED.findall(os.fsdecode(note.read_bytes()))}
        files = {
            file
            for _, name in logged
            for folder in self.folders
            for path in self.paths
            for file in _found(name, folder, path)
        }
        return {
            "binaries": sorted(files | self.programs | _libraries()),
            "starts_programs": bool(self.programs or notes),
            "sees_into_programs": bool(notes),
        }


def _found(name: str, folder: str, path: str) -> list[str]:
    """The file that a program or a library of this name is, if there is one."""
    search = os.pathsep.join(str(Path(folder, each)) for each in path.split(os.pathsep))
    file = Path(folder, name) if os.sep in name else shutil.which(name, path=search)
    return [str(Path(file).resolve())] if file and Path(file).is_file() else []


def _libraries() -> set[str]:
    """Those that this process has loaded, where the system tells."""
    if sys.platform == "darwin":
        system = ctypes.CDLL(None)
        system._dyld_get_image_name.restype = ctypes.c_char_p
        names = map(system._dyld_get_image_name, range(system._dyld_image_count()))
        return {str(Path(os.fsdecode(name)).resolve()) for name in names}
    with suppress(OSError):
        lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
        regions = (line.split(maxsplit=5) for line in lines)
        code = (each[-1] for each in regions if "x" in each[1] and each[-1].startswith("/"))
        return {file.removesuffix(" (deleted)") for file in code}
    return set()
