"""Reads one run of a grid study, with no case to say what the run should hold."""
