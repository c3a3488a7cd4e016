"""Matches a recipe's entries with a baseline's subjects, where several have one name.

A baseline numbers those, as in "spring: rk4 (2)". A recipe's order may have changed since, so the
numbers are not trusted: an entry is first of all the subject whose values it still has.
"""

import re
from collections.abc import Sequence

from testbench.base.names import unique
from testbench.gate.baseline import Baseline
from testbench.gate.compare import compare
from testbench.gate.subjects import MeasuresFor


def assign_keys(
    baseline: Baseline, entries: Sequence[tuple[str, MeasuresFor]]
) -> tuple[list[str], set[str]]:
    """Return each entry's key in the baseline, and those keys that could be several entries'."""
    keys: dict[int, str] = {}
    ambiguous: set[str] = set()
    names = dict.fromkeys(name for name, _ in entries)
    for name in names:
        namesakes = {
            index: measures_for
            for index, (entry_name, measures_for) in enumerate(entries)
            if entry_name == name
        }
        numbered = re.compile(rf"{re.escape(name)}( \(\d+\))?")
        stored_keys = [
            key for key in baseline if numbered.fullmatch(key) and (key == name or key not in names)
        ]
        keys |= _match_unchanged(baseline, stored_keys, namesakes)
        unmatched = [index for index in namesakes if index not in keys]
        free_keys = [key for key in stored_keys if key not in keys.values()]
        keys |= dict(zip(unmatched, free_keys, strict=False))
        if len(unmatched) > len(free_keys):
            ambiguous.update(free_keys)
    for index, (name, _) in enumerate(entries):
        if index not in keys:
            taken = {*keys.values(), *names.keys() - {name}}
            keys[index] = unique(name, taken, "{} ({})")
    return [keys[index] for index in range(len(entries))], ambiguous


def _match_unchanged(
    baseline: Baseline, stored_keys: list[str], namesakes: dict[int, MeasuresFor]
) -> dict[int, str]:
    """Return, by an entry's index, the key of a stored subject whose values it still has.

    The best matches are made first: those with the fewest new values, then the nearest in position.
    """
    matches = []
    for entry_position, (index, measures_for) in enumerate(namesakes.items()):
        for key_position, key in enumerate(stored_keys):
            checks = compare({key: baseline[key]}, {key: measures_for(baseline[key])})
            results = [check.result for check in checks]
            if set(results) <= {"pass", "new"}:
                distance = abs(key_position - entry_position)
                matches.append((results.count("new"), distance, index, key))
    keys: dict[int, str] = {}
    for _, _, index, key in sorted(matches):
        if index not in keys and key not in keys.values():
            keys[index] = key
    return keys
