"""Evidence about implicit, Rosenbrock and split solvers, whose calls of f show no tableau."""
