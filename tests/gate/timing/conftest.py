import json
import subprocess
import textwrap

import pytest

from testbench.base.cache import cache_folder
from testbench.gate.checks import Check
from testbench.gate.timing import ratio


class Repository:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "-b", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        done = subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))

    def commit(self, files, message="A commit"):
        self.write(files)
        self.git("add", ".")
        self.git("commit", "-m", message)

    def state(self):
        """Every file, those of .git too, with its date."""
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """An empty one as the current folder, with a cache of its own."""
    made = Repository(tmp_path.resolve() / "a project")
    monkeypatch.chdir(made.root)
    monkeypatch.setenv("TESTBENCH_CACHE", str(tmp_path / "cache"))
    # Other plugins would double the time that each of the many processes takes to start.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_benchmark.plugin")
    cache_folder.cache_clear()
    yield made
    cache_folder.cache_clear()


@pytest.fixture
def hurried(monkeypatch):
    """Two pairs are enough for the gross changes that tests plant."""
    monkeypatch.setattr(ratio, "MIN_PAIRS", 2)
    monkeypatch.setattr(ratio, "MIN_PAIRS_TO_FAIL", 2)
    monkeypatch.setattr(ratio, "_student_quantile", lambda freedom: 2)


@pytest.fixture
def gate(repository, hurried, command):
    """The exit status, the checks by name, and the notes or the error. The limit is +50%.

    The checks are those of one layer.
    """

    def run(*words, layer="time", threshold=0.5):
        done = command("gate", "--json", "--threshold", str(threshold), *words)
        data = json.loads(done.stdout) if done.stdout else {"checks": [], "notes": [done.stderr]}
        checks = {
            check["name"]: Check(**check) for check in data["checks"] if check["layer"] == layer
        }
        return done.exit_code, checks, " ".join(data["notes"])

    return run
