"""Processes that share work among this machine's cores."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from testbench.base.errors import WorkerLost
from testbench.base.progress import announce_compile, compile_watchers

_WORKER_ENVIRONMENT = {
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # As it infers types numba raises and catches thousands of errors, which are slow to colour.
    "NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING": "1",
}
OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Python's default of 700 has a worker go through numba's many objects again and again."""


def pool_size(jobs: int | None, worthwhile: float) -> int:
    """Return `jobs`, or as many workers as are `worthwhile`, but no more than there are cores.

    loky's count allows for affinity, for a quota under cgroup v1 or v2, and for Windows' limit.
    """
    wanted = jobs or int(worthwhile)
    if wanted <= 1:
        return 1
    from loky import cpu_count  # slow to import

    return min(wanted, int(cpu_count()))


@contextmanager
def process_pool(size: int) -> Iterator[Executor]:
    """Yield a pool of single-threaded workers, which are ended with the block.

    loky starts them without running the user's script again. What they compile is announced here.
    """
    from loky import ProcessPoolExecutor  # slow to import

    announcements, announcer = Pipe(duplex=False)
    lifeline, held_open = Pipe(duplex=False)
    listener = threading.Thread(target=_relay_announcements, args=(announcements,), daemon=True)
    listener.start()
    pool = ProcessPoolExecutor(
        size,
        initializer=_start_worker,
        initargs=(announcer, lifeline),
        env=_WORKER_ENVIRONMENT,
    )
    try:
        yield pool
    except BrokenExecutor:
        raise WorkerLost(
            "a worker process died. Run the command again to do the rest; if memory ran out, "
            "with fewer --jobs."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
        for connection in (announcer, lifeline, held_open):
            connection.close()
        listener.join(1)


def _start_worker(announcer: Connection, lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end with the parent even if that is killed by kill -9."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    compile_watchers.append(announcer.send)

    def end_with_parent() -> None:
        # Nothing is ever sent, so this returns only when the parent's end of the pipe closes.
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _relay_announcements(announcements: Connection) -> None:
    with announcements, suppress(EOFError, OSError):
        while True:
            announce_compile(announcements.recv())
