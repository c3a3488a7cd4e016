"""Reports: stored results become one document, and that becomes HTML, PDF and exported files.

Nothing here runs a solver.
"""
