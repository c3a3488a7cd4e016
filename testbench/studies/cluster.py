"""Runs jobs on a Dask cluster, which may change or vanish while they run."""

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
"""A scheduler gets this long to accept a connection, or to close one."""
MAX_WAIT_SECONDS = 20
"""This long is spent waiting for a worker, or for the answer of a scheduler that was there."""
POLL_SECONDS = 1
"""After this long with no result, the cluster is asked whether it still has workers."""
_RESUME_ADVICE = "What finished is kept: run the command again to do the rest."


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """Connect to the scheduler at `address`, for the length of a `with` block."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            'scheduler: needs Dask. Install the testbench with its extra: pip install ".[cluster]".'
        ) from None
    with _silence_loggers("distributed", "tornado", "asyncio"):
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
def _silence_loggers(*names: str) -> Iterator[None]:
    """Silence these loggers. What Dask would log with a traceback is raised here as a message."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


class Cluster:
    """A connection to a Dask scheduler, which runs jobs and notices when its workers are gone."""

    def __init__(self, client: Any, address: str) -> None:
        self.client = client
        self.address = address
        self.without_workers_since: float | None = None
        self.has_had_workers = False

    def run(self, jobs: Mapping[int, Job]) -> Iterator[tuple[int, CaseResult]]:
        """Yield each job's key and result, as it finishes. The longest jobs start first."""
        ended: SimpleQueue[Any] = SimpleQueue()
        running = {}
        run_job = _version_checked_runner(code_digest())
        for i in sorted(jobs, key=lambda i: -jobs[i].seconds):
            with self._reporting_lost_scheduler():
                pickled_job = pickle.dumps((jobs[i].function, jobs[i].args))
                future = self.client.submit(run_job, pickled_job, pure=False)
                future.add_done_callback(ended.put)
            running[future.key] = i, future
        while running:
            try:
                i, future = running.pop(ended.get(timeout=POLL_SECONDS).key)
            except Empty:
                self._check_workers()
                continue
            if (pickled_result := self._fetch_result(future, jobs[i])) is None:
                running[future.key] = i, future
                future.add_done_callback(ended.put)
            else:
                self.has_had_workers = True
                yield i, pickle.loads(pickled_result)

    def _fetch_result(self, future: Any, job: Job) -> bytes | None:
        """Return a job's pickled result, or None if that was lost with its worker and must wait."""
        from distributed import KilledWorker

        if future.status == "cancelled":
            self._check_workers()
            raise WorkerLost(f"the cluster cancelled the job '{job.label}'. {_RESUME_ADVICE}")
        error = future.exception() if future.status == "error" else None
        if isinstance(error, KilledWorker):
            raise WorkerLost(
                f"the job '{job.label}' was on several workers as they died. {_RESUME_ADVICE}"
            )
        if error:
            raise error
        try:
            with self._reporting_lost_scheduler(TimeoutError):
                mismatched_worker, pickled_result = future.result(timeout=POLL_SECONDS * 5)
        except TimeoutError:
            self._check_workers()
            return None
        if mismatched_worker:
            raise InputError(
                f"scheduler: the worker {mismatched_worker} does not have this version of the "
                "testbench, so none of its results was used. Install the same version there, and "
                "restart the worker."
            )
        return pickled_result

    def _check_workers(self) -> None:
        """Warn when the cluster has no worker, and raise an error if none comes in time."""
        with self._reporting_lost_scheduler():
            workers = self.client.nthreads(callback_timeout=MAX_WAIT_SECONDS)
        if workers:
            self.has_had_workers = True
            self.without_workers_since = None
        elif self.without_workers_since is None:
            self.without_workers_since = time.monotonic()
            message = f"The cluster has no worker. Waiting {MAX_WAIT_SECONDS} s for one."
            warnings.warn(message, stacklevel=1)
        elif time.monotonic() > self.without_workers_since + MAX_WAIT_SECONDS:
            if self.has_had_workers:
                raise WorkerLost(f"the cluster lost its last worker. {_RESUME_ADVICE}")
            raise InputError(
                f"scheduler: has no workers. Start some: dask worker {self.address} --nthreads 1 "
                "--dashboard-address 127.0.0.1:0"
            )

    @contextmanager
    def _reporting_lost_scheduler(self, *expected: type[Exception]) -> Iterator[None]:
        """Turn any error but the `expected` ones into `WorkerLost`.

        Dask has many ways to fail once its scheduler is gone.
        """
        try:
            yield
        except expected:
            raise
        except Exception as error:
            message = f"the scheduler at {self.address} is lost. {_RESUME_ADVICE}"
            raise WorkerLost(message) from error


def _version_checked_runner(expected_digest: str) -> Callable[[bytes], tuple[str | None, bytes]]:
    """Return a function that runs a pickled job on a worker, if the worker has this very code.

    The function returns None and the pickled result, or else the worker's address and no result.
    Results are cached under this code's digest, so they must come from this code. A local function
    is sent by value, and the job stays pickled until the check, so a worker needs no testbench at
    all to answer.
    """

    def run_job(job: bytes) -> tuple[str | None, bytes]:
        from distributed import get_worker

        try:
            from testbench.base.cache import code_digest

            matches = code_digest() == expected_digest
        except Exception:
            matches = False
        if not matches:
            return get_worker().address, b""
        function, args = pickle.loads(job)
        return None, pickle.dumps(function(*args))

    return run_job
