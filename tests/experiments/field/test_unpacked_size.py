"""Small files that unpack to over 1 GiB are refused, by a process that could not hold them."""

import base64
import io
import os
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced on Linux")

MIB = 2**20
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from testbench.base.errors import InputError
from testbench.readers.fields.arrays import read_arrays
for path in sys.argv[1:]:
    try:
        read_arrays(path, "", "xy", "u")
    except InputError as error:
        print(error)
"""


def assert_refused(*paths):
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.stdout.count("1024 MiB") == len(paths), result.stdout + result.stderr


def vtu_of_zeros(path, mebibytes, form="raw", word="<u8"):
    block = zlib.compress(bytes(MIB))
    header = np.array([mebibytes, MIB, 0, *[len(block)] * mebibytes], word).tobytes()
    parts = [header, block * mebibytes]
    data = b"".join(parts if form == "raw" else map(base64.b64encode, parts))
    array = b'format="appended" offset="0">'
    appended = f'<AppendedData encoding="{form}">_'.encode() + data + b"</AppendedData>"
    if form == "inline":
        array, appended = b'format="binary">\n  ' + data, b""
    start = (
        f'<VTKFile type="UnstructuredGrid" version="1.0" header_type="UInt{8 * int(word[2])}" '
        f'byte_order="{"Big" if word[0] == ">" else "Little"}Endian" '
        'compressor="vtkZLibDataCompressor"><UnstructuredGrid>'
        f'<Piece NumberOfPoints="{mebibytes * MIB // 24}" NumberOfCells="0"><Points>'
        '<DataArray type="Float64" NumberOfComponents="3" '
    )
    end = b"</DataArray></Points></Piece></UnstructuredGrid>" + appended + b"</VTKFile>"
    path.write_bytes(start.encode() + array + end)
    return path


def test_compressed_vtk(tmp_path):
    forms = [("raw", "<u8"), ("base64", "<u4"), ("inline", ">u8")]
    assert_refused(*(vtu_of_zeros(tmp_path / form, 1026, form, word) for form, word in forms))


def test_pieces_count_together(tmp_path):
    names = [vtu_of_zeros(tmp_path / f"{i}.vtu", 300).name for i in range(4)]
    pieces = "".join(f'<Piece Source="{name}"/>' for name in names)
    (tmp_path / "u.pvtu").write_text(
        f'<VTKFile type="PUnstructuredGrid"><PUnstructuredGrid>{pieces}</PUnstructuredGrid>'
        "</VTKFile>"
    )
    assert_refused(tmp_path / "u.pvtu")


def test_the_points_that_a_grid_implies(tmp_path):
    (tmp_path / "u.vtk").write_text(
        "# vtk DataFile Version 3.0\nu\nASCII\nDATASET STRUCTURED_POINTS\n"
        "DIMENSIONS 1000 1000 1000\nORIGIN 0 0 0\nSPACING 1 1 1\n"
    )
    assert_refused(tmp_path / "u.vtk")


def npz_of_zeros(path, dtype, members, mebibytes):
    header = io.BytesIO()
    shape = (mebibytes * MIB // np.dtype(dtype).itemsize,)
    description = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for i in range(members):
            with archive.open(f"u{i}.npy", "w") as file:
                file.writelines([header.getvalue(), *[bytes(MIB)] * mebibytes])
    return path


def test_bytes_count_as_the_doubles_that_they_become(tmp_path):
    assert_refused(npz_of_zeros(tmp_path / "u.npz", "|u1", 2, 65))


@pytest.mark.slow
def test_an_archive_of_doubles(tmp_path):
    assert_refused(npz_of_zeros(tmp_path / "u.npz", "<f8", 3, 342))
