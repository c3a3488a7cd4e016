"""This package defines field cases: PDEs in a box, with a manufactured solution."""
