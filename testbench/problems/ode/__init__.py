"""This package defines ODE cases, which are written in formulas or in Python."""
