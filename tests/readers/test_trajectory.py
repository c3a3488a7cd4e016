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


@pytest.mark.parametrize("temperature", [300 + 0 * T, 0.1 + T[::-1], T**2, 2 * T])
@pytest.mark.parametrize("time", ["t", "Time", "t[s]"])
def test_a_temperature_is_not_the_time(time, temperature):
    (run,) = read(f"T {time} x v", temperature, T, X, V)
    assert np.array_equal([run.t, *run.y], [T, X, V])


def test_a_capital_t_is_the_time_only_if_its_values_are():
    assert np.array_equal(read("STEP X V T", range(7), X, V, T)[0].t, T)
    assert np.array_equal(read("T s x v", 300 + T, T, X, V)[0].t, T)
    for temperature in 300 + T, 1 + 0 * T:
        with pytest.raises(tb.InputError, match="'T'"):
            read("step T x v", range(7), temperature, X, V)


@pytest.mark.parametrize("header", ["T t", "T time", "T t_s", "T x"])
def test_a_state_named_t_is_not_the_time(header):
    text = "\n".join([header, *(f"{t / 2} {t}" for t in T)])
    case = tb.Case(lambda t, y: 0.5, (0, 1.5), [0], names=["T"])
    (run,) = trajectories(parse_table(text.encode(), "a.txt"), case)
    assert np.array_equal([run.t, *run.y], [T, T / 2])


def test_a_volume_is_not_the_velocity():
    volume = 5 + T
    for header in "t x V v", "t x V vel":
        assert np.array_equal(read(header, T, X, volume, V)[0].y, [X, V])
    (run,) = read("t x V", T, X, volume)
    assert run.states == [0]
    assert "'V'" in run.reading


@pytest.mark.parametrize("times", [T + 300, -1 - T])
def test_a_table_with_no_time_in_the_span_is_refused(times):
    with pytest.raises(tb.InputError, match=f"'t'.*{times.min():g}"):
        read("t x v", times, X, V)


@pytest.mark.parametrize(
    ("header", "first_row", "initial"),
    [
        ("Step Time PotEng KinEng TotEng v_dist", "0 0 0 0.5 0.5 2.6", [0, 2.6, 0, -1]),
        ("Step Time PotEng KinEng TotEng", "0 0 0 0.5 0.5", [0, 0.5, 1]),
        ("Step Time PotEng KinEng", "0 0 0 0", [0, 0]),
        ("Step Time Press Temp", "0 0 0 3", [0, 1]),
    ],
)
def test_other_quantities_are_not_states_by_coincidence(header, first_row, initial):
    second_row = " ".join(["1"] * len(header.split()))
    table = parse_table(f"{header}\n{first_row}\n{second_row}".encode(), "a.log")
    with pytest.raises(tb.InputError, match="y0, y1"):
        trajectories(table, tb.Case(lambda t, y: y, (0, 1), initial))
