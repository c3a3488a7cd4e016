"""The studies: they plan runs, execute them and turn them into results."""
