"""SPH schemes on a tank, as experiments."""
