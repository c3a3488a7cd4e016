"""Statements for a report that are not a study's findings."""

from testbench.analysis.judge import decide
from testbench.contracts import Obstacle
from testbench.results.exhibits import Statement


def unfinished_run_statement(title: str, message: str) -> Statement:
    """Return the statement on a run that was made only to be shown, and broke off."""
    judgement = decide([], None, [Obstacle("run-failed", message)])
    return Statement(title, judgement.message, reason=judgement.reason)
