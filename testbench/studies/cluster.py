"""Running jobs on a Dask cluster, which may change or vanish while they run."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from testbench.base.cache import code_digest
from testbench.base.errors import InputError, WorkerLost
from testbench.base.jobs import Job
from testbench.results.records import CaseResult

CONNECT_SECONDS = 5
PATIENCE = 20
"""Seconds to wait for a worker, or for the answer of a scheduler that was there before."""
QUIET_SECONDS = 1
"""After this long with no result, ask whether the cluster is still there."""
_KEPT = "What finished is kept: run the command again to do the rest."


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            'scheduler: needs Dask. Install the testbench with its extra: pip install ".[cluster]".'
        ) from None
    with _hushed("distributed", "tornado", "asyncio"):
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"scheduler: can't reach {address} ({error}). Start one with `dask scheduler "
                "--host 127.0.0.1 --dashboard-address 127.0.0.1:8787`, and give its address, as "
                "in tcp://127.0.0.1:8786."
            ) from None
        try:
            yield Cluster(client, address)
        finally:
            with suppress(Exception):  # the scheduler may be gone
                client.close(timeout=CONNECT_SECONDS)


@contextmanager
def _hushed(*names: str) -> Iterator[None]:
    """What Dask would log with a traceback is raised here, in words."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.deserted: float | None = None
        """Since when it has had no worker."""
        self.staffed = False
        """Whether it ever had one."""

    def run(self, jobs: Mapping[int, Job]) -> Iterator[tuple[int, CaseResult]]:
        """Each job's number and result, as it finishes."""
        ended: SimpleQueue[Any] = SimpleQueue()
        running, checked = {}, _checking(code_digest())
        for i in sorted(jobs, key=lambda i: -jobs[i].seconds):
            with self._asking():
                sealed = pickle.dumps((jobs[i].function, jobs[i].args))
                future = self.client.submit(checked, sealed, pure=False)
                future.add_done_callback(ended.put)
            running[future.key] = i, future
        while running:
            try:
                i, future = running.pop(ended.get(timeout=QUIET_SECONDS).key)
            except Empty:
                self._look_for_workers()
                continue
            if (answer := self._answer(future, jobs[i])) is None:
                running[future.key] = i, future
                future.add_done_callback(ended.put)
            else:
                self.staffed = True
                yield i, pickle.loads(answer)

    def _answer(self, future: Any, job: Job) -> bytes | None:
        """None if it is not to be had yet after all: it was lost with its worker."""
        from distributed import KilledWorker

        if future.status == "cancelled":
            self._look_for_workers()
            raise WorkerLost(f"the cluster cancelled the job '{job.label}'. {_KEPT}")
        if isinstance(error := future.status == "error" and future.exception(), KilledWorker):
            raise WorkerLost(f"the job '{job.label}' was on several workers as they died. {_KEPT}")
        if error:
            raise error
        try:
            with self._asking(TimeoutError):
                stranger, sealed = future.result(timeout=QUIET_SECONDS * 5)
        except TimeoutError:
            self._look_for_workers()
            return None
        if stranger:
            raise InputError(
                f"scheduler: the worker {stranger} does not have this version of the testbench, "
                "and nothing of its was used. Install the same one there, and restart it."
            )
        return sealed

    def _look_for_workers(self) -> None:
        with self._asking():
            workers = self.client.nthreads(callback_timeout=PATIENCE)
        if workers:
            self.staffed, self.deserted = True, None
        elif self.deserted is None:
            self.deserted = time.monotonic()
            warnings.warn(f"The cluster has no worker. Waiting {PATIENCE} s for one.", stacklevel=1)
        elif time.monotonic() > self.deserted + PATIENCE:
            if self.staffed:
                raise WorkerLost(f"the cluster lost its last worker. {_KEPT}")
            raise InputError(
                f"scheduler: has no workers. Start some: dask worker {self.address} --nthreads 1 "
                "--dashboard-address 127.0.0.1:0"
            )

    @contextmanager
    def _asking(self, *expected: type[Exception]) -> Iterator[None]:
        """Dask has many ways to fail once its scheduler is gone."""
        try:
            yield
        except expected:
            raise
        except Exception as error:
            raise WorkerLost(f"the scheduler at {self.address} is lost. {_KEPT}") from error


def _checking(expected: str) -> Callable[[bytes], tuple[str, bytes]]:
    """A function that runs a job, or else names the worker whose code is not the `expected`.

    Results are kept under this code's name, so they must come from this code. A local function
    travels whole, and the job stays sealed until the check, so this needs no testbench at all.
    """

    def checked(job: bytes) -> tuple[str, bytes]:
        from distributed import get_worker

        try:
            from testbench.base.cache import code_digest

            found = code_digest()
        except Exception:
            found = ""
        if found != expected:
            return get_worker().address, b""
        function, args = pickle.loads(job)
        return "", pickle.dumps(function(*args))

    return checked
