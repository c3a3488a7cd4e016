"""This package is the engine for smoothed particle hydrodynamics (SPH) in two dimensions."""
