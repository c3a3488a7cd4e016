"""VTK files as VTK's own writers save them, with errors that are planted."""

import re

import numpy as np
import pytest
from vtkmodules import vtkIOXML
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData, vtkUnstructuredGrid
from vtkmodules.vtkFiltersParallel import vtkExtractUnstructuredGridPiece
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOParallelXML import vtkXMLPUnstructuredGridWriter

import testbench as tb
from testbench.analysis.cells import cell_means
from testbench.readers.fields.arrays import read_arrays

POISSON, HEAT = tb.mms("poisson").exact_u, tb.mms("heat").exact_u
QUAD, POLYGON, STRIP = 9, 7, 6


def add(data, **arrays):
    for name, values in arrays.items():
        array = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
        array.SetName(name)
        data.AddArray(array)


def mesh(points, cells, kind, grid=None):
    grid, nodes = grid or vtkUnstructuredGrid(), vtkPoints()
    nodes.SetData(numpy_to_vtk(np.c_[points, np.zeros(len(points))], deep=True))
    grid.SetPoints(nodes)
    grid.Allocate(len(cells))
    for cell in cells:
        grid.InsertNextCell(kind, len(cell), cell)
    return grid


def strip(first, last, n=8, kind=QUAD):
    """Columns `first` to `last` of an n × n grid, with their centres and their nodes."""
    nodes = np.array(np.meshgrid(np.arange(first, last + 1), np.arange(n + 1))).reshape(2, -1) / n
    row = last - first + 1
    corners = [j * row + i for j in range(n) for i in range(row - 1)]
    cells = [[k, k + 1, k + row + 1, k + row] for k in corners]
    return mesh(nodes.T, cells, kind), nodes[:, corners] + 0.5 / n, nodes


def save(grid, path, mode="Appended", compressor="ZLib", raw=False):
    writer = vtkDataSetWriter() if path.suffix == ".vtk" else vtkIOXML.vtkXMLDataSetWriter()
    if path.suffix != ".vtk":
        getattr(writer, f"SetDataModeTo{mode}")()
        getattr(writer, f"SetCompressorTypeTo{compressor}")()
        writer.SetEncodeAppendedData(not raw)
    writer.SetInputData(grid)
    writer.SetFileName(str(path))
    writer.Write()
    return path


def listing(path, kind, entries):
    path.write_text(f'<VTKFile type="{kind}"><{kind}>{"".join(entries)}</{kind}></VTKFile>')
    return path


def parallel(path, names, kind="PUnstructuredGrid"):
    return listing(path, kind, [f'<Piece Source="{name}"/>' for name in names])


def series(path, steps):
    return listing(path, "Collection", [f'<DataSet timestep="{t}" file="{f}"/>' for t, f in steps])


def one_file(path, pieces):
    first, *rest = (piece.read_text() for piece in pieces)
    others = "".join(re.search(r"<Piece.*</Piece>", text, re.S)[0] for text in rest)
    path.write_text(first.replace("</Piece>", f"</Piece>{others}"))
    return path


def halves(folder, first_error=0.0):
    """A quarter and three quarters of the box."""
    paths = []
    for i, (columns, error) in enumerate([((0, 2), first_error), ((2, 8), 0)]):
        grid, centres, _ = strip(*columns)
        add(grid.GetCellData(), u=POISSON(*centres) + error)
        paths.append(save(grid, folder / f"{i}.vtu", "Ascii"))
    return paths


def is_exact(case, path):
    return tb.verify(case, path, within=1e-9).passed


@pytest.mark.parametrize("form", ["vtu", "pvtu", "pvd", "pvd of pvtu"])
def test_every_piece_is_judged(form, tmp_path):
    (tmp_path / "a b").mkdir()
    pieces = halves(tmp_path / "a b", first_error=0.5)
    save(vtkUnstructuredGrid(), tmp_path / "empty.vtu")
    names = ["empty.vtu", "a b/0.vtu", "a b\\1.vtu"]
    paths = {
        "vtu": one_file(tmp_path / "u.vtu", pieces),
        "pvtu": parallel(tmp_path / "u.pvtu", names),
        "pvd": series(tmp_path / "parts.pvd", [(0, name) for name in names]),
        "pvd of pvtu": series(tmp_path / "u.pvd", [(0, "u.pvtu")]),
    }
    l1, l2, largest = (each.error for each in tb.verify("poisson", paths[form]))
    assert [l1 / largest, l2 / largest] == pytest.approx([1 / 4, 1 / 2])


