import sys
import time

import pytest

from testbench import InputError
from testbench.usercode.program import Program, ProgramFailed


def run(code, *arguments, timeout=30):
    program = Program.from_command([sys.executable, "-Sc", code, *arguments], timeout)
    return program.run({"dt": 0.25, "steps": 8, "until": 2})


def test_fills_in_the_placeholders_and_expands_nothing_else():
    printed = run("import sys; print(*sys.argv[1:])", "--dt={dt}", "{steps}", "{until}", "$HOME;*")
    assert printed.split() == [b"--dt=0.25", b"8", b"2", b"$HOME;*"]


def test_reads_out_in_place_of_what_is_printed():
    code = "import sys; print('hello'); open(sys.argv[2], 'w').write('1 2')"
    assert run(code, "{dt}", "{out}") == b"1 2"
    with pytest.raises(ProgramFailed, match=r"status 0.*{out}"):
        run("print('1 2')", "{dt}", "{out}")


def test_a_failure_shows_its_status_and_last_lines():
    code = "import sys; print(*range(100), sep='\\n', file=sys.stderr); sys.exit(7)"
    with pytest.raises(ProgramFailed, match=r"(?s)status 7.*98\n  99") as caught:
        run(code, "{dt}")
    assert "\n  50\n" not in str(caught.value)
    assert not caught.value.stopped


def test_waiting_for_input_is_not_a_hang():
    with pytest.raises(ProgramFailed, match="EOFError"):
        run("input()", "{dt}")


@pytest.mark.parametrize("then", ["time.sleep(60)", "print('1 2')"])
def test_no_child_outlives_the_run(tmp_path, then):
    beats = tmp_path / "beats"
    child = (
        f"import time\nfor _ in range(3000): open({str(beats)!r}, 'a').write('.'); time.sleep(.01)"
    )
    code = (
        f"import os, subprocess, sys, time\nsubprocess.Popen([sys.executable, '-Sc', {child!r}])\n"
        f"while not os.path.exists({str(beats)!r}): time.sleep(.01)\n{then}"
    )
    if "sleep" in then:
        with pytest.raises(ProgramFailed, match=" 2 s") as caught:
            run(code, "{dt}", timeout=2)
        assert caught.value.stopped
    else:
        assert run(code, "{dt}").strip() == b"1 2"
    time.sleep(0.1)
    before = beats.read_text()
    time.sleep(0.3)
    assert beats.read_text() == before


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("./solver", "{dt}.*{steps}"),
        ("./solver {dt} {tol}", "step.*tolerance"),
        ("./solver {dt} > out.txt", "'>'"),
        ("./solver {step}", "{step}.*'steps'"),
        ("./solver '{dt}", "quotes"),
        ("./no-such-solver {dt}", "'./no-such-solver'"),
    ],
)
def test_bad_commands(command, named):
    with pytest.raises(InputError, match=named):
        Program.from_command(command, 1).run({"dt": 0.1})
