"""Loads NumPy's .npy and .npz files, without running any code that they hold."""

import io
import math
import zipfile
from typing import IO

import numpy as np

from testbench.base.errors import InputError
from testbench.readers.fields.limits import (
    BYTES_PER_NUMBER,
    MAX_UNPACKED_BYTES,
    refuse_unpacked_size,
)

NPY_MAGIC = b"\x93NUMPY"
ZIP_MAGIC = b"PK\3\4"


def load_numpy(data: bytes) -> object:
    """Return a .npy file's array, or a .npz file's arrays: by name, or in order if unnamed."""
    try:
        if data.startswith(ZIP_MAGIC):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                named = _load_archive(archive)
            unnamed = all(name.startswith("arr_") for name in named)
            return tuple(named.values()) if unnamed else named
        if (_loaded_size(io.BytesIO(data)) or 0) > MAX_UNPACKED_BYTES:
            refuse_unpacked_size()
        return np.load(io.BytesIO(data))
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own kinds.
        raise InputError(f"is a damaged NumPy file ({error}). Save it again.") from None


def _load_archive(archive: zipfile.ZipFile) -> dict[str, object]:
    """Return an archive's arrays. None is unpacked until all their sizes are known."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        refuse_unpacked_size()
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    # With any other method, zipfile unpacks a block whole, whatever size the archive declares.
    methods = {member.compress_type for member in members}
    if not members or methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError(
            "is an archive that NumPy did not write. Unpack it, or save the field as CSV."
        )
    sizes = {member: _loaded_size(archive.open(member)) for member in members}
    if sum(filter(None, sizes.values())) > MAX_UNPACKED_BYTES:
        refuse_unpacked_size()
    return {
        member.filename.removesuffix(".npy"): (
            None if size is None else np.lib.format.read_array(archive.open(member))
        )
        for member, size in sizes.items()
    }


def _loaded_size(file: IO[bytes]) -> int | None:
    """Return the bytes that an array will take, by its header, or None if it is pickled."""
    with file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        return None
    numbers_per_item = len(dtype.names) if dtype.names else 1
    return abs(math.prod(shape)) * max(dtype.itemsize, BYTES_PER_NUMBER * numbers_per_item)
