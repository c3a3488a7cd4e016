"""Reference solutions, which check themselves."""
