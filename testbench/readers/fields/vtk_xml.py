"""Cuts a VTK XML file into a file for each piece, and sizes them, without decoding their arrays.

VTK's own reader takes every piece to have the arrays of the first, so it would miss the flags of
ghost cells that only a later piece has.
"""

import base64
import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import pairwise
from xml.etree import ElementTree

from testbench.base.errors import InputError

DAMAGED = "is a damaged VTK file. Save it again."

_APPENDED_ARRAYS = ".//*[@format='appended']"


def split_pieces(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield a file for each piece, with the bytes that its compressed arrays unpack to."""
    root, appended = parse_xml(data)
    dataset = next((element for element in root if element.tag == root.get("type")), None)
    if dataset is None:
        raise InputError(DAMAGED)
    if "TimeValues" in dataset.attrib:
        raise InputError("holds several times. Save the last in a file of its own.")
    pieces = dataset.findall("Piece")
    if not pieces:
        raise InputError(DAMAGED)
    shared = [element for element in dataset if element.tag != "Piece"]
    try:
        offsets = {_offset(array) for array in root.iterfind(_APPENDED_ARRAYS)}
        blocks = {a: appended[a:b] for a, b in pairwise([*sorted(offsets), len(appended)])}
        for piece in pieces:
            dataset[:] = [*shared, piece]
            if extent := piece.get("Extent"):
                dataset.set("WholeExtent", extent)
            yield _serialise(root, blocks), _inflated_size(root, appended)
    except (ValueError, RecursionError):
        raise InputError(DAMAGED) from None


def _offset(array: ElementTree.Element) -> int:
    return int(array.get("offset", ""))


def _serialise(root: ElementTree.Element, blocks: dict[int, memoryview]) -> bytes:
    """Return a file with this XML, and only those `blocks` of appended data that it refers to."""
    root = deepcopy(root)
    new_offsets: dict[int, int] = {}
    length = 0
    for array in root.iterfind(_APPENDED_ARRAYS):
        offset = _offset(array)
        if offset not in new_offsets:
            new_offsets[offset] = length
            length += len(blocks[offset])
        array.set("offset", str(new_offsets[offset]))
    if (marker := root.find("AppendedData")) is not None:
        marker.text = "_"
    start, end_tag, end = ElementTree.tostring(root).partition(b"</AppendedData>")
    return b"".join([start, *(blocks[offset] for offset in new_offsets), b"\n", end_tag, end])


def parse_xml(data: bytes) -> tuple[ElementTree.Element, memoryview]:
    """Return a file's XML, and the data that is appended to it, which need not be text."""
    appended = memoryview(b"")
    if start := re.search(rb"(<AppendedData[^>]{0,200}>)\s*_?", data):
        end = data.rfind(b"</AppendedData")
        if end < start.end():
            raise InputError(DAMAGED)
        appended = memoryview(data)[start.end() : end]
        data = data[: start.end(1)] + b"</AppendedData></VTKFile>"
    try:
        return ElementTree.fromstring(data.lstrip()), appended
    except (ElementTree.ParseError, LookupError, ValueError):  # The last two are for an encoding.
        raise InputError(DAMAGED) from None


def _inflated_size(root: ElementTree.Element, appended: memoryview) -> int:
    """Return the bytes that a file's compressed arrays unpack to.

    Each starts with three integers: the number of its blocks, their size, and the size of the
    last block if that is smaller.
    """
    if not root.get("compressor"):
        return 0
    width = 8 if root.get("header_type") == "UInt64" else 4
    is_big_endian = root.get("byte_order") == "BigEndian"
    is_raw = root.find("AppendedData[@encoding='raw']") is not None
    total = 0
    for array in root.iterfind(".//*[@format]"):
        if array.get("format") == "appended":
            start = bytes(appended[_offset(array) :][: 4 * width])
            header = start if is_raw else base64.b64decode(start)
        elif array.get("format") == "binary":
            header = base64.b64decode("".join(array.itertext()).lstrip()[: 4 * width])
        else:
            continue
        blocks, size, last_size = (
            int.from_bytes(header[i : i + width], "big" if is_big_endian else "little")
            for i in (0, width, 2 * width)
        )
        if blocks:
            total += (blocks - 1) * size + (last_size or size)
    return total
