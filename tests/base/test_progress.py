"""Work that takes more than two seconds shows its progress."""

import io
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import testbench as tb
from testbench.base import progress


class Stream(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal = is_terminal
        self.written = threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        self.written.set()
        return super().write(text)


@pytest.fixture
def watch(monkeypatch):
    """Gives standard error, on which all work counts as slow unless `quiet` says otherwise."""

    def watch_(is_terminal=False, quiet=0):
        monkeypatch.delenv(progress.SWITCH_VARIABLE, raising=False)
        for name, seconds in ("QUIET", quiet), ("LOG", 0), ("REDRAW", 0.01):
            monkeypatch.setattr(progress, f"{name}_SECONDS", seconds)
        monkeypatch.setattr(sys, "stderr", Stream(is_terminal))
        return sys.stderr

    return watch_


@pytest.fixture
def verify(make_case):
    def euler(steps):
        return (1 - 1 / steps) ** np.arange(steps + 1)

    return lambda **options: tb.verify(make_case([0, 1], y=("-y", 1)), euler, **options)


def test_a_log_is_told_of_each_run(watch, verify):
    stream = watch()
    verify()
    assert "euler(steps=40)\n" in stream.getvalue()


def test_quick_work_shows_nothing(watch, verify):
    stream = watch(quiet=1e6)
    verify()
    assert not stream.getvalue()


def test_a_callback_or_the_environment_takes_its_place(watch, verify, monkeypatch):
    stream, labels = watch(), []
    verify(progress=lambda label, done: labels.append(label))
    monkeypatch.setenv(progress.SWITCH_VARIABLE, "0")
    verify()
    assert not stream.getvalue()
    assert any(label.endswith("euler(steps=40)") for label in labels)


def test_a_terminal_has_one_line_that_shows_while_nothing_reports_and_is_then_erased(watch):
    stream = watch(is_terminal=True)

    @progress.showing_progress
    def wait(progress=None):
        return stream.written.wait(60)

    assert wait()
    *_, last_drawn, after = stream.getvalue().split("\r")
    assert "\n" not in stream.getvalue()
    assert last_drawn.isspace() and not after


def test_one_solve_shows_its_progress(watch):
    stream = watch()
    tb.solve(tb.Case(lambda t, y: -y, (0, 1), [1.0]), "rk4", dt=1e-3)
    assert "rk4" in stream.getvalue()


def test_a_log_is_told_of_a_new_task_but_not_of_the_same_one_again_at_once(watch):
    stream, line = watch(), progress.ProgressLine()
    for label in "reading", "reading", "drawing":
        line(label, 0.5)
    assert [text.split()[-1] for text in stream.getvalue().splitlines()] == ["reading", "drawing"]


@pytest.mark.parametrize(
    ("task", "label"),
    [(progress.compiling, progress.COMPILING), (progress.loading, progress.LOADING)],
)
def test_compiling_and_importing_are_shown_outside_any_study(watch, task, label):
    stream = watch()
    with task():
        assert stream.written.wait(60)
    assert label in stream.getvalue()


def test_a_line_says_that_its_task_is_compiling(watch):
    stream = watch()
    with progress.ticking_line() as line:
        with progress.compiling():
            line("rk4", 0)
        line("heun", 0)
    assert f"{progress.COMPILING}; rk4\n" in stream.getvalue()
    assert stream.getvalue().endswith("0%, heun\n")


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_command_shows_progress_in_a_log_but_never_among_its_json(tmp_path, is_merged):
    table = tmp_path / "grids.csv"
    table.write_text("h,drag\n0.1,1.01\n0.2,1.04\n0.4,1.16\n")
    script = (
        "from testbench.base import progress; progress.QUIET_SECONDS = 0\n"
        "from testbench.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "gci", table, "--json"],
        env=os.environ | {progress.SWITCH_VARIABLE: "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if is_merged else subprocess.PIPE,
        text=True,
    )
    assert json.loads(done.stdout)[0]["order"] == pytest.approx(2)
    assert is_merged or done.stderr.startswith("testbench: ")
