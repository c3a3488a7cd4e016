"""Compiled projects, with real compilers: each side times its own binaries, or none is timed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL = """
    double work(void) {{
        volatile double x = 1;
        for (int i = 0; i < {} * 500000; i++) x = 0.5 * x + 1;
        return x;
    }}
"""
FAST, SLOW = {"src/kernel.c": KERNEL.format(1)}, {"src/kernel.c": KERNEL.format(8)}
MAIN = {"src/main.c": "double work(void);\nint main(void) { return work() < 0; }"}
MAKE = {
    **MAIN,
    "src/Makefile": (
        "solver: main.c libkernel.so\n"
        "\tcc main.c -L. -lkernel -o solver\n"
        "libkernel.so: kernel.c\n"
        "\tcc $(OPT) -shared -fPIC kernel.c -o libkernel.so\n"
    ),
}
CMAKE = {
    **MAIN,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.13)
        project(solver C)
        add_library(kernel SHARED src/kernel.c)
        add_executable(solver src/main.c)
        target_link_libraries(solver kernel)
    """,
}
EXTENSION = {
    "package/__init__.py": "from .native import work",
    "setup.py": """
        from setuptools import Extension, setup
        native = Extension("package.native", ["src/module.c", "src/kernel.c"])
        setup(name="package", packages=["package"], ext_modules=[native])
    """,
    "src/module.c": """
        #include <Python.h>
        double work(void);
        static PyObject *call(PyObject *self, PyObject *none) { return PyFloat_FromDouble(work()); }
        static PyMethodDef methods[] = {{"work", call, METH_NOARGS}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", 0, -1, methods};
        PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
    """,
    "benchmarks/b.py": "import package\ndef time_it(): package.work()",
}
BY_NAME = {
    "benchmarks/b.py": """
        import ctypes, subprocess
        def time_library(): ctypes.CDLL("libkernel.so").work()
        def time_program(): subprocess.run("solver && true", shell=True, check=True)
    """
}


@pytest.fixture(autouse=True)
def _tools():
    if sys.platform != "linux" or not all(map(shutil.which, ("cc", "make", "cmake"))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Linux, cc, make and cmake")


def shell(text):
    subprocess.run(text, shell=True, check=True, capture_output=True)


def search_in(monkeypatch, folder):
    for name in ("PATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, str(folder), prepend=os.pathsep)


@pytest.mark.parametrize(
    ("files", "build", "timed", "binary"),
    [
        ({**MAKE, **BY_NAME}, "make -C src", [], "libkernel.so, solver"),
        (CMAKE, "cmake -B out && make -C out", ["--command", "out/solver"], "libkernel.so, solver"),
        (EXTENSION, f"{sys.executable} setup.py build_ext --inplace", [], "native."),
    ],
    ids=["make", "cmake", "extension"],
)
@pytest.mark.slow
def test_each_side_is_built_afresh_whatever_lies_in_the_working_tree(
    repository, gate, monkeypatch, files, build, timed, binary
):
    repository.commit({**files, **FAST})
    search_in(monkeypatch, repository.root / "src")
    shell(build)  # git does not ignore its products
    repository.write(SLOW)
    os.utime("src/kernel.c", (0, 0))
    state = repository.state()
    status, checks, notes = gate("--against", "main", "--build", build, *timed)
    assert status == 1 and checks
    assert all(check.result == "fail" and check.pairs for check in checks.values()), checks
    own, _, _shared = notes.partition("Both sides use")
    assert binary in own
    assert repository.state() == state


@pytest.mark.parametrize("place", ["ignored", "installed", "committed", "under a script"])
def test_a_binary_that_both_sides_share_is_refused(repository, gate, monkeypatch, tmp_path, place):
    ignored = "" if place == "committed" else "solver\n*.so"
    repository.write({**MAKE, **BY_NAME, **FAST, ".gitignore": ignored})
    shell("make -C src")
    repository.commit({})
    repository.write(SLOW)
    search_in(monkeypatch, tmp_path if place == "installed" else repository.root / "src")
    if place == "installed":
        shell(f"mv src/solver src/libkernel.so {tmp_path}")
    timed = ["--command", "sh -c 'solver; true'"] if place == "under a script" else []
    status, _, error = gate("--against", "main", *timed)
    assert status == 2 and "--build" in error
    assert "solver" in error or "libkernel.so" in error


@pytest.mark.slow
def test_a_commit_is_built_once_unless_its_flags_change(repository, gate, monkeypatch, tmp_path):
    repository.commit({**MAKE, **FAST})
    search_in(monkeypatch, repository.root / "src")

    def built():
        (log := tmp_path / "log").write_text("")
        build = f"make -C src && pwd >> {log}"
        assert gate("--against", "main", "--build", build, "--command", "solver")[0] == 0
        return [Path(line).parts[-3] for line in log.read_text().splitlines()]

    assert [built(), built()] == [["new", "old"], ["new"]]
    monkeypatch.setenv("OPT", "-O1")
    assert built() == ["new", "old"]


@pytest.mark.slow
def test_an_edited_benchmark_in_c_is_built_for_both_sides(repository, gate):
    loop = "double work(void);\nint main(void) {{ for (int i = 0; i < {}; i++) work(); }}"
    repository.commit({**FAST, "bench/main.c": loop.format(8)})
    repository.write({**SLOW, "bench/main.c": loop.format(1)})
    build = "cc src/kernel.c bench/main.c -o run"
    _, checks, _ = gate("--against", "main", "--build", build, "--command", "./run")
    assert checks["./run"].result == "fail" and checks["./run"].pairs


def test_a_build_that_fails_shows_its_log(repository, command):
    repository.commit({**MAKE, **FAST})
    repository.commit({"src/kernel.c": "int work(void) { return undeclared_name; }"})
    words = ["gate", "--build", "make -C src", "--command", "true", "--against"]
    done = command(*words, "main~1", "--junit", "j.xml", "--markdown", "m.md")
    assert done.exit_code == 1
    for text in (done.stdout, Path("j.xml").read_text(), Path("m.md").read_text()):
        assert "kernel.c:1:" in text and "undeclared_name" in text
    repository.write(FAST)
    done = command(*words, "main")
    assert done.exit_code == 0 and "inconclusive" in done.stdout and "undeclared" in done.stdout


@pytest.mark.parametrize("build", ["pip install -e .", "make -C '{}/src'"])
def test_a_build_that_would_leave_its_copy_is_refused(repository, gate, build):
    repository.commit(FAST)
    build = build.format(repository.root)
    status, _, error = gate("--against", "main", "--command", "true", "--build", build)
    assert status == 2 and "build:" in error