def test_pieces_of_one_file_may_list_their_arrays_differently(tmp_path):
    paths = []
    for i, columns in enumerate([(0, 2), (1, 8)]):
        grid, (x, y), _ = strip(*columns)
        is_ghost = (x < 0.25) & (i == 1)
        if i:
            add(grid.GetCellData(), vtkGhostType=is_ghost.astype("u1"), rank=np.ones(len(x)))
        add(grid.GetCellData(), u=POISSON(x, y) + is_ghost)
        paths.append(save(grid, tmp_path / f"{i}.vtu", "Ascii"))
    assert is_exact("poisson", one_file(tmp_path / "u.vtu", paths))


def test_a_parallel_file_from_vtks_own_writer(tmp_path):
    grid, centres, _ = strip(0, 8)
    add(grid.GetCellData(), u=POISSON(*centres))
    writer = vtkXMLPUnstructuredGridWriter()
    writer.SetInputData(grid)
    writer.SetFileName(str(tmp_path / "u.pvtu"))
    writer.Write()
    assert is_exact("poisson", tmp_path / "u.pvtu")


def test_pieces_of_an_image_that_name_the_whole_grid(tmp_path):
    for i, (first, last) in enumerate([(0, 3), (3, 8)]):
        image, (_, centres, _) = vtkImageData(), strip(first, last)
        image.SetExtent(first, last, 0, 8, 0, 0)
        image.SetSpacing(1 / 8, 1 / 8, 1)
        add(image.GetCellData(), u=POISSON(*centres))
        path = save(image, tmp_path / f"{i}.vti", "Binary")
        path.write_text(re.sub('WholeExtent=".*?"', 'WholeExtent="0 8 0 8 0 0"', path.read_text()))
    assert is_exact("poisson", parallel(tmp_path / "u.pvti", ["0.vti", "1.vti"], "PImageData"))


@pytest.mark.parametrize("is_raw", [True, False])
def test_pieces_that_share_appended_data(is_raw, tmp_path):
    grid, centres, _ = strip(0, 8)
    add(grid.GetCellData(), u=HEAT(*centres, 0.25))
    splitter = vtkExtractUnstructuredGridPiece()
    splitter.SetInputData(grid)
    writer = vtkIOXML.vtkXMLUnstructuredGridWriter()
    writer.SetInputConnection(splitter.GetOutputPort())
    writer.SetNumberOfPieces(3)
    writer.SetGhostLevel(1)
    writer.SetEncodeAppendedData(not is_raw)
    writer.SetFileName(str(tmp_path / "u.vtu"))
    writer.Write()
    assert (tmp_path / "u.vtu").read_bytes().count(b"<Piece") == 3
    found = tb.verify("heat", series(tmp_path / "u.pvd", [(0.25, "u.vtu")]), within=1e-9)
    assert found.passed and "8 × 8" in found.reading


def test_points_where_pieces_meet_count_once(tmp_path):
    for name, columns in {"left": (0, 3), "right": (3, 8), "whole": (0, 8)}.items():
        grid, _, (x, y) = strip(*columns)
        y = y + np.sin(np.pi * x) * np.sin(np.pi * y) / 20
        grid.GetPoints().SetData(numpy_to_vtk(np.c_[x, y, 0 * x], deep=True))
        add(grid.GetPointData(), u=POISSON(x, y) + x / 100)
        save(grid, tmp_path / f"{name}.vtu")
    joined = tb.verify("poisson", parallel(tmp_path / "u.pvtu", ["left.vtu", "right.vtu"]))
    whole = tb.verify("poisson", tmp_path / "whole.vtu")
    assert [x.error for x in joined] == pytest.approx([x.error for x in whole], rel=1e-3)
    assert "81" in joined.reading


@pytest.mark.parametrize("fault", ["missing", "cut", "no field", "itself"])
def test_a_bad_piece_is_not_passed_over(fault, tmp_path):
    first, _ = halves(tmp_path)
    path = parallel(tmp_path / "u.pvtu", ["1.vtu", "0.vtu"])
    if fault == "missing":
        first.unlink()
    elif fault == "cut":
        first.write_text(re.sub(r'(Name="u".*\n).*', r"\1", first.read_text()))
    elif fault == "no field":
        save(strip(0, 2)[0], first)
    else:
        first.write_text(path.read_text())
    with pytest.raises(tb.InputError, match="pieces.*'u'" if fault == "no field" else r"0\.vtu"):
        tb.verify("poisson", path)


def heat_at(t, path, **field_data):
    grid, centres, _ = strip(0, 8)
    add(grid.GetCellData(), u=HEAT(*centres, t), T=np.full(64, 300.0), time=np.full(64, 0.01))
    add(grid.GetFieldData(), **{name: [value] for name, value in field_data.items()})
    return save(grid, path).name


