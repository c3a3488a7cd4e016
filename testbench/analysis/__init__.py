"""Arithmetic on errors: arrays in, numbers and verdicts out. Nothing here runs a solver."""
