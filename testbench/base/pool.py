"""Processes that share work among this machine's cores."""

import math
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, parent_process
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnContext, SpawnProcess
from pathlib import Path
from types import ModuleType
from typing import Any

from testbench.base.errors import WorkerLost
from testbench.base.progress import announce_compile, compile_watchers

MOST_ON_WINDOWS = 61
"""Its pool refuses more."""
QUOTA = Path("/sys/fs/cgroup/cpu.max")
"""A container sees all of a machine's cores, though it may use only this share."""
_ONE_THREAD = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def pool_size(jobs: int | None, worthwhile: float) -> int:
    """`jobs` processes, or if that is None as many as are `worthwhile`; never more than cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, jobs or int(worthwhile)]
    if sys.platform == "win32":
        limits.append(MOST_ON_WINDOWS)
    with suppress(OSError, ValueError):
        allowed, period = map(int, QUOTA.read_text().split())
        limits.append(math.ceil(allowed / period))
    return max(1, min(limits))


@contextmanager
def process_pool(size: int) -> Iterator[Executor]:
    """Its processes are ended with the block. What they compile is announced here."""
    context, (heard, told) = _Context(), Pipe(duplex=False)
    listener = threading.Thread(target=_relay, args=(heard,), daemon=True)
    listener.start()
    pool = ProcessPoolExecutor(size, context, _serve, (told,))
    try:
        yield pool
    except BrokenExecutor:
        raise WorkerLost(
            "a worker process died. Run the command again to do the rest; if memory ran out, "
            "with fewer --jobs."
        ) from None
    finally:
        for worker in context.workers:
            if worker.pid:
                worker.kill()
        pool.shutdown(cancel_futures=True)
        told.close()
        listener.join(1)


class _Worker(SpawnProcess):
    def start(self) -> None:
        """With one thread, and without running the user's script again: no job needs it."""
        script, before = sys.modules["__main__"], {x: os.environ.get(x) for x in _ONE_THREAD}
        sys.modules["__main__"] = ModuleType("__main__")
        os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script
            for name, value in before.items():
                os.environ.pop(name) if value is None else os.environ.update({name: value})


class _Context(SpawnContext):
    def __init__(self) -> None:
        self.workers: list[_Worker] = []

    def Process(self, **settings: Any) -> _Worker:  # type: ignore[override]
        self.workers.append(_Worker(**settings))
        return self.workers[-1]


def _serve(told: Connection) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it even after kill -9."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    compile_watchers.append(told.send)

    def watch() -> None:
        parent = parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _relay(heard: Connection) -> None:
    with heard, suppress(EOFError, OSError):
        while True:
            announce_compile(heard.recv())
