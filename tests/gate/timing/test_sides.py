"""Each side runs its own code, however the project is installed."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from testbench import InputError
from testbench.gate.timing.pair import Pair
from testbench.gate.timing.staging import staging_area
from testbench.gate.timing.suites import Suite

SUITE = """
    def test_it(benchmark):
        import solver
        assert False, f"got {solver.value()}"
"""
FINDER = """
import importlib.util, sys

class Finder:
    def find_spec(self, name, path=None, target=None):
        if name == "solver":
            return importlib.util.spec_from_file_location(name, {file!r})

sys.meta_path.append(Finder())
"""


@contextmanager
def two_sides(repository):
    with staging_area(repository.root) as staging:
        old = staging.make_side(staging.copy_commit(repository.git("rev-parse", "main"), "main"))
        yield old, staging.make_side(staging.copy_working_tree())


def answers(repository):
    with two_sides(repository) as sides:
        _, records = Pair(sides, Suite("pytest", "test_it.py"), 0, 600).run(None)
    faults = [record.faults["test_it.py::test_it"] for record in records]
    return [fault.description.rpartition(": ")[2] for fault in faults]


@pytest.mark.parametrize("install", ["path", "finder", "copy"])
def test_an_install_does_not_give_both_sides_the_same_code(
    repository, tmp_path, monkeypatch, install
):
    name, site = "lib/solver/__init__.py", tmp_path / "site"
    repository.commit({name: "def value(): return 1", "test_it.py": SUITE})
    repository.write({name: "def value(): return 2"})
    site.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(repository.root / "lib" if install == "path" else site))
    if install == "finder":
        (site / "sitecustomize.py").write_text(FINDER.format(file=str(repository.root / name)))
    if install == "copy":
        shutil.copytree(repository.root / "lib" / "solver", site / "solver")
    assert answers(repository) == ["got 1", "got 2"]


def test_a_module_that_the_commit_lacks_is_not_borrowed(repository, monkeypatch):
    repository.commit({"test_it.py": SUITE})
    repository.write({"solver.py": "def value(): return 2"})
    monkeypatch.setenv("PYTHONPATH", str(repository.root))
    old, new = answers(repository)
    assert "No module named 'solver'" in old and new == "got 2"


def test_code_from_outside_a_side_is_refused(repository):
    repository.write({"real.py": "def value(): return 1"})
    Path("solver.py").symlink_to(repository.root / "real.py")
    repository.commit({"test_it.py": SUITE})
    with pytest.raises(InputError, match=r"solver\.py"):
        answers(repository)


COMPILED = """
    import numba
    from constant import constant

    @numba.njit(cache=True)
    def value(): return constant()
"""
CONSTANT = "import numba\nconstant = numba.njit(lambda: {})"


@pytest.mark.slow
def test_compiled_code_is_never_stale(repository):
    """numba itself would not notice, since the change is in another file."""
    repository.commit(
        {"solver.py": COMPILED, "constant.py": CONSTANT.format(1), "test_it.py": SUITE}
    )
    assert answers(repository) == ["got 1", "got 1"]
    repository.write({"constant.py": CONSTANT.format(2)})
    assert answers(repository) == ["got 1", "got 2"]


def test_a_shared_compiled_cache_is_refused(repository, tmp_path):
    setting = f"import os\nos.environ['NUMBA_CACHE_DIR'] = {str(tmp_path / 'shared')!r}"
    files = {"solver.py": COMPILED, "constant.py": CONSTANT.format(1), "conftest.py": setting}
    repository.commit({**files, "test_it.py": SUITE.replace("solver.value()", "0")})
    with pytest.raises(InputError, match=re.escape(str(tmp_path / "shared"))):
        answers(repository)


def test_what_each_copy_holds(repository):
    files = {".gitignore": "*.log\n_version.py", "p/__init__.py": "", "deleted": ""}
    repository.commit(files)
    Path("deleted").unlink()
    repository.write(
        dict.fromkeys(["new é.py", "a.log", "p/_version.py", "env/pyvenv.cfg", "env/x.py"], "")
    )
    with two_sides(repository) as sides:
        old, new = (
            {x.relative_to(side.tree).as_posix() for x in side.tree.rglob("*") if x.is_file()}
            for side in sides
        )
    old, new = ({name for name in side if not name.startswith(".git/")} for side in (old, new))
    assert old == {*files, "p/_version.py"}
    assert new == old - {"deleted"} | {"new é.py"}


def test_two_gates_at_once_keep_apart(repository):
    repository.commit({"file": ""})
    with two_sides(repository) as first:
        with two_sides(repository) as second:
            assert second[0].tree != first[0].tree
        assert (first[0].tree / "file").exists()


def test_a_submodule_in_a_hook_and_in_a_shallow_clone(repository, tmp_path, monkeypatch):
    library = type(repository)(tmp_path / "library")
    library.commit({"file": "old"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    repository.commit({})
    repository.write({"lib/file": "new"})
    with monkeypatch.context() as hook:
        hook.setenv("GIT_INDEX_FILE", ".git/index")
        hook.setenv("GIT_DIR", str(repository.root / ".git"))
        with two_sides(repository) as sides:
            assert [(side.tree / "lib/file").read_text() for side in sides] == ["old", "new"]

    library.commit({"file": "newer"})
    shutil.rmtree("lib")
    repository.git("clone", "--depth=1", library.root.as_uri(), "lib")
    with pytest.raises(InputError, match="`git -C lib fetch --unshallow`"), two_sides(repository):
        pass
