"""Smoothed particle hydrodynamics in two dimensions."""
