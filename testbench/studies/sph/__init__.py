"""The studies of an SPH case."""
