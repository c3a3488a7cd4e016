"""The order in which a pool is given its jobs, and how many processes it has."""

from concurrent.futures import Future

import pytest

from testbench.base.jobs import Job
from testbench.studies import execute
from testbench.studies.execute import Workers


def pool_order(seconds, size):
    """Return the jobs in the order in which they are handed out, if each ends at once."""
    started = []

    def submit(function, key):
        started.append(key)
        future = Future()
        future.set_result(key)
        return future

    jobs = {i: Job("", each, str, (i,)) for i, each in enumerate(seconds)}
    assert dict(execute._run_in_pool(jobs, submit, size)) == {i: i for i in jobs}
    return started


def test_the_longest_job_starts_first_beside_the_first_short_ones():
    assert pool_order([0.03, 0.03, 0.03, 2, 30, 5], 2)[:3] == [4, 0, 1]


@pytest.mark.parametrize("size", [2, 3, 8])
def test_long_jobs_start_from_the_longest_and_every_job_starts_once(size):
    seconds = [1, 0.03, 4, 0.03, 2, 30, 0, 9, 3]
    started = pool_order(seconds, size)
    assert sorted(started) == list(range(len(seconds)))
    assert [seconds[i] for i in started if seconds[i] >= 1] == [30, 9, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("seconds", "processes"),
    [([], 0), ([0.03] * 60, 1), ([0.03] * 210, 3), ([30, 1], 1), ([30, 6, 2], 2), ([8] * 4, 4)],
)
def test_a_process_is_started_only_for_work_that_is_worth_it(seconds, processes, monkeypatch):
    monkeypatch.setattr(execute, "pool_size", lambda jobs, worthwhile: max(1, int(worthwhile)))
    assert execute._count_processes(Workers(None), seconds) == processes
