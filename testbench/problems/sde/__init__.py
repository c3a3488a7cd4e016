"""Stochastic differential equations, as case files define them."""
