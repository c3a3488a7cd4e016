"""Records the programs and shared libraries that this process, and those under it, use.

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

_LOADER_LINE = re.compile(r"\t(?:calling init|initialize program): (.+)")


class BinaryWatcher:
    """Watches which binaries are loaded and started."""

    def __init__(self, log_folder: str | None) -> None:
        """`log_folder` is for the loader's logs. Without one, other processes are not watched."""
        self.log_folder = log_folder
        self.watching = False
        self.loader_variables = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{log_folder}/process"}
        self.programs: set[str] = set()
        # The loader may log a relative name, so keep each folder and PATH that a process had.
        self.working_folders = {str(Path.cwd())}
        self.search_paths = {os.environ.get("PATH", "")}
        if log_folder:
            self._set_watching(True)
            sys.addaudithook(self._on_audit_event)

    def _set_watching(self, watching: bool) -> None:
        self.watching = watching
        for name, value in self.loader_variables.items():
            if watching:
                os.environ[name] = value
            else:
                os.environ.pop(name, None)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop watching, which costs time, once the untimed call has shown what is run."""
        self._set_watching(False)
        try:
            yield
        finally:
            self._set_watching(bool(self.log_folder))

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Record a program that is being started, and have its loader write a log."""
        if event not in ("subprocess.Popen", "os.system") or not self.watching:
            return
        if len(arguments) > 1:
            program, _, folder, environment = arguments
        else:  # os.system gives only the command, which a shell runs.
            program, folder, environment = "sh", None, None
        if isinstance(environment, dict):
            environment.update(self.loader_variables)
        folder = str(Path(os.fsdecode(folder or ".")).absolute())
        search_path = os.pathsep.join(os.get_exec_path(environment))
        self.working_folders.add(folder)
        self.search_paths.add(search_path)
        if program and (file := _locate(os.fsdecode(program), folder, search_path)):
            self.programs.add(file)

    def report(self) -> dict[str, object]:
        """Return the binaries that were seen, and how far the watch could see."""
        logs = list(Path(self.log_folder).iterdir()) if self.log_folder else []
        names = {
            name for log in logs for name in _LOADER_LINE.findall(os.fsdecode(log.read_bytes()))
        }
        located = (
            _locate(name, folder, search_path)
            for name in names
            for folder in self.working_folders
            for search_path in self.search_paths
        )
        return {
            "binaries": sorted({*filter(None, located), *self.programs, *_loaded_libraries()}),
            "starts_programs": bool(self.programs or logs),
            "sees_into_programs": bool(logs),
        }


def _locate(name: str, working_folder: str, search_path: str) -> str | None:
    """Return the file of the program or the library with this name, if there is one."""
    folders = [str(Path(working_folder, entry)) for entry in search_path.split(os.pathsep)]
    file: str | None = str(Path(working_folder, name))
    if os.sep not in name:
        file = shutil.which(name, path=os.pathsep.join(folders))
    return str(Path(file).resolve()) if file and Path(file).is_file() else None


def _loaded_libraries() -> set[str]:
    """Return the libraries that this process has loaded, where the system tells."""
    if sys.platform == "darwin":
        system = ctypes.CDLL(None)
        system._dyld_get_image_name.restype = ctypes.c_char_p
        names = map(system._dyld_get_image_name, range(system._dyld_image_count()))
        return {str(Path(os.fsdecode(name)).resolve()) for name in names}
    libraries = set()
    with suppress(OSError):
        for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
            _, permissions, *_, file = line.split(maxsplit=5)
            if "x" in permissions and file.startswith("/"):
                libraries.add(file.removesuffix(" (deleted)"))
    return libraries
