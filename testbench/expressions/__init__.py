"""A user's arithmetic becomes a graph, which can be evaluated, differentiated and compiled."""
