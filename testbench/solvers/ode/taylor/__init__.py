"""The Taylor method: code generated from a case's graph, which `compiled/taylor.py` steps with."""
