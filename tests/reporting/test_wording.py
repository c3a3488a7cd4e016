import pytest

from testbench.reporting.wording import format_duration, format_number, list_all, reformat_numbers


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0, "0"),
        (-0.0, "0"),
        (0.282843, "0.283"),
        (0.00099996, "0.001"),
        (-3.2e-12, "−3.2×10⁻¹²"),
        (1e-6, "10⁻⁶"),
        (-1e-6, "−10⁻⁶"),
        (20959.2, "20,959"),
        (12345678, "12,345,678"),
        (1e200, "10²⁰⁰"),
        (None, ""),
    ],
)
def test_numbers(value, text):
    assert format_number(value) == text


def test_a_parameter_keeps_its_digits():
    assert [format_number(x, 15) for x in (9.80665, 100.0, 6.674e-11)] == [
        "9.80665",
        "100",
        "6.674×10⁻¹¹",
    ]


def test_numbers_in_a_message_are_reformatted_and_names_are_not():
    message = "run-1e-05x of rk-4 is within -2.53e-05, 2.1e+04 and 1e+16."
    assert reformat_numbers(message) == "run-1e-05x of rk-4 is within −2.53×10⁻⁵, 21000 and 10¹⁶."


def test_times_and_lists():
    assert format_duration(2.5e-3, 1e-4).split() == ["2.5", "±", "0.1", "ms"]
    lists = [list_all(list(letters)) for letters in ("", "a", "ab", "abcdefg")]
    assert lists == ["", "a", "a and b", "a, b, c, d, e, f and g"]
