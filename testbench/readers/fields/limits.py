"""The limit on what a field's file may unpack to, which is the same for every format."""

from typing import NoReturn

from testbench.base.errors import InputError
from testbench.readers.tables.reader import MAX_BYTES

MAX_UNPACKED_BYTES = 4 * MAX_BYTES
"""A field's file may unpack to this much, with all its pieces. Real data seldom packs tighter."""
BYTES_PER_NUMBER = 8
"""Every number is read as a double, however few bytes the file gives it."""


def refuse_unpacked_size() -> NoReturn:
    """Raise the InputError for a file that is over the limit."""
    raise InputError(
        f"unpacks to over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB. Save fewer arrays, or "
        "a coarser grid."
    )
