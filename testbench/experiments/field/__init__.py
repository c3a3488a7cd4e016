"""Codes that solve for fields, and their saved files, held against an exact solution."""
