"""Errors, files and compilation: what every other layer needs."""
