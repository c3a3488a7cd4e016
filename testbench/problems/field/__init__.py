"""Partial differential equations in a box, with a manufactured solution."""
