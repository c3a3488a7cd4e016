"""A case's description, which was written for the values in its file."""

from collections.abc import Mapping

MAX_CHANGES_NAMED = 6
"""A description names only so many changed values, since every state's start may be one."""


def qualified(description: str, changes: Mapping[str, float]) -> str:
    """Return a description, followed by any changed values, at which it may be false."""
    if not (description and changes):
        return description
    named = [f"{name} = {value:g}" for name, value in changes.items()][:MAX_CHANGES_NAMED]
    if len(changes) > len(named):
        named.append(f"and {len(changes) - len(named)} more")
    return (
        f"{description} That describes the case as it was written, and may not hold here, with "
        f"{', '.join(named)}."
    )
