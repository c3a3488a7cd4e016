import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from testbench import InputError
from testbench.gate.settings import Settings
from testbench.gate.timing.layer import TimeLayer
from testbench.gate.timing.pair import Pair, Provenance, SideRecord
from testbench.gate.timing.pair_timing import PairTiming
from testbench.sentences import timing as timing_sentences

LIBRARY = """
    import time

    def work(scale):
        return sum(range(2000 * scale))

    def slowed(): return work({slowed})
    def sped(): return work({sped})
    def sleepy(): time.sleep({nap})
    def broken(): return 1 / {divisor}
"""
SUITE = """
    import pathlib, pytest, solver

    def test_slowed(benchmark): benchmark(solver.slowed)
    def test_sped(benchmark): benchmark(solver.sped)
    def test_sleepy(benchmark): benchmark(solver.sleepy)
    def test_broken(benchmark): benchmark(solver.broken)
    def test_{renamed}(benchmark): benchmark(solver.work, 1)
    def test_not_a_benchmark(): assert False

    {mark}
    def test_skipped(benchmark): benchmark(int)

    def test_pedantic(benchmark):
        log = []
        result = benchmark.pedantic(
            lambda x: solver.slowed() and x, setup=lambda: (log.append("up") or (7,), {{}}),
            teardown=lambda x: log.append("down"), rounds=29, warmup_rounds=1,
        )
        assert result == 7 and log == ["up", "down"] * 30 and benchmark.stats.stats.mean > 0
        pathlib.Path("litter.txt").write_text("in the copy")
"""
SIMPLE = {"benchmarks/test_it.py": "def test_it(benchmark): benchmark(int)"}


def compare(ref="main", suite=None):
    return TimeLayer(Settings([ref], suite and Path(suite))).run()


def test_each_planted_fault_fails_for_its_own_reason_and_nothing_is_touched(repository, hurried):
    options = "--benchmark-skip --benchmark-disable --benchmark-autosave -x -m never"
    repository.commit(
        {
            "src/solver/__init__.py": LIBRARY.format(slowed=1, sped=5, nap=1e-4, divisor=1),
            "perf/test_it.py": SUITE.format(renamed="lost", mark=""),
            "pytest.ini": f"[pytest]\naddopts = {options}",
            ".gitattributes": "perf export-ignore",
        }
    )
    repository.write({"perf/test_it.py": SUITE.format(renamed="found", mark="@pytest.mark.skip")})
    repository.git("add", ".")
    repository.write(
        {"src/solver/__init__.py": LIBRARY.format(slowed=5, sped=1, nap=5e-3, divisor=0)}
    )
    state = repository.state()

    report = compare(suite="perf")

    found = {
        check.name.removeprefix("test_it.py::test_"): check
        for check in report.checks
        if check.layer == "time"
    }
    # Each has its result, whether it was timed, and whether it is broken.
    assert {name: (c.result, bool(c.pairs), c.broken) for name, c in found.items()} == {
        "slowed": ("fail", True, False),
        "pedantic": ("fail", True, False),
        "sleepy": ("fail", True, False),
        "sped": ("improved", True, False),
        "lost": ("fail", False, False),
        "found": ("new", False, False),
        "broken": ("fail", False, True),
        "skipped": ("fail", False, False),
    }
    label = TimeLayer(Settings(["main"], Path("perf"))).bases[0].label
    assert found["lost"].message == timing_sentences.vanished(label)
    assert "src/solver/__init__.py, line 10" in found["broken"].message
    assert "ZeroDivisionError" in found["broken"].message
    assert timing_sentences.skipped() in found["skipped"].message
    assert 3 < found["slowed"].after / found["slowed"].before < 8
    assert repository.state() == state


@pytest.mark.parametrize(
    ("provenance", "pairs"),
    [
        (Provenance(), [20, 5, 8]),
        (Provenance(compiled=True), [12, 1, 4]),
        (Provenance(start_seconds=15), [12, 1, 4]),
    ],
)
def test_pairs_are_run_until_each_ratio_is_decided(repository, monkeypatch, provenance, pairs):
    def run(pair, wanted):
        ratios = {"near": 1.05 + 0.04 * (-1) ** pair.index, "same": 1.0, "slow": 1.1}
        timings = {
            name: PairTiming((1, ratios[name]), ratios[name], 0.005) for name in wanted or ratios
        }
        return timings, [
            SideRecord(dict.fromkeys(ratios, ""), provenance=provenance) for _ in pair.sides
        ]

    repository.commit(SIMPLE)
    monkeypatch.setattr(Pair, "run", run)
    found = [(check.result, check.pairs) for check in compare().checks]
    assert found == list(zip(["inconclusive", "pass", "fail"], pairs, strict=True))


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_each_way_in_which_a_command_fails_is_reported(repository, gate):
    repository.commit({"README": ""})
    facts = {
        "echo oops >&2; exit 3": "status 3: oops",
        "kill -SEGV $$": "Segmentation fault",
        "./no-such-program": "--build",
        "echo 'unclosed": "quotation",
    }
    status, checks, _ = gate("--against", "main", *(f"--command={text}" for text in facts))
    assert status == 1
    for text, fact in facts.items():
        assert checks[text].broken and fact in checks[text].message


