"""A Dask cluster as an executor."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from testbench.base.cache import code_digest
from testbench.base.errors import InputError, WorkerLost

CONNECT_SECONDS = 5
WORKER_SECONDS = 20


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            'scheduler: needs Dask. Install the testbench with its extra: pip install ".[cluster]".'
        ) from None
    logging.getLogger("distributed").setLevel(
        logging.CRITICAL
    )  # errors are raised, and worded here
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"scheduler: can't reach {address} ({error}). Start one with `dask scheduler`, and "
            "give its address, as in tcp://127.0.0.1:8786."
        ) from None
    with client:
        _check_workers(client, address)
        try:
            yield client.get_executor(pure=False)
        except (distributed.KilledWorker, CancelledError) as error:
            raise WorkerLost(
                f"the cluster lost a job ({error}). Run again to do the rest."
            ) from None


def _check_workers(client: Any, address: str) -> None:
    """Results are kept under this code's name, so they must come from this code."""
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError(f"scheduler: has no workers. Start some: dask worker {address}") from None
    try:
        strangers = [
            name for name, code in client.run(code_digest).items() if code != code_digest()
        ]
    except ImportError:
        strangers = ["a worker"]
    if strangers:
        raise InputError(
            f"scheduler: {strangers[0]} does not have this version of the testbench. Install the "
            "same one everywhere, and restart the workers."
        )
