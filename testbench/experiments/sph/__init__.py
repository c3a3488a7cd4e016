"""SPH schemes as experiments, and what a report shows of a tank."""
