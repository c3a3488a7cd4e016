"""Letting through a change that is meant, with a record of who said so."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from testbench.base.errors import InputError
from testbench.gate.checks import Check
from testbench.gate.timing import git

# Anywhere in a message, since a squashed merge buries the trailers of its commits.
_TRAILER = re.compile(r"^[ \t*]*Gate-Accept[ \t]*:[ \t]*(\S.*)", re.I | re.M)


@dataclass(frozen=True)
class Acceptance:
    text: str
    """A name, and perhaps a reason."""
    source: str

    def read(self, names: Sequence[str]) -> tuple[set[str], str]:
        """The checks that it names, and its reason. A name may have spaces, so the longest wins."""
        words = self.text.split()
        for count in range(len(words), 0, -1):
            name = " ".join(words[:count])
            for each in (name, name.rstrip(",;:").strip("\"'`")):
                # "spring: rk5", with a slip in it, must not be read as all of "spring".
                found = {x for x in names if _covers(each, x) and not _goes_on(name, x)}
                if found:
                    return found, " ".join(words[count:]).lstrip("-–— ")
        return set(), ""


def _dotted(name: str) -> str:
    return " ".join(re.sub(r"(\.py)?::|\.py$", ".", name).removesuffix(".").split())


def _covers(name: str, check: str) -> bool:
    """The whole name, or whole parts of it: a file, a test with all its parameters, a method."""
    pattern = rf"(^|[./]|: ){re.escape(_dotted(name))}($|[./\[(]|: )"
    # pytest's own name for a test starts with the suite's folder.
    longer = ".py::" in name and name.partition("/")[2]
    return bool(name and re.search(pattern, _dotted(check))) or bool(
        longer and _covers(longer, check)
    )


def _goes_on(name: str, check: str) -> bool:
    return name.endswith(":") and f"{name} " in check


def trailers(*after: str) -> list[Acceptance]:
    """Those of the commits since these, up to HEAD."""
    return [
        Acceptance(text, f"commit {commit}")
        for commit, message in git.messages(Path.cwd(), "HEAD", *(f"^{x}" for x in after))
        for text in _TRAILER.findall(message)
    ]


def trailers_of_head() -> list[Acceptance]:
    """Those of the last commit and of any that it merged, unless there are changes since."""
    with suppress(InputError):  # there may be no repository, or no commit
        git.git(Path.cwd(), "diff", "--quiet", "HEAD", "--")
        return trailers(*git.git(Path.cwd(), "rev-parse", "HEAD^@").split()[:1])
    return []


def accepting(checks: Sequence[Check], acceptances: Iterable[Acceptance]) -> list[Check]:
    names, said = [each.name for each in checks], dict[str, str]()
    for acceptance in acceptances:
        named, reason = acceptance.read(names)
        why = f": {reason.rstrip('.')}" * bool(reason)
        said |= dict.fromkeys(named, f"Accepted by {acceptance.source}{why}.")
    return [
        replace(each, result="accepted", message=f"{each.message} {said[each.name]}")
        if each.name in said and each.result in ("fail", "inconclusive") and not each.broken
        else each
        for each in checks
    ]


def warn_of_strays(checks: Sequence[Check], acceptances: Iterable[Acceptance]) -> None:
    names = [each.name for each in checks]
    for each in dict.fromkeys(acceptances):
        if not each.read(names)[0]:
            warnings.warn(
                f"{each.source} accepts '{each.text}', which names no check.", stacklevel=1
            )
