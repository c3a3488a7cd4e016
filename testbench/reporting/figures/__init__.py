"""Figures: plots as plain data, their layout, and how matplotlib draws them."""
