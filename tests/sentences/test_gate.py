from pathlib import Path

import pytest

from testbench.sentences import gate


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (4000, "4,000"),
        (1.23456e-6, "1.235e-06"),
        ("round-off", "round-off"),
        ([980, 1030], "980 … 1,030"),
        (["bounded", "growing"], "bounded or growing"),
        (None, "nothing"),
    ],
)
def test_values_are_shown_as_a_baseline_stores_them(value, text):
    assert gate.format_value(value) == text


def test_a_change_is_a_percentage_until_it_is_tenfold():
    assert gate.value_regressed(320, 400, 1.25, 320, rose=True) == (
        "The value rose from 320 to 400 (+25%); the limit is 320."
    )
    assert gate.value_improved(0.1, 2.0, 20, rose=True) == (
        "The value rose from 0.1 to 2 (20 times)."
    )
    assert gate.value_improved(1e-10, "round-off", None, rose=False) == (
        "The value fell from 1e-10 to round-off."
    )


def test_a_changed_verdict_is_followed_by_any_explanation():
    assert gate.verdict_changed("verdict", "confirmed", "lower", "The order is 2.") == (
        "The verdict was confirmed, and is now lower. The order is 2."
    )
    assert gate.verdict_changed("status", "a", "b") == "The status was a, and is now b."


def test_an_update_counts_its_changes():
    assert gate.baseline_written(Path("b.json"), 9, 1) == "Wrote 9 values to b.json; 1 change."
    assert gate.baseline_written(Path("b.json"), 9, 0).endswith("; nothing changed.")


def test_the_way_to_update_is_given_only_after_a_change():
    assert "`update`" in gate.compared_with_baseline(Path("b.json"), "update")
    assert "accept" not in gate.compared_with_baseline(Path("b.json"), None)


def test_an_acceptance_has_its_source_and_any_reason():
    assert gate.accepted("commit 1a2b", "safer.") == "Accepted by commit 1a2b: safer."
    assert gate.accepted("--accept", "") == "Accepted by --accept."
