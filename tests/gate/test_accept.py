import pytest

from testbench.gate.accept import Acceptance

NAMES = [
    "test_a.py::test_step[10]",
    "test_a.py::test_step[20]",
    "test_a.py::test_step_big",
    "b.Steps.time_it(1, 'x y')",
    "spring: rk4: error",
    "spring: rk4 (2): error",
]


@pytest.mark.parametrize(
    ("text", "named", "reason"),
    [
        ("test_step more checks", [0, 1], "more checks"),
        ("test_step[20]: more checks", [1], "more checks"),
        ("`test_step_big` - meant", [2], "meant"),
        ("test_a.py", [0, 1, 2], ""),
        ("benchmarks/test_a.py::test_step[10]", [0], ""),
        ("b.Steps.time_it(1, 'x y') meant", [3], "meant"),
        ("Steps", [3], ""),
        ("spring: rk4 new weights", [4], "new weights"),
        ("spring: rk5 new weights", [], ""),
        ("step", [], ""),
        ("py", [], ""),
    ],
)
def test_a_name_covers_whole_parts_of_checks_names(text, named, reason):
    assert Acceptance(text, "").match(NAMES) == ({NAMES[i] for i in named}, reason)
