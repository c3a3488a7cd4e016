"""Running a user's Python, and finding the place in it where something went wrong."""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

_OURS = str(Path(__file__).parents[1])
_LIBRARIES = str(Path(np.__file__).parents[1]), str(Path(traceback.__file__).parent)


@contextmanager
def quietly() -> Iterator[None]:
    """Standard output is kept for results, and what goes wrong is told by those."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def place(file: str, line: int | None) -> str:
    return f"{Path(file).name}, line {line}"


def place_raised(error: BaseException) -> str:
    """The words " at FILE, line N" for the last of the user's lines that it passed, if any."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [x for x in frames if not x.filename.startswith((_OURS, *_LIBRARIES, "<frozen"))]
    in_files = [x for x in theirs if not x.filename.startswith("<")] or theirs
    return f" at {place(in_files[-1].filename, in_files[-1].lineno)}" if in_files else ""


def where_raised(error: BaseException) -> str:
    return f"{type(error).__name__}{place_raised(error)} ({str(error)[:300]})"


def place_returned(call: Callable[[], object]) -> str:
    """The line from which the user's outermost function returns, when `call` is made."""
    found, previous = "", sys.gettrace()

    def note(frame: FrameType, event: str, _: object) -> Any:
        nonlocal found
        if frame.f_code.co_filename.startswith((_OURS, *_LIBRARIES)):
            return None
        if event == "return":
            found = place(frame.f_code.co_filename, frame.f_lineno)
        return note

    sys.settrace(note)
    try:
        call()
    finally:
        sys.settrace(previous)
    return found
