"""Reads tables, VTK files and arrays as programs write them. Nothing here runs a solver."""
