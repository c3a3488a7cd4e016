"""A command imports what it needs only when it is run, and as quickly as it can."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from testbench.base.progress import loading


@contextmanager
def loading_command() -> Iterator[None]:
    """Import a command's modules in this block, before any of the user's code is loaded.

    Modules last as long as the process. So they are hidden from the garbage collector, which would
    otherwise go through all of their objects now and then, and several times at the exit.
    """
    with loading():
        yield
        if not gc.get_freeze_count():
            gc.freeze()
