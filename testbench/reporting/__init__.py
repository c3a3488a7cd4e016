"""Stored results → one document → HTML, PDF and exports. Nothing here runs a solver."""
