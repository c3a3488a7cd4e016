"""Which of a baseline's subjects each entry is, where several have one name.

A baseline numbers those, as in "spring: rk4 (2)". A recipe's order may have changed since, so the
numbers are not trusted: an entry is first of all the subject whose values it still has.
"""

import re
from collections.abc import Sequence

from testbench.base.names import unique
from testbench.gate.baseline import Baseline
from testbench.gate.compare import compare
from testbench.gate.subjects import Measured


def identify(
    baseline: Baseline, entries: Sequence[tuple[str, Measured]]
) -> tuple[list[str], set[str]]:
    """A key for each entry; and those keys for which it could not be told which entry is meant."""
    keys: dict[int, str] = {}
    doubtful, names = set(), dict.fromkeys(name for name, _ in entries)
    for name in names:
        rivals = {i: measured for i, (each, measured) in enumerate(entries) if each == name}
        numbered = re.compile(rf"{re.escape(name)}( \(\d+\))?")
        stored = [x for x in baseline if numbered.fullmatch(x) and (x == name or x not in names)]
        keys |= _unchanged(baseline, stored, rivals)
        left = [i for i in rivals if i not in keys]
        free = [key for key in stored if key not in keys.values()]
        keys |= dict(zip(left, free, strict=False))
        doubtful |= set(free if len(left) > len(free) else ())
    for i, (name, _) in enumerate(entries):
        if i not in keys:
            keys[i] = unique(name, {*keys.values(), *names.keys() - {name}}, "{} ({})")
    return [keys[i] for i in range(len(entries))], doubtful


def _unchanged(
    baseline: Baseline, stored: list[str], rivals: dict[int, Measured]
) -> dict[int, str]:
    """The best matches first: with the fewest new values, and then nearest in position."""
    matches = []
    for position, (i, measured) in enumerate(rivals.items()):
        for place, key in enumerate(stored):
            checks = compare({key: baseline[key]}, {key: measured(baseline[key])})
            results = [each.result for each in checks]
            if {*results} <= {"pass", "new"}:
                matches.append((results.count("new"), abs(place - position), i, key))
    keys: dict[int, str] = {}
    for *_, i, key in sorted(matches):
        if i not in keys and key not in keys.values():
            keys[i] = key
    return keys
