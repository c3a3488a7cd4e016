"""Arithmetic typed by users, as a graph that can be evaluated, differentiated and compiled."""