def test_a_test_that_is_expected_to_fail_or_lacks_a_fixture_is_not_timed(repository, gate):
    suite = """
        import pytest
        @pytest.mark.xfail
        def test_xfail(benchmark): assert False
        def test_fixture(benchmark, no_such_fixture): pass
    """
    repository.commit({"benchmarks/test_it.py": suite})
    _, checks, _ = gate("--against", "main")
    xfail, fixture = checks["test_it.py::test_xfail"], checks["test_it.py::test_fixture"]
    assert (xfail.result, xfail.pairs) == ("pass", None)
    assert fixture.broken and "no_such_fixture" in fixture.message


def test_a_commit_without_the_suite_decides_nothing(repository):
    repository.commit({"README": ""})
    repository.write(SIMPLE)
    assert [check.result for check in compare().checks] == ["inconclusive", "new"]


def test_benchmarks_run_when_the_gate_is_called_from_an_xdist_worker(repository, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")
    repository.commit({"README": ""})
    repository.write(SIMPLE)
    assert compare().checks[-1].result == "new"


def test_a_suite_that_is_gone_fails(repository):
    repository.commit(SIMPLE)
    repository.git("rm", "-r", "benchmarks")
    for suite in ("benchmarks", None):
        failed = [check for check in compare(suite=suite).checks if check.result == "fail"]
        assert [check.name for check in failed] == ["test_it.py::test_it"]


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("test_it.py", "\nimport no_such_module", "test_it.py, line 2: No module named"),
        ("conftest.py", "1 / 0", "ZeroDivisionError at benchmarks/conftest.py, line 1"),
    ],
)
def test_a_suite_that_cannot_run_fails_only_in_the_working_tree(repository, file, text, cause):
    sound = {**SIMPLE, "benchmarks/conftest.py": ""}
    repository.commit(sound)
    repository.commit({f"benchmarks/{file}": text})
    [check] = compare("main~1").checks
    assert check.result == "fail" and cause in check.message
    repository.write(sound)
    [check] = compare("main").checks
    assert check.result == "inconclusive" and cause in check.message


FAULTS = """
import ctypes, os, time
def hangs(): time.sleep(600)
def crashes(): ctypes.string_at(0)
def exits(): os._exit(7)
def works(): sum(range(1000))
"""
EACH = """
    import pytest, solver
    @pytest.mark.parametrize("name", ["works", "hangs", "crashes", "exits"])
    def test(benchmark, name): benchmark(getattr(solver, name))
"""


@pytest.mark.slow
def test_a_hang_or_a_crash_fails_by_name_and_the_rest_go_on(repository, gate):
    harmless = "hangs = crashes = exits = works = lambda: sum(range(1000))"
    repository.commit({"solver.py": harmless, "benchmarks/test_it.py": EACH})
    repository.write({"solver.py": FAULTS})
    files = "--junit", "j.xml", "--markdown", "m.md"
    status, checks, _ = gate("--against", "main", "--timeout", "2", "--accept", "test", *files)
    works, hangs, crashes, exits = (
        checks[f"test_it.py::test[{name}]"] for name in ("works", "hangs", "crashes", "exits")
    )
    assert status == 1 and works.result == "pass"
    assert all(check.result == "fail" and check.broken for check in (hangs, crashes, exits))
    assert " 2 s" in hangs.message and "solver.py, line 3" in hangs.message
    assert "Segmentation fault" in crashes.message and "solver.py, line 4" in crashes.message
    assert "status 7" in exits.message and "benchmarks/test_it.py, line 3" in exits.message
    assert all("solver.py, line 3" in Path(name).read_text() for name in files[1::2])


def test_each_mistake_is_named(repository, monkeypatch, tmp_path):
    repository.commit(SIMPLE)
    repository.commit({"tests/test_plain.py": "def test_plain(): pass"})
    for arguments, named in [
        (["mian"], "'mian'.*'main'"),
        (["--all"], "'--all'"),
        (["main", "nowhere"], "^nowhere: "),
        (["main", ".."], r"^\.\.: "),
        (["main", "tests"], "^tests: .*`benchmark`"),
    ]:
        with pytest.raises(InputError, match=named):
            compare(*arguments)
    repository.git("clone", "--depth=1", repository.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    with pytest.raises(InputError, match=r"HEAD~1.*fetch-depth: 0"):
        compare("HEAD~1")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="--against"):
        compare()


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_gate_leaves_nothing_behind(repository, tmp_path, stop):
    started = tmp_path / "started"
    text = f"""
        import os, time
        def test_it(benchmark):
            with open({json.dumps(str(started))}, "a") as file:
                print(os.getpid(), file=file)
            time.sleep(120)
    """
    repository.commit({"benchmarks/test_it.py": text})
    state = repository.state()
    gate = subprocess.Popen(
        [sys.executable, "-m", "testbench", "gate", "--against", "main"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while gate.poll() is None and not (started.exists() and started.read_text().count("\n") == 2):
        time.sleep(0.05)
    gate.send_signal(stop)
    assert gate.wait(60) == 130
    assert repository.state() == state
    assert not list((tmp_path / "cache").rglob("*.py"))
    for pid in started.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
