"""ODE cases."""
