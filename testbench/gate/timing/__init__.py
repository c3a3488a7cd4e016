"""Timing benchmarks in the working tree against the same benchmarks at a commit."""
