"""Reading and calling a stochastic solver that a user wrote in Python."""
