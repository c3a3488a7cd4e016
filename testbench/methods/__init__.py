"""Methods as data. Nothing here steps, and nothing imports numba."""
