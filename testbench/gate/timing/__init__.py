"""Timing a pytest-benchmark suite in the working tree against the same suite at a commit."""
