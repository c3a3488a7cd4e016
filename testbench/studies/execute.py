"""Runs jobs in this process, in a pool of processes, or on a Dask cluster."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from testbench.base.errors import InputError
from testbench.base.jobs import Job
from testbench.base.pool import pool_size, process_pool
from testbench.base.progress import Progress
from testbench.results.records import CaseResult
from testbench.studies import finished
from testbench.studies.cluster import connect
from testbench.studies.finished import Finished

MIN_SECONDS_PER_PROCESS = 2.0
"""A process takes about a second to start, so it must have this much work to be worth it."""
MAX_SHORT_SECONDS = 0.5
"""A job that is guessed to take no longer than this can't keep the others waiting at the end."""


@dataclass(frozen=True)
class Workers:
    """Where jobs are run, and whether finished jobs are cached."""

    jobs: int | None = 1
    """The number of processes, or None for as many cores as the work can keep busy."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to use in place of local processes."""
    fresh: bool = False
    """Whether to run everything again, even what has been finished before."""
    cache_results: bool = True
    """Whether to keep each finished job for a later study."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs is {self.jobs}; give 1 or more.")


UNCACHED_WORKERS = Workers(fresh=True, cache_results=False)
"""These workers run everything in this process, and neither read nor write the cache of jobs."""


def execute(jobs: Sequence[Job], workers: Workers, progress: Progress) -> list[Finished]:
    """Return each job's result, in order. A job that can't travel is run in this process."""
    results = {} if workers.fresh else dict(finished.recall(jobs))
    missing = {i: job for i, job in enumerate(jobs) if i not in results}
    total_seconds = sum(job.seconds for job in missing.values()) or 1
    seconds_done = 0.0

    def record(i: int, result: Finished) -> None:
        nonlocal seconds_done
        if workers.cache_results:
            finished.keep(jobs[i], result)
        results[i] = result
        seconds_done += jobs[i].seconds
        progress(jobs[i].label, seconds_done / total_seconds)

    portable_jobs = {i: job for i, job in missing.items() if job.portable}
    if workers.scheduler:
        with connect(workers.scheduler) as cluster:
            for i, result in cluster.run(portable_jobs):
                record(i, Finished(result, crowded=True))
    elif (size := _count_processes(workers, [job.seconds for job in portable_jobs.values()])) > 1:
        with process_pool(size) as pool:
            for i, result in _run_in_pool(portable_jobs, pool.submit, size):
                record(i, Finished(result, crowded=True))
    for i, job in missing.items():
        if i not in results:
            progress(job.label, seconds_done / total_seconds)
            record(i, Finished(job.function(*job.args), crowded=False))
    return [results[i] for i in range(len(jobs))]


def _count_processes(workers: Workers, seconds: list[float]) -> int:
    """Return how many processes jobs of these durations can keep busy.

    However many there are, the work lasts as long as its longest job.
    """
    total, longest = sum(seconds), max([MIN_SECONDS_PER_PROCESS, *seconds])
    worth_starting = 1 + (total - longest) / MIN_SECONDS_PER_PROCESS
    worthwhile = min(math.ceil(total / longest), worth_starting)
    return min(pool_size(workers.jobs, worthwhile), len(seconds))


def _run_in_pool(
    jobs: dict[int, Job], submit: Callable[..., Future[CaseResult]], size: int
) -> Iterator[tuple[int, CaseResult]]:
    """Yield each job's key and result as it finishes, keeping `size` processes busy.

    Half of the processes take the longest job that is left, so that none is left for the end. The
    others first take the short jobs in order, since those may have code to compile, which no guess
    allows for. The two halves then compile different code at the same time.
    """
    waiting = dict(jobs)
    running: dict[Future[CaseResult], tuple[int, deque[int]]] = {}
    by_length = sorted(jobs, key=lambda i: (-jobs[i].seconds, -i))
    short = [i for i in jobs if jobs[i].seconds <= MAX_SHORT_SECONDS]
    longest_first, short_first = deque(by_length), deque(short + by_length)
    spare = deque(short)

    def start_next(queue: deque[int]) -> None:
        while queue and queue[0] not in waiting:
            queue.popleft()
        if queue:
            job = waiting.pop(queue[0])
            running[submit(job.function, *job.args)] = queue[0], queue

    for process in range(size):
        start_next(longest_first if process % 2 == 0 else short_first)
    # One more short job is always queued, or a process would wait about as long as it works.
    start_next(spare)
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            i, queue = running.pop(future)
            result = future.result()
            start_next(queue)
            yield i, result
