"""A file is run only as far as its solver needs."""

import threading

import pytest

import testbench as tb
from testbench.usercode.loading import load_object

WEIGHT = "def weight():\n    return WEIGHTS[0]\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(source, **settings):
        (tmp_path / "mine.py").write_text(source)
        return load_object("mine.py:weight", **settings)[1]

    return load


@pytest.mark.parametrize(
    "demonstration",
    [
        "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.savefig('a.png')\nplt.show()",
        "n = int(input('steps? '))",
        "import sys\nn = int(sys.argv[1])",
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('n')\np.parse_args()",
        "import no_such_plotting_library",
        "raise SystemExit",
    ],
)
@pytest.mark.parametrize("layout", ["{solver}\n{demonstration}", "{demonstration}\n{solver}"])
def test_a_demonstration_does_no_harm(load, tmp_path, demonstration, layout):
    source = layout.format(solver=f"WEIGHTS = [2]\n{WEIGHT}", demonstration=demonstration)
    assert load(source)() == 2
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


def test_a_demonstration_at_the_end_is_not_run(load, tmp_path):
    load(f"WEIGHTS = [2]\n{WEIGHT}\nopen('out.txt', 'w').write(str(weight()))\nwhile True: pass")
    assert not (tmp_path / "out.txt").exists()


@pytest.mark.parametrize(
    "later",
    [
        "WEIGHTS = [3]",
        "WEIGHTS[0] = 3",
        "WEIGHTS.insert(0, 3)",
        "def fill():\n    WEIGHTS[0] = 3\ndef main():\n    fill()\nmain()",
        "def fill():\n    global WEIGHTS\n    WEIGHTS = [3]\nfill()",
        "for i in range(4):\n    WEIGHTS[0] = i",
        "weight = lambda: 3",
    ],
)
def test_whatever_might_change_the_solver_is_run(load, later):
    assert load(f"WEIGHTS = [2]\n{WEIGHT}\n{later}")() == 3


def test_a_fault_in_what_it_is_made_from_is_not_passed_over(load):
    with pytest.raises(tb.InputError, match=r"NameError.*mine.py, line 2"):
        load(f"WEIGHTS = [2]\nWEIGHTS[0] = oops\n{WEIGHT}")


@pytest.mark.parametrize("hang", ["while True: pass", "import time; time.sleep(1000)"])
def test_a_file_that_hangs_is_stopped(load, hang):
    with pytest.raises(tb.InputError, match=r"0.2 s.*mine.py, line 1"):
        load(f"{hang}\n{WEIGHT}", timeout=0.2)


def test_a_file_that_hangs_on_another_thread_is_stopped(load):
    messages = []

    def attempt():
        with pytest.raises(tb.InputError) as caught:
            load(f"while True: pass\n{WEIGHT}", timeout=0.2)
        messages.append(str(caught.value))

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(20)
    assert "0.2 s" in messages[0]
