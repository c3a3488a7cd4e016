"""The cells of a report's tables: numbers, times and verdicts."""

from testbench.reporting.content.case_view import MethodFinding
from testbench.reporting.document import Text, Tone
from testbench.reporting.wording import format_duration, format_number
from testbench.results.findings import Finding, Outcome
from testbench.results.records import Convergence, Stability

_TONES: dict[Outcome, Tone] = {"pass": "pass", "fail": "fail", "undecided": "warn", "measured": ""}
_TONE_SIGNS = {"pass": "✓\u00a0", "fail": "✗\u00a0", "warn": "?\u00a0"}
_DRIFT_ARROWS = {"growing": "↗\u00a0", "decaying": "↘\u00a0"}
_VERDICT_LABELS = {"never": "never stable", "always": "always stable", "conserved": "no drift"}
"""A verdict on drift is about the method's error. The invariant itself need not be conserved."""


def number_cell(value: float | None, digits: int = 3) -> Text:
    """Return a cell that shows a rounded number and keeps it at full precision."""
    return Text(format_number(value, digits), value)


def time_cell(seconds: float | None, spread: float | None = None, prefix: str = "") -> Text:
    """Return a cell that shows a time in a suitable unit and keeps it in seconds."""
    return Text(prefix + format_duration(seconds, spread), seconds, unit="s", spread=spread)


def tone_of(finding: Finding) -> Tone:
    """Return the tone of the finding's outcome. A measurement with no claim is ordinary text."""
    return _TONES[finding.outcome]


def marked_text(text: str, tone: Tone, link: str = "") -> Text:
    """Return text after a ✓, ✗ or ?, which says in black and white what its colour says."""
    return Text(_TONE_SIGNS.get(tone, "") + text, tone=tone, link=link)


def verdict_cell(finding: MethodFinding, link: str = "") -> Text:
    """Return the finding's verdict as a cell.

    Instability and drift get no tick even if they are as predicted, since they are no merit.
    """
    label = verdict_label(finding)
    if isinstance(finding, Convergence) or not finding.passed:
        return marked_text(label, tone_of(finding), link)
    return Text(_DRIFT_ARROWS.get(finding.verdict, "") + label, link=link)


def verdict_label(finding: MethodFinding) -> str:
    """Return the finding's verdict in words that can stand alone."""
    if finding.reason == "against-prediction":
        return "differs from theory"
    if finding.outcome == "fail" and finding.verdict in ("bounded", "conserved"):
        return "not as expected"  # either verdict, beside a cross, would read as the fault
    return _VERDICT_LABELS.get(finding.verdict, finding.verdict)


def study_name(finding: MethodFinding) -> str:
    """Return what the finding is about: "order", "error", "stability" or "drift"."""
    if isinstance(finding, Convergence):
        return "error" if finding.single or finding.verdict in ("within", "outside") else "order"
    return "stability" if isinstance(finding, Stability) else "drift"
