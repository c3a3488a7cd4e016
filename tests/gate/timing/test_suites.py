"""asv suites and plain commands, edited benchmarks, and several commits to compare with."""

from pathlib import Path

import pytest

from testbench.gate.timing.suites import Suite
from testbench.sentences import timing as timing_sentences

ASV = """
    import solver
    from .sizes import SIZES

    def setup(*parameters): solver.log = ["module"]

    class Steps:
        params = [SIZES, ["plain", "unsupported"]]
        def setup_cache(self): return 7
        def setup(self, cached, size, kind):
            if kind == "unsupported": raise NotImplementedError
            solver.log.append(cached)
        def time_work(self, cached, size, kind):
            assert solver.log == ["module", 7]
            solver.work(size)
        def mem_work(self, *_): assert False

    class Once:
        number = 1
        def setup(self): self.jobs = [20_000]
        def time_pop(self): solver.work(self.jobs.pop())
"""
WORK = "def work(size): return sum(range({} * size))"


def test_an_asv_suite_is_found_and_run_by_its_rules(repository, gate):
    repository.commit(
        {
            "asv.conf.json": '{\n // "benchmark_dir": "no",\n "benchmark_dir": "speed"\n}',
            "speed/__init__.py": "",
            "speed/sizes.py": "SIZES = [5000]",
            "speed/steps.py": ASV,
            "solver.py": WORK.format(1),
        }
    )
    repository.write({"solver.py": WORK.format(5)})
    status, checks, _ = gate("--against", "main")
    assert status == 1
    assert {name: (check.result, bool(check.pairs)) for name, check in checks.items()} == {
        "steps.Once.time_pop": ("fail", True),
        "steps.Steps.time_work(5000, 'plain')": ("fail", True),
        "steps.Steps.time_work(5000, 'unsupported')": ("pass", False),
    }


def version(factor, size, renamed="work", reshaped="a"):
    return {
        "solver.py": f"""
            def work(size): return sum(range({factor} * size))
            {renamed} = work
            def reshaped({reshaped}): pass
        """,
        "benchmarks/sizes.py": f"SIZE = {size}",
        "benchmarks/b.py": f"""
            import solver
            from .sizes import SIZE
            def time_shrunk(): solver.work(SIZE)
            def time_renamed(): solver.{renamed}(9000)
            def time_reshaped(): solver.reshaped({reshaped}=1)
        """,
    }


def test_an_edited_benchmark_is_compared_like_with_like_or_not_at_all(repository, gate):
    repository.commit(version(factor=1, size=50_000, renamed="alias"))
    repository.write(version(factor=5, size=1000, reshaped="b"))
    _, checks, notes = gate("--against", "main")
    shrunk, renamed, reshaped = (
        checks[f"b.time_{name}"] for name in ("shrunk", "renamed", "reshaped")
    )
    assert shrunk.result == "fail" and shrunk.pairs and "benchmarks/b.py" in notes
    assert renamed.result == "fail" and renamed.pairs
    assert renamed.message.endswith(timing_sentences.ran_working_trees_benchmark())
    assert (reshaped.result, reshaped.pairs) == ("inconclusive", None)
    assert reshaped.message.count("TypeError") == 2


def test_an_edit_to_benchmarks_that_hold_all_the_code_does_not_pass(repository, gate):
    repository.commit({"benchmarks/b.py": "def time_it(): sum(range(1000))"})
    repository.write({"benchmarks/b.py": "def time_it(): sum(range(9000))"})
    status, checks, _ = gate("--against", "main", "--strict")
    assert status == 1 and checks["b.time_it"].result == "inconclusive"
    assert checks["b.time_it"].message == timing_sentences.edited_with_no_project_code(
        "benchmarks/b.py"
    )


@pytest.mark.parametrize(
    ("suite", "own", "others"),
    [
        (
            "tests/benchmarks",
            "tests/benchmarks/grid.npy tests/helpers.py conftest.py",
            "tests/test_a.py",
        ),
        (
            "benchmarks/test_a.py",
            "benchmarks/test_a.py benchmarks/sizes.py",
            "benchmarks/test_b.py",
        ),
        (".", "test_a.py bench_b.py src/conftest.py", "solver.py testbench/run.py"),
        ("solver", "solver/test_a.py", "solver/core.py solver/testing.py"),
    ],
)
def test_the_projects_own_code_is_never_taken_for_its_benchmarks(suite, own, others):
    names = f"{own} {others}".split()
    assert list(filter(Suite("pytest", suite).owns_file, names)) == own.split()


@pytest.mark.slow
def test_each_commit_has_its_turn_and_a_trailer_holds_only_for_those_before_it(repository, gate):
    repository.commit(
        {"solver.py": WORK.format(1), "reports/gate.toml": 'against = ["main", "v1"]'}
    )
    repository.commit({"benchmarks/b.py": "import solver\ndef time_it(): solver.work(5000)"})
    repository.git("tag", "v1")
    repository.commit({"solver.py": WORK.format(4)}, "Check more\n\nGate-Accept: time_it safer")
    repository.write({"solver.py": WORK.format(16)})
    assert gate("--markdown", "m.md")[0] == 1
    rows = [line for line in Path("m.md").read_text().splitlines() if line.startswith("| ")][1:]
    assert "**fail**" in rows[0] and "against main" in rows[0]
    assert all(text in rows[1] for text in ("accepted", "against v1", "commit", "safer"))
