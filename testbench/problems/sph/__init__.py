"""This package defines an SPH case: its fluid, geometry, motion and reference."""
