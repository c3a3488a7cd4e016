"""Studies of ODE cases."""
