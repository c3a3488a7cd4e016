"""Jobs that are done, kept so that an interrupted study need only do the rest."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata

from testbench.base.cache import code_digest, digest, recalled, remember
from testbench.base.jobs import Job
from testbench.results.records import CaseResult
from testbench.studies.provenance import LIBRARIES, hardware


def recall(jobs: Sequence[Job]) -> Iterator[tuple[int, CaseResult]]:
    for i, job in enumerate(jobs):
        if job.portable and isinstance(result := recalled("finished", _key(job)), CaseResult):
            yield i, result


def keep(job: Job, result: CaseResult) -> None:
    if job.portable:
        remember("finished", _key(job), result)


def _key(job: Job) -> str:
    arguments = [getattr(argument, "fingerprint", argument) for argument in job.args]
    names = [getattr(argument, "name", None) for argument in job.args]
    return digest(_setting(), job.function.__module__, job.function.__name__, arguments, names)


@cache
def _setting() -> str:
    return digest(code_digest(), hardware(), [metadata.version(name) for name in LIBRARIES])
