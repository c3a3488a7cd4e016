"""A PDE or particle code's output, as values at points."""
