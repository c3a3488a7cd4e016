"""The CI gate, which compares accuracy and work with a baseline, and time with another commit."""
