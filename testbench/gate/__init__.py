"""The CI gate: accuracy and work against a baseline, and time against another commit."""
