"""Running jobs: here, in a pool of processes, or on a Dask cluster."""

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
from testbench.studies.cluster import connected
from testbench.studies.finished import Finished

WORTH_A_PROCESS = 2.0
"""Seconds of work. A process takes about one to start."""


@dataclass(frozen=True)
class Workers:
    jobs: int | None = 1
    """None for as many of this machine's cores as the work can keep busy."""
    scheduler: str | None = None
    fresh: bool = False
    """Run everything again, even what has been finished before."""
    keeps: bool = True
    """Keep each finished job for a later study."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs is {self.jobs}; give 1 or more.")


AFRESH = Workers(fresh=True, keeps=False)


def execute(jobs: Sequence[Job], workers: Workers, progress: Progress) -> list[Finished]:
    """Each job's result, in order."""
    results = {} if workers.fresh else dict(finished.recall(jobs))
    missing = {i: job for i, job in enumerate(jobs) if i not in results}
    total, done = sum(job.seconds for job in missing.values()) or 1, 0.0

    def keep(i: int, result: Finished) -> None:
        nonlocal done
        if workers.keeps:
            finished.keep(jobs[i], result)
        results[i] = result
        done += jobs[i].seconds
        progress(jobs[i].label, done / total)

    shared = {i: job for i, job in missing.items() if job.portable}
    if workers.scheduler:
        with connected(workers.scheduler) as cluster:
            for i, result in cluster.run(shared):
                keep(i, Finished(result, crowded=True))
    elif (size := _processes(workers, [job.seconds for job in shared.values()])) > 1:
        with process_pool(size) as pool:
            for i, result in _from_both_ends(shared, pool.submit, size):
                keep(i, Finished(result, crowded=True))
    for i, job in missing.items():
        if i not in results:
            progress(job.label, done / total)
            keep(i, Finished(job.function(*job.args), crowded=False))
    return [results[i] for i in range(len(jobs))]


def _processes(workers: Workers, seconds: list[float]) -> int:
    """However many there are, the work lasts as long as its longest job."""
    worthwhile = sum(seconds) / max([WORTH_A_PROCESS, *seconds])
    return min(pool_size(workers.jobs, worthwhile), len(seconds))


def _from_both_ends(
    jobs: dict[int, Job], submit: Callable[..., Future[CaseResult]], size: int
) -> Iterator[tuple[int, CaseResult]]:
    """Half the processes take the longest job that is left, so that none is left for the end.

    The others take them in order. The two halves then compile different code at the same time,
    and a process that has a case's reference in hand stays with that case.
    """
    waiting, running = dict(jobs), {}
    ends = deque(sorted(jobs, key=lambda i: (-jobs[i].seconds, -i))), deque(jobs)

    def start(end: deque[int]) -> None:
        while end and end[0] not in waiting:
            end.popleft()
        if end:
            job = waiting.pop(end[0])
            running[submit(job.function, *job.args)] = end[0], end

    for place in range(size):
        start(ends[place % 2])
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            i, end = running.pop(future)
            result = future.result()
            start(end)
            yield i, result
