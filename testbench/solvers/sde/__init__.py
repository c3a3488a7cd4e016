"""Brownian paths, and the built-in solvers of stochastic equations."""
