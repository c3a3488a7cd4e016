"""What an SPH case is: fluid, geometry, motion and reference."""
