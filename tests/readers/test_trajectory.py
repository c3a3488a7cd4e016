import numpy as np
import pytest

import testbench as tb
from testbench.readers.tables.reader import parse_table
from testbench.readers.trajectory import trajectories
from testbench.sentences import columns as column_sentences

T = np.arange(7) / 4
X0, V0 = tb.load("hanging-spring").initial
X, V = X0 + np.sin(9 * T), V0 + np.sin(7 * T)


def read(header, *columns):
    text = header + "\n" + "\n".join(" ".join(map(str, row)) for row in zip(*columns, strict=True))
    return trajectories(parse_table(text.encode(), "a.txt"), tb.load("hanging-spring"))


def matched(time, by_name="", absent="", **by_position):
    return column_sentences.states_matched(time, list(by_name), by_position, list(absent))


def by_number(time):
    return matched(f"column {time}", x=f"column {time + 1}", v=f"column {time + 2}")


TRANSPOSED = f" {column_sentences.transposed()}"


@pytest.mark.parametrize(
    ("header", "columns", "reading"),
    [
        ("v t x", (V, T, X), matched("'t'", "xv")),
        ("Time[s] V[m/s] energy X[m]", (T, V, X * V, X), matched("'Time[s]'", "xv")),
        ("t pos vel", (T, X, V), matched("'t'", x="'pos'", v="'vel'")),
        ("t v pos", (T, V, X), matched("'t'", "v", x="'pos'")),
        ("step t a b", (range(7), T, X, V), matched("'t'", x="'a'", v="'b'")),
        ("", (range(7), T, X, V), by_number(time=2)),
        ("", (T, X, V, 0 * T), by_number(time=1)),
        ("# x y z", (T, X, V), by_number(time=1)),
        ("", np.column_stack([T, X, V]), by_number(time=1) + TRANSPOSED),
        ("", [["t", "v", "x"], *np.column_stack([T, V, X])], matched("'t'", "xv") + TRANSPOSED),
        ("t x v", np.array([T, X, V])[:, [0, 3, 1, 6, 2, 5, 4]], matched("'t'", "xv")),
        ("t x v", np.array([T, X, V])[:, ::-1], matched("'t'", "xv")),
    ],
    ids=range(12),
)
def test_finds_the_columns_and_says_how(header, columns, reading):
    (run,) = read(header, *columns)
    assert np.array_equal([run.t, *run.y], [T, X, V])
    assert run.step == 0.25
    assert run.reading == reading


def test_a_missing_state_is_said_to_be_unchecked():
    (run,) = read("t v energy", T, V, X)
    assert run.states == [1]
    assert run.reading == matched("'t'", "v", absent="x")


def test_a_column_with_another_name_must_begin_at_the_initial_value():
    assert read("t x vel", T, X, V + 7)[0].states == [0]
    assert read("t x vel", T[1:], X[1:], V[1:])[0].states == [0, 1]
    with pytest.raises(tb.InputError, match=r"line 2: .*x, v"):
        read("t a b", T, X + 1, V - 1)


def test_blocks_are_separate_runs():
    runs = read("t x v", *(np.append(values, values[::2]) for values in (T, X, V)))
    assert [run.step for run in runs] == [0.25, 0.5]


def test_a_short_last_step_does_not_move_the_step():
    assert read("", [0, 0.3, 0.6, 0.9, 1], X[:5], V[:5])[0].step == 0.3


def test_times_printed_too_coarsely_are_refused():
    with pytest.raises(tb.InputError, match=r"line 3: .*line 2"):
        read("t x v", np.round(T), X, V)
