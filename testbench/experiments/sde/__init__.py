"""The strong and weak errors of a stochastic solver."""
