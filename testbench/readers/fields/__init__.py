"""Reads the output of a PDE or particle code as values at points."""
