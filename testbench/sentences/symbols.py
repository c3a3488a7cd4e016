"""Sentences about columns whose names are a state's symbol in the other case, as V is of v."""


def not_the_state(title: str, state: str, initial: float) -> str:
    """Say why a column was not taken for the state that its name resembles."""
    return (
        f"{title} was not taken for {state}, since it does not begin at {initial:g}. If it is that "
        f"state, name it {state}."
    )
