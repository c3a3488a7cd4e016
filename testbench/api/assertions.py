"""Adds the diagnosis to an `assert` statement that failed on one of the testbench's results."""

import linecache
import re
import textwrap
import traceback

from testbench.api.findings import Findings, diagnosis

_PYTEST_TEMPORARY = "@py_assert"
"""pytest keeps the value of each part of an assertion in a variable whose name begins so."""
NOTE_WIDTH = 100
"""The diagnosis is wrapped to this many columns."""


def explain_failure(error: BaseException) -> None:
    """Add a note to the error for each result that is not true, and that its assertion uses."""
    if not isinstance(error, AssertionError) or not error.__traceback__:
        return
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    place = traceback.extract_tb(error.__traceback__)[-1]
    first = place.lineno or 1
    lines = linecache.getlines(place.filename)[first - 1 : place.end_lineno or first]
    words = set(re.findall(r"\w+", "".join(lines)))
    if "assert" not in words and not any(_PYTEST_TEMPORARY in name for name in frame.f_locals):
        return
    values = [
        value
        for name, value in {**frame.f_globals, **frame.f_locals}.items()
        if name in words or name.startswith(_PYTEST_TEMPORARY)
    ]
    # A report is not a list of findings, but has one.
    results = [
        value if isinstance(value, Findings) else value._findings
        for value in values
        if isinstance(value, Findings) or type(value).__module__ == "testbench.api.reports"
    ]
    for text in dict.fromkeys(filter(None, map(diagnosis, results))):
        wrapped = (
            textwrap.fill(line, NOTE_WIDTH, subsequent_indent="  ") for line in text.split("\n")
        )
        error.add_note("\n" + "\n".join(wrapped))
