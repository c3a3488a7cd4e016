"""Each side builds as a checkout does, and the user's repository is only read."""

import shutil
import subprocess
import sys

import pytest

from testbench import InputError
from testbench.gate.settings import Command
from testbench.gate.timing import git, history
from testbench.gate.timing.staging import staging_area
from testbench.sentences import timing as timing_sentences
from tests.conftest import installed


def file_on_each_side(root, ref, name, build=None):
    with staging_area(root, build and Command(build, root)) as staging:
        sources = staging.copy_commit(git.resolve(root, ref), ref), staging.copy_working_tree()
        return [(staging.make_side(source).tree / name).read_text().strip() for source in sources]


def clone(repository, folder, monkeypatch, *options):
    repository.git("clone", *options, repository.root.as_uri(), str(folder))
    monkeypatch.chdir(folder)
    repository.root = folder


def test_git_describes_each_side_and_what_a_build_does_stays_in_its_copy(repository):
    repository.commit({"file": "1"})
    repository.git("tag", "v1")
    repository.commit({"file": "2"})
    repository.write({"file": "3"})
    expected = repository.git("describe", "--tags", "--dirty")
    state = repository.state()
    build = "git describe --tags --dirty > version && git tag made && git add . && git config a.b c"
    assert file_on_each_side(repository.root, "v1", "version", build) == ["v1", expected]
    assert repository.state() == state
    repository.git("tag", "-d", "v1")
    repository.git("tag", "v2", "HEAD~1")
    assert file_on_each_side(repository.root, "v2", "version", build)[0] == "v2"


def test_setuptools_scm_finds_each_sides_version(repository):
    repository.commit({"pyproject.toml": '[project]\nname = "p"\n[tool.setuptools_scm]'})
    repository.git("tag", "v1.0")
    repository.commit({"file": ""})
    repository.git("tag", "v1.1")
    build = f"{sys.executable} -m setuptools_scm > version"
    assert file_on_each_side(repository.root, "v1.0", "version", build) == ["1.0", "1.1"]


def test_a_submodule_has_its_own_history(repository, tmp_path):
    library = type(repository)(tmp_path / "library")
    library.commit({"file": ""})
    library.git("tag", "lib-7")
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    repository.commit({})
    state = repository.state()
    build = "git submodule update --init && git -C lib describe --tags > version"
    assert file_on_each_side(repository.root, "main", "version", build) == ["lib-7"] * 2
    assert repository.state() == state


@pytest.mark.parametrize("fetched", [False, True])
def test_both_sides_have_large_files_alike(repository, tmp_path, monkeypatch, fetched):
    installed("git-lfs")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    repository.git("lfs", "install")
    repository.git("lfs", "track", "*.dat")
    repository.commit({"mesh.dat": "coarse"})
    repository.commit({"mesh.dat": "fine"})
    server = repository.root
    with monkeypatch.context() as cloning:
        cloning.setenv("GIT_LFS_SKIP_SMUDGE", "0" if fetched else "1")
        clone(repository, tmp_path / "clone", monkeypatch)
    state = repository.state()
    old, new = file_on_each_side(repository.root, "HEAD~1", "mesh.dat")
    assert not git.has_changes(repository.root) and repository.state() == state
    if not fetched:
        assert old.startswith("version https:") and new.startswith("version https:")
        return
    assert (old, new) == ("coarse", "fine")
    shutil.rmtree(server / ".git/lfs/objects")
    with pytest.raises(InputError, match=r"mesh\.dat"):
        file_on_each_side(repository.root, "HEAD~1", "mesh.dat")


def test_a_partial_clone_is_only_read(repository, tmp_path, monkeypatch):
    repository.git("config", "uploadpack.allowFilter", "true")
    repository.commit({"file": "old"})
    repository.commit({"file": "new"})
    clone(repository, tmp_path / "clone", monkeypatch, "--filter=blob:none")
    state = repository.state()
    assert file_on_each_side(repository.root, "HEAD~1", "file") == ["old", "new"]
    assert repository.state() == state


def test_a_history_that_is_cut_short_is_named(repository, gate, tmp_path, monkeypatch):
    figure = '{{"benchmarks": [{{"name": "solve", "seconds": {}}}]}}'
    repository.commit({"run.sh": f"echo '{figure.format(1)}'"})
    repository.git("tag", "v1")
    repository.commit({"run.sh": f"echo '{figure.format(2)}'"}, "Slow\n\nGate-Accept: solve safer")
    repository.git("tag", "parent")
    repository.commit({"README": ""})
    clone(repository, tmp_path / "clone", monkeypatch, "--depth=1")
    repository.git("fetch", "--depth=1", "origin", "tag", "v1")
    status, _, notes = gate("--against", "v1", "--command", "sh run.sh")
    assert status == 1 and timing_sentences.history_cut_short() in notes
    assert timing_sentences.how_to_accept() not in notes
    repository.git("fetch", "--depth=1", "origin", "tag", "parent")
    assert not history.is_cut_short(repository.root, repository.git("rev-parse", "parent"))
    subprocess.run(["git", "fetch", "-q", "--unshallow"], check=True)
    assert gate("--against", "v1", "--command", "sh run.sh")[0] == 0
