import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from testbench.reporting.figures.plots import MAX_POINTS, downsample
from testbench.reporting.figures.scales import Scale
from testbench.reporting.wording import SUPERSCRIPTS

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def read(label):
    """A tick's label as a reader takes it."""
    text = label.replace("−", "-").replace(",", "")
    mantissa = text.rstrip("⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
    exponent = text[len(mantissa) :].translate({b: a for a, b in SUPERSCRIPTS.items()})
    if not exponent:
        return float(text)
    return float(f"{mantissa[:-3] if '×' in mantissa else mantissa[:-1]}e{exponent}")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(FINITE, FINITE, st.booleans(), st.integers(2, 7))
def test_every_tick_is_where_its_label_says(a, b, log, max_ticks):
    limits = sorted([abs(a), abs(b)] if log else [a, b])
    scale = Scale.around(tuple(limits), log)
    for value, label in scale.ticks(max_ticks).items():
        assert -1e-9 <= scale.normalise(value) <= 1 + 1e-9
        assert abs(scale.normalise(read(label)) - scale.normalise(value)) < 0.01


def test_a_narrow_range_gets_enough_digits():
    assert "1.0000002" in Scale.around((1.0, 1.0000004)).ticks(5).values()


def test_downsampling_keeps_a_spike_and_both_ends():
    x = np.linspace(0, 1, 100_001)
    y = np.zeros_like(x)
    y[31_415] = 7
    x, y = downsample(x, y)
    assert len(x) <= MAX_POINTS + 2 and y.max() == 7 and (x[0], x[-1]) == (0, 1)
