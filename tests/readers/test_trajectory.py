import numpy as np
import pytest

import testbench as tb
from testbench.readers.tables.reader import parse_table
from testbench.readers.trajectory import trajectories

T = np.arange(7) / 4
X0, V0 = tb.load("hanging-spring").initial
X, V = X0 + np.sin(9 * T), V0 + np.sin(7 * T)


def read(header, *columns):
    text = header + "\n" + "\n".join(" ".join(map(str, row)) for row in zip(*columns, strict=True))
    return trajectories(parse_table(text.encode(), "a.txt"), tb.load("hanging-spring"))


@pytest.mark.parametrize(
    ("header", "columns", "said"),
    [
        ("v t x", (V, T, X), "by name: x, v"),
        ("Time[s] V[m/s] energy X[m]", (T, V, X * V, X), "by name: x, v"),
        ("t pos vel", (T, X, V), "by position: x is 'pos', v is 'vel'"),
        ("t v pos", (T, V, X), "by name: v; and by position: x is 'pos'"),
        ("step t a b", (range(7), T, X, V), "x is 'a', v is 'b'"),
        ("", (range(7), T, X, V), "time is column 2"),
        ("", (T, X, V, 0 * T), "v is column 3"),
        ("# x y z", (T, X, V), "time is column 1"),
        ("", np.column_stack([T, X, V]), "rows were read as columns"),
        ("", [["t", "v", "x"], *np.column_stack([T, V, X])], "by name: x, v"),
        ("t x v", np.array([T, X, V])[:, [0, 3, 1, 6, 2, 5, 4]], "by name"),
        ("t x v", np.array([T, X, V])[:, ::-1], "by name"),
    ],
)
def test_finds_the_columns_and_says_how(header, columns, said):
    (run,) = read(header, *columns)
    assert np.array_equal([run.t, *run.y], [T, X, V])
    assert run.step == 0.25
    assert said in run.reading


def test_a_missing_state_is_said_to_be_unchecked():
    (run,) = read("t v energy", T, V, X)
    assert run.states == [1]
    assert "not checked: x" in run.reading


def test_a_column_with_another_name_must_begin_at_the_initial_value():
    assert read("t x vel", T, X, V + 7)[0].states == [0]
    assert read("t x vel", T[1:], X[1:], V[1:])[0].states == [0, 1]
    with pytest.raises(tb.InputError, match="begins with its initial value"):
        read("t a b", T, X + 1, V - 1)


def test_blocks_are_separate_runs():
    runs = read("t x v", *(np.append(each, each[::2]) for each in (T, X, V)))
    assert [run.step for run in runs] == [0.25, 0.5]


def test_a_short_last_step_does_not_move_the_step():
    assert read("", [0, 0.3, 0.6, 0.9, 1], X[:5], V[:5])[0].step == 0.3


def test_times_printed_too_coarsely_are_refused():
    with pytest.raises(tb.InputError, match=r"line 3: has the same time as line 2.*more digits"):
        read("t x v", np.round(T), X, V)
