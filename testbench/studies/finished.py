"""Jobs that are done, kept so that an interrupted study need only do the rest."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata
from typing import NamedTuple

from testbench.base.cache import code_digest, digest, recalled, remember
from testbench.base.jobs import Job
from testbench.results.records import CaseResult
from testbench.studies.provenance import LIBRARIES, hardware


class Finished(NamedTuple):
    result: CaseResult
    crowded: bool
    """Whether it ran beside other jobs, which spoils its timings."""


def recall(jobs: Sequence[Job]) -> Iterator[tuple[int, Finished]]:
    for i, job in enumerate(jobs):
        if job.portable and isinstance(result := recalled("finished", _key(job)), Finished):
            yield i, result


def keep(job: Job, result: Finished) -> None:
    if job.portable:
        remember("finished", _key(job), result)


def _key(job: Job) -> str:
    arguments = [getattr(argument, "fingerprint", argument) for argument in job.args]
    names = [getattr(argument, "name", None) for argument in job.args]
    return digest(_setting(), job.function.__module__, job.function.__name__, arguments, names)


@cache
def _setting() -> str:
    return digest(code_digest(), hardware(), [metadata.version(name) for name in LIBRARIES])
