"""Calling users' Python solvers as they are written, and finding out which method each is."""
