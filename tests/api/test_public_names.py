"""Every public name is documented and typed, and its examples run."""

import dataclasses
import doctest
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import testbench as tb

FUNCTIONS = [name for name in tb.__all__ if inspect.isfunction(getattr(tb, name))]
RESULTS = {
    "ConvergenceResult": "Convergence",
    "VerificationResult": "Convergence",
    "StabilityResult": "Stability",
    "EnergyResult": "Drift",
    "GciResult": "Extrapolation",
}


def section(thing, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n---|\Z)", inspect.getdoc(thing), re.M | re.S)
    assert found, f"{thing.__name__} has no section {title}"
    return found[1]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_each_parameter_and_its_result(name):
    function = getattr(tb, name)
    headings = re.findall(r"^(\S.*?) :", section(function, "Parameters"), re.M)
    documented = {word.lstrip("*") for heading in headings for word in heading.split(", ")}
    assert documented == inspect.signature(function).parameters.keys()
    assert section(function, "Returns").strip()


@pytest.mark.parametrize("name", sorted({*tb.__all__} - {*FUNCTIONS}))
def test_a_type_documents_its_attributes(name):
    assert " : " in section(getattr(tb, name), "Attributes")


@pytest.mark.slow
@pytest.mark.parametrize("name", tb.__all__)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing, runner = getattr(tb, name), doctest.DocTestRunner()
    assert ">>>" in section(thing, "Examples")
    methods = [getattr(thing, x) for x in ("require", "to_frame") if hasattr(thing, x)]
    for each in (thing, *methods):
        text = inspect.getdoc(each)
        assert not runner.run(doctest.DocTestParser().get_doctest(text, {}, name, None, 0)).failed


@pytest.mark.parametrize(("result", "finding"), RESULTS.items())
def test_a_result_declares_every_field_of_its_findings(result, finding):
    fields = {field.name for field in dataclasses.fields(getattr(tb, finding))}
    assert fields <= {*dir(getattr(tb, result))}


def test_a_result_of_several_findings_says_to_choose_one():
    result = tb.gci({"h": [0.4, 0.2, 0.1], "a": [1.16, 1.04, 1.01], "b": [1.4, 1.2, 1.1]})
    with pytest.raises(AttributeError, match=r"result\[0\].order"):
        _ = result.order
    frame = result.to_frame()
    assert frame["quantity"].tolist() == ["a", "b"]
    assert frame["order"].tolist() == pytest.approx([2, 1])


@pytest.mark.slow
def test_a_type_checker_knows_the_fields_and_rejects_a_misspelling(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "script.py").write_text(
        "import testbench as tb\n"
        "order: float | None = tb.converge('pendulum', 'rk4').order\n"
        "step: float | None = tb.stability('pendulum')[0].critical_dt\n"
        "tb.verify('pendulum').ordr\n"
        "tb.convrge\n"
    )
    environment = os.environ | {"MYPYPATH": str(Path(tb.__file__).parents[1])}
    options = ["--follow-imports=silent", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *options, "script.py"]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert re.findall(r"^script.py:(\d+): error", output.stdout, re.M) == ["4", "5"]


def test_switching_the_compiler_off_gets_a_clear_message():
    command = [sys.executable, "-m", "testbench", "solve", "pendulum"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    output = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert output.returncode == 2 and "Unset NUMBA_DISABLE_JIT" in output.stderr