def test_a_series_is_judged_at_its_latest_time(tmp_path):
    steps = [("0.3", heat_at(0.3, tmp_path / "b.vtu")), ("5e-2", "deleted.vtu")]
    assert is_exact("heat", series(tmp_path / "u.pvd", steps))
    with pytest.raises(tb.InputError, match="t = 40"):
        tb.verify("heat", series(tmp_path / "u.pvd", [(40, "b.vtu")]))


@pytest.mark.parametrize(("name", "file"), [("TimeValue", "u.vtu"), ("TIME", "u.vtk")])
def test_a_files_own_time_wins(name, file, tmp_path):
    heat_at(0.25, tmp_path / file, **{name: 0.25})
    assert is_exact("heat", series(tmp_path / "u.pvd", [(40, file)]))


def test_pieces_at_different_times_are_refused(tmp_path):
    names = [heat_at(t, tmp_path / f"{t}.vtu", TimeValue=t) for t in (0.25, 0.5)]
    with pytest.raises(tb.InputError, match=r"0\.25 to 0\.5"):
        tb.verify("heat", parallel(tmp_path / "u.pvtu", names))


@pytest.mark.parametrize("file", ["u.vtu", "u.vtk", "u.vti"])
def test_only_flags_for_ghosts_and_hidden_cells_leave_them_out(file, tmp_path):
    grid = strip(0, 8)[0]
    if file == "u.vti":
        grid = vtkImageData()
        grid.SetDimensions(9, 9, 1)
        grid.SetSpacing(1 / 8, 1 / 8, 1)
    flags = np.zeros(64, np.uint8)
    flags[10:16] = [1, 2, 4, 8, 16, 32]
    add(grid.GetCellData(), u=np.arange(64.0), vtkGhostType=flags)
    _, cells = read_arrays(save(grid, tmp_path / file), "", "xy", "u")
    kept = np.setdiff1d(range(64), [10, 13, 15])
    assert cells.named["u"].tolist() == kept.tolist()
    assert cells.named["x"] == pytest.approx((kept % 8 + 0.5) / 8)


def test_points_of_a_ghost_layer_and_hidden_points_are_left_out(tmp_path):
    grid, (x, _), nodes = strip(-1, 9)
    hidden = np.arange(nodes.shape[1]) == 38
    add(grid.GetCellData(), vtkGhostType=((x < 0) | (x > 1)).astype("u1"))
    add(grid.GetPointData(), u=POISSON(*nodes) + hidden, vtkGhostType=2 * hidden.astype("u1"))
    # The error between the nodes is of interpolation, which is under h²/8 times the Laplacian.
    assert tb.verify("poisson", save(grid, tmp_path / "u.vtu"), within=0.02).passed


@pytest.mark.parametrize("file", ["u.vtu", "u.vtp"])
@pytest.mark.parametrize("turn", [1, -1])
def test_concave_polygons_have_their_true_means(file, turn, tmp_path):
    """An L, with a node in the middle of a side, and the square that it lacks."""
    points = np.array([[2, 1], [1, 1], [1, 2], [0, 2], [0, 1], [0, 0], [2, 0], [2, 2]]) / 2
    cells = [list(range(7))[::turn], [0, 7, 2, 1]]
    grid = mesh(points, cells, POLYGON, vtkPolyData() if file == "u.vtp" else None)
    add(grid.GetCellData(), u=np.zeros(2))
    _, found = read_arrays(save(grid, tmp_path / file), "", "xy", "u")
    assert found.named["volume"] == pytest.approx([3 / 4, 1 / 4])
    assert found.named["x"] == pytest.approx([5 / 12, 3 / 4])
    means = cell_means(lambda at: at[0] ** 2 * at[1], found.cells)
    assert means == pytest.approx([(1 / 6 - 7 / 64) * 4 / 3, 7 / 16])


def test_cells_that_cannot_be_read_are_named(tmp_path):
    grid, centres, nodes = strip(0, 8, kind=STRIP)
    add(grid.GetCellData(), u=POISSON(*centres))
    add(grid.GetPointData(), rank=0 * nodes[0])
    with pytest.raises(tb.InputError, match="kind 6"):
        tb.verify("poisson", save(grid, tmp_path / "u.vtu"))


@pytest.mark.parametrize(
    "options", [("Binary", "LZ4"), ("Appended", "LZMA", True), ("Appended", "None", True)]
)
def test_each_encoding(options, tmp_path):
    grid, centres, _ = strip(0, 8, kind=POLYGON)
    add(grid.GetCellData(), u=POISSON(*centres))
    assert is_exact("poisson", save(grid, tmp_path / "u.vtu", *options))
