"""Solvers of ODE cases, as experiments."""
