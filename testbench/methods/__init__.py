"""This package describes methods as data. The engines are elsewhere, and nothing imports numba."""
