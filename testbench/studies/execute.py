"""Running jobs: here, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from testbench.base.errors import InputError, WorkerLost
from testbench.base.jobs import Job
from testbench.base.progress import Progress
from testbench.results.records import CaseResult
from testbench.studies import finished
from testbench.studies.cluster import cluster_executor

_ONE_THREAD = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    scheduler: str | None = None
    fresh: bool = False
    """Run everything again, even what has been finished before."""
    keeps: bool = True
    """Keep each finished job for a later study."""

    @property
    def crowded(self) -> bool:
        """Whether jobs may run beside each other, which spoils their timings."""
        return self.jobs > 1 or bool(self.scheduler)

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise InputError(f"jobs is {self.jobs}; give 1 or more.")


AFRESH = Workers(fresh=True, keeps=False)


def execute(jobs: Sequence[Job], workers: Workers, progress: Progress) -> list[CaseResult]:
    """Each job's result, in order."""
    results = {} if workers.fresh else dict(finished.recall(jobs))
    missing = [i for i in range(len(jobs)) if i not in results]
    total, done = sum(jobs[i].seconds for i in missing), 0.0

    def keep(i: int, result: CaseResult) -> None:
        nonlocal done
        if workers.keeps:
            finished.keep(jobs[i], result)
        results[i] = result
        done += jobs[i].seconds
        progress(jobs[i].label, done / total)

    shared = [i for i in missing if jobs[i].portable]
    with _executor(workers, len(shared)) as executor:
        if executor:
            futures = {executor.submit(jobs[i].function, *jobs[i].args): i for i in shared}
            for future in as_completed(futures):
                keep(futures[future], future.result())
    for i in missing:
        if i not in results:
            progress(jobs[i].label, done / total)
            keep(i, jobs[i].function(*jobs[i].args))
    return [results[i] for i in range(len(jobs))]


@contextmanager
def _executor(workers: Workers, count: int) -> Iterator[Executor | None]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    size = min(workers.jobs, cores or 1, count)
    with ExitStack() as stack:
        if workers.scheduler:
            yield stack.enter_context(cluster_executor(workers.scheduler))
        else:
            yield stack.enter_context(_pool(size)) if size > 1 else None


@contextmanager
def _pool(size: int) -> Iterator[Executor]:
    """Workers inherit the environment when they start, and must use one thread each."""
    before = {name: os.environ.get(name) for name in _ONE_THREAD}
    others = set(multiprocessing.active_children())
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    pool = ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield pool
    except BrokenExecutor:
        raise WorkerLost("a worker process died. Run the command again to do the rest.") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it even after kill -9."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
