"""Lets an intended change through the gate, with a record of who accepted it."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.redaction import redact_command
from testbench.gate.checks import Check
from testbench.gate.timing import git
from testbench.sentences import gate as gate_sentences

# This matches anywhere in a message, since a squashed merge buries the trailers of its commits.
_TRAILER = re.compile(r"^[ \t*]*Gate-Accept[ \t]*:[ \t]*(\S.*)", re.I | re.M)


@dataclass(frozen=True)
class Acceptance:
    """One `--accept`, one item of a recipe's `accept`, or one `Gate-Accept` trailer."""

    text: str
    """A name, which may be followed by a reason."""
    source: str
    """Where it was given, such as "commit 1a2b3c4"."""

    def match(self, check_names: Sequence[str]) -> tuple[set[str], str]:
        """Return the names of the checks that it covers, and its reason.

        A name may have spaces, so it is the longest run of leading words that covers any check.
        A command may be named as it was typed, or as the gate shows it.
        """
        words = self.text.split()
        shown = {check_name: redact_command(check_name) for check_name in check_names}
        for count in range(len(words), 0, -1):
            name = " ".join(words[:count])
            for spelling in (name, name.rstrip(",;:").strip("\"'`")):
                covered = {
                    check_name
                    for check_name in check_names
                    if (_covers(spelling, check_name) or _covers(spelling, shown[check_name]))
                    and not _stops_at_colon(name, check_name)
                }
                if covered:
                    return covered, " ".join(words[count:]).lstrip("-–— ")
        return set(), ""


def _dotted(name: str) -> str:
    """Return a name with pytest's separators as dots, so that `a.py::b` becomes `a.b`."""
    return " ".join(re.sub(r"(\.py)?::|\.py$", ".", name).removesuffix(".").split())


def _covers(name: str, check_name: str) -> bool:
    """Return whether `name` is the check's name or complete parts of it.

    A part is a file, a test with all its parameters, or a method, for example.
    """
    if not name:
        return False
    pattern = rf"(^|[./]|: ){re.escape(_dotted(name))}($|[./\[(]|: )"
    if re.search(pattern, _dotted(check_name)):
        return True
    # pytest's own name for a test starts with the suite's folder, which a check's name lacks.
    return ".py::" in name and _covers(name.partition("/")[2], check_name)


def _stops_at_colon(name: str, check_name: str) -> bool:
    """Return whether `name` ends in a colon after which the check's name continues.

    The mistyped "spring: rk5" must not be read as all of "spring", for the reason "rk5".
    """
    return name.endswith(":") and f"{name} " in check_name


def trailers_since(*commits: str) -> list[Acceptance]:
    """Return the trailers of the commits that come after these, up to HEAD."""
    excluded = [f"^{commit}" for commit in commits]
    return [
        Acceptance(text, f"commit {commit}")
        for commit, message in git.commit_messages(Path.cwd(), "HEAD", *excluded)
        for text in _TRAILER.findall(message)
    ]


def trailers_of_head() -> list[Acceptance]:
    """Return the trailers of HEAD and of any commits that it merged, unless files have changed."""
    with suppress(InputError):  # There may be no repository, or no commit.
        if not git.has_changes(Path.cwd()):
            parents = git.run(Path.cwd(), "rev-parse", "HEAD^@").split()
            return trailers_since(*parents[:1])
    return []


def apply_acceptances(checks: Sequence[Check], acceptances: Iterable[Acceptance]) -> list[Check]:
    """Return the checks, with those that are covered and did not pass marked as accepted."""
    names = [check.name for check in checks]
    remarks: dict[str, str] = {}
    for acceptance in acceptances:
        covered, reason = acceptance.match(names)
        remarks |= dict.fromkeys(covered, gate_sentences.accepted(acceptance.source, reason))

    def apply(check: Check) -> Check:
        if check.name in remarks and check.result in ("fail", "inconclusive") and not check.broken:
            message = f"{check.message} {remarks[check.name]}"
            return replace(check, result="accepted", message=message)
        return check

    return [apply(check) for check in checks]


def warn_of_unmatched(checks: Sequence[Check], acceptances: Iterable[Acceptance]) -> None:
    """Warn of each acceptance that covers no check, since it is probably mistyped."""
    names = [check.name for check in checks]
    for acceptance in dict.fromkeys(acceptances):
        covered, _ = acceptance.match(names)
        if not covered:
            text = redact_command(acceptance.text)
            message = gate_sentences.acceptance_names_no_check(acceptance.source, text)
            warnings.warn(message, stacklevel=1)
