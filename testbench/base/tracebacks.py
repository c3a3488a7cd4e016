"""These functions run a user's Python, and find the line in it where something went wrong."""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

_NON_USER_FOLDERS = (
    str(Path(__file__).parents[1]),
    str(Path(np.__file__).parents[1]),
    str(Path(traceback.__file__).parent),
)
"""Code in the testbench, the installed packages or the standard library is not the user's."""
MAX_EXCEPTION_LENGTH = 300
"""The message of a user's exception is cut to this many characters."""


@contextmanager
def silencing_user_code() -> Iterator[None]:
    """Send what a user's code prints to standard error, and hide its warnings.

    Standard output is kept for results, and the results say what went wrong.
    """
    with redirect_stdout(sys.stderr), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def place(file: str, line: int | None) -> str:
    """Return a place in a source file, as in "model.py, line 12"."""
    return f"{Path(file).name}, line {line}"


def place_raised(error: BaseException) -> str:
    """Return " at FILE, line N" for the user's innermost frame, or "" if the user has none."""
    user_frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((*_NON_USER_FOLDERS, "<frozen"))
    ]
    if not user_frames:
        return ""
    frames_in_files = [frame for frame in user_frames if not frame.filename.startswith("<")]
    innermost = (frames_in_files or user_frames)[-1]
    return f" at {place(innermost.filename, innermost.lineno)}"


def format_user_exception(error: BaseException) -> str:
    """Return an exception's type, the user's line that raised it, and its message."""
    return f"{type(error).__name__}{place_raised(error)} ({str(error)[:MAX_EXCEPTION_LENGTH]})"


def place_returned(call: Callable[[], object]) -> str:
    """Make `call`, and return the place from which the user's outermost function returns."""
    last_return = ""

    def trace(frame: FrameType, event: str, _: object) -> Any:
        nonlocal last_return
        if frame.f_code.co_filename.startswith(_NON_USER_FOLDERS):
            return None
        if event == "return":
            last_return = place(frame.f_code.co_filename, frame.f_lineno)
        return trace

    previous_trace = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(previous_trace)
    return last_return
