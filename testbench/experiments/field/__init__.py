"""Codes that solve for fields, and their saved files, compared with an exact solution."""
