"""Caches finished jobs, so that an interrupted study need only do the rest."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata
from typing import NamedTuple

from testbench.base.cache import code_digest, digest, load_cached, store_cached
from testbench.base.jobs import Job
from testbench.results.records import CaseResult
from testbench.studies.provenance import LIBRARIES, hardware


class Finished(NamedTuple):
    """The result of a job, and the conditions that it ran under."""

    result: CaseResult
    crowded: bool
    """Whether the job ran beside others, which spoils its timings."""


def recall(jobs: Sequence[Job]) -> Iterator[tuple[int, Finished]]:
    """Yield the index and the result of each job that is in the cache."""
    for i, job in enumerate(jobs):
        if job.portable and isinstance(
            result := load_cached("finished", _cache_key(job)), Finished
        ):
            yield i, result


def keep(job: Job, result: Finished) -> None:
    """Cache a job's result, unless the job runs a user's code, which may change unseen."""
    if job.portable:
        store_cached("finished", _cache_key(job), result)


def _cache_key(job: Job) -> str:
    """Return a digest of all that a job's result depends on."""
    arguments = [getattr(argument, "fingerprint", argument) for argument in job.args]
    names = [getattr(argument, "name", None) for argument in job.args]
    return digest(
        _environment_digest(), job.function.__module__, job.function.__name__, arguments, names
    )


@cache
def _environment_digest() -> str:
    """Return a digest of the testbench's code, the hardware and the libraries' versions."""
    return digest(code_digest(), hardware(), [metadata.version(name) for name in LIBRARIES])
