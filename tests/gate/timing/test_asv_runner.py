"""The gate calls an asv suite as asv's own runner does."""

import re
import subprocess
import sys

SUITE = """
    import os, numpy, solver

    def note(letter):
        with open(f"{os.environ['CALLS']}/{os.getpid()}", "a") as file: file.write(letter)

    def setup(*_): note("m")

    class Queue:
        params = numpy.array([3, 4])
        warmup_time = 0.001
        def setup(self, n): note("s"); self.jobs = [n]
        def teardown(self, n): note("t")
        def time_take(self, n): note("C"); self.jobs.pop()
        def time_thrice(self, n): note("C"); self.jobs.pop()
        time_thrice.number = 3
"""
RUNNER = """
import os
from asv_runner.discovery import disc_benchmarks
for benchmark in disc_benchmarks(os.path.abspath("benchmarks")):
    for index, label in enumerate(benchmark.params[0]):
        benchmark.set_param_idx(index)
        benchmark.do_setup(); benchmark.do_run(); benchmark.do_teardown()
        print(f"{benchmark.name}({label})")
"""
LAZY = """
    class Mesh:
        volume = None
        def measure(self): self.volume = self.volume or sum(range({}))
"""


def test_the_names_and_the_order_of_calls_are_asvs(repository, gate, tmp_path, monkeypatch):
    repository.commit({"benchmarks/__init__.py": "", "benchmarks/b.py": SUITE, "solver.py": ""})
    (calls := tmp_path / "calls").mkdir()
    monkeypatch.setenv("CALLS", str(calls))
    names = subprocess.check_output([sys.executable, "-B", "-c", RUNNER], text=True).split()
    _, checks, _ = gate("--against", "main", threshold=99)
    assert {name: check.result for name, check in checks.items()} == dict.fromkeys(names, "pass")
    logs = [file.read_text() for file in calls.iterdir()]
    # asv_runner may set up twice in a row; neither ever calls without a fresh set-up.
    assert len(logs) >= 5 and all(re.fullmatch("(msC?t)+", log) for log in logs)


def test_work_that_only_a_first_call_does_is_timed(repository, gate):
    suite = """
        import solver
        class Lazy:
            def setup(self): self.mesh = solver.Mesh()
            def time_measure(self): self.mesh.measure()
    """
    repository.commit({"benchmarks/b.py": suite, "solver.py": LAZY.format(5000)})
    repository.write({"solver.py": LAZY.format(100_000)})
    assert gate("--against", "main")[1]["b.Lazy.time_measure"].result == "fail"
