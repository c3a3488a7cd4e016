import pickle
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import testbench as tb

EXAMPLE = Path(__file__).parents[2] / "examples" / "notebook" / "euler.ipynb"


@pytest.mark.slow
def test_the_example_runs_in_a_kernel_and_each_result_draws_itself(tmp_path):
    notebook = nbformat.read(EXAMPLE, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in [cell for cell in notebook.cells if cell.cell_type == "code"]:
        (output,) = cell.outputs
        assert "<svg" in output.data["text/html"]


@pytest.mark.parametrize(
    ("case", "settings", "expected"),
    [
        ("hanging-spring", {"dt": 0.3, "until": 300}, "diverged"),
        ("projectile", {}, "to_frame()"),
        ("dam-break", {"spacing": 0.02, "until": 0.02}, "200 particles"),
    ],
)
def test_a_run_draws_itself(case, settings, expected):
    html = pickle.loads(pickle.dumps(tb.solve(case, **settings)))._repr_html_()
    assert "<svg" in html
    assert expected in html.lower()
