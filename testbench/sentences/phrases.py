"""Small phrases that sentences on any topic share."""

from collections.abc import Iterable, Sequence


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Return a count with its noun, as in "1 step" or "1,200 steps"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def listed(items: Sequence[str], at_most: int = 6) -> str:
    """Return a list in prose, as in "x, y and z", or "x, y and 3 more" if it is too long."""
    if len(items) > at_most:
        items = [*items[:at_most], f"{len(items) - at_most:,} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def slopes(rates: Sequence[float], at_most: int = 5) -> str:
    """Return the slopes of the finest runs, as in "1.98, 2.00"."""
    return ", ".join(f"{rate:.2f}" for rate in rates[-at_most:])


def axes_note(axes: Sequence[str]) -> str:
    """Return the sentence of a caption that says how the axes lie, unless they are x and y."""
    return "" if list(axes[:2]) == ["x", "y"] else f" {axes[0]} is across and {axes[1]} is up."


def paragraph(sentences: Iterable[str | None]) -> str:
    """Join sentences with spaces, leaving out any that are empty."""
    return " ".join(filter(None, sentences))
