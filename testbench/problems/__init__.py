"""This package defines the cases: their file formats, their checks and the built-in catalogue."""
