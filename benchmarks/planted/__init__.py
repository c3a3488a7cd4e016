"""PDE solvers in which faults can be planted. They know nothing of how they are judged."""
