"""Sentences that say how a user's table or arrays were read, and which column was taken as what.

A column's *title* is its name in quotes, or a phrase such as "column 2".
"""

from collections.abc import Mapping, Sequence

from testbench.sentences.phrases import paragraph

MAX_STATES_NAMED = 6
"""A list of states names this many, and counts the rest."""


def text_skipped(first_line: int, line_count: int) -> str:
    """Say that lines of text among a table's rows were ignored."""
    if line_count > 1:
        return f"Text was skipped on line {first_line} and {line_count - 1:,} more."
    return f"Text was skipped on line {first_line}."


def transposed() -> str:
    """Say that a table has a row, and not a column, for each variable."""
    return "The table's rows were read as columns."


def significant_digits(digits: int) -> str:
    """Return the phrase for a precision that is limited by significant digits."""
    return f"{digits} significant digits"


def decimal_places(decimals: int) -> str:
    """Return the phrase for a precision that is limited by decimal places."""
    return f"{decimals} decimals"


def states_matched(
    time_title: str, by_name: Sequence[str], by_position: Mapping[str, str], absent: Sequence[str]
) -> str:
    """Say which column is the time, and how each state's was found.

    `by_position` has the title of the column for each state that was matched in that way.
    """
    ways = []
    if by_name:
        ways.append(f"by name: {_abridged(by_name)}")
    if by_position:
        matches = [f"{state} is {title}" for state, title in by_position.items()]
        ways.append(f"by position: {_abridged(matches)}")
    reading = f"The time is {time_title}; states were matched {'; and '.join(ways)}."
    if absent:
        reading += f" The table lacks these states, so they were not checked: {_abridged(absent)}."
    return reading


def _abridged(items: Sequence[str]) -> str:
    named = ", ".join(items[:MAX_STATES_NAMED])
    if len(items) > MAX_STATES_NAMED:
        return f"{named} and {len(items) - MAX_STATES_NAMED} more"
    return named


def solver_gave_up(message: str) -> str:
    """Pass on the message of a `solve_ivp` result that is not a success."""
    return f"The solver gave up: {message}"


def size_from_column(title: str) -> str:
    """Say that a column holds the grid's size itself."""
    return f"The grid's size h is {title}."


def size_halves() -> str:
    """Say that the grid's size was inferred from the orders that the table prints."""
    return "Each row halves the grid's size h, as the table's own orders imply."


def size_from_cell_count(name: str, dimensions: int) -> str:
    """Say that the grid's size comes from a count of the cells in 2 or 3 dimensions."""
    return f"The grid's size is h = {name}^(−1/{dimensions})."


def size_from_shifted_count(name: str, shift: int) -> str:
    """Say that the grid's size is 1/(N + shift), where the shift is 1 or −1."""
    sign = "+" if shift > 0 else "−"
    return f"The grid's size is h = 1/({name} {sign} 1), as the table's own orders imply."


def size_from_count(name: str, *, dimensions_given: bool) -> str:
    """Say that the grid's size is 1/N."""
    reading = f"The grid's size is h = 1/{name}."
    if not dimensions_given:
        reading += f" If {name} counts the cells of a 2D or 3D grid, give dimensions."
    return reading


def column_roles(
    guessed_errors: Sequence[str], unused: Sequence[str], *, may_override: bool
) -> str:
    """Name, by their titles, the columns that were taken as errors and those that were not used."""
    sentences = []
    if guessed_errors:
        sentences.append(
            f"These columns were taken as errors, which tend to 0: {', '.join(guessed_errors)}."
        )
    if unused:
        sentences.append(f"These columns were not taken as quantities: {', '.join(unused)}.")
    if may_override:
        sentences.append("To say otherwise, give --column NAME=quantity, error, size or ignore.")
    return paragraph(sentences)


def single_row_zones_skipped(zones: Sequence[str]) -> str:
    """Name the zones from which no order can be found."""
    return f"These zones have only one row, and were passed over: {', '.join(zones)}."


def unnamed_columns(names: Sequence[str]) -> str:
    """Say what the columns of a field's table with no header were taken to be."""
    return f"Columns with no names were read as {', '.join(names)}."


def field_under_other_name(field: str, array: str) -> str:
    """Say which array holds a field, where their names differ."""
    return f"{field} is '{array}'."


def index_along_x(array: str, *, first: bool) -> str:
    """Say which way a square array was taken to be indexed."""
    return f"The {'first' if first else 'last'} index of '{array}' was taken to be along x."


def runs_joined(count: int, left_out_lines: Sequence[int]) -> str:
    """Say how many of a log's runs make the table, and on which lines the others begin."""
    reading = f"The table is the output of {count} of the log's runs."
    if left_out_lines:
        lines = _abridged([str(line) for line in left_out_lines])
        reading += f" The runs at these lines have other columns, and were left out: {lines}."
    return reading
