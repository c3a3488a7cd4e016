"""The gate's sentences about accuracy and work, about builds, and about accepted changes."""

from collections.abc import Sequence
from pathlib import Path

from testbench.sentences.phrases import counted

BaselineValue = str | float | Sequence[str] | Sequence[float]
"""A verdict or a number; or several verdicts, or the two ends of a range."""

SHOWN_DIGITS = 4
"""A number is shown with as many significant digits as a baseline stores."""
MIN_RATIO_AS_FACTOR = 10
"""From this ratio on, a change is shown as a factor and not as a percentage."""


def format_value(value: BaselineValue | None) -> str:
    """Return a baseline's value as text, as in "4,000", "980 … 1,030" or "bounded or growing"."""
    if value is None or isinstance(value, str):
        return value or "nothing"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.{SHOWN_DIGITS}g}"
    separator = " or " if isinstance(value[0], str) else " … "
    return separator.join(format_value(item) for item in value)


def vanished() -> str:
    """Say that the baseline has a check which was not measured."""
    return "The check is in the baseline, but has been removed or renamed."


def not_in_baseline() -> str:
    """Say that a check was measured which the baseline lacks."""
    return "The check is not in the baseline, so it is not gated until you run --update."


def ambiguous_entry() -> str:
    """Say that a baseline's subject can't be matched with one entry of the recipe."""
    return (
        "The entry has changed, and another with the same case and method has been added, so the "
        "gate can't tell them apart. Give each a `name`."
    )


def no_longer_finite(before: BaselineValue) -> str:
    """Say that a stored number has no finite counterpart now."""
    return f"The value was {format_value(before)}, and there is no finite value now."


def condition_covered() -> str:
    """Say that a solver is right under one of the battery's conditions."""
    return "No fault was found."


def verdict_unchanged(subject: str, verdict: str) -> str:
    """Say that the `subject`, which is "status" or "verdict", is as the baseline has it."""
    return f"The {subject} is still {verdict}."


def verdict_changed(
    subject: str, before: BaselineValue, after: str, explanation: str | None = None
) -> str:
    """Say how a status or a verdict changed, followed by any explanation from its study."""
    change = f"The {subject} was {format_value(before)}, and is now {after}."
    return f"{change} {explanation}" if explanation else change


def value_regressed(
    before: BaselineValue, after: str | float, ratio: float | None, limit: float, *, rose: bool
) -> str:
    """Say that a number has moved past its limit. `ratio` is after/before, if that is defined."""
    direction = "rose" if rose else "fell"
    change = _from_to(before, after, ratio)
    return f"The value {direction} {change}; the limit is {format_value(limit)}."


def value_improved(
    before: BaselineValue, after: str | float, ratio: float | None, *, rose: bool
) -> str:
    """Say that a number has improved by more than its allowance."""
    direction = "rose" if rose else "fell"
    return f"The value {direction} {_from_to(before, after, ratio)}."


def value_compared(
    before: BaselineValue | None, after: BaselineValue | None, ratio: float | None = None
) -> str:
    """Give a value before and after, without judging the change."""
    return f"The value went {_from_to(before, after, ratio)}."


def _from_to(before: BaselineValue | None, after: BaselineValue | None, ratio: float | None) -> str:
    """Return a phrase such as "from 320 to 400 (+25%)"."""
    change = f"from {format_value(before)} to {format_value(after)}"
    if ratio is None:
        return change
    if ratio >= MIN_RATIO_AS_FACTOR:
        return f"{change} ({ratio:.3g} times)"
    return f"{change} ({100 * (ratio - 1):+.3g}%)"


def entry_added() -> str:
    """Say that --update has stored a new subject."""
    return "The entry was added to the baseline."


def entry_removed() -> str:
    """Say that --update has dropped a subject."""
    return "The entry was removed from the baseline."


def compared_with_baseline(baseline: Path, update_command: str | None) -> str:
    """Name the baseline. `update_command` is given if any check has changed."""
    note = f"Accuracy and work were compared with {baseline}."
    if update_command:
        note += f" To accept an intended change, run `{update_command}`."
    return note


def baseline_written(baseline: Path, values: int, changes: int) -> str:
    """Sum up what --update wrote."""
    summary = counted(changes, "change") if changes else "nothing changed"
    return f"Wrote {counted(values, 'value')} to {baseline}; {summary}."


def failing_verdict_stored(subject: str, name: str, verdict: str, explanation: str) -> str:
    """Warn that --update has stored a verdict that does not pass."""
    return f"{subject}: {name} is stored as {verdict}. {explanation}"


def accepted(source: str, reason: str) -> str:
    """Say who accepted a change and, if they gave one, for what reason."""
    if reason:
        return f"Accepted by {source}: {reason.rstrip('.')}."
    return f"Accepted by {source}."


def acceptance_names_no_check(source: str, text: str) -> str:
    """Warn of an acceptance that has no effect."""
    return f"{source} accepts '{text}', which names no check."


def build_failed(command: str, status: int, place: str) -> str:
    """Say that a build ended with a status other than 0."""
    return f"`{command}` ended with status {status} in {place}."


def build_folder_missing(command: str, folder: str, place: str) -> str:
    """Say that the folder in which a build should run does not exist."""
    return f"In {place}, `{command}` has no folder {folder} to run in."
